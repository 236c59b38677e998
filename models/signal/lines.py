"""The lines of a spectrum, and the harmonic series that they form."""

import numpy as np
from numpy.typing import NDArray

from models.base.arrays import Samples
from models.signal.envelope import PAD

Hertz = NDArray[np.floating]

NOISE_PEAK = 6  # times the floor; noise passes it in one bin of 400
FINE = 4  # steps per spectrum point in a map of lines
NEAR = np.arange(-6, 7)
NEARNESS = np.exp(-0.5 * (NEAR / (0.3 * PAD * FINE)) ** 2)  # a peak is placed to about 0.3 bins
MAINS_HZ = np.array([50, 60, 100, 120, 300, 360])  # hum, magnetic pull and rectifier ripple
MAINS_DRIFT = 0.002


class Lines:
    """A spectrum's peaks, placed between its points. Call it for the score of a line at each frequency.

    A score is the log of a height, so that several modest lines outweigh one huge tone.
    """

    def __init__(self, ratio: Samples, step_hz: float) -> None:
        inside = ratio[1:-1]
        peaks = 1 + np.flatnonzero((inside > NOISE_PEAK) & (inside > ratio[:-2]) & (inside >= ratio[2:]))
        left, top, right = np.log(ratio[peaks + np.array([[-1], [0], [1]])] + 1e-6)
        places = peaks + 0.5 * (left - right) / (left - 2 * top + right - 1e-6)
        self.hz: Hertz = places * step_hz
        self._per_hz = FINE / step_hz
        self._map = np.zeros(FINE * len(ratio) + len(NEAR), np.float32)
        scores = top - np.log(NOISE_PEAK / 2)
        self._map[np.rint(FINE * places).astype(int)[:, None] + NEAR] = scores[:, None] * NEARNESS

    def __call__(self, hz: Hertz) -> Hertz:
        return self._map.take((hz * self._per_hz + 0.5).astype(int), mode="clip")


def best_apart(hz: Hertz, scores: Hertz, count: int, apart_hz: float) -> list[float]:
    """The `count` frequencies that score best, passing over any that lies close to a better one."""
    chosen: list[float] = []
    for each in hz[np.argsort(-scores)].tolist():
        if all(abs(each - other) > apart_hz for other in chosen):
            chosen.append(each)
            if len(chosen) == count:
                break
    return chosen


def is_mains(hz: Hertz, bin_hz: float) -> NDArray[np.bool_]:
    near: NDArray[np.bool_] = (abs(hz[..., None] - MAINS_HZ) < MAINS_DRIFT * MAINS_HZ + 0.15 * bin_hz).any(-1)
    return near


def off_multiple(hz: Hertz | float, base_hz: Hertz | float) -> Hertz:
    """The distance to the nearest harmonic of `base_hz`."""
    distance: Hertz = np.abs(hz - np.maximum(np.rint(hz / base_hz), 1) * base_hz)
    return distance
