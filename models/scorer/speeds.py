"""The speeds that the shaft's own lines suggest, described for the network that chooses among them.

The bearing's orders are used only to cast doubt on lines that may be a defect's. So a defect's lines never
choose the speed that makes them fit, nor one that makes them pass for the shaft's.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from models.base.arrays import Samples
from models.scorer.sight import Sight, depths, heights, nearness
from models.signal.lines import NOISE_PEAK, Hertz, best_apart, is_mains

SEARCHED = 0.15  # either side of the stated speed; wider than is believed, so that a wrong speed shows as one
MOST_SPEEDS = 6
HARMONICS = np.arange(1.0, 9)
WEIGHTS = HARMONICS**-0.7  # a high harmonic is more easily matched by chance
CARRIERS, SIDES = 12, np.array([-2, -1, 1, 2])  # the highest lines, and the sidebands sought around each
FOUNDERS = 4  # a speed is proposed from any of these first harmonics
LEAST_LINE = 0.5  # but needs a line at the first or second; the higher ones alone may well be a defect's
BETWEEN = np.array([1 / 3, 1 / 2, 2 / 3, 3 / 2])  # lines here belong to a slower series


class Speed(NamedTuple):
    hz: float
    stated_hz: float
    measured: bool  # the stated speed comes from a tachometer
    confidence: float  # the probability that `hz` is right to within a third of a bin, or 0.2%


def propose_speeds(sight: Sight, stated_hz: float) -> Hertz:
    """The stated speed comes first, and stands for a shaft that shows no line."""
    peaks = np.concatenate([sight.tones.hz, sight.swells.hz])
    hz = (peaks[:, None] / HARMONICS[:FOUNDERS]).ravel()
    hz = hz[abs(hz / stated_hz - 1) < SEARCHED]
    harmonics = hz[:, None] * HARMONICS
    lines = np.sqrt(sight.tones(harmonics)) + np.sqrt(sight.swells(harmonics))
    scores = lines @ WEIGHTS + nearness(hz / stated_hz - 1, 0.01)
    kept = lines[:, :2].max(1, initial=0) > LEAST_LINE
    hz, scores = hz[kept], scores[kept]
    return np.array([stated_hz, *best_apart(hz, scores, MOST_SPEEDS, 0.2 * sight.bin_hz)])


def describe_speeds(sight: Sight, hz: Hertz, measured: bool, orders: Mapping[str, float]) -> Samples:
    """(speed, feature)."""
    harmonics, error = hz[:, None] * HARMONICS, hz / hz[0] - 1
    points = sight.points(hz[:, None] * np.concatenate([HARMONICS, BETWEEN]))
    power = (sight.spectra.ratio[:, points[:, :4]] - NOISE_PEAK / 2) * sight.spectra.floor[:, points[:, :4]]
    tones, swells = sight.tones(harmonics), sight.swells(harmonics)
    spacing = _as_spacing(sight, hz)
    defects_hz = hz[0] * np.outer([order for order in orders.values() if order > 1], HARMONICS[:2]).ravel()
    doubt = nearness(harmonics[..., None] / defects_hz - 1, 0.015).max(2, initial=0)
    columns = [
        nearness(error, 0.002),
        nearness(error, 0.02),
        abs(error) / SEARCHED,
        nearness(error * hz[0], sight.bin_hz),
        np.arange(len(hz)) == 0,
        np.full(len(hz), measured),
        np.log(hz / sight.bin_hz) - 4,
        spacing,
        spacing - spacing.max(),
        (np.sqrt(tones) + np.sqrt(swells)).mean(1),
        *(comb - comb.max() for comb in (tones @ WEIGHTS / 4, swells @ WEIGHTS / 4)),
    ]
    blocks = [
        np.array(columns).T,
        tones / 4,
        swells / 4,
        doubt * (tones + swells) / 4,
        (((1 - doubt) * (tones + swells)) @ WEIGHTS / 8)[:, None],
        heights(sight.spectra.tones[points]),
        heights(sight.highest[points]),
        depths(power.max(0)),
        is_mains(harmonics[:, :4], sight.bin_hz),
    ]
    return np.concatenate(blocks, 1, dtype=np.float32)


def _as_spacing(sight: Sight, hz: Hertz) -> Hertz:
    """How well each speed fits the spacing of the sidebands around the highest lines, wherever those lie."""
    swells = sight.swells
    carriers = swells.hz[np.argsort(-swells(swells.hz))[:CARRIERS]]
    sidebands: Hertz = swells(abs(carriers[:, None, None] + SIDES[:, None] * hz)).sum((0, 1))
    return sidebands / (len(SIDES) * CARRIERS)
