"""Scores. Labels come from `decide`, as they do in the daemon."""

import numpy as np
import torch
from torch import Tensor, nn

from models.base.card import Card
from models.networks.mcfcnn import MCFCNN
from models.networks.prepare import prepare, spectrum_of
from models.runtime.classifier import Predictions
from models.runtime.decide import decide
from models.runtime.folding import Folded
from models.runtime.spectra import markdowns
from models.training.bank import Bank, add_noise
from models.training.optimisers import has_bfloat16
from models.training.results import Score

BATCH = 32
BINS = 15


def seeded_noise(windows: Tensor, snr_db: float | None, seed: int) -> Tensor:
    """Adds noise that depends on `seed` alone, and that training with the same seed never drew."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed + (1 << 31))
        return add_noise(windows, snr_db)


def noisy_windows(
    bank: Bank, card: Card, per_class: int, snr_db: float | None, seed: int
) -> tuple[Tensor, Tensor]:
    """Prepared windows and their targets."""
    windows, targets = bank.spread(per_class)
    return prepare(seeded_noise(windows, snr_db, seed), card), targets


@torch.no_grad()
def logits_of(network: nn.Module, windows: Tensor, device: torch.device) -> Tensor:
    """Of a network in eval mode, for any number of prepared windows."""
    reduced = has_bfloat16(device) and not isinstance(network, MCFCNN)
    fast = (Folded(network) if isinstance(network, MCFCNN) else network).to(device)
    with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
        return torch.cat([fast(batch.to(device)).float().cpu() for batch in windows.split(BATCH)])


def marked_logits(network: nn.Module, card: Card, windows: Tensor, device: torch.device) -> Tensor:
    """What the runtime would give `decide` for raw windows."""
    return logits_of(network, prepare(windows, card), device) - markdowns(spectrum_of(windows, card), card)


def score_network(
    network: nn.Module,
    card: Card,
    bank: Bank,
    per_class: int | None,
    snr_db: float | None,
    seed: int,
    device: torch.device,
) -> Score:
    windows, targets = bank.spread(per_class)
    windows = seeded_noise(windows, snr_db, seed)
    live = (windows != windows[:, :1]).any(1).numpy()
    predictions = decide(marked_logits(network, card, windows, device).numpy(), live, card)
    return score(predictions, targets, card, snr_db)


def score(predictions: Predictions, targets: Tensor, card: Card, snr_db: float | None) -> Score:
    probabilities, known = predictions
    truth, best, classes = targets.numpy(), probabilities.argmax(1), len(card.labels)
    confusion = np.zeros((classes, classes + 1), int)
    np.add.at(confusion, (truth, np.where(known, best, classes)), 1)
    hits, present = confusion.diagonal(), confusion.any(1)
    conditions = np.array(card.conditions)
    confidence = probabilities.max(1)[known]
    gaps = np.bincount(
        (confidence * BINS).astype(int).clip(max=BINS - 1), confidence - (best == truth)[known]
    )
    return Score(
        snr_db=snr_db,
        accuracy=float(hits.sum() / len(truth)),
        precision=float((hits / confusion.sum(0)[:classes].clip(1))[present].mean()),
        recall=float((hits / confusion.sum(1).clip(1))[present].mean()),
        type_accuracy=float((known & (conditions[best] == conditions[truth])).mean()),
        unknown=float(1 - known.mean()),
        forced_accuracy=float((best == truth).mean()),
        calibration_error=float(np.abs(gaps).sum() / max(known.sum(), 1)),
        confusion=confusion.tolist(),
    )
