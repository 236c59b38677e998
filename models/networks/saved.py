"""Saving and loading models. Loading runs no code from the files: they are JSON and safetensors."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import msgspec
import safetensors.torch
import torch
from torch import nn

from models.base.card import CARD_FILE, Card, load_card, model_folder
from models.base.errors import InputError
from models.networks import build


class Model(NamedTuple):
    card: Card
    network: nn.Module  # float32, on the CPU, in eval mode
    digest: str


def load_model(name_or_path: str | Path) -> Model:
    card = load_card(name_or_path)
    try:
        blob = (model_folder(name_or_path) / card.weights_file).read_bytes()
        if _digest(blob) != card.digest:
            raise ValueError(f"{card.weights_file} is damaged")
        weights = safetensors.torch.load(blob)
        if not all(tensor.isfinite().all() for tensor in weights.values()):
            raise ValueError("its weights are not all finite")
        network = build(card.architecture, len(card.labels), card.options)
        network.load_state_dict(weights)
    except (OSError, ValueError, RuntimeError, InputError, safetensors.SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"model {name_or_path}: {cause}; copy or train the model again") from error
    return Model(card, network.eval(), card.digest)


def save_model(folder: Path, card: Card, network: nn.Module, dtype: torch.dtype = torch.float32) -> Card:
    """Save with weights in `dtype`. Whenever this is interrupted, `folder` holds the old model or the new.

    The weights go under a new name first; replacing the card then switches over in one step.
    """
    blob = safetensors.torch.save(
        {
            name: (tensor.to(dtype) if tensor.is_floating_point() else tensor).cpu().contiguous()
            for name, tensor in network.state_dict().items()
        }
    )
    card = msgspec.structs.replace(card, digest=_digest(blob))
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / card.weights_file, blob)
    write_atomically(folder / CARD_FILE, msgspec.json.format(msgspec.json.encode(card)) + b"\n")
    for old in folder.glob("[0-9a-f]" * len(card.digest) + ".safetensors"):
        if old.name != card.weights_file:
            old.unlink()
    return card


def write_atomically(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _digest(blob: bytes) -> str:
    return hashlib.sha256(blob).hexdigest()[:12]
