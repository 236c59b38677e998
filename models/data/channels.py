"""Sorts a file's columns into signals, clocks and the rest, and picks the signals to judge."""

import re

import numpy as np

from models.base.errors import InputError
from models.base.units import g_per_unit
from models.data import headings
from models.data.contents import SPECTRUM, Column, Contents, Numbers
from models.data.headings import words
from models.data.timebase import Stamps

_PROBED_ROWS = 2**16  # a column's kind is judged by this many
_MIN_SIGNAL = 64  # samples; beside a real signal, a shorter array is a list of settings
_MOST_LISTED = 12
_NEARLY_ALL = 0.99
_MAX_WRAPS = 1 / 1024  # of a counter's steps; one of a byte starts again every 256 rows, and loses nothing
_MIN_COUNTED = 8  # fewer steps can all go one way by chance
_TIME_TREND, _COUNTER_TREND = 5, 10  # steps one way for each step back; a heading that says time needs fewer
_SPECTRUM_FLOOR, _SPECTRUM_PEAK = 1 / 5, 10  # a spectrum's least and greatest amplitudes, over its median
_LIVELY_SHARE = 0.1  # of the rows, at which a signal changes


class Channels:
    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        columns = [column for column in contents.columns if len(column.values)]
        self._places = {column.label: at for at, column in enumerate(contents.columns)}
        self._clocks: list[Column] = []
        self._stamps: dict[tuple[str, int], Stamps] = {}
        self._settings: dict[str, float] = {}  # from columns that hold the rate or the speed
        self.signals: list[Column] = []
        for column in columns:
            key, head = words(column.name), column.values[:_PROBED_ROWS]
            if len(columns) == 1 and not _is_time(column):
                self.signals.append(column)
            elif headings.SPEED.match(f"{key} {unit_of(column)}") and not g_per_unit(unit_of(column)):
                self._settings.setdefault("rpm", float(np.nanmedian(column.values[:])))
            elif (head == head[0]).all() and (rate_hz := headings.stated_rate(column.name, float(head[0]))):
                self._settings["rate_hz"] = rate_hz
            elif _counts(column, head):
                self._clocks.append(column)
            else:
                self.signals.append(column)
        for column in self.signals:
            column.rate_hz = column.rate_hz or self._settings.get("rate_hz")
            if not unit_of(column) and not _is_other(column):
                column.unit = column.shared_unit

    @property
    def rpm(self) -> float | None:
        rpm = self._contents.rpm or self._settings.get("rpm", 0)
        return rpm if 0 < rpm < np.inf else None

    @property
    def unread_axes(self) -> list[str]:
        """The labels of columns that are headed as acceleration, but hold no numbers."""
        return [c.label for c in self._contents.columns if not len(c.values) and _is_acceleration(c)]

    @property
    def unread_times(self) -> list[str]:
        return [c.label for c in self._contents.columns if not len(c.values) and _is_time(c)]

    def choose(self, wanted: str | None) -> tuple[list[Column], list[Column]]:
        """The signals to judge, and those passed over because they measure something else."""
        if not self.signals:
            raise InputError("it holds no signal in plain numbers, such as -1234.5")
        others: list[Column] = []
        if wanted is not None or self._contents.aliases:
            chosen = [self._named(next(iter(self._contents.aliases)) if wanted is None else wanted.strip())]
        else:
            chosen, others = self._by_default()
        for column in chosen:
            if column.flaw or self._is_spectrum(column) or self._looks_like_spectrum(column):
                raise InputError(column.flaw or SPECTRUM)
        return chosen, others

    def stamps_of(self, signal: Column) -> Stamps | None:
        if signal.times_s is not None:
            return Stamps(signal.times_s, 1.0)
        rows = len(signal.values)
        for clock in self._clocks_of(signal):
            if (clock.label, rows) not in self._stamps:
                values = clock.values[:rows]
                if len(values) < rows:
                    values = np.append(values, np.full(rows - len(values), np.nan))
                seconds = headings.seconds_per_unit(unit_of(clock))
                counts_rows = not _is_time(clock) and bool(
                    np.all(np.nan_to_num(values[:_PROBED_ROWS]) % 1 == 0)
                )
                self._stamps[clock.label, rows] = Stamps(values, seconds, counts_rows)
            return self._stamps[clock.label, rows]
        return None

    def _beside(self, signal: Column) -> list[Column]:
        """The clocks whose rows are the signal's, from the nearest on its left."""
        place = self._places[signal.label]
        clocks = [
            clock
            for clock in self._clocks
            if (
                clock.group == signal.group
                if self._contents.is_table
                else len(clock.values) == len(signal.values)
            )
        ]
        return sorted(
            clocks,
            key=lambda clock: (
                clock.group != signal.group,
                self._places[clock.label] > place,
                abs(self._places[clock.label] - place),
            ),
        )

    def _clocks_of(self, signal: Column) -> list[Column]:
        """Those that can show a gap, times before counters. A temperature that creeps upwards is neither."""
        usable = []
        for clock in self._beside(signal):
            steps = np.diff(clock.values[:_PROBED_ROWS].astype(np.float64))
            counts = (
                not clock.name
                or headings.COUNTER.match(words(clock.name))
                or np.mean(steps > 0) > _NEARLY_ALL
            )
            if _is_time(clock) or (counts and np.mean(steps < 0) < _MAX_WRAPS < np.mean(steps > 0)):
                usable.append(clock)
        return sorted(
            usable, key=lambda clock: (not _is_time(clock), not headings.seconds_per_unit(unit_of(clock)))
        )

    def _is_spectrum(self, signal: Column) -> bool:
        clocks = self._beside(signal)
        named = [
            headings.FREQUENCY.match(words(c.name)) or unit_of(c) in ("hz", "khz", "cpm") for c in clocks
        ]
        return signal.flaw == SPECTRUM or (any(named) and not any(map(_is_time, clocks)))

    def _looks_like_spectrum(self, signal: Column) -> bool:
        """Amplitudes are never negative, come close to zero, and have peaks far above their median.

        A waveform in counts, or with gravity in it, swings about as far up as down.
        """
        if signal.times_s is not None or any(map(_is_time, self._beside(signal))):
            return False
        low, middle, high = np.nanquantile(signal.values[:_PROBED_ROWS].astype(np.float64), [0, 0.5, 1])
        is_peaked = 0 <= low < _SPECTRUM_FLOOR * middle and high > _SPECTRUM_PEAK * middle
        return bool(is_peaked and len(signal.values) >= _MIN_SIGNAL)

    def _by_default(self) -> tuple[list[Column], list[Column]]:
        long = [column for column in self.signals if len(column.values) >= _MIN_SIGNAL] or self.signals
        # Unnamed columns that stand still to the left of a clock are its date and hour.
        last_clock = max((self._places[clock.label] for clock in self._clocks), default=0)
        signals = [c for c in long if c.name or self._places[c.label] > last_clock or _is_lively(c)] or long
        waveforms = [column for column in signals if not self._is_spectrum(column)] or signals
        unknown = [column for column in waveforms if not _is_other(column)]
        if any(map(_is_acceleration, unknown)):
            chosen = [
                column
                for column in unknown
                if _is_acceleration(column)
                or (
                    _is_lively(column)
                    and not headings.is_volts(unit_of(column))
                    and not headings.GYROSCOPE_OR_COMPASS.match(words(column.name))
                )
            ]
        else:
            chosen = unknown or waveforms
        labels = {column.label for column in chosen}
        return chosen, [column for column in signals if column.label not in labels]

    def _named(self, wanted: str) -> Column:
        key = wanted.casefold()
        aliases = {alias.casefold(): label for alias, label in self._contents.aliases.items()}
        tests = (
            lambda column: column.label == aliases.get(key, wanted),
            lambda column: wanted.isdecimal() and self._places[column.label] + 1 == int(wanted),
            lambda column: key in (column.label.casefold(), column.name.casefold()),
            lambda column: (
                not wanted.isdecimal() and words(wanted) in (words(column.name), words(column.group))
            ),
            lambda column: not wanted.isdecimal() and key in re.split(r"[\W_]+", column.label.casefold()),
        )
        for test in tests:
            if len(found := list(filter(test, self.signals))) == 1 and wanted:
                return found[0]
        if any(column.label == wanted and not len(column.values) for column in self._contents.columns):
            raise InputError(f"column {wanted} holds no plain numbers; export them as -1234.5")
        raise InputError(
            f"{wanted!r} is not one of its channels; choose with --channel, by name or by column number "
            f"from 1: {listed([*self._contents.aliases] or [column.label for column in self.signals])}"
        )


def listed(labels: list[str]) -> str:
    return ", ".join(labels[:_MOST_LISTED]) + (", ..." if len(labels) > _MOST_LISTED else "")


def unit_of(column: Column) -> str:
    return headings.spelled(column.unit) if column.unit else headings.unit_in(column.name)


def _is_time(column: Column) -> bool:
    if column.name == "T" or headings.is_other_unit(unit_of(column)):  # a capital T is a temperature
        return False
    return bool(headings.TIME.match(words(column.name)) or headings.seconds_per_unit(unit_of(column)))


def _counts(column: Column, head: Numbers) -> bool:
    """Whether a column counts time, rows or frequency. No vibration goes one way nearly all the time."""
    head = head[np.isfinite(head)]
    rises, falls = np.sum(head[1:] > head[:-1]), np.sum(head[1:] < head[:-1])
    if g_per_unit(unit_of(column)):
        return False
    if _is_time(column):
        return bool(len(head) > 1 and _TIME_TREND * min(rises, falls) <= max(rises, falls))
    return bool(
        len(head) > _MIN_COUNTED
        and rises > _COUNTER_TREND * falls
        and (rises > _MIN_COUNTED or not column.name)
    )


def _is_lively(column: Column) -> bool:
    head = column.values[:_PROBED_ROWS]
    return bool(np.sum(np.abs(np.diff(head.astype(np.float64))) > 0) > _LIVELY_SHARE * len(head))


def _is_acceleration(column: Column) -> bool:
    return bool(g_per_unit(unit_of(column)) or headings.ACCELERATION.match(words(column.name)))


def _is_other(column: Column) -> bool:
    """Whether it is known to be something else than the acceleration along one axis."""
    key, unit = words(column.name), unit_of(column)
    if (headings.MAGNITUDE.match(key) or _is_time(column)) and not (column.values[:_PROBED_ROWS] < 0).any():
        return True
    if g_per_unit(unit):
        return False
    other_unit = headings.is_other_unit(unit) and not headings.is_volts(unit)
    by_name = headings.OTHER_QUANTITY.match(key) or headings.FREQUENCY.fullmatch(key) or column.name == "T"
    if by_name and headings.POSITION.match(key):  # a speed or a temperature would stay on one side of zero
        head = column.values[:_PROBED_ROWS]
        by_name = not ((head < 0).any() and (head > 0).any())
    return bool(other_unit or by_name)
