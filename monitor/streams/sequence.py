"""Puts one sensor's pieces in order, drops duplicates, and finds the breaks between runs.

A piece is placed against the end of the stream by its index or, without one, by its time:

    stream  |=========|
    piece             |====|         joins
    piece                 |====|     ahead: held until the missing piece comes, or is given up as a gap
    piece          |====|            overlaps: the new part joins
    piece      |====|                behind: a duplicate, unless the sensor has restarted

A time alone is weaker than an index: it may jitter, so only equal samples make a duplicate. A piece with
neither joins on, since nothing can show otherwise.
"""

import zlib
from collections.abc import Callable

from msgspec import Struct, structs

from monitor.domain.clock import SECOND_NS
from monitor.domain.signal import SAME_RATE, Piece

WAIT_S = 1.4  # for a missing piece; leaves time to report within 2 s
REORDER_S = 4.0  # of signal; a piece further ahead is not waited for
MAX_HELD = 256
JUMP_S = 1.5  # time and index may disagree this much, since some clocks count whole seconds
STUCK_S = 5.0  # pieces that keep coming behind for this long are a restart that we missed
FINGERPRINTS = 48

Placed = tuple[Piece, bool]  # and whether it joins the piece before


class SequenceRecord(Struct):
    rate_hz: float = 0.0
    index: int | None = None  # of the next sample
    last_ns: int | None = None  # the last piece's time, by the sensor's clock
    last_count: int = 0  # samples since then
    exact: bool = False  # the last time matched the count of samples, so the next one can be held to that
    jitter: float = 0.0  # in samples: how early pieces have lately seemed, which no gap can explain
    first_index: int = 0  # where this numbering began
    first_ns: int | None = None
    earlier_ns: tuple[int, int] = (0, 0)  # the first and last times of the numbering before
    fingerprints: list[int] = []  # of recent pieces that an index can't identify


def fingerprint(piece: Piece) -> int:
    return zlib.crc32(piece.samples.tobytes(), (piece.time_ns or 0) % 0xFFFFFFFB)


class Sequence:
    def __init__(self, record: SequenceRecord, held: list[Piece], notice: Callable[[str, str], None]) -> None:
        self.record = record
        self.held = held
        self._notice = notice
        self._held_since_s = float("-inf")
        self._behind_since_s: float | None = None
        self._pushed_s = float("inf")

    def push(self, piece: Piece, redelivered: bool, now_s: float) -> list[Placed]:
        at = self.record
        silence_s, self._pushed_s = now_s - self._pushed_s, now_s
        if not piece.whole_burst and abs(piece.rate_hz - at.rate_hz) < SAME_RATE * at.rate_hz:
            piece.rate_hz = at.rate_hz
        if self._came_before(piece, redelivered):
            return self._duplicate()
        if piece.whole_burst:
            return [*self.give_up(), self._begin(piece)]
        if at.rate_hz and piece.rate_hz != at.rate_hz:
            if silence_s < WAIT_S:  # else it is just the next burst
                self._notice("rate_change", f"its rate changed from {at.rate_hz:g} to {piece.rate_hz:g} Hz")
            return [*self.give_up(), self._begin(piece)]
        if not at.rate_hz:
            if not piece.index or piece.index > piece.rate_hz:
                return [self._begin(piece)]
            at.rate_hz, at.index = piece.rate_hz, 0  # so near the start, the first piece may just be late

        ahead = self._ahead(piece)
        indexed = piece.index is not None and at.index is not None
        if ahead < 0 and indexed and self._restarted(piece, ahead, redelivered, silence_s):
            self._notice("restart", "its counter or clock started again")
            return [*self.give_up(), self._begin(piece)]
        if piece.after_gap:  # no use waiting
            return [*self.give_up(), *self._place(piece)]
        if ahead <= 0 and not self.held:
            return self._place(piece)
        if not self.held:
            self._held_since_s = now_s
        self.held.append(piece)
        if placed := self._release(force=False):
            self._held_since_s = now_s  # a later hole gets a wait of its own
        if ahead > REORDER_S * at.rate_hz or len(self.held) > MAX_HELD:
            placed += self.give_up()
        return placed

    def expire(self, now_s: float) -> list[Placed]:
        return self.give_up() if self.held and now_s - self._held_since_s >= WAIT_S else []

    def give_up(self) -> list[Placed]:
        return self._release(force=True)

    def _release(self, force: bool) -> list[Placed]:
        placed: list[Placed] = []
        self.held.sort(key=lambda piece: (piece.index or 0, piece.time_ns or 0))
        while self.held and (force or self._ahead(self.held[0]) <= 0):
            placed += self._place(self.held.pop(0))
        return placed

    def _came_before(self, piece: Piece, redelivered: bool) -> bool:
        """The repeats that this numbering's index can't reveal."""
        at = self.record
        if piece.index is None or piece.whole_burst:
            # Without a time, equal samples prove nothing unless the broker says that it is repeating itself.
            return (redelivered or piece.time_ns is not None) and fingerprint(piece) in at.fingerprints
        if piece.time_ns is None or at.first_ns is None or piece.time_ns >= at.first_ns:
            return False
        return at.earlier_ns[0] <= piece.time_ns <= at.earlier_ns[1] or (
            redelivered and piece.index != at.index
        )

    def _ahead_by_clock(self, piece: Piece) -> float | None:
        at = self.record
        if piece.time_ns is None or at.last_ns is None:
            return None
        return (piece.time_ns - at.last_ns) * at.rate_hz / SECOND_NS - at.last_count

    def _ahead(self, piece: Piece) -> int:
        """Samples between the stream's end and the piece's start."""
        at = self.record
        if piece.index is not None and at.index is not None:
            return piece.index - at.index
        ahead = self._ahead_by_clock(piece)
        if ahead is None or piece.time_ns == at.last_ns:
            return 0
        if not at.exact and -at.last_count < ahead < 0:
            return 0
        usual = 0 if at.exact else min(at.last_count / 2, len(piece.samples) / 2, 0.05 * at.rate_hz)
        return 0 if abs(ahead) <= max(usual, 2.5 * at.jitter, 0.002 * at.rate_hz) else round(ahead)

    def _restarted(self, piece: Piece, ahead: int, redelivered: bool, silence_s: float) -> bool:
        """For a piece whose index is behind."""
        at = self.record
        clock, unseen = self._ahead_by_clock(piece), fingerprint(piece) not in at.fingerprints
        retimed = piece.index == at.first_index and piece.time_ns != at.first_ns
        if unseen and piece.index in (0, at.first_index) and (clock is None or retimed or silence_s > 60):
            return True
        if clock is not None:
            if clock > -at.last_count:  # its time is newer, and not merely because it overlaps
                return clock > ahead / 2
            # Over a long way back, a true rate that differs from the declared one adds to the disagreement.
            off = abs(clock - ahead) > JUMP_S * at.rate_hz - 0.2 * ahead
            return off and unseen and not redelivered and piece.time_ns != at.last_ns
        if self._behind_since_s is None or redelivered:
            self._behind_since_s = self._pushed_s
        return self._pushed_s - self._behind_since_s > STUCK_S

    def _place(self, piece: Piece) -> list[Placed]:
        at = self.record
        if not at.last_count:
            return [self._begin(piece)]
        ahead = self._ahead(piece)
        if ahead < 0 and piece.index is not None and at.index is not None:
            if len(piece.samples) <= -ahead:
                return self._duplicate()
            time_ns = piece.time_ns and piece.time_ns + round(-ahead * SECOND_NS / at.rate_hz)
            piece = structs.replace(piece, samples=piece.samples[-ahead:], index=at.index, time_ns=time_ns)
            ahead = 0
        clock = self._ahead_by_clock(piece)
        joins = ahead == 0
        if piece.after_gap and piece.index is None and clock is None:
            self._notice("gap", "messages were lost")
            joins = False
        elif ahead > 0:
            if piece.index is not None or ahead < REORDER_S * at.rate_hz:  # else it is just the next burst
                self._notice("gap", f"{ahead} samples are missing")
        elif (
            clock
            and piece.time_ns != at.last_ns
            and (ahead or abs(clock) > JUMP_S * at.rate_hz + 0.2 * at.last_count)
        ):
            self._notice("clock_jump", f"its time moved {clock / at.rate_hz:+.1f} s against its samples")
            joins &= clock < 0  # forwards, it may have paused without counting
        if clock is not None and piece.index is None:
            if piece.time_ns == at.last_ns and not (at.last_ns or 0) % SECOND_NS:
                at.jitter = at.rate_hz / 2  # a clock of whole seconds
            early = -clock if not at.exact and -clock < at.last_count + at.rate_hz / 4 else 0
            at.jitter = max(0.995 * at.jitter, early)
        at.exact = clock is not None and abs(clock) < 0.05
        self._advance(piece, remember=piece.index is None)
        return [(piece, joins)]

    def _begin(self, piece: Piece) -> Placed:
        at = self.record
        at.earlier_ns = at.first_ns or 0, at.last_ns or 0
        at.rate_hz, at.first_index, at.first_ns = piece.rate_hz, piece.index or 0, piece.time_ns
        at.last_ns, at.exact = None, False
        self._advance(piece, remember=True)
        if piece.whole_burst:
            at.rate_hz, at.last_ns, at.last_count = 0.0, None, 0
        return piece, False

    def _advance(self, piece: Piece, remember: bool) -> None:
        at = self.record
        count = len(piece.samples)
        at.index = None if piece.index is None else piece.index + count
        at.last_count = count + (at.last_count if at.last_ns and piece.time_ns == at.last_ns else 0)
        at.last_ns = piece.time_ns
        self._behind_since_s = None
        if remember:
            at.fingerprints.append(fingerprint(piece))
            del at.fingerprints[:-FINGERPRINTS]

    def _duplicate(self) -> list[Placed]:
        self._notice("duplicate", "these samples came before, or came too late")
        return []
