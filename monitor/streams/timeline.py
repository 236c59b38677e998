"""Gives each piece a sensible time.

The sensor's own time is used whenever it is believable, so a backlog keeps its times. Otherwise time runs on
with the samples, from the arrival of the run's first piece. Within a run, time is slowed rather than turned
back, since InfluxDB would overwrite one result with another.
"""

from collections.abc import Callable

from msgspec import Struct

from monitor.domain.clock import SECOND_NS
from monitor.domain.signal import Piece

EARLIEST_STAMP_NS = 1_010_000_000 * SECOND_NS  # 2002: clocks that were never set start in 1970 or 2000
FUTURE_NS = 600 * SECOND_NS
SET_BACK_NS = 86_400 * SECOND_NS  # earlier signal that lies further ahead was timed by a wrong gateway clock
JITTER_NS = SECOND_NS // 100  # smaller corrections are not followed, so that results stay evenly spaced
JUMP_NS = 2 * SECOND_NS
MOST_SLOWED = 0.57  # of a piece's length; no simple fraction, so that slowed windows get times of their own
SPAN_S = 4.0  # of signal and of arrivals, over which the true rate is measured
RATE_TOLERANCE = 0.05


class Timeline(Struct):
    anchor_ns: int = 0
    elapsed_s: float = 0.0  # of signal since the anchor
    claimed_ns: int | None = None  # by the last piece
    arrival_ns: int = 0
    stuck: bool = False  # the clock starts from the same old time whenever the sensor wakes
    span_s: float = 0.0
    span_arrival_ns: int = 0
    pace: float = 0.0  # seconds of signal per second of arrival, over the span before

    @property
    def end_ns(self) -> int:
        return self.anchor_ns + round(self.elapsed_s * SECOND_NS)

    def place(self, piece: Piece, joins: bool, now_ns: int, notice: Callable[[str, str], None]) -> int:
        """The time of the piece's first sample. `joins` is false after a gap or a silence."""
        start_ns = end_ns = self.end_ns
        duration_s = len(piece.samples) / piece.rate_hz
        arrival_ns = now_ns - int(duration_s * SECOND_NS)
        claimed_ns = piece.time_ns
        if claimed_ns is not None and not self._believes(claimed_ns, joins, now_ns):
            off_h = (claimed_ns - now_ns) / SECOND_NS / 3600
            notice("bad_clock", f"its clock is {off_h:+.1f} h off, so arrival times are used")
            claimed_ns = None
        if not joins:
            after_ns = end_ns if end_ns < now_ns + SET_BACK_NS else 0
            start_ns, self.pace = claimed_ns or max(arrival_ns, after_ns), 0.0
        elif claimed_ns is not None and claimed_ns != self.claimed_ns:
            fell_back = claimed_ns < end_ns - JUMP_NS and abs(end_ns - now_ns) < abs(claimed_ns - now_ns)
            if abs(claimed_ns - end_ns) > JITTER_NS and not fell_back:
                start_ns = max(claimed_ns, end_ns - int(MOST_SLOWED * duration_s * SECOND_NS))
        self.claimed_ns, self.arrival_ns = piece.time_ns, now_ns

        if not joins or min(self.span_s, (arrival_ns - self.span_arrival_ns) / SECOND_NS) >= SPAN_S:
            live = joins and self._check_rate(piece.rate_hz, arrival_ns, notice)
            if live and claimed_ns is None and abs(arrival_ns - end_ns) > JUMP_NS:
                start_ns = arrival_ns
            self.span_s, self.span_arrival_ns = 0.0, arrival_ns
        self.span_s += duration_s
        if start_ns != end_ns:
            self.anchor_ns, self.elapsed_s = start_ns, 0.0
        self.elapsed_s += duration_s
        return start_ns

    def _believes(self, claimed_ns: int, joins: bool, now_ns: int) -> bool:
        if self.claimed_ns is not None and (self.stuck or not joins):
            step_ns = claimed_ns - self.claimed_ns
            woke = (
                step_ns <= 0 and now_ns - self.arrival_ns > 10 * SECOND_NS and claimed_ns < now_ns - FUTURE_NS
            )
            self.stuck = abs(step_ns) < 60 * SECOND_NS and (self.stuck or woke)
        return not self.stuck and EARLIEST_STAMP_NS < claimed_ns < max(now_ns, self.end_ns) + FUTURE_NS

    def _check_rate(self, rate_hz: float, arrival_ns: int, notice: Callable[[str, str], None]) -> bool:
        """Report a true rate far from the declared one. Returns whether the stream is live, not a backlog."""
        before, self.pace = self.pace, self.span_s * SECOND_NS / (arrival_ns - self.span_arrival_ns)
        catching_up = self.pace > 1 + RATE_TOLERANCE and self.end_ns < arrival_ns
        live = abs(self.pace - before) < RATE_TOLERANCE * before and not catching_up
        if live and abs(self.pace - 1) > RATE_TOLERANCE:
            notice(
                "rate_mismatch", f"it declares {rate_hz:g} Hz but sends about {rate_hz * self.pace:.0f} Hz"
            )
        return live
