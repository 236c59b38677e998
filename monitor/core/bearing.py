"""Judges one sensor's bearing: classified windows and captures go in, in order, and events come out."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct, field, structs

from models.base.card import Card
from monitor.config.schema import SensorConfig
from monitor.core.alerts import Alert
from monitor.core.summary import Summary
from monitor.core.verdict import NOT_EXAMINED, Machine, Verdict, verdict_of
from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, AlertChange, Event, Health, Reminder, Waveform
from monitor.domain.names import SensorId
from monitor.domain.opinions import Examination, Level
from monitor.domain.signal import Capture, Window
from monitor.witnesses.classifier import ClassifierWitness, Smoothed
from monitor.witnesses.examiner import Examiner, Memory

HEALTH_EVERY_NS = 10 * SECOND_NS  # of signal
HEARTBEAT_NS = 60 * SECOND_NS
WAVEFORM_EVERY_NS = 600 * SECOND_NS
ALERT_STATES: tuple[Literal["cleared", "warning", "alarm"], ...] = ("cleared", "warning", "alarm")


class Tally(Struct):
    """Small, and saved with every transaction."""

    summary: Summary = field(default_factory=Summary)
    smoothed: Smoothed = field(default_factory=Smoothed)


class Standing(Struct):
    """Saved whenever health is reported."""

    memory: Memory | None = None
    examination: Examination = NOT_EXAMINED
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
        config: SensorConfig,
        card: Card | None,
        machine: Machine,
        tally: Tally,
        standing: Standing,
        emit: Callable[[Event], None],
    ) -> None:
        self.sensor, self.tally, self.standing = sensor, tally, standing
        self._config, self._card, self._machine, self._emit = config, card, machine, emit
        self._hop_s = config.hop / card.sample_rate_hz if card else 0.0
        self._window_ns = round(card.segment / card.sample_rate_hz * 1e6) * 1000 if card else 0
        self._start_witnesses()
        self.note = ""
        self.suspected_silent = False  # `silent` is the sensor's doing, not the broker's
        self.unsaved = False
        self._capture: Capture | None = None
        self._examined_ns = self._beat_ns = 0
        self._labelled = True  # some window was, since the last capture
        self._superseded = False  # the last change was written behind a later point
        self.health = self._health(standing.latest_ns, self.verdict()[0], "", {})

    def _start_witnesses(self) -> None:
        self._examiner: Examiner | None = (
            None  # made at the first capture, as it adapts the memory to the setup
        )
        self._classifier = self._card and ClassifierWitness(
            self._card, self._config.alerts, self.tally.smoothed
        )

    def see_window(self, window: Window) -> None:
        summary = self.tally.summary
        summary.add(window)
        self._labelled |= window.scores is not None
        changed = bool(self.standing.silent)
        if self._classifier and window.scores and self.standing.examination.condition == "running":
            changed |= self._classifier.observe(window.scores, window.time_ns, self._hop_s)
        if (summary.windows + summary.skipped) * self._hop_s >= self._config.prediction_every_s:
            self._summarise()
        if changed:
            self.standing.silent = ""
            self._judge(window.time_ns + self._window_ns)

    def see_capture(self, capture: Capture) -> None:
        standing = self.standing
        self._examiner = self._examiner or Examiner(self._config.setup, standing.memory)
        before, now = standing.examination, self._examiner.examine(capture)
        standing.examination, standing.memory, standing.silent = now, self._examiner.memory, ""
        if (now.condition == "sensor_fault") == (before.condition == "sensor_fault"):
            standing.broken = now.condition == "sensor_fault"
        if self._classifier and now.condition != "running":
            self._classifier.interrupt()
        if self._classifier and not self._labelled:
            self._classifier.lapse()
        self._labelled = False
        time_ns = capture.time_ns + round(len(capture.samples) * SECOND_NS / capture.rate_hz)
        due = self._capture is None or abs(time_ns - self._examined_ns) >= HEALTH_EVERY_NS
        self._capture, state = capture, self.health.state
        if self._judge(time_ns, now.indicators, due):
            self._examined_ns = time_ns
        if self.health.state != state or abs(time_ns - standing.waveform_ns) >= WAVEFORM_EVERY_NS:
            standing.waveform_ns = time_ns
            self._emit(Waveform(self.sensor, capture))

    def pause(self) -> None:
        self._summarise()
        self._capture, self.unsaved = None, True

    def watch(self, time_ns: int, silent: str, listening: bool) -> None:
        """Called every few seconds, with the reason if the sensor has been silent for too long."""
        standing = self.standing
        if 0 < standing.shelved_until_ns <= time_ns:
            self.act(Action(self.sensor, time_ns, "unshelve", note="the shelving ran out"))
        if silent and not standing.silent:  # on its return, it is healthy only once it is judged so again
            raised = tuple(finding for finding in standing.examination.findings if finding.level)
            reason = standing.examination.reason or NOT_EXAMINED.reason
            standing.examination = structs.replace(standing.examination, findings=raised, reason=reason)
            if self._classifier:
                self._classifier.lapse()
        if min(standing.latest_ns - time_ns, time_ns - self._beat_ns) > HEARTBEAT_NS:
            self._beat_ns = time_ns  # its points lie in the future, where dashboards don't look
            self._emit(structs.replace(self.health, time_ns=time_ns, indicators={}))
        due = self._superseded or time_ns - standing.latest_ns >= HEARTBEAT_NS
        if due or (silent and (not standing.silent or listening != self.suspected_silent)):
            standing.silent, self.suspected_silent = silent or standing.silent, listening
            self._judge(max(time_ns, standing.latest_ns + 1000), due=due)

    def act(self, action: Action) -> None:
        standing = self.standing
        alerts = standing.alert, standing.sensor_alert
        time_ns = max(action.time_ns, standing.latest_ns + 1000)
        if action.action == "acknowledge":
            for alert in alerts:
                alert.acknowledged = bool(alert.open)
        elif action.action == "shelve":
            standing.shelved_until_ns = action.until_ns
        elif action.action == "unshelve":
            standing.shelved_until_ns = 0
            for alert in alerts:
                if alert.last and alert.last.shelved:
                    alert.last = structs.replace(alert.last, shelved=False)
                    self._emit(Reminder(alert.last))
        else:
            standing.memory, standing.examination, standing.broken = None, NOT_EXAMINED, False
            self.tally.smoothed = Smoothed()
            self._start_witnesses()
            reason = "reset after a repair" if action.action == "reset" else "no longer monitored"
            self._move(standing.alert, AlertChange(self.sensor, time_ns, "bearing", "cleared", None, reason))
            if action.action == "forget":
                self.suspected_silent, standing.silent = False, reason
                self._move(alerts[1], AlertChange(self.sensor, time_ns, "sensor", "cleared", None, reason))
        self._judge(time_ns, due=True)
        self._emit(action)

    def _summarise(self) -> None:
        summary = self.tally.summary
        if self._card and (summary.windows or summary.skipped):
            self._emit(summary.prediction(self.sensor, self._card))
            self.tally.summary = Summary()

    def verdict(self) -> tuple[Verdict, str]:
        """And the machine's bearing that is the likeliest source of its fault."""
        examination = self.standing.examination
        if self._classifier:
            self._classifier.refresh()
        verdict = verdict_of(examination, self.tally.smoothed.finding if self._classifier else None)
        source, sensors = self._machine.likeliest_source(*self.sensor[1:], examination.findings)
        if sensors > 1:
            which = "this one" if source == self.sensor.bearing else source
            reason = f"{verdict.reason}; {sensors} sensors on this machine show it, and {which} most strongly"
            verdict = structs.replace(verdict, reason=reason)
        return verdict, source or (self.sensor.bearing if verdict.level else "")

    def _judge(self, time_ns: int, indicators: dict[str, float] | None = None, due: bool = False) -> bool:
        """Move the alerts, and report health if it changed or is `due`. Returns whether it was reported."""
        standing, sensor = self.standing, self.sensor
        verdict, source = self.verdict()
        if verdict.level is not None:
            state = ALERT_STATES[verdict.level]
            change = AlertChange(
                sensor, time_ns, "bearing", state, verdict.element, verdict.reason, verdict.witness
            )
            self._move(standing.alert, change)
        if standing.silent and self.suspected_silent:
            self._move(
                standing.sensor_alert,
                AlertChange(sensor, time_ns, "sensor", "warning", None, standing.silent),
            )
        elif not standing.silent and (standing.broken or standing.sensor_alert.open):
            state = ALERT_STATES[Level.WARNING if standing.broken else Level.HEALTHY]
            reason = standing.examination.reason if standing.broken else "the signal is back"
            self._move(standing.sensor_alert, AlertChange(sensor, time_ns, "sensor", state, None, reason))

        health = self._health(time_ns, verdict, source, indicators or {})
        changed = health.differs_from(self.health)
        if changed or due:
            self._superseded = time_ns <= standing.latest_ns and (changed or self._superseded)
            standing.latest_ns = max(standing.latest_ns, time_ns)
            self.health, self.unsaved = health, True
            self._emit(health)
        return changed or due

    def _move(self, alert: Alert, change: AlertChange) -> None:
        if moved := alert.move(change, self.standing.shelved_until_ns > 0):
            self._emit(moved)
            if self._capture and moved.state != "cleared" and not self.standing.silent:
                self._emit(Waveform(self.sensor, self._capture, moved.time_ns))

    def _health(self, time_ns: int, verdict: Verdict, source: str, indicators: dict[str, float]) -> Health:
        standing = self.standing
        alert = standing.alert.open
        unacknowledged = [
            not each.acknowledged for each in (standing.alert, standing.sensor_alert) if each.open
        ]
        reason = standing.silent or verdict.reason
        return Health(
            self.sensor,
            time_ns,
            "no_data" if standing.silent else verdict.state,
            verdict.element,
            f"{reason}; still open: {alert.reason}" if standing.silent and alert else reason,
            "none" if alert is None else "alarm" if alert.state == "alarm" else "warning",
            standing.sensor_alert.open is not None,
            bool(unacknowledged) and not any(unacknowledged),
            standing.shelved_until_ns,
            source,
            self.note,
            indicators,
        )
