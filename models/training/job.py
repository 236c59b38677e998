"""Trains a model, scores it and saves it."""

import tempfile
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import nn

from models.base.card import CARD_FILE, Card
from models.base.errors import InputError
from models.base.outputs import check_replaceable
from models.data.splits import Split
from models.networks.saved import save_model
from models.training.bank import Bank
from models.training.recipe import Recipe
from models.training.results import snr_name
from models.training.scoring import score_network
from models.training.trainer import checkpoint_file, train_network

SNRS_DB = (None, 0.0, -6.0, -10.0)


def make_writable(out: Path) -> None:
    """So that a bad --out is refused before the work, not after."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"--out {out}: {error.strerror}; name a folder that you can write to") from error


def train_and_save(recipe: Recipe, card: Card, split: Split, device: torch.device, out: Path) -> Card:
    make_writable(out)
    check_replaceable(out / CARD_FILE, rb'"architecture":.*"sample_rate_hz":', "a model's card", "--out")
    checkpoint = checkpoint_file(out, recipe, card, split)
    card, network, _, _ = train_network(recipe, card, split, device, card.name, checkpoint)
    card = msgspec.structs.replace(
        card,
        recipe={
            key: getattr(recipe, key) for key in ("name", "steps", "batch", "snr_db", "seed", "start_from")
        },
        scores=card_scores(network, card, split, recipe, device),
    )
    card = save_model(out, card, network, torch.float32 if recipe.one_dimensional else torch.float16)
    checkpoint.unlink(missing_ok=True)
    return card


def card_scores(
    network: nn.Module, card: Card, split: Split, recipe: Recipe, device: torch.device
) -> dict[str, Any]:
    """The runtime picks its precision by the validation figure, as the test part must inform nothing."""
    per_class = min(max(recipe.steps * recipe.batch // 1000, 10), 5000 // len(card.labels))
    validation, test = Bank.of(split.validation, card), Bank.of(split.test, card)
    watched = score_network(network, card, validation, per_class, -6, recipe.seed, device)
    scores = [
        score_network(network, card, test, per_class, snr_db, recipe.seed, device) for snr_db in SNRS_DB
    ]
    kept = ("accuracy", "unknown", "calibration_error")
    return {
        "validation_accuracy": {"-6": round(watched.accuracy, 4)},
        "test": {snr_name(one.snr_db): {key: round(getattr(one, key), 4) for key in kept} for one in scores},
    }
