"""One sensor's bearing. Verdicts, silences and people's actions go in, and health and alerts come out."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field, structs

from monitor.core.alerts import TICK_NS, Alert
from monitor.core.jobs import Measured
from monitor.core.judge import Judge, JudgeRecord
from monitor.core.machine import Machine
from monitor.core.verdict import STILL_OPEN
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.events import Action, AlertChange, Event, Health, Reminder, Waveform
from monitor.domain.names import SensorId
from monitor.domain.opinions import Level, Verdict
from monitor.domain.signal import Capture

HEALTH_EVERY_NS = 10 * SECOND_NS  # of signal
HEARTBEAT_NS = 60 * SECOND_NS
WAVEFORM_EVERY_NS = 600 * SECOND_NS
ALERT_STATES: tuple[Literal["cleared", "warning", "alarm"], ...] = ("cleared", "warning", "alarm")


class BearingRecord(Struct):
    """Saved whenever health is reported."""

    judge: JudgeRecord = field(default_factory=JudgeRecord)
    broken: bool = False  # two captures in a row showed a sensor fault, and two have not yet shown none
    silent: str = ""  # the reason for `no_data`
    alert: Alert = field(default_factory=Alert)
    sensor_alert: Alert = field(default_factory=Alert)
    shelved_until_ns: int = 0
    latest_ns: int = 0  # the highest time of any health point
    waveform_ns: int = 0


class Bearing:
    def __init__(
        self,
        sensor: SensorId,
        judge: Judge,
        machine: Machine,
        record: BearingRecord,
        emit: Callable[[Event], None],
    ) -> None:
        self.sensor, self.record = sensor, record
        self._judge, self._machine, self._emit = judge, machine, emit
        self.note = ""
        self.unsaved = False
        self._blamed = False  # the silence is the sensor's doing, not the broker's or ours
        self._capture: Capture | None = None  # the latest, until the signal pauses
        self._examined_ns = self._beat_ns = 0
        self._hidden = False  # the last change was written behind a later point, where readers miss it
        self._shelved_until_s: float | None = None  # by the steady clock, if it was shelved since starting
        self.health = self._health(record.latest_ns, *self._verdict(), {})

    def see_capture(self, capture: Capture, measured: Measured) -> None:
        record, was_faulty = self.record, self.record.judge.verdict.state == "sensor_fault"
        faulty = self._judge.see_capture(capture, measured).state == "sensor_fault"
        record.silent = ""
        if faulty == was_faulty:
            record.broken = faulty
        time_ns, state = capture.end_ns, self.health.state
        due = self._capture is None or abs(time_ns - self._examined_ns) >= HEALTH_EVERY_NS
        self._capture = capture
        if self._report(time_ns, self._judge.figures, due):
            self._examined_ns = time_ns
        if self.health.state != state or abs(time_ns - record.waveform_ns) >= WAVEFORM_EVERY_NS:
            record.waveform_ns = time_ns
            self._emit(Waveform(self.sensor, capture))

    def end_silence(self, time_ns: int) -> None:
        self.record.silent = ""
        self._report(time_ns)

    def pause(self) -> None:
        self._capture, self.unsaved = None, True

    def watch(self, now: Now, silent: str, blamed: bool) -> None:
        """Called every few seconds, with the reason if the sensor has been silent for too long."""
        record, time_ns = self.record, now.unix_ns
        self._watch_shelving(now)
        if silent and not record.silent:
            self._judge.lapse()
        if min(record.latest_ns - time_ns, time_ns - self._beat_ns) > HEARTBEAT_NS:
            self._beat_ns = time_ns  # its points lie in the future, where dashboards don't look
            self._emit(structs.replace(self.health, time_ns=time_ns, indicators={}))
        due = (
            self._hidden
            or bool(self.note) != bool(self.health.note)
            or time_ns - record.latest_ns >= HEARTBEAT_NS
        )
        if due or (silent and (silent != record.silent or blamed != self._blamed)):
            record.silent, self._blamed = silent or record.silent, blamed
            self._report(max(time_ns, record.latest_ns + TICK_NS), due=due)

    def act(self, action: Action, now: Now) -> None:
        record, sensor = self.record, self.sensor
        alerts = record.alert, record.sensor_alert
        time_ns = max(action.time_ns, record.latest_ns + TICK_NS)
        if action.action == "acknowledge":
            for alert in alerts:
                alert.acknowledged = bool(alert.open)
        elif action.action == "shelve":
            record.shelved_until_ns = action.until_ns
            self._shelved_until_s = now.steady_s + (action.until_ns - action.time_ns) / SECOND_NS
        elif action.action == "unshelve":
            record.shelved_until_ns, self._shelved_until_s = 0, None
            for alert in alerts:
                if alert.last and alert.last.shelved:
                    alert.last = structs.replace(alert.last, shelved=False)
                    self._emit(Reminder(alert.last))
        else:
            self._judge.reset()
            record.broken = False
            reason = "reset after a repair" if action.action == "reset" else "no longer monitored"
            self._move(record.alert, AlertChange(sensor, time_ns, "bearing", "cleared", None, reason))
            if action.action == "forget":
                self._blamed, record.silent = False, reason
                self._move(
                    record.sensor_alert, AlertChange(sensor, time_ns, "sensor", "cleared", None, reason)
                )
        self._report(time_ns, due=True)
        self._emit(action)

    def _watch_shelving(self, now: Now) -> None:
        record = self.record
        if self._shelved_until_s is not None:  # it lasts as long as was asked, even if the clock is set
            until_ns = now.unix_ns + round((self._shelved_until_s - now.steady_s) * SECOND_NS)
            if abs(until_ns - record.shelved_until_ns) > HEARTBEAT_NS:
                record.shelved_until_ns = until_ns
                self._report(max(now.unix_ns, record.latest_ns + TICK_NS))
        if 0 < record.shelved_until_ns <= now.unix_ns:
            self.act(Action(self.sensor, now.unix_ns, "unshelve", note="the shelving ran out"), now)

    def _verdict(self) -> tuple[Verdict, str]:
        """The judge's verdict, and the machine's bearing that is the likeliest source of its fault."""
        verdict = self.record.judge.verdict
        source, sensors = self._machine.likeliest_source(self.sensor, self._judge.raised)
        if source and sensors > 1:
            which = "this one" if source == self.sensor else "/".join(filter(None, source[1:]))
            reason = f"{verdict.reason}; {sensors} sensors on this machine show it, and {which} most strongly"
            verdict = structs.replace(verdict, reason=reason)
        return verdict, source.bearing if source else ""

    def _report(self, time_ns: int, indicators: dict[str, float] | None = None, due: bool = False) -> bool:
        """Move the alerts, and report health if it changed or is `due`. Returns whether it was reported."""
        record = self.record
        verdict, source = self._verdict()
        self._move_alerts(time_ns, verdict)
        health = self._health(time_ns, verdict, source, indicators or {})
        changed = health.differs_from(self.health)
        if changed or due:
            self._hidden = time_ns <= record.latest_ns and (changed or self._hidden)
            record.latest_ns = max(record.latest_ns, time_ns)
            self.health, self.unsaved = health, True
            self._emit(health)
        return changed or due

    def _move_alerts(self, time_ns: int, verdict: Verdict) -> None:
        record, sensor = self.record, self.sensor
        if verdict.level or record.alert.open:
            reason = verdict.reason if verdict.level else f"what raised it is gone; {verdict.reason}"
            words = verdict.element, reason, verdict.witness if verdict.level else None, verdict.unchecked
            state, cause = ALERT_STATES[verdict.level], (verdict.cause, verdict.cause_confidence)
            self._move(record.alert, AlertChange(sensor, time_ns, "bearing", state, *words, *cause))
        if record.silent and self._blamed:
            self._move(
                record.sensor_alert, AlertChange(sensor, time_ns, "sensor", "warning", None, record.silent)
            )
        elif not record.silent and (record.broken or record.sensor_alert.open):
            state = ALERT_STATES[Level.WARNING if record.broken else Level.HEALTHY]
            reason = verdict.reason.partition(STILL_OPEN)[0] if record.broken else "the signal is back"
            self._move(record.sensor_alert, AlertChange(sensor, time_ns, "sensor", state, None, reason))

    def _move(self, alert: Alert, change: AlertChange) -> None:
        if moved := alert.move(change, self.record.shelved_until_ns > 0):
            self._emit(moved)
            if self._capture and moved.state != "cleared" and not self.record.silent:
                self._emit(Waveform(self.sensor, self._capture, moved.time_ns))

    def _health(self, time_ns: int, verdict: Verdict, source: str, indicators: dict[str, float]) -> Health:
        record = self.record
        alert, silent = record.alert.open, record.silent
        acknowledged = [each.acknowledged for each in (record.alert, record.sensor_alert) if each.open]
        return Health(
            self.sensor,
            time_ns,
            "no_data" if silent else verdict.state,
            verdict.element,
            f"{silent}{STILL_OPEN}{alert.reason}" if silent and alert else silent or verdict.reason,
            "none" if alert is None else "alarm" if alert.state == "alarm" else "warning",
            record.sensor_alert.open is not None,
            bool(acknowledged) and all(acknowledged),
            record.shelved_until_ns,
            source,
            self.note,
            indicators,
            dict.fromkeys(verdict.unchecked, silent) if silent else verdict.unchecked,
            verdict.cause,
            verdict.cause_confidence,
        )
