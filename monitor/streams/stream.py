"""One sensor's stream: pieces and time go in; windows, captures and pauses come out."""

import zlib
from collections.abc import Callable

import numpy as np
from msgspec import Struct, field

from models.base.card import Card
from monitor.config.schema import SensorConfig
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.signal import Cut, Pause, Piece
from monitor.streams.cadence import STREAM_S, Cadence
from monitor.streams.cutter import Cutter, Run
from monitor.streams.pace import Pace
from monitor.streams.sequence import Placed, Sequence, SequenceRecord
from monitor.streams.timeline import Timeline

QUIET_S = 0.8  # then a partial second of results is reported
GRACE_S, GRACE_PIECES = 1, 1.2  # together, how long the next piece of a live stream may take
OUTAGE_S = 10  # a part capture waits no longer for the rest, even if that may be queued at the broker
FROZEN_SAMPLES = 32  # shorter messages may be equal by chance
FROZEN = "each message holds the same samples as the last; restart the sensor"


class StreamRecord(Struct):
    """Small, and saved with every transaction."""

    sequence: SequenceRecord = field(default_factory=SequenceRecord)
    timeline: Timeline = field(default_factory=Timeline)
    cadence: Cadence = field(default_factory=Cadence)
    pace: Pace = field(default_factory=Pace)
    silent: bool = False  # since the last piece
    last_crc: int | None = None  # of the last piece's samples


class BufferRecord(Struct):
    """Large, and saved only on stopping, or while they may hold a whole burst or a piece out of order."""

    run: Run | None = None
    held: list[tuple[bytes, float, int | None, int | None, float | None]] = []


class Stream:
    def __init__(
        self,
        config: SensorConfig,
        card: Card | None,
        record: StreamRecord,
        buffers: BufferRecord,
        notice: Callable[[str, str], None],
    ) -> None:
        self.record = record
        self._config, self._card, self._notice = config, card, notice
        held = [Piece(np.frombuffer(data, np.float32), *rest) for data, *rest in buffers.held]  # type: ignore[arg-type]
        self._sequence = Sequence(record.sequence, held, notice)
        self._cutter = Cutter(buffers.run, card, config.hop, config.setup) if buffers.run else None
        self._arrived_s: float | None = None
        self._interrupted = True  # we have not been listening ever since the last piece
        self._paused = False
        self.settled = False  # nothing is waiting on time to pass

    @property
    def buffers(self) -> BufferRecord:
        held = [(p.samples.tobytes(), p.rate_hz, p.time_ns, p.index, p.rpm) for p in self._sequence.held]
        return BufferRecord(self._cutter.run if self._cutter else None, held)

    @property
    def precious(self) -> bool:
        """Whether losing the buffers could lose more than a moment of a continuous stream."""
        run = self._cutter and self._cutter.run
        return bool(self._sequence.held or (run and run.pieces == 1 and run.gathered))

    @property
    def no_data_after_s(self) -> float:
        # With no windows, the first sign of life is a whole capture, which for a slow shaft is long.
        capture_s = self._cutter.capture_s if self._cutter and not self._card else 0
        return (self._config.no_data_after_s or self.record.cadence.limit_s) + capture_s

    def push(self, piece: Piece, redelivered: bool, now: Now) -> list[Cut]:
        self._arrived_s, self._paused, self.settled = now.steady_s, False, False
        return self._cut(self._sequence.push(piece, redelivered, now.steady_s), now)

    def tick(self, now: Now, listening: bool) -> list[Cut]:
        """Silence says something about the sensor only while we are `listening`."""
        if self._arrived_s is None:
            self._arrived_s = now.steady_s
        quiet_s = now.steady_s - self._arrived_s
        cuts = self._cut(self._sequence.expire(now.steady_s), now) if listening else []
        if cuts and quiet_s >= QUIET_S:
            self._paused = False
        if quiet_s >= QUIET_S and not self._paused:
            self._paused = True
            cuts.append(Pause())
        overdue_s = quiet_s - GRACE_S - GRACE_PIECES * self.record.cadence.piece_s
        if listening and overdue_s >= 0 and not self._sequence.held:
            self.settled = self.record.silent = True
        flushed = self._cutter.flush() if self._cutter and (self.settled or overdue_s >= OUTAGE_S) else []
        return [*cuts, *flushed, Pause()] if flushed or self.settled else cuts

    def _end_run(self) -> list[Cut]:
        cutter, self._cutter = self._cutter, None
        return [*cutter.flush(), Pause()] if cutter else []

    def _flaw_of(self, piece: Piece, joins: bool) -> str:
        """What the messages show to be wrong with the sensor, and the samples alone might not."""
        record, before = self.record, self.record.last_crc
        record.last_crc = (
            zlib.crc32(piece.samples.tobytes()) if len(piece.samples) >= FROZEN_SAMPLES else None
        )
        agreed = not record.pace.true_hz
        if (contradiction := record.pace.add(piece, joins)) and agreed:
            self._notice("rate_mismatch", contradiction)
        return FROZEN if before is not None and record.last_crc == before else contradiction

    def _cut(self, placed: list[Placed], now: Now) -> list[Cut]:
        record = self.record
        cuts: list[Cut] = []
        for piece, joins in placed:
            end_ns, arrival_ns = record.timeline.end_ns, record.timeline.arrival_ns
            silence_s = (now.unix_ns - arrival_ns) / SECOND_NS
            if record.silent and (piece.time_ns is None or piece.time_ns == record.timeline.claimed_ns):
                # The counter of a sensor that sends bursts may stand still between them.
                joins = joins and piece.index is not None and silence_s < STREAM_S
            start_ns = record.timeline.place(piece, joins, now.unix_ns, self._notice)
            heard_s = None if self._interrupted or piece.after_gap else silence_s
            record.cadence.add(
                len(piece.samples) / piece.rate_hz, joins, heard_s, (start_ns - end_ns) / SECOND_NS
            )
            if not joins or self._cutter is None:
                cuts += self._end_run()
                config = self._config
                self._cutter = Cutter(
                    Run(piece.rate_hz), self._card, config.hop, config.setup, piece.whole_burst
                )
            record.silent = self._interrupted = False
            cuts += self._cutter.push(piece, start_ns, self._flaw_of(piece, joins), piece.whole_burst)
            if piece.whole_burst:
                cuts += self._end_run()
        return cuts
