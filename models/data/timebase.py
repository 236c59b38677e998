"""Places a channel's samples in time: settles its rate, and finds the runs that have no break in them."""

import logging
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from models.base.errors import InputError
from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ
from models.data import repeats
from models.data.clock import Clock, Run, read_clock
from models.data.contents import Column, Numbers, Stored
from models.data.headings import MIN_UNITLESS_HZ, rounded_rate

_SAME_RATE = 0.002  # a clock this close to a stated rate only confirms it
_NOTABLE = 0.01  # a difference between two rates that users are told of
_CALIBRATION = 0.15  # sensors run up to 10% off the nominal rate, from which exact stamps are often computed
_MIN_BURST = 256  # samples; less is a packet or a sensor's buffer, and not a measurement of its own
_UNIX_TIME_S = 1e9, 4e9  # from 2001 to 2096
_EXCEL_DAYS = 36_526, 73_051  # a spreadsheet's dates as numbers, from 2000 to 2099
_DAY_S = 86_400
_PROBED_ROWS = 1000
_BACKWARDS = 10  # stamps that fall this many times as often as they rise have the newest row first
_BURST_FACTOR = 2.5  # above 2, so that a rate that was mistaken for its double is no evidence of bursts
_MANY_PIECES = 8


@dataclass
class Stamps:
    """A column of times, or of row numbers, which several channels may share."""

    values: Numbers
    seconds: float | None  # in one of its units, if the file says
    counts_rows: bool = False
    _clocks: dict[float | None, Clock | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.seconds is None and not self.counts_rows:
            self.seconds = _unit_of_dates(self.values[:_PROBED_ROWS])

    def clock(self, stated_hz: float | None) -> Clock | None:
        if stated_hz not in self._clocks:
            hint = 1 / stated_hz / (self.seconds or 1.0) if stated_hz else None
            self._clocks[stated_hz] = read_clock(self.values, hint, self.counts_rows)
        return self._clocks[stated_hz]

    def rate_hz(self, clock: Clock) -> float | None:
        rate_hz = rounded_rate(1 / clock.period / (self.seconds or 1.0))
        return rate_hz if self.seconds or (not self.counts_rows and rate_hz > MIN_UNITLESS_HZ) else None


def _unit_of_dates(stamps: Numbers) -> float | None:
    """Seconds in one unit, if stamps that name none are as large as Unix time or a spreadsheet's dates."""
    if not len(stamps := stamps[stamps > 0]):
        return None
    first = float(stamps.min())
    # Seconds since midnight are as large as those dates, but would make the rate impossibly high.
    if _EXCEL_DAYS[0] < first < _EXCEL_DAYS[1] and 0 < np.ptp(stamps) < len(stamps) / MAX_RATE_HZ / 2:
        return _DAY_S
    return next((s for s in (1.0, 1e-3, 1e-6, 1e-9) if _UNIX_TIME_S[0] < first * s < _UNIX_TIME_S[1]), None)


@dataclass
class TimeBase:
    values: Numbers | Stored
    rate_hz: float
    runs: list[Run]
    left_out: list[str]


def time_base(column: Column, stamps: Stamps | None, given_hz: float | None, file: str) -> TimeBase:
    """`given_hz` overrides a rate that the file states, but not one that its clock has measured."""
    values, rows, stated_hz = column.values, len(column.values), given_hz or column.rate_hz
    if stamps:
        values, stamps = _in_order(values[:], stamps)
    clock = stamps.clock(stated_hz) if stamps else None
    clock_hz = stamps.rate_hz(clock) if stamps and clock else None
    runs = clock.runs if clock else _between(column.restarts, len(values))
    if stamps and stated_hz and clock_hz and (bursts := _bursts(stamps.values, stated_hz / clock_hz)):
        runs, clock_hz = _between(bursts, len(values)), None

    polled = repeats.polled_again(values[:]) if clock_hz else None
    if clock_hz and polled is not None:
        fresh = np.append(0, np.cumsum(~polled)).tolist()
        share = fresh[-1] / len(values)
        runs = [
            Run(fresh[start], fresh[stop], missing and max(round(missing * share), 1))
            for start, stop, missing in runs
        ]
        if stated_hz and abs(stated_hz / clock_hz - 1) < _CALIBRATION:
            stated_hz = given_hz = None  # that is the rate of the rows, and not of the samples
        values, clock_hz = values[:][~polled], rounded_rate(clock_hz * share)

    left_out = []
    rate_hz = _settle(stated_hz, clock_hz, overrides=bool(given_hz and clock and clock.exact))
    if stated_hz and abs(stated_hz / rate_hz - 1) > 2 * _NOTABLE:
        left_out.append(f"the stated {stated_hz:g} Hz, as the file's own clock shows {rate_hz:g} Hz")
    elif given_hz and (files_hz := clock_hz or column.rate_hz) and abs(rate_hz / files_hz - 1) > _NOTABLE:
        logging.getLogger(__name__).warning(
            "%s is at %g Hz, but is read at %g Hz as asked", file, files_hz, rate_hz
        )
    _check_pieces(runs)

    if rows > len(values):
        left_out.append(_counted(rows - len(values), "repeated sample"))
    if gaps := [run.missing for run in runs[1:] if run.missing]:
        left_out.append(f"{_counted(len(gaps), 'gap')} of {sum(gaps) / rate_hz:.3g} s in all")
    if restarts := sum(run.missing is None for run in runs):
        left_out.append(f"{_counted(restarts, 'break')} of unknown length")
    if stalls := repeats.frozen(values):
        frozen_s = sum(stop - start for start, stop in stalls) / rate_hz
        left_out.append(f"{_counted(len(stalls), 'stall')} on one value, of {frozen_s:.3g} s in all")
    if failures := repeats.failed(values):
        left_out.append(_counted(sum(stop - start for start, stop in failures), "failed reading"))
    return TimeBase(values, rate_hz, _without(runs, sorted(stalls + failures)), left_out)


def _in_order(values: Numbers, stamps: Stamps) -> tuple[Numbers, Stamps]:
    """The rows with the oldest first, and without those that were written twice."""
    times = stamps.values
    if np.count_nonzero(times[1:] < times[:-1]) > _BACKWARDS * np.count_nonzero(times[1:] > times[:-1]):
        values, stamps = values[::-1], Stamps(times[::-1], stamps.seconds, stamps.counts_rows)
    if (again := repeats.rewritten(values, stamps.values)) is not None:
        values, stamps = values[~again], Stamps(stamps.values[~again], stamps.seconds, stamps.counts_rows)
    return values, stamps


def _settle(stated_hz: float | None, clock_hz: float | None, overrides: bool) -> float:
    rate_hz = stated_hz or clock_hz
    if rate_hz is None:
        raise InputError("its sample rate is unknown; give it with --rate HZ")
    if clock_hz and MIN_RATE_HZ <= clock_hz <= MAX_RATE_HZ:
        wrong_unit = any(abs(rate_hz / clock_hz / factor - 1) < _CALIBRATION for factor in (1e-3, 1e3))
        if not wrong_unit and abs(rate_hz / clock_hz - 1) > (_CALIBRATION if overrides else _SAME_RATE):
            rate_hz = clock_hz
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise InputError(
            f"a rate of {rate_hz:g} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz; "
            "export the waveform rather than a trend, or give the true rate with --rate"
        )
    return float(rate_hz)


def _between(restarts: list[int], length: int) -> list[Run]:
    edges = sorted({0, length, *(row for row in restarts if row < length)})
    return [Run(start, stop, None if start else 0) for start, stop in pairwise(edges)]


def _bursts(stamps: Numbers, faster: float) -> list[int]:
    """Where each burst starts, if a stamp dates a whole burst, which is `faster` than the stamps suggest."""
    if faster < _BURST_FACTOR:
        return []
    rows = np.flatnonzero(np.isfinite(stamps))
    starts = rows[1:][np.diff(stamps[rows]) != 0]
    return starts.tolist() if len(stamps) >= _MIN_BURST * len(starts) else []


def _check_pieces(runs: list[Run]) -> None:
    sizes = [run.stop - run.start for run in runs]
    if (
        max(sizes) < _MIN_BURST
        and len(runs) > _MANY_PIECES
        and sum(run.missing or 0 for run in runs) > sum(sizes)
    ):
        raise InputError(
            f"its time stamps leap {len(runs) - 1} times, and leave no piece of over {max(sizes)} samples; "
            "if the rows were only stamped in batches, give their rate with --rate"
        )


def _without(runs: list[Run], stalls: list[tuple[int, int]]) -> list[Run]:
    """The runs with the stalls cut out of them. Both are in order."""
    kept, ahead = [], stalls[::-1]
    carried: int | None = 0
    for start, stop, missing in runs:
        carried = None if carried is None or missing is None else carried + missing
        while start < stop:
            while ahead and ahead[-1][1] <= start:
                ahead.pop()
            first, end = (min(edge, stop) for edge in ahead[-1]) if ahead else (stop, stop)
            if start < first:
                kept.append(Run(start, first, carried))
                carried = 0
            carried = carried if carried is None else carried + end - max(first, start)
            start = end
    return kept


def _counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"
