"""Finds the sampling period, and the unbroken runs of rows, in a column of time stamps.

Stamps are rounded, or come late, but they catch up again. Lost samples leave them ahead for good:

    stamps, in periods
    0 1 2 3 4 5 6 7      exact
    0 0 0 3 3 3 6 6      coarse: unbroken
    0 1 4 4 4 5 6 7      late, and then caught up: unbroken
    0 1 2 6 7 8 9 10     a gap of three samples
    0 1 2 3 0 1 2 3      a restart: a gap of unknown length

Of rows that share a stamp, or nearly so, only the last was stamped on time. Those rows are the anchors, and
all else is worked out from them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.base.errors import InputError
from models.data.contents import Numbers

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]

# In periods. An exact clock shows a single lost sample. Rounding alone can move another by a whole period.
_EXACT_NOISE, _EXACT_GAP, _ROUGH_GAP = 0.4, 0.75, 1.25
_CATCH_UP_ANCHORS = 64  # stamps that are still ahead after this many have not just come late
_MAX_BATCH = 1024  # rows that a logger stamps at once
_PARTS = 8  # of the file, whose rates are compared
_MAX_RATE_SPREAD = 0.05  # between those parts; beyond it a defect's lines would move to another's order
_SAMPLED_STEPS = 2**16  # enough for a median or a quantile; sorting millions costs as much as parsing them
_RESOLUTION_ROWS = 200  # at each end of the file, which show how its stamps were rounded
_NEARLY_ALL = 0.99
_BATCHED_STEP = 0.9  # of the mean step; a usual step below this may be one within a batch
_JITTER_MARGIN = 1.5  # a step must be off by this many times the jitter to count as a break
_MAX_MISSING = 2**40  # samples, or over a year at 32 kHz; a longer leap is a clock that was set


class Run(NamedTuple):
    """Rows with no break between them."""

    start: int
    stop: int
    missing: int | None = 0  # samples between the run before and this one; None if nothing tells how many


class Clock(NamedTuple):
    period: float  # in the stamps' own unit
    runs: list[Run]  # rows that can't be placed in time are in none
    exact: bool  # each row has its own, regular stamp


class _Stamped(NamedTuple):
    """Rows that have a stamp, with the steps from each to the next."""

    rows: Rows
    times: Floats  # since the file's first stamp
    counts: Rows
    steps: Floats

    def ending(self, kept: Flags) -> "_Stamped":
        """The rows from which a `kept` step leads on, and the last row."""
        if kept.all():
            return self
        at = np.flatnonzero(np.append(kept, True))
        return _stamped(self.rows[at], self.times[at])


def _stamped(rows: Rows, times: Floats) -> _Stamped:
    return _Stamped(rows, times, np.diff(rows), np.diff(times))


def read_clock(stamps: Numbers, period_hint: float | None, counts_rows: bool) -> Clock | None:
    """None if the stamps are too few to give a period. Some may be NaN. Refuses a rate that changes.

    Rows that were stamped in batches look like short bursts at a high rate. `period_hint`, the period that
    somebody stated, settles that when it fits the whole file. A counter of rows is never rounded.
    """
    rows = np.flatnonzero(np.isfinite(stamps))
    if len(rows) < 2:
        return None
    known = stamps if len(rows) == len(stamps) else stamps[rows]
    resolution = max(_resolution(known[:_RESOLUTION_ROWS]), _resolution(known[-_RESOLUTION_ROWS:]))
    every = _stamped(rows, np.subtract(known, known[0], dtype=np.float64))
    changes = every.ending(every.steps != 0)
    if len(changes.rows) < min(3, len(rows)):
        return None
    period = _rough_period(every, changes, resolution, period_hint)
    if not period > 0:
        return None

    anchors = changes.ending((changes.steps > period / 2) | (changes.steps < -period / 2))
    if len(anchors.rows) < 2:
        return None
    unrounded = counts_rows or resolution < _EXACT_NOISE * period
    fine = unrounded and len(anchors.rows) > _NEARLY_ALL * len(rows)
    usual = int(np.median(anchors.counts[_sample(len(anchors.counts) - 1)])) if len(anchors.rows) > 2 else 1
    if (lacking := usual - anchors.counts[-1]) > 0:  # the file ended before its last stamp had all its rows
        anchors = _stamped(np.append(anchors.rows[:-1], anchors.rows[-1] + lacking), anchors.times)
    for _ in range(2):  # the first period is rough, as stamps are rounded
        breaks, exact = _breaks(anchors, period, fine)
        period, offsets = _fit(anchors.rows, anchors.times, breaks, period, trust_last=usual == 1)
    if not period > 0:
        return None
    _check_steady(every, period, anchors.rows[:-1][breaks], anchors.rows[1:][breaks])
    return Clock(period, _runs(anchors.rows, breaks, offsets, usual, len(stamps)), exact)


def _sample(count: int) -> Rows:
    """All places up to `count`, or a fair sample. A stride could fall in step with a logger's batches."""
    if count <= _SAMPLED_STEPS:
        return np.arange(count)
    return np.random.default_rng(0).integers(count, size=_SAMPLED_STEPS)


def _rough_period(every: _Stamped, changes: _Stamped, resolution: float, hint: float | None) -> float:
    at = _sample(len(changes.steps))
    period = float(np.median(changes.steps[at] / changes.counts[at]))
    overall = float(every.times[-1] / (every.rows[-1] - every.rows[0]))
    if not hint or abs(overall / hint - 1) >= _MAX_RATE_SPREAD or period >= _BATCHED_STEP * overall:
        return period
    # A few long leaps are gaps, whatever rate was stated. Batches leap all the time.
    return overall if np.mean(every.steps > 2 * max(period, resolution)) > 1 / _MAX_BATCH else period


def _resolution(stamps: Numbers) -> float:
    """The step to which stamps were rounded: a power of ten, or the precision of their type."""
    precision = float(np.spacing(np.abs(stamps).max()))
    offsets = stamps.astype(np.float64) - float(stamps[0])
    for step in 10.0 ** np.arange(9, -10, -1):
        slack = max(2 * precision, step * 1e-6)
        error = np.abs(offsets - np.round(offsets / step) * step).max()
        if error <= slack and 2 * slack < step <= np.abs(offsets).max():
            return float(step)
    return precision


def _breaks(anchors: _Stamped, period: float, fine: bool) -> tuple[Flags, bool]:
    """For each step between anchors, whether samples are missing in it; and whether the clock is exact."""
    excess = anchors.steps / period
    excess -= anchors.counts
    # Lost samples only ever lengthen a step, so the short steps show how much the stamps jitter.
    at = _sample(len(excess))
    jitter = max(-float(np.quantile(np.where(anchors.steps[at] > 0, excess[at], 0), 1 - _NEARLY_ALL)), 0)
    exact = fine and jitter < _EXACT_NOISE
    least = _EXACT_GAP if exact else max(_ROUGH_GAP, _JITTER_MARGIN * jitter)
    back = anchors.steps < -max(_JITTER_MARGIN * jitter - 1, 0) * period
    ahead = excess > least
    if ahead.any():
        # How far each anchor is ahead of its row. Nothing after a restart can catch up on what came before.
        lead = np.concatenate([[0], np.cumsum(np.where(back, 2 * _CATCH_UP_ANCHORS, excess))])
        padded = np.pad(lead, _CATCH_UP_ANCHORS - 1, constant_values=np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, _CATCH_UP_ANCHORS)
        for at in np.array_split(np.flatnonzero(ahead), 1 + ahead.sum() // 2**14):
            ahead[at] = windows[at + _CATCH_UP_ANCHORS].min(1) - windows[at].min(1) > least
    return ahead | back, exact


def _fit(rows: Rows, times: Floats, breaks: Flags, period: float, trust_last: bool) -> tuple[float, Floats]:
    """Parallel lines through the runs of anchors: their slope, and each one's offset in periods."""
    firsts = np.flatnonzero(np.append(True, breaks))
    sizes = np.diff(firsts, append=len(rows))
    if not trust_last and sizes[-1] > 2:
        rows, times = rows[:-1], times[:-1]
        sizes[-1] -= 1
    mean_rows, mean_times = (np.add.reduceat(each, firsts) / sizes for each in (rows, times))
    spread, elapsed = np.repeat(mean_rows, sizes), np.repeat(mean_times, sizes)
    spread -= rows
    elapsed -= times
    if squares := np.einsum("i,i", spread, spread):
        period = float(np.einsum("i,i", spread, elapsed) / squares)
    return period, np.round((mean_times - mean_times[0]) / period - (mean_rows - mean_rows[0]))


def _check_steady(every: _Stamped, period: float, starts: Rows, stops: Rows) -> None:
    """Compares the rates of the file's parts, leaving out the breaks from each of `starts` to its stop."""
    if len(every.steps) < _PARTS:
        return
    excess = every.steps / period
    excess -= every.counts
    for start, stop in np.searchsorted(every.rows, [starts, stops]).T:
        excess[start:stop] = 0
    edges = np.arange(_PARTS) * len(excess) // _PARTS
    drift, expected = np.add.reduceat(excess, edges), np.add.reduceat(every.counts, edges)
    # A part may begin or end at a stamp that came late, and each run within it is a little off.
    slack = 2 * max(float(excess.max()), 1) + 2 * len(starts) / _PARTS
    if (np.abs(drift) > slack + _MAX_RATE_SPREAD / 2 * expected).any():
        spread = np.ptp(drift / expected)
        raise InputError(
            f"by its time stamps, the sample rate changes by {spread:.0%} along the file; "
            "split it where the rate changes, or record at a steady rate"
        )


def _runs(rows: Rows, breaks: Flags, offsets: Floats, usual: int, length: int) -> list[Run]:
    """Where a stamp has fewer rows than usual, nothing shows which are missing, so they are all left out."""
    runs, start, offset = [], 0, 0.0
    end, end_offset = 0, 0.0  # of the last run
    missing: int | None = 0
    for at, next_offset in zip(np.flatnonzero(breaks).tolist(), offsets[1:].tolist(), strict=True):
        stop, anchor = int(rows[at]) + 1, int(rows[at + 1])
        if start < stop:
            runs.append(Run(start, stop, missing))
            end, end_offset = stop, offset
        start, offset = stop if anchor - stop + 1 >= usual else anchor + 1, next_offset
        lost = offset - end_offset + start - end
        missing = max(int(lost), 1) if 0 <= lost < _MAX_MISSING else None
    return [*runs, Run(start, length, missing)] if start < length else runs
