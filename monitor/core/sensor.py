"""One sensor: its stream, its judge and its bearing. Pieces become jobs, and their results become events."""

import traceback
from collections.abc import Callable, Iterator

import msgspec

from models.base.card import Card
from monitor.config.schema import SensorConfig
from monitor.core.bearing import Bearing
from monitor.core.inspection import Inspection, Screening
from monitor.core.jobs import Examine, Job, Measured, Result
from monitor.core.judge import Judge
from monitor.core.machine import Machine
from monitor.core.records import Parts
from monitor.core.summary import Summary
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.events import Event, LateCapture, Notice
from monitor.domain.names import SensorId
from monitor.domain.signal import Cut, Pause, Piece, Scores, Window
from monitor.streams.cadence import FIRST_BURST_S
from monitor.streams.stream import Stream

UNSAVED_S = 1.5  # of acknowledged signal; with a part window, what a crash can lose stays under 2 s
NOTED = ("bad_clock", "clock_jump", "rate_mismatch", "late", "new_baseline", "bad_record")
NOTE_S = 600
RECONNECT_S = 60  # what a sensor may need to find the broker again
AHEAD_NS = 60 * SECOND_NS  # signal dated further ahead of our clock can't make live signal late
UNHEARD = "it has sent nothing yet; check its power, link and topic"
ONLY_LATE = ", only signal dated before its newest; set its clock"
ONLY_SCRAPS = ", only pieces that are too short and don't join; check its rate, index and time stamps"
RETIRED = "it is no longer in the config; `forget` removes it"
UNREAD = "its stored record could not be read, and it has not sent since"
FAILED = Measured(
    Inspection(None, Screening("unknown", "examining it failed; see `internal_error` in the log"))
)


class Sensor:
    def __init__(
        self,
        name: SensorId,
        config: SensorConfig | None,
        card: Card | None,
        machine: Machine,
        parts: Parts,
        emit: Callable[[Event], None],
        now: Now,
    ) -> None:
        """With no `config`, it is retired: no entry covers it, and its baseline waits for its return."""
        self.name, self.parts, self.retired = name, parts, config is None
        self.config = config = config or SensorConfig.model_construct(model="")
        self._card, self._emit, self._record = card, emit, parts.sensor
        self._hop_s = config.hop / card.sample_rate_hz if card else 0.0
        away_s = max(0, now.unix_ns - parts.sensor.heard_ns) / SECOND_NS if parts.sensor.heard_ns else 0
        self._heard_s = now.steady_s - away_s
        self._note = ""
        self._note_until_s: float | None = None
        self._late = False  # its latest signal was dated before its newest
        self.stream = Stream(config, card, parts.sensor.stream, parts.buffers, self.notice)
        self._judge = Judge(config, card, parts.bearing.judge, self.notice)
        if not self.retired:
            self._judge.set_meaning(config.meaning(name.axis))
        self.bearing = Bearing(name, self._judge, machine, parts.bearing, emit)
        self.streamed_s = 0.0  # of signal since starting, not counting bursts
        self.lost = False  # messages may have been lost since the last one
        self._unsaved_s = 0.0
        self._buffers_saved = bool(parts.buffers.run or parts.buffers.held)

    @property
    def must_commit(self) -> bool:
        """Whether its latest message may be acknowledged only after the next commit."""
        return self._unsaved_s > UNSAVED_S or self.stream.precious

    def feed(self, piece: Piece, redelivered: bool, now: Now) -> list[Job]:
        if self.lost and not redelivered:
            piece.after_gap, self.lost = True, False
        self._record.unheard = False
        cuts = self.stream.push(piece, redelivered, now)
        piece_s = len(piece.samples) / piece.rate_hz
        self.streamed_s += piece_s if self._record.stream.cadence.streams else 0
        self._unsaved_s += piece_s
        return self._jobs(cuts, now)

    def tick(self, now: Now, listening: bool) -> list[Job]:
        return self._jobs(self.stream.tick(now, listening), now)

    def apply(self, job: Job, result: Result) -> None:
        task = job.task
        if isinstance(result, Exception):
            self.notice("internal_error", "".join(traceback.format_exception(result, limit=-5)))
        if isinstance(task, Window):
            self._see_window(task, result if isinstance(result, list) else None)
        elif isinstance(task, Pause):
            self._summarise()
            self.bearing.pause()
        elif not task.late:
            self.bearing.note = self._note
            self.bearing.see_capture(task.capture, result if isinstance(result, Measured) else FAILED)
        elif isinstance(result, Measured) and result.seen.now:
            self._emit(
                LateCapture(self.name, task.capture.end_ns, result.seen.now.fields(task.setup.unit_known))
            )

    def watch(self, now: Now, listened_s: float) -> None:
        """The sensor is blamed for a silence only after we have been able to hear it for a while."""
        self._note_until_s = self._note_until_s or now.steady_s + NOTE_S
        self.bearing.note = self._note = self._note if now.steady_s < self._note_until_s else ""
        limit_s = self.stream.no_data_after_s
        overdue = now.steady_s - self._heard_s > limit_s
        blamed = overdue and listened_s >= min(limit_s, max(RECONNECT_S, limit_s / 2))
        if self.retired:
            self.bearing.watch(now, RETIRED if self._record.topic else UNREAD, blamed=False)
        elif self._record.unheard:
            self.bearing.watch(now, UNHEARD, listened_s >= (self.config.no_data_after_s or FIRST_BURST_S))
        else:
            cause = ""
            if now.unix_ns - self._record.stream.timeline.arrival_ns < limit_s * SECOND_NS / 2:
                cause = ONLY_LATE if self._late else ONLY_SCRAPS
            self.bearing.watch(now, f"no usable signal for over {_span(limit_s)}{cause}" * overdue, blamed)

    def changes(self, whole: bool) -> Iterator[tuple[str, bytes | None]]:
        """The parts to write, or as None to delete. With `whole`, a restart loses nothing at all."""
        encode = msgspec.msgpack.encode
        self._unsaved_s = 0.0
        yield "sensor", encode(self._record)
        if whole or self.bearing.unsaved:
            self.bearing.unsaved = False
            yield "bearing", encode(self.bearing.record)
        if whole or self.stream.precious:
            self._buffers_saved = True
            yield "buffers", encode(self.stream.buffers)
        elif self._buffers_saved:
            self._buffers_saved = False
            yield "buffers", None

    def notice(self, reason: str, detail: str) -> None:
        if reason in NOTED:
            self._note, self._note_until_s = detail, None
        self._emit(Notice(reason, str(self.name), detail))

    def _jobs(self, cuts: list[Cut], now: Now) -> list[Job]:
        return [Job(self.name, self._task(cut, now), self.config.model) for cut in cuts]

    def _task(self, cut: Cut, now: Now) -> Window | Examine | Pause:
        if isinstance(cut, Pause):
            return cut
        record, newest_ns = self._record, self._record.newest_ns
        if newest_ns > now.unix_ns + AHEAD_NS:
            newest_ns = now.unix_ns - AHEAD_NS
        self._late = cut.time_ns < newest_ns
        if not self._late:  # pieces that never add up to a window or a capture are no sign of life
            self._heard_s, record.heard_ns = now
        if isinstance(cut, Window):
            cut.late = self._late
            return cut
        if self._late:
            span = _span((newest_ns - cut.time_ns) / SECOND_NS)
            self.notice("late", f"signal dated {span} before its newest was recorded, but not judged")
            return Examine(cut, self.config.setup, {}, late=True)
        record.newest_ns = cut.time_ns
        return self._judge.plan(cut)

    def _see_window(self, window: Window, scores: Scores | None) -> None:
        summary = self._record.summary
        summary.add(window.time_ns, scores)
        if (summary.windows + summary.skipped) * self._hop_s >= self.config.prediction_every_s:
            self._summarise()
        if not window.late:
            if scores:
                self._judge.see_window(window.time_ns, scores)
            if self.bearing.record.silent:
                self.bearing.end_silence(window.time_ns)

    def _summarise(self) -> None:
        summary = self._record.summary
        if self._card and (summary.windows or summary.skipped):
            self._emit(summary.prediction(self.name, self._card))
            self._record.summary = Summary()


def _span(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 3600 else f"{seconds / 3600:.1f} h"
