"""Loads a model in the fastest form that is faithful to it."""

import copy
from collections.abc import Iterator
from pathlib import Path

import torch

from models.base.errors import InputError
from models.networks.efficientnet import EfficientNetB2
from models.networks.imaging import ImageNetwork
from models.networks.mcfcnn import MCFCNN
from models.networks.saved import Model, load_model
from models.runtime.check import Check
from models.runtime.classifier import Classifier
from models.runtime.cuda import CudaEngine
from models.runtime.engine import Engine, Forward
from models.runtime.folding import Folded
from models.runtime.kernels.cpu import Cpu
from models.runtime.kernels.efficientnet import EfficientNetKernel
from models.runtime.kernels.mcfcnn import McfcnnKernel

KERNEL_BATCH = 64  # spreads the cost of a call; the kernel itself is as fast on one window
GPU_BATCH = 2048
PLAIN_BATCH = 4
MAX_IMAGE_BATCH = 16
BATCH_PIXELS = 1 << 16  # of a batch's images, so that their feature maps stay in the CPU's cache


def load_classifier(name_or_path: str | Path, device: str = "auto") -> Classifier:
    """`device` is `auto`, `cpu` or `cuda`. Limits torch to one thread, since callers bring their own."""
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"device: {device!r} is not one of auto, cpu, cuda")
    obstacle = "" if device == "cpu" else gpu_obstacle()
    if device == "cuda" and obstacle:
        raise InputError(f"device: cuda was asked for, but {obstacle}; use auto or cpu")
    torch.set_num_threads(1)
    model = load_model(name_or_path)
    model.network.requires_grad_(False)
    plain = plain_engine(model)
    try:
        check = Check(plain)
    except RuntimeError as error:
        raise InputError(
            f"model {name_or_path}: its network can't take the card's segment of {model.card.segment} "
            "samples; copy or train the model again"
        ) from error
    if device != "cpu" and not obstacle:
        try:
            if engine := next(filter(check.passes, gpu_engines(model, "cuda")), None):
                return engine
            raise RuntimeError("its results differ from the CPU's")
        except RuntimeError as error:
            obstacle = f"the GPU can't run {name_or_path} ({_first_line(error)})"
            if device == "cuda":
                raise InputError(f"device: cuda was asked for, but {obstacle}; use cpu") from error
    engine = next(filter(check.passes, cpu_engines(model, Cpu.host())), plain)
    if obstacle:
        engine.form += f"; on the CPU, because {obstacle}"  # the log, `check` and `bench` all show the form
    return engine


def gpu_obstacle() -> str:
    """Why no GPU can be used, or nothing if one can. `torch.cuda.is_available` would hide the reason."""
    if not torch.version.cuda:
        return "this torch is built without CUDA"
    try:
        torch.cuda.init()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return (
            f"this torch's CUDA {torch.version.cuda} can't start ({_first_line(error)}); see docs/install.md"
        )
    return ""


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def plain_engine(model: Model) -> Engine:
    """The network as it was trained: what the other forms must agree with."""
    network, size = model.network, PLAIN_BATCH
    if isinstance(network, ImageNetwork):
        with torch.inference_mode():
            pixels = network.images(torch.zeros(1, model.card.segment))[0, 0].numel()
        size = min(MAX_IMAGE_BATCH, max(1, BATCH_PIXELS // pixels))
    return Engine(model, "torch, float32", network, size)


def cpu_engines(model: Model, cpu: Cpu) -> Iterator[Engine]:
    """The forms that are faster than the plain one on this CPU, fastest first, each built when asked for."""
    network, segment = model.network, model.card.segment
    for bits in cpu.precisions:
        form = f"fused kernel, {'float' if bits == 32 else 'int'}{bits}"
        if isinstance(network, MCFCNN):
            folded = Folded(network)
            form += ", rank " + "+".join(str(len(basis)) for basis in folded.bases)
            yield Engine(model, form, McfcnnKernel(folded, segment, cpu, bits), KERNEL_BATCH)
        elif isinstance(network.backbone, EfficientNetB2) and bits > 8:
            size = plain_engine(model).batch_size
            yield Engine(model, form, EfficientNetKernel(network, segment, cpu, bits, size), size)


def gpu_engines(model: Model, device: str) -> Iterator[Engine]:
    largest = GPU_BATCH if isinstance(model.network, MCFCNN) else 16 * plain_engine(model).batch_size
    sizes = [largest // 16, largest // 4, largest]
    # float16 is eight times as precise as bfloat16. An overflow spoils a window's logits, so it is unknown.
    for dtype in torch.float16, torch.float32:
        form = f"CUDA graphs, {str(dtype).removeprefix('torch.')}"
        yield CudaEngine(model, form, _in_torch(model, device, dtype), sizes, device)


def _in_torch(model: Model, device: str, dtype: torch.dtype) -> Forward:
    """A copy of the network on `device`, computing in `dtype` except for an image's front end and head."""
    if isinstance(model.network, MCFCNN):
        folded = Folded(model.network).to(device, dtype)
        return lambda windows: folded(windows.to(dtype)).float()
    network = copy.deepcopy(model.network).to(device).requires_grad_(False)
    assert isinstance(network, ImageNetwork)
    network.backbone.to(dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return lambda windows: network.head(network.backbone(network.images(windows).to(dtype)).float())
