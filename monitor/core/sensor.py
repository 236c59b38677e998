"""One sensor: its stream, its bearing, and what is saved of them.

Cuts leave through `work`, are classified outside, and come back through `absorb` in the same order. A saved
state is consistent only when all of them have come back.
"""

from collections.abc import Callable, Iterator

import msgspec
from msgspec import Struct, field

from models.runtime.classifier import Classifier
from monitor.config.schema import SensorConfig
from monitor.core.bearing import Bearing, Standing, Tally
from monitor.core.verdict import Machine
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.events import Event, Notice
from monitor.domain.names import SensorId
from monitor.domain.signal import Capture, Cut, Piece, Window
from monitor.streams.stream import Buffers, Progress, Stream

PARTS = ("position", "standing", "buffers")
UNSAVED_S = 1.5  # of acknowledged signal; with a part window, what a crash can lose stays under 2 s
NOTED = ("bad_clock", "clock_jump", "rate_mismatch")
NOTE_S = 600
RECONNECT_S = 60  # what a sensor may need to find the broker again

Work = list[tuple["Sensor", Cut]]


class Saved(Struct):
    topic: str = ""  # finds its config again
    heard_ns: int = 0
    progress: Progress = field(default_factory=Progress)
    tally: Tally = field(default_factory=Tally)


def decode_parts(parts: dict[str, bytes]) -> tuple[Saved, Standing, Buffers]:
    def decode(part: str) -> bytes:
        return parts.get(part) or msgspec.msgpack.encode({})

    return (
        msgspec.msgpack.decode(decode("position"), type=Saved),
        msgspec.msgpack.decode(decode("standing"), type=Standing),
        msgspec.msgpack.decode(decode("buffers"), type=Buffers),
    )


class Sensor:
    def __init__(
        self,
        name: SensorId,
        config: SensorConfig,
        classifier: Classifier | None,
        machine: Machine,
        state: tuple[Saved, Standing, Buffers],
        work: Work,
        emit: Callable[[Event], None],
        now: Now,
    ) -> None:
        self._saved, standing, buffers = self.state = state
        self.name, self.config, self.classifier = name, config, classifier
        self._work, self._emit = work, emit
        card = classifier.card if classifier else None
        self.stream = Stream(config, card, self._saved.progress, buffers, self._notice)
        self.bearing = Bearing(name, config, card, machine, self._saved.tally, standing, emit)
        self.streamed_s = 0.0  # of signal since starting, not counting bursts
        self.retired = False  # no entry of the config covers it any more
        self.lost = False  # messages may have been lost since the last one
        self._credit = 1.0
        self._unsaved_s = 0.0
        self._buffers_saved = bool(buffers.run or buffers.held)
        away_s = max(0, now.unix_ns - self._saved.heard_ns) / SECOND_NS if self._saved.heard_ns else 0
        self._heard_s = self._noted_s = now.steady_s - away_s

    def receive(self, piece: Piece, redelivered: bool, now: Now) -> bool:
        """Returns whether the message can be acknowledged before the next commit."""
        if self.lost and not redelivered:
            piece.after_gap, self.lost = True, False
        self._queue(self.stream.push(piece, redelivered, now), now)
        cadence, piece_s = self._saved.progress.cadence, len(piece.samples) / piece.rate_hz
        self.streamed_s += piece_s if cadence.streams else 0
        self._unsaved_s += piece_s
        return self._unsaved_s <= UNSAVED_S and not piece.whole_burst and not self.stream.precious

    def tick(self, now: Now, listening: bool) -> bool:
        """Returns whether anything came of it."""
        cuts = self.stream.tick(now, listening)
        self._queue(cuts, now)
        return bool(cuts)

    def watch(self, now: Now, listened_s: float) -> None:
        """The sensor is blamed for a silence only after we have been able to hear it for a while."""
        if self.bearing.note and now.steady_s - self._noted_s > NOTE_S:
            self.bearing.note = ""
        limit_s, silent = self.stream.no_data_after_s, ""
        if now.steady_s - self._heard_s > limit_s:
            limit = f"{limit_s:.0f} s" if limit_s < 3600 else f"{limit_s / 3600:.1f} h"
            silent = f"no usable signal for over {limit}"
        if self.retired:
            silent, listened_s = "it is no longer in the config; `forget` removes it", 0
        self.bearing.watch(now.unix_ns, silent, listened_s >= min(limit_s, max(RECONNECT_S, limit_s / 2)))

    def takes_turn(self, share: float) -> bool:
        """Picks an even `share` of this sensor's windows, starting with the first after a pause."""
        self._credit += share
        turn = self._credit >= 1
        self._credit -= turn
        return turn

    def absorb(self, cut: Cut) -> None:
        if isinstance(cut, Window):
            self.bearing.see_window(cut)
        elif isinstance(cut, Capture):
            self.bearing.see_capture(cut)
        else:
            self.bearing.pause()
            self._credit = 1.0

    def changes(self, whole: bool) -> Iterator[tuple[str, bytes | None]]:
        """The parts to write, or as None to delete. With `whole`, a restart loses nothing at all."""
        encode = msgspec.msgpack.encode
        self._unsaved_s = 0.0
        yield "position", encode(self._saved)
        if whole or self.bearing.unsaved:
            self.bearing.unsaved = False
            yield "standing", encode(self.bearing.standing)
        if whole or self.stream.precious:
            self._buffers_saved = True
            yield "buffers", encode(self.stream.buffers)
        elif self._buffers_saved:
            self._buffers_saved = False
            yield "buffers", None

    def _queue(self, cuts: list[Cut], now: Now) -> None:
        for cut in cuts:
            self._work.append((self, cut))
            if isinstance(cut, (Window, Capture)):  # pieces that never add up to either are no sign of life
                self._heard_s, self._saved.heard_ns = now.steady_s, now.unix_ns

    def _notice(self, reason: str, detail: str) -> None:
        if reason in NOTED:
            self.bearing.note, self._noted_s = detail, self._heard_s
        self._emit(Notice(reason, str(self.name), detail))
