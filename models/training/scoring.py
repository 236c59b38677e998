"""Scores and calibration. Labels come from `decide`, as they do in the daemon."""

import msgspec
import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor, nn

from models.base.card import Card
from models.networks.mcfcnn import MCFCNN
from models.networks.prepare import prepare
from models.runtime.classifier import Predictions
from models.runtime.decide import decide
from models.runtime.folding import Folded
from models.training.bank import Bank, add_noise
from models.training.optimisers import has_bfloat16
from models.training.results import Score

BATCH = 32
BINS = 15
NOISE_LABELLED = 0.03  # at most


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


def score_network(
    network: nn.Module,
    card: Card,
    bank: Bank,
    per_class: int,
    snr_db: float | None,
    seed: int,
    device: torch.device,
) -> Score:
    windows, targets = noisy_windows(bank, card, per_class, snr_db, seed)
    predictions = decide(logits_of(network, windows, device).numpy(), windows.any(1).numpy(), card)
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


def with_threshold(card: Card, noise_logits: Tensor) -> Card:
    """Abstains below the outliers' fixed logit of zero, or higher up if pure noise would get labels there."""
    live = np.ones(len(noise_logits), bool)
    for known_above in np.arange(0, 20, 0.25).tolist():
        card = msgspec.structs.replace(card, known_above=known_above)
        if decide(noise_logits.numpy(), live, card).known.mean() <= NOISE_LABELLED:
            break
    return card


def calibrated(card: Card, logits: Tensor, targets: Tensor) -> Card:
    """With the temperature that best fits validation windows (Guo et al., ICML 2017).

    No one window can weigh more than a confident error. Confidences are never sharpened by much, as a small
    validation set without errors would ask.
    """

    def loss(temperature: float) -> float:
        right = (logits / temperature).softmax(1)[torch.arange(len(targets)), targets]
        return -(right + 1e-4).log().mean().item()

    temperature = minimize_scalar(loss, bounds=(0.8, 10), method="bounded").x
    return msgspec.structs.replace(card, temperature=round(float(temperature), 3))
