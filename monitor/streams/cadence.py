"""How long a sensor may be silent, learned from how it sends."""

import math

from msgspec import Struct

STREAM_S = 30.0
FIRST_BURST_S = 25 * 3600.0  # until a second burst shows their spacing, allow for a daily one
SPACINGS = 2.5  # so one burst may go missing
CONTINUOUS_S = 60  # a longer run of pieces is no burst
MEMORY = 8  # a spacing that is no longer seen fades over this many of its own length


class Cadence(Struct):
    piece_s: float = 0.0
    run_s: float = 0.0
    streams: bool = False  # some piece has joined on to another
    spacing_s: float = 0.0  # about the longest usual silence between runs; 0 until one is seen
    heard: bool = False  # the spacing comes from silences that we listened to, not from a backlog's dates
    outage_s: float = 0.0  # the last silence that was too long. If it recurs, it was no outage

    @property
    def limit_s(self) -> float:
        if not (self.spacing_s or self.streams):
            return FIRST_BURST_S
        return max(STREAM_S, SPACINGS * (self.piece_s + self.spacing_s))

    def add(self, piece_s: float, joins: bool, silence_s: float | None, gap_s: float) -> None:
        """`silence_s` is since the last piece by arrival, and `gap_s` by the signal's time.

        `silence_s` is None if we could not hear the sensor all that time. Such a silence teaches nothing.
        """
        if self.run_s and not joins and silence_s is not None:
            lone = self.run_s == self.piece_s
            if 2 * silence_s >= max(self.piece_s, gap_s if lone else 0):
                if lone or self.run_s < CONTINUOUS_S:
                    if not self.heard:  # what a backlog's dates suggested gives way
                        self.spacing_s, self.heard = 0.0, True
                    self._learn(silence_s)
            elif lone and not (self.heard or self.streams) and 2 * gap_s >= self.piece_s:
                self._learn(gap_s)  # a backlog shows the spacing only in its dates
        self.piece_s, self.run_s = piece_s, piece_s + joins * self.run_s
        self.streams |= joins
        if joins and self.run_s >= CONTINUOUS_S:
            self.spacing_s = self.outage_s = 0.0

    def _learn(self, silence_s: float) -> None:
        if not self.spacing_s:
            self.spacing_s, self.outage_s = min(silence_s, FIRST_BURST_S / SPACINGS), 0.0
        elif silence_s <= self.limit_s:
            self.spacing_s = max(silence_s, self.spacing_s * math.exp(-silence_s / (MEMORY * self.spacing_s)))
        elif 1 / SPACINGS < self.outage_s / silence_s < SPACINGS:
            self.spacing_s, self.outage_s = min(silence_s, self.outage_s), 0.0
        else:
            self.outage_s = silence_s
