"""Envelope spectra averaged over many captures, in orders of the shaft's speed.

Noise averages out, and so does a line that stays put while the speed moves. A bearing's lines remain.
"""

import numpy as np
from msgspec import structs

from models.base.arrays import Samples
from models.signal.envelope import PAD, TINY, Spectra, noise_floor
from models.signal.lines import NOISE_PEAK

MOST_BANDS = 8
POOL_TURNS = 48  # the pool's resolution; any finer, and a change of slip would smear its lines
POOL_REACH = 4.3  # times the highest defect order
MEMORY = 32  # captures; older ones fade
# A capture counts for at most this many times the pool's level, plus the second figure. So one odd capture
# leaves no line, and a line that persists soon reaches its height.
MOST_GAIN = 3, 4
FLOOR_ORDERS = 2  # the width over which the noise floor is found
ONE_SIGMA = 0.159  # the share of a normal distribution that lies more than one deviation under its mean
SINGLE_MEAN, SINGLE_SPREAD = 8 / 9, 1 / 3  # of the cube root of one capture's noise


class Pool:
    def __init__(self, spectra: Spectra, shaft_hz: float, top_order: float) -> None:
        """Begins empty, on a grid that suits these spectra."""
        self._per_order = min(shaft_hz / spectra.step_hz, PAD * POOL_TURNS)
        shape = min(len(spectra.ratio), MOST_BANDS), int(POOL_REACH * top_order * self._per_order)
        self._ratio = np.ones(shape, np.float16)
        self.count = 0

    def add(self, spectra: Spectra, shaft_hz: float) -> None:
        self.count += 1
        pooled = self._ratio[: len(spectra.ratio)].astype(np.float32)
        new = self._in_orders(spectra.ratio[: len(pooled)], spectra, shaft_hz)
        np.minimum(new, np.minimum(MOST_GAIN[0] * pooled + MOST_GAIN[1], np.finfo(np.float16).max), out=new)
        self._ratio[: len(pooled)] = pooled + (new - pooled) / min(self.count, MEMORY)

    def spectra(self, latest: Spectra, shaft_hz: float) -> Spectra:
        """As one capture with far less noise would give them. A line keeps its depth, and stands higher."""
        bands = slice(len(self._ratio))
        pooled = self._ratio[: len(latest.ratio)].astype(np.float32)
        single, quieter = np.zeros_like(pooled), np.ones_like(pooled)
        for band, ratio in enumerate(pooled):
            reached = slice(np.count_nonzero(ratio) - 1)
            level = np.log(2) * noise_floor(ratio[reached], int(FLOOR_ORDERS * self._per_order))
            single[band, reached], quieter[band, reached] = _as_single(ratio[reached] / level)
        coarser = max(shaft_hz / latest.step_hz / self._per_order, 1)  # spreads a line, and so lowers it
        floor = coarser * self._in_orders(latest.floor[bands], latest, shaft_hz)
        return structs.replace(
            latest,
            step_hz=shaft_hz / self._per_order,
            bands_hz=latest.bands_hz[bands],
            weight=latest.weight[bands],
            tonal=latest.tonal[bands],
            variance=latest.variance[bands],
            calm=latest.calm[bands],
            ratio=single,
            floor=floor * quieter + TINY,
            tones=self._in_orders(latest.tones[None], latest, shaft_hz)[0],
        )

    def _in_orders(self, values: Samples, spectra: Spectra, shaft_hz: float) -> Samples:
        """The mean of `values` (band, point) around each point of the pool."""
        width = shaft_hz / spectra.step_hz / self._per_order
        edges = (width * (np.arange(self._ratio.shape[1] + 1) - 0.5) + 0.5).clip(0, values.shape[1] - 1)
        index = edges.astype(int)
        values = values[:, : index[-1] + 1]
        sums = values.cumsum(1, np.float64).take(index, 1) + values.take(index, 1) * (edges - index - 1)
        return np.asarray(np.diff(sums).clip(0) / width, np.float32)


def _as_single(ratio: Samples) -> tuple[Samples, Samples]:
    """The ratios that noise would reach as seldom in one capture, and by how much the floor is then lower.

    The cube root of a mean of powers is nearly normal (Wilson & Hilferty, PNAS 17, 1931). Its spread is read
    from below the median, where no line lies.
    """
    root = np.cbrt(ratio)
    spread = max(1 - float(np.sort(root)[int(ONE_SIGMA * len(root))]), 1e-3)
    single = np.maximum(SINGLE_MEAN + SINGLE_SPREAD * (root - 1) / spread, 0.1) ** 3
    least_line = (1 + spread * (NOISE_PEAK ** (1 / 3) - SINGLE_MEAN) / SINGLE_SPREAD) ** 3
    return single, (np.maximum(ratio, least_line) - 1) / (np.maximum(single, NOISE_PEAK) - 1)
