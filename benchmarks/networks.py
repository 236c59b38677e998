"""Time our inference beside stock runtimes on the papers' graphs: python benchmarks/networks.py --help

Ours is timed from raw windows to predictions. The stock runtimes are spared the input's preparation and the
softmax, and each gets its best batch size. CPU rows use one core.
"""

import os

# Both report home unless told not to before they are imported.
os.environ |= {"OPENVINO_TELEMETRY_OPTOUT": "1", "ORT_DISABLE_TELEMETRY": "1"}

import argparse
import copy
import io
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import numpy as np
import torch
from scalogram import pywt_scalogram, pywt_sharp_morlet
from torch import nn

from models.data.dataset import read_dataset
from models.data.splits import by_time
from models.networks.frontends import Scalogram, SharpMorlet
from models.networks.saved import load_model, save_model
from models.runtime.kernels.cpu import Cpu
from models.runtime.load import cpu_engines, load_classifier, plain_engine
from models.runtime.timing import Run, Speed, best_speed
from models.training.bank import Bank, add_noise

CPU_BATCHES = 1, 4, 16, 64
GPU_THREADS = 4  # one core can't copy a million windows a second into pinned memory
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16}
Rows = Iterator[tuple[str, Speed]]


def in_torch(network: Any, dtype: torch.dtype, compiled: bool, device: str, size: int) -> Run:
    network = copy.deepcopy(network).to(device)
    if compiled:
        torch.compiler.reset()
        options = {"freezing": True, "triton.cudagraphs": device == "cuda"}
        network = torch.compile(network, dynamic=False, options=options)

    def run(windows: Any) -> object:
        with torch.autocast(device, dtype, enabled=dtype != torch.float32):
            return network(torch.from_numpy(windows).to(device)).cpu()

    return run


def as_onnx(network: nn.Module, segment: int, size: int) -> bytes:
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the newer exporter needs more packages
        torch.onnx.export(network, (torch.zeros(size, segment),), file, input_names=["x"], dynamo=False)
    return bytes(file.getvalue())


def in_onnx_runtime(export: Callable[[int], bytes], size: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(export(size), options)
    return lambda windows: session.run(None, {"x": windows})


def in_openvino(export: Callable[[int], bytes], precision: str, size: int) -> Run:
    import openvino

    core, settings = openvino.Core(), {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": precision}
    request = core.compile_model(core.read_model(export(size)), "CPU", settings).create_infer_request()
    return partial(request.infer, share_inputs=True)


def mcfcnn(name: str, seconds: float, compile_too: bool) -> Rows:
    model, ours = load_model(name), load_classifier(name, "cpu")
    speed = partial(best_speed, span=model.card.segment, seconds=seconds)
    for size in ours.batch_size, 16, 1:
        yield f"Ours ({ours.form})", speed(lambda _: ours.classify, [size])
    resampling = speed(lambda _: ours.classify, [ours.batch_size], span=model.card.span(25600))
    yield "Ours, from 25.6 kHz", resampling
    for engine in cpu_engines(model, Cpu.host()):
        if engine.form != ours.form:
            yield f"Ours ({engine.form})", speed(lambda _, run=engine.classify: run, [engine.batch_size])
    export = partial(as_onnx, model.network, model.card.segment)
    stock = {
        "OpenVINO bf16": partial(in_openvino, export, "bf16"),
        "OpenVINO fp32": partial(in_openvino, export, "f32"),
        "ONNX Runtime fp32": partial(in_onnx_runtime, export),
    }
    for kind in ["torch.compile"] * compile_too + ["torch eager"]:
        for precision, dtype in DTYPES.items():
            stock[f"{kind} {precision}"] = partial(in_torch, model.network, dtype, "compile" in kind, "cpu")
    for runtime, make in stock.items():
        yield runtime, speed(make, CPU_BATCHES)


def efficientnet(name: str, seconds: float) -> Rows:
    model, ours = load_model(name), load_classifier(name, "cpu")
    network: Any = model.network
    speed = partial(best_speed, span=model.card.segment, seconds=seconds)
    sizes = {1, ours.batch_size}

    def with_pywt(transform: Any, front_end: nn.Module, _: int) -> Run:
        images = partial(transform, front_end, method="fft")
        return lambda windows: network.head(network.backbone(images(torch.from_numpy(windows))))

    yield f"Ours ({ours.form})", speed(lambda _: ours.classify, [ours.batch_size])
    yield "Our front end, torch eager", speed(partial(in_torch, network, torch.float32, False, "cpu"), sizes)
    paper = Scalogram(tuple(network.images(torch.zeros(1, model.card.segment)).shape[2:]), "morl")
    yield "pywt.cwt at 64 scales, torch eager", speed(partial(with_pywt, pywt_scalogram, paper), sizes)
    if isinstance(network.front_end, SharpMorlet):
        same = partial(with_pywt, pywt_sharp_morlet, network.front_end)
        yield "pywt.cwt with our wavelets, torch eager", speed(same, sizes)


def paper_sized_efficientnet(name: str, seconds: float) -> Rows:
    """The same weights on the paper's segment, front end and image."""
    card, network, _ = load_model(name)
    options = {"front_end": "morlet", "image": [260, 260]}
    with TemporaryDirectory() as folder:
        save_model(
            Path(folder), msgspec.structs.replace(card, segment=1000, options=options, spectra=()), network
        )
        yield from efficientnet(folder, seconds)


def gpu(name: str, seconds: float) -> Rows:
    model, ours = load_model(name), load_classifier(name, "cuda")
    speed = partial(best_speed, span=model.card.segment, seconds=seconds, on_gpu=True)
    size = 4 * ours.batch_size  # a call's batches overlap each other
    with ThreadPoolExecutor(GPU_THREADS) as pool:

        def shared(windows: Any) -> object:
            return list(pool.map(ours.classify, np.split(windows, GPU_THREADS)))

        yield f"Ours ({ours.form}), {GPU_THREADS} threads", speed(lambda _: shared, [GPU_THREADS * size])
    yield "Ours, one thread", speed(lambda _: ours.classify, [size])
    for precision, dtype in DTYPES.items():
        compiled = partial(in_torch, model.network, dtype, True, "cuda")
        yield f"torch.compile {precision}", speed(compiled, [ours.batch_size // 4, ours.batch_size])


def print_speeds(title: str, rows: Rows) -> None:
    """The last column is the first row's speed over each row's."""
    print(f"\n| {title} | Batch | Windows/s | µs a window | Ratio |\n" + "|---" * 5 + "|")
    first = 0.0
    for name, (rate, size) in rows:
        first = first or rate
        print(f"| {name} | {size} | {rate:,.0f} | {1e6 / rate:,.1f} | {first / rate:.1f} |", flush=True)


def print_agreement(name: str, device: str, cwru: Path, per_class: int) -> None:
    """Our path against the plain network, on the last quarter of each record."""
    model = load_model(name)
    clean, targets = Bank.of(by_time(read_dataset(cwru), model.card).test, model.card).spread(per_class)
    ours, plain = load_classifier(name, device), plain_engine(model)
    columns = "Same label | Ours right | fp32 right | Ours unknown | fp32 unknown"
    print(f"\n| {name}, {len(clean):,} windows | {columns} |\n" + "|---" * 6 + "|")
    torch.manual_seed(0)
    for snr_db in None, -6, -10:
        windows = add_noise(clean, snr_db).numpy()
        predictions = ours.classify(windows), plain.classify(windows)
        labels = np.array([np.where(known, odds.argmax(1), -1) for odds, known in predictions])
        shares = [
            (labels[0] == labels[1]).mean(),
            *(labels == targets.numpy()).mean(1),
            *(labels < 0).mean(1),
        ]
        noise = "Clean" if snr_db is None else f"{snr_db} dB"
        print(f"| {noise} | " + " | ".join(f"{share:.2%}" for share in shares) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcfcnn", default="mcfcnn", help="a 1-D model; empty to leave it out")
    parser.add_argument("--efficientnet", default="attention-efficientnet", help="an image model, or empty")
    parser.add_argument("--device", choices=["cpu", "cuda"], nargs="+", help="by default, all that there are")
    parser.add_argument("--cwru", type=Path, help="CWRU's records, to compare labels with fp32")
    parser.add_argument("--seconds", type=float, default=1, help="for each runtime and batch size")
    parser.add_argument("--no-compile", action="store_true", help="skip torch.compile on the CPU: minutes")
    options = parser.parse_args()
    torch.set_grad_enabled(False)
    devices = options.device or ["cpu"] + ["cuda"] * torch.cuda.is_available()
    for name, on_cpu, per_class in (
        (options.mcfcnn, partial(mcfcnn, compile_too=not options.no_compile), 400),
        (options.efficientnet, efficientnet, 200),
    ):
        for device in devices if name else []:
            print_speeds(f"{name}, {device}", (gpu if device == "cuda" else on_cpu)(name, options.seconds))
            if options.cwru:
                print_agreement(name, device, options.cwru, per_class)
    if options.efficientnet and "cpu" in devices:
        print_speeds("At 260×260, cpu", paper_sized_efficientnet(options.efficientnet, options.seconds))


if __name__ == "__main__":
    main()
