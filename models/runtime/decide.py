"""From a network's logits to calibrated probabilities, and whether to believe them."""

import numpy as np
from numpy.typing import NDArray

from models.base.card import Card
from models.runtime.classifier import Predictions

SURE = 0.998


def decide(logits: NDArray[np.float32], live: NDArray[np.bool_], card: Card) -> Predictions:
    """`logits` is (n, labels). `live` is (n,): False for the rows that `prepare` returned as zeros.

    Training pushes every logit below zero on signals of other machines, so a window is known when its top
    logit is above the card's threshold. Noise that scrapes past it fits several classes alike, while an odd
    moment of a known bearing fits just one, so a card may give a window of a sure class some leeway.
    """
    known = live & np.isfinite(logits).all(1)
    logits = np.where(known[:, None], logits, np.float32(0))
    top = logits.max(1, keepdims=True)
    odds = np.exp((logits - top) / np.float32(card.temperature))
    total = odds.sum(1, keepdims=True)
    if card.known_above is not None:
        known &= (top + card.leeway * (total < 1 / SURE) > card.known_above)[:, 0]
    return Predictions(odds / total, known)
