"""Which shaft speeds a capture's lines support.

Scores are rough log-likelihoods: a line adds the log of its height, so that several modest lines
outweigh one huge tone from another machine.
"""

import numpy as np
from numpy.typing import NDArray

from models.base.arrays import Samples
from models.signal.envelope import PAD, Spectra

Hertz = NDArray[np.floating]

LIKELY_ERROR = 0.09  # a stated speed 8% too low puts the true one 8.7% above it
SPEED_RANGE = (
    0.15  # searched all the same, lest a line beyond the likely range be taken for another element's
)
SHAFT_HARMONICS = np.arange(1, 11)
NOISE_PEAK = 6  # times the floor; noise passes it in one bin of 400
CHANCE = 1.5  # the score that some wrong speed nearly always gathers
FINE = 4  # steps per spectrum point in a map of lines
NEAR = np.arange(-6, 7)
NEARNESS = np.exp(-0.5 * (NEAR / (0.3 * PAD * FINE)) ** 2)  # a peak is placed to about 0.3 bins
MAINS_HZ = np.array([50, 60, 100, 120, 300, 360])  # hum, magnetic pull and rectifier ripple


class Lines:
    """A spectrum's peaks, placed between its points. Call it for the score of a line at each frequency."""

    def __init__(self, ratio: Samples, step_hz: float, with_mains: bool = False) -> None:
        inside = ratio[1:-1]
        peaks = 1 + np.flatnonzero((inside > NOISE_PEAK) & (inside > ratio[:-2]) & (inside >= ratio[2:]))
        left, top, right = np.log(ratio[peaks + np.array([[-1], [0], [1]])] + 1e-6)
        places = peaks + 0.5 * (left - right) / (left - 2 * top + right - 1e-6)
        scores = (top - np.log(NOISE_PEAK)) * (with_mains or ~is_mains(places * step_hz, PAD * step_hz))
        self._per_hz = FINE / step_hz
        self._map = np.zeros(FINE * len(ratio) + len(NEAR))
        self._map[np.rint(FINE * places).astype(int)[:, None] + NEAR] = scores[:, None] * NEARNESS

    def __call__(self, hz: Hertz) -> Hertz:
        return self._map.take((hz * self._per_hz + 0.5).astype(int), mode="clip")


def is_mains(hz: Hertz, bin_hz: float) -> NDArray[np.bool_]:
    near: NDArray[np.bool_] = (abs(hz[..., None] - MAINS_HZ) < 0.002 * MAINS_HZ + 0.15 * bin_hz).any(-1)
    return near


def off_multiple(hz: Hertz | float, base_hz: Hertz | float) -> Hertz:
    """The distance to the nearest harmonic of `base_hz`."""
    distance: Hertz = np.abs(hz - np.maximum(np.rint(hz / base_hz), 1) * base_hz)
    return distance


class Speeds:
    """The candidates around a stated speed, with the shaft harmonics that each would explain."""

    def __init__(self, spectra: Spectra, envelope_lines: Lines, stated_hz: float, measured: bool) -> None:
        self.bin_hz = PAD * spectra.step_hz
        steps = int(SPEED_RANGE * stated_hz / self.bin_hz * 3 * len(SHAFT_HARMONICS))
        error = np.linspace(-SPEED_RANGE, SPEED_RANGE, 2 * steps + 1)
        self.hz = stated_hz * (1 + error)
        self.is_stated = abs(error) < 0.001
        # Most stated speeds are within 2%; beyond that, one error is nearly as likely as another.
        cost = np.interp(abs(error), [0, 0.02, LIKELY_ERROR, 0.1, SPEED_RANGE], [0, 2, 3, 6, 8])
        self.prior = -(2 if measured else 1) * cost
        self._harmonics_hz = self.hz[:, None] * SHAFT_HARMONICS
        tones = Lines(spectra.tones, spectra.step_hz)
        self._scores = (tones(self._harmonics_hz) + envelope_lines(self._harmonics_hz)) / SHAFT_HARMONICS**0.5

    def support(self, without_hz: float) -> Hertz:
        """Each candidate's score, leaving out a family of lines that must not vouch for itself."""
        own = off_multiple(self._harmonics_hz, without_hz) < self.bin_hz
        support: Hertz = np.maximum(np.where(own, 0, self._scores).sum(1) - CHANCE, 0)
        return support

    def likeliest_hz(self) -> float:
        return float(self.hz[np.argmax(self._scores.sum(1) + self.prior)])
