"""When to search a capture for defect evidence.

A search costs ten times the rest of an examination, and in a steady stream only repeats its answer. So
every burst is searched, but a stream only when its speed or indicators move, or else about once a minute.
"""

import math

from msgspec import Struct

from models.signal.indicators import Indicators
from monitor.domain.clock import SECOND_NS
from monitor.domain.opinions import Level
from monitor.domain.signal import Capture

ROUTINE_S = 40  # to twice that
RISE_DB = 1.0
FALL_DB = 3.0
SPEED_CHANGE = 0.05


class Bounds(Struct, frozen=True):
    """A capture whose indicators stay within these, in dB, needs no search."""

    lows: list[float]
    highs: list[float]

    def hold(self, now: Indicators) -> bool:
        levels = zip(self.lows, now.decibels, self.highs, strict=True)
        return all(low <= level <= high for low, level, high in levels)


class Schedule:
    def __init__(self) -> None:
        self._end_ns = self._routine_ns = 0
        self._rpm = 0.0
        self._lows: list[float] = []  # each indicator's range, over the searches since the last routine one
        self._highs: list[float] = []
        self._moved = False

    def bounds(self, capture: Capture, standing: Level, urgent: bool) -> Bounds | None:
        """None if this capture is to be searched whatever its indicators."""
        continues = capture.follows(self._end_ns)
        same_speed = math.isclose(capture.rpm or 0, self._rpm, rel_tol=SPEED_CHANGE)
        again, self._moved = self._moved, False  # the capture in which a change began showed only part of it
        self._end_ns = capture.end_ns
        if not (continues and same_speed) or capture.time_ns >= self._routine_ns:
            stagger = (
                hash(capture.samples[:8].tolist()[-1]) % 997 / 997
            )  # spreads sensors that start together
            self._routine_ns = capture.time_ns + round(ROUTINE_S * (1 + stagger) * SECOND_NS)
            self._rpm, self._lows, self._highs = capture.rpm or 0, [], []
        if urgent or again or not self._lows:
            return None
        rise_db = RISE_DB if standing < Level.ALARM else math.inf
        fall_db = FALL_DB if standing else math.inf
        return Bounds([low - fall_db for low in self._lows], [high + rise_db for high in self._highs])

    def searched(self, now: Indicators, moved: bool) -> None:
        levels, self._moved = now.decibels, moved
        self._lows = list(map(min, levels, self._lows or levels))
        self._highs = list(map(max, levels, self._highs or levels))
