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

# In periods. An exact clock shows a single lost sample. Rounding alone can move another by a whole period.
_EXACT_NOISE, _EXACT_GAP, _ROUGH_GAP = 0.4, 0.75, 1.25
_CATCH_UP_ANCHORS = 64  # stamps that are still ahead after this many have not just come late
_MAX_BATCH = 1024  # rows that a logger stamps at once
_PARTS = 8  # of the file, whose rates are compared
_MAX_RATE_SPREAD = 0.05  # between those parts; beyond it a defect's lines would move to another's order


class Run(NamedTuple):
    """Rows with no break between them."""

    start: int
    stop: int
    missing: int | None = 0  # samples between the run before and this one; None if nothing tells how many


class Clock(NamedTuple):
    period: float  # in the stamps' own unit
    runs: list[Run]  # rows that can't be placed in time are in none
    exact: bool  # each row has its own, regular stamp


def read_clock(stamps: Numbers, period_hint: float | None, counts_rows: bool) -> Clock | None:
    """None if the stamps are too few to give a period. Some may be NaN. Refuses a rate that changes.

    Rows that were stamped in batches look like short bursts at a high rate. `period_hint`, the period that
    somebody stated, settles that when it fits the whole file. A counter of rows is never rounded.
    """
    rows = np.flatnonzero(np.isfinite(stamps))
    if len(rows) < 2:
        return None
    times = stamps[rows].astype(np.float64)
    resolution = max(_resolution(stamps[rows[:200]]), _resolution(stamps[rows[-200:]]))
    times -= times[0]
    anchors = np.append(np.diff(times) != 0, True)
    if anchors.sum() < (2 if anchors.all() else 3):
        return None
    period = float(np.median(np.diff(times[anchors]) / np.diff(rows[anchors])))
    overall = times[-1] / (rows[-1] - rows[0])
    # A few long leaps are gaps, whatever rate was stated. Batches leap all the time.
    fits = period_hint and abs(overall / period_hint - 1) < _MAX_RATE_SPREAD
    if (
        fits
        and period < 0.9 * overall
        and np.mean(np.diff(times) > 2 * max(period, resolution)) > 1 / _MAX_BATCH
    ):
        period = overall
    if not period > 0:
        return None

    anchors = np.flatnonzero(np.append(np.abs(np.diff(times)) > period / 2, True))
    fine = (counts_rows or resolution < _EXACT_NOISE * period) and len(anchors) > 0.99 * len(rows)
    all_rows, all_times, rows, times = rows, times, rows[anchors], times[anchors]
    counts = np.diff(rows)
    if len(counts) < 1:
        return None
    usual = int(np.median(counts[:-1])) if len(counts) > 1 else 1
    rows[-1] += max(usual - counts[-1], 0)  # the file ended before its last stamp had all its rows
    for _ in range(2):  # the first period is rough, as stamps are rounded
        breaks, exact = _breaks(rows, times, period, fine)
        period, offsets = _fit(rows, times, breaks, period, trust_last=usual == 1)
    if not period > 0:
        return None
    unbroken = ~np.repeat(np.append(False, breaks), np.diff(anchors, prepend=0))
    _check_steady(np.diff(all_times)[unbroken] / period, np.diff(all_rows)[unbroken], int(breaks.sum()))
    return Clock(period, _runs(rows, breaks, offsets, usual, len(stamps)), exact)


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


def _breaks(rows: Rows, times: Floats, period: float, fine: bool) -> tuple[NDArray[np.bool_], bool]:
    """For each step between anchors, whether samples are missing in it; and whether the clock is exact."""
    steps = np.diff(times) / period
    excess = steps - np.diff(rows)
    # Lost samples only ever lengthen a step, so the short steps show how much the stamps jitter.
    jitter = max(-float(np.quantile(np.where(steps > 0, excess, 0), 0.01)), 0)
    exact = fine and jitter < _EXACT_NOISE
    least = _EXACT_GAP if exact else max(_ROUGH_GAP, 1.5 * jitter)
    back = steps < -max(1.5 * jitter - 1, 0)
    ahead = excess > least
    if ahead.any():
        # How far each anchor is ahead of its row. Nothing after a restart can catch up on what came before.
        lead = np.concatenate([[0], np.cumsum(np.where(back, 2 * _CATCH_UP_ANCHORS, excess))])
        padded = np.pad(lead, _CATCH_UP_ANCHORS - 1, constant_values=np.inf)
        windows = np.lib.stride_tricks.sliding_window_view(padded, _CATCH_UP_ANCHORS)
        for at in np.array_split(np.flatnonzero(ahead), 1 + ahead.sum() // 2**14):
            ahead[at] = windows[at + _CATCH_UP_ANCHORS].min(1) - windows[at].min(1) > least
    return ahead | back, exact


def _fit(
    rows: Rows, times: Floats, breaks: NDArray[np.bool_], period: float, trust_last: bool
) -> tuple[float, Floats]:
    """Parallel lines through the runs of anchors: their slope, and each one's offset in periods."""
    firsts = np.flatnonzero(np.append(True, breaks))
    sizes = np.diff(firsts, append=len(rows))
    if not trust_last and sizes[-1] > 2:
        rows, times = rows[:-1], times[:-1]
        sizes[-1] -= 1
    mean_rows, mean_times = (np.add.reduceat(each, firsts) / sizes for each in (rows, times))
    spread = rows - np.repeat(mean_rows, sizes)
    if spread.any():
        period = float(np.sum(spread * (times - np.repeat(mean_times, sizes))) / np.sum(spread * spread))
    return period, np.round((mean_times - mean_times[0]) / period - (mean_rows - mean_rows[0]))


def _check_steady(steps: Floats, counts: Rows, breaks: int) -> None:
    """`steps` are in periods, and each spans `counts` rows."""
    if len(steps) < _PARTS:
        return
    edges = np.arange(_PARTS) * len(steps) // _PARTS
    durations, expected = np.add.reduceat(steps, edges), np.add.reduceat(counts, edges)
    # A part may begin or end at a stamp that came late, and each run within it is a little off.
    slack = 2 * max(float((steps - counts).max()), 1) + 2 * breaks / _PARTS
    if (np.abs(durations - expected) > slack + _MAX_RATE_SPREAD / 2 * expected).any():
        spread = np.ptp(durations / expected)
        raise InputError(
            f"by its time stamps, the sample rate changes by {spread:.0%} along the file; "
            "split it where the rate changes, or record at a steady rate"
        )


def _runs(rows: Rows, breaks: NDArray[np.bool_], offsets: Floats, usual: int, length: int) -> list[Run]:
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
        missing = max(int(lost), 1) if 0 <= lost < 2**40 else None
    return [*runs, Run(start, length, missing)] if start < length else runs
