"""Sets the rate that a stream declares against the rate that its own time stamps show."""

from msgspec import Struct

from monitor.domain.clock import SECOND_NS
from monitor.domain.signal import Piece

TOLERANCE = 0.05  # a larger error moves defect lines beyond what a stated speed may be off by
JITTER_S = 0.3  # of a stamp, which may be that of sending
MEMORY_S = 30
MOST_RATIO = 8  # when the two differ by more, it is the clock that is wrong


class Pace(Struct):
    stamp_ns: int | None = None  # of the last piece
    stamped_s: float = 0.0  # of signal since that stamp first came
    clock_s: float = 0.0  # that have passed lately by the stamps
    signal_s: float = 0.0  # and by the samples
    true_hz: float = 0.0  # the stamps' rate, while it contradicts the declared one

    def add(self, piece: Piece, joins: bool) -> str:
        """Returns the contradiction, if there is one."""
        stamp_ns, before_ns = piece.time_ns, self.stamp_ns
        if not joins or stamp_ns is None or before_ns is None or stamp_ns < before_ns - SECOND_NS:
            self.stamped_s = self.clock_s = self.signal_s = self.true_hz = 0.0
        elif stamp_ns != before_ns:
            fade = 0.5 if self.signal_s > MEMORY_S else 1.0
            self.clock_s = fade * self.clock_s + (stamp_ns - before_ns) / SECOND_NS
            self.signal_s, self.stamped_s = fade * self.signal_s + self.stamped_s, 0.0
            rounding_s = 0 if stamp_ns % SECOND_NS or before_ns % SECOND_NS else 1
            off = abs(self.clock_s - self.signal_s) > TOLERANCE * self.signal_s + JITTER_S + rounding_s
            plausible = self.signal_s / MOST_RATIO < self.clock_s < self.signal_s * MOST_RATIO
            self.true_hz = piece.rate_hz * self.signal_s / self.clock_s if off and plausible else 0.0
        self.stamp_ns = stamp_ns
        self.stamped_s += len(piece.samples) / piece.rate_hz
        if not self.true_hz:
            return ""
        return (
            f"it declares {piece.rate_hz:g} Hz, but by its own clock it sends about {self.true_hz:.0f} Hz; "
            "correct its rate or its time stamps"
        )
