"""Finds samples that a logger wrote more than once, and tells them from a signal that is merely quiet."""

import numpy as np
from numpy.typing import NDArray

from models.data.contents import BLOCK_SAMPLES, Numbers, Stored

_MIN_POLLED_SHARE = 0.05  # fewer repeats than this don't disturb a spectrum
_MAX_POLLED_SHARE = 0.98  # with more, the signal is simply flat
_NEARLY_ALL = 0.99
_PROBED_ROWS = 2**12
_PARTS = 8  # of the signal; polling leaves repeats in each
_ABOVE_CHANCE = 3  # repeats must be this many times as common as the smallest steps
_GENTLE = 20  # a step this many times smaller than usual is a signal that comes to rest
_MIN_STEPS = 64  # fewer show no pattern
_FAILURE_MARKS = {0, -999, 999, -9999, 9999, -99999, 99999}
_MIN_FROZEN_SAMPLES = 32  # a lively signal never stays on one value for so long


def rewritten(values: Numbers, stamps: Numbers) -> NDArray[np.bool_] | None:
    """The rows that were written again with the same stamp and value, as when a packet came twice."""
    if not (stamps[1:] <= stamps[:-1]).any():
        return None
    # Under coarse stamps rows are behind too, but with new values. The first rows tell the two cases apart.
    for count in (_PROBED_ROWS, len(stamps)):
        latest = np.fmax.accumulate(stamps[:count])
        behind = np.append(False, stamps[1:count] <= latest[:-1])
        rows = np.flatnonzero(behind)
        firsts = np.searchsorted(latest, stamps[rows]).clip(max=rows)
        if np.sum(values[firsts] == values[rows]) < _NEARLY_ALL * len(rows):
            return None
    steps = np.diff(values[~behind])
    return behind if np.count_nonzero(steps) > len(steps) / 2 else None  # a flat signal matches by chance


def polled_again(values: Numbers) -> NDArray[np.bool_] | None:
    """The rows at which a sensor that was read faster than it samples gave its last value again."""
    same = np.append(False, values[1:] == values[:-1])
    if not _MIN_POLLED_SHARE < same.mean() < _MAX_POLLED_SHARE:
        return None
    firsts = np.flatnonzero(~same)
    lengths = np.diff(firsts, append=len(values))
    usual = float(lengths.mean())
    # By chance, a step of nothing is about as common as the smallest step up or down.
    steps = np.abs(np.diff(values[firsts].astype(np.float64)))
    steps = steps[np.isfinite(steps)]
    if len(steps) < _MIN_STEPS:
        return None
    smallest = np.sum(steps <= 1.5 * np.quantile(steps, 0.01))
    if _ABOVE_CHANCE * smallest > min(same.sum(), len(steps)):
        return None
    # Clipping repeats only the extremes, and a stall repeats in one place.
    clipped = (values == np.nanmax(values)) | (values == np.nanmin(values))
    shares = [part.mean() for part in np.array_split(same & ~clipped, _PARTS)]
    if min(shares) < same.mean() / 2 or lengths[lengths > 2 * usual + 1].sum() > same.sum() / 10:
        return None
    # Two true samples may be equal, which makes a repeat twice as long as usual.
    doubled = lengths > max(np.ceil(usual), 1.5 * usual)
    same[(firsts + lengths // 2)[doubled]] = False
    return same


def failed(values: Numbers | Stored) -> list[tuple[int, int]]:
    """The start and stop of each stretch of a value that loggers write for a failed reading.

    Such a value counts only if it lies further from all the others than they lie from each other.
    """
    found: list[tuple[int, int]] = []
    for offset in range(0, len(values), BLOCK_SAMPLES):
        block = values[offset : offset + BLOCK_SAMPLES]
        for mark in {float(np.fmin.reduce(block)), float(np.fmax.reduce(block))} & _FAILURE_MARKS:
            marked = block == mark
            if marked.mean() < 1 / 2:
                low, high = (float(pick.reduce(block[~marked])) for pick in (np.fmin, np.fmax))
                if min(abs(mark - low), abs(mark - high)) > high - low > 0:
                    edges = offset + np.flatnonzero(np.diff(marked, prepend=False, append=False))
                    found += zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True)
    return found


def frozen(values: Numbers | Stored) -> list[tuple[int, int]]:
    """The start and stop of each stretch in which a lively signal stands still, and then goes on.

    A signal that is mostly flat, or that ends flat, is a sensor's fault and no stall. It is left as it is.
    """
    found: list[tuple[int, int]] = []
    for offset in range(0, len(values), BLOCK_SAMPLES):
        block = values[offset : offset + BLOCK_SAMPLES]
        same = block[1:] == block[:-1]
        if not _MIN_FROZEN_SAMPLES <= same.sum() < len(block) / 2:
            continue
        starts, lasts = np.flatnonzero(np.diff(same, prepend=False, append=False)).reshape(-1, 2).T
        long = (lasts - starts >= _MIN_FROZEN_SAMPLES) & (starts > 0) & (lasts < len(block) - 1)
        if not long.any() or np.sum((lasts - starts)[~long]) > len(block) / 10:
            continue
        starts, lasts = starts[long], lasts[long]
        level = block[starts]
        steps = np.abs(np.diff(block.astype(np.float64)))
        # A ring that dies away comes to rest gently, and a clipped one rests at an extreme.
        if np.median(steps[starts - 1]) > np.nanmedian(steps[~same]) / _GENTLE:
            inside = (np.nanmin(block) < level) & (level < np.nanmax(block))
            found += zip(
                (offset + starts[inside]).tolist(), (offset + lasts[inside] + 1).tolist(), strict=True
            )
    return found
