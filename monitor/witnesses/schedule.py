"""When to search a capture for defect evidence.

A search costs ten times the rest of an examination, and in a steady stream only repeats its answer. So
every burst is searched, but a stream only when its indicators move, and otherwise about once a minute.
"""

import math

from models.signal.indicators import Indicators
from monitor.domain.opinions import Level

ROUTINE_S = 40  # to twice that
RISE_DB = 1.0
FALL_DB = 3.0


class Schedule:
    def __init__(self) -> None:
        self._end_s = self._routine_s = -math.inf
        self._lows: list[float] = []  # each indicator's range, over the searches since the last routine one
        self._highs: list[float] = []
        self._moved = False

    def is_due(self, time_s: float, length_s: float, now: Indicators, standing: Level) -> bool:
        continues = abs(time_s - self._end_s) < length_s / 4
        self._end_s = time_s + length_s
        levels = now.decibels
        if not continues or time_s >= self._routine_s:
            stagger = now.peak / now.rms * 1000 % 1  # sensors that start together drift apart
            self._routine_s = time_s + ROUTINE_S * (1 + stagger)
            self._lows = self._highs = levels
            return True
        rise = max(level - high for level, high in zip(levels, self._highs, strict=True))
        fall = max(low - level for level, low in zip(levels, self._lows, strict=True))
        again = self._moved  # the capture in which a change began showed only part of it
        self._moved = (rise > RISE_DB and standing < Level.ALARM) or (
            fall > FALL_DB and standing > Level.HEALTHY
        )
        if self._moved:
            self._lows, self._highs = list(map(min, levels, self._lows)), list(map(max, levels, self._highs))
        return self._moved or again
