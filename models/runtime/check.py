"""Checks a fast form against the plain network before it is used.

Rounding changes a label only where the model is in doubt. On noisy CWRU windows the share of labels that
changed was close to the mean error of the logits times the share that the model gets wrong. So a model that
its card shows to be accurate in noise may be computed more coarsely.
"""

import numpy as np

from models.base.arrays import Samples
from models.base.card import Card
from models.runtime.engine import Engine

PROBES = 48  # an image network, which is slow, gets one batch
LABELS_CHANGED = 0.0025  # half of the 0.5% that we promise
MAX_ERROR = 0.1  # however accurate the model: confidence and abstention move with the logits too
USUAL_LOGIT = 20  # quadratic layers can give vast logits, whose errors count in proportion


def probes(count: int, segment: int) -> Samples:
    """Windows like a machine's: resonances, rung by periodic impacts or at random, in more or less noise."""
    rng = np.random.default_rng(0)
    bins = np.linspace(0, 1, segment // 2 + 1)
    centres, widths = rng.uniform(0, 0.8, (3, count, 1)), rng.uniform(0.002, 0.05, (3, count, 1))
    response = (1 / (widths + 1j * (bins - centres))).sum(0)
    impacts = np.arange(segment) % rng.integers(40, 200, (count, 1)) == 0
    drive = impacts + rng.choice([0.01, 0.1, 1], (count, 1)) * rng.standard_normal((count, segment))
    signal = np.fft.irfft(np.fft.rfft(drive) * response, segment)
    noise = rng.uniform(0, 2.5, (count, 1)) * rng.standard_normal((count, segment))
    windows: Samples = (signal / signal.std(1, keepdims=True) + noise).astype(np.float32)
    return windows


def tolerance(card: Card) -> float:
    """The largest `Check.error` that the model can bear."""
    match card.scores:
        case {"validation_accuracy": {"-6": float(accuracy)}} if 0 <= accuracy <= 1:
            wrong = 1 - accuracy
        case _:
            wrong = 0.25
    return LABELS_CHANGED / max(wrong, LABELS_CHANGED / MAX_ERROR)


class Check:
    def __init__(self, plain: Engine) -> None:
        self._windows = probes(max(2, plain.batch_size) if plain.heavy else PROBES, plain.card.segment)
        self._expected, _ = plain.logits(self._windows)

    def error(self, engine: Engine) -> float:
        """The mean error of the calibrated logits; not finite if only the engine overflows."""
        sound = np.isfinite(self._expected).all(1)
        logits, expected = engine.logits(self._windows)[0][sound], self._expected[sound]
        unit = np.maximum(engine.card.temperature, np.abs(expected).max(1, keepdims=True) / USUAL_LOGIT)
        return float((np.abs(logits - expected) / unit).mean()) if sound.any() else np.inf

    def passes(self, engine: Engine) -> bool:
        return self.error(engine) <= tolerance(engine.card)
