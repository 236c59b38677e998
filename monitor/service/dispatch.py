"""Takes the core's events to the store, and from there to wherever the config names. Main thread only."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

import structlog

from monitor.config.schema import Config
from monitor.domain.events import (
    Action,
    AlertChange,
    Event,
    Health,
    LateCapture,
    Notice,
    Prediction,
    Rejection,
    Reminder,
    Waveform,
)
from monitor.service.destinations import Destinations
from monitor.service.status import Status
from monitor.sinks.notify import notification_of, state_message, topic_of
from monitor.sinks.points import line_of
from monitor.store.database import Store
from monitor.store.outbox import Queue
from monitor.system.logs import NoticeLog

LAST_DELIVERY_S = 3  # on stopping; what is left stays in the outbox
LOSS_SHOWN_S = 86_400  # so that each shift sees it
LOSSES = {"outbox_full", "beyond_retention", "line_rejected", "webhook_rejected", "notify_rejected"}

log = structlog.get_logger()


class Loss(NamedTuple):
    total: int
    detail: str  # of the latest
    until_s: float  # when it leaves the page


class Dispatch:
    def __init__(
        self,
        config: Config,
        store: Store,
        status: Status,
        gateway: str,
        publish: Callable[[str, bytes], None],
    ) -> None:
        self._config, self._store, self._status = config, store, status
        self._gateway, self._publish = gateway, publish
        self._notices = NoticeLog()
        self._destinations = Destinations(config, store.outbox, store.folder, gateway)
        self._losses: dict[str, Loss] = {}  # by what was lost, or where

    @property
    def busy(self) -> bool:
        return self._destinations.busy

    def commit(
        self, events: list[Event], changes: Iterable[tuple[str, str, bytes | None]], durable: bool
    ) -> None:
        """Store the events and the state that produced them together, and only then show them."""
        routine: list[Prediction | Health | LateCapture] = []
        alerts: list[AlertChange | Action] = []
        archive, outbox = self._store.archive, self._store.outbox
        for event in events:
            if isinstance(event, Prediction):
                routine.append(event)
            elif isinstance(event, Health | LateCapture):
                routine.append(event)
                if event.indicators:
                    archive.add(event)
            elif isinstance(event, AlertChange | Action):
                alerts.append(event)
                archive.add(event)
                if isinstance(event, AlertChange) and not event.shelved:
                    self._notify(event)
            elif isinstance(event, Reminder):
                self._notify(event.alert, reminder=True)
            elif isinstance(event, Waveform):
                archive.add(event)
        if self._config.influxdb:
            outbox.add(Queue.ROUTINE, [line_of(event, self._gateway) for event in routine])
            outbox.add(Queue.ALERTS, [line_of(event, self._gateway) for event in alerts])
        outbox.set_aside_bytes = self._destinations.set_aside_bytes()
        for notice in self._store.commit(changes, durable or bool(alerts)):
            self.notice(notice)
        for event in events:
            self._show(event)
        events.clear()

    def notice(self, notice: Notice) -> None:
        metric = "rejected_messages" if isinstance(notice, Rejection) else "problems"
        self._status.counts[metric, notice.reason] += notice.count
        self._notices.add(notice)
        if notice.reason in LOSSES:
            total = notice.count + self._losses.get(notice.subject, Loss(0, "", 0)).total
            self._losses[notice.subject] = Loss(total, notice.detail, time.monotonic() + LOSS_SHOWN_S)

    def pump(self, now_s: float) -> None:
        for notice in self._destinations.pump(now_s):
            self.notice(notice)

    def troubles(self, now_s: float) -> list[str]:
        """For the page: what is failing, what was lost lately, and what waits for a person."""
        lost = [
            f"{subject}: {loss.total} not delivered since the daemon started; {loss.detail}"
            for subject, loss in self._losses.items()
            if now_s < loss.until_s
        ]
        files = [
            f"{name} in the state folder holds what a destination rejected; delete it once you have looked"
            for name in self._destinations.files_in_use()
        ]
        return self._destinations.failing() + lost + files

    def gauges(self) -> dict[str, float]:
        return {
            "outbox_bytes": self._store.outbox.total_bytes,
            "set_aside_bytes": self._destinations.set_aside_bytes(),
            "failing_destinations": len(self._destinations.failing()),
        }

    def announce(self, health: Health) -> None:
        if prefix := self._config.notify.mqtt_topic:
            self._publish(topic_of(prefix, "state", *health.sensor), state_message(health, self._gateway))

    def finish(self) -> None:
        deadline_s = time.monotonic() + LAST_DELIVERY_S
        while time.monotonic() < deadline_s and self._destinations.hurry():
            self.pump(time.monotonic())
            time.sleep(0.01)
        self.commit([], [], durable=True)
        self._notices.flush()

    def _notify(self, alert: AlertChange, reminder: bool = False) -> None:
        machine, line = alert.sensor.machine if alert.sensor else "", notification_of(alert, reminder)
        for receiver in self._destinations.receivers:
            self._store.outbox.notifications.add(receiver, machine, line)

    def _show(self, event: Event) -> None:
        status = self._status
        if isinstance(event, Prediction):
            status.predictions[event.sensor] = event
            status.counts["windows", "classified"] += event.windows
            status.counts["windows", "skipped"] += event.skipped
        elif isinstance(event, Health):
            if event.differs_from(status.health.get(event.sensor)):
                self.announce(event)
            status.health[event.sensor] = event
        elif isinstance(event, AlertChange):
            status.counts["alerts", event.state] += 1
            sensor = str(event.sensor or "")
            log.warning("alert", kind=event.kind, sensor=sensor, state=event.state, reason=event.reason)
        elif isinstance(event, Action):
            log.info(event.action, sensor=str(event.sensor), by=event.by, note=event.note)
            if event.action == "forget":
                status.health.pop(event.sensor, None)
                status.predictions.pop(event.sensor, None)
                if prefix := self._config.notify.mqtt_topic:
                    self._publish(topic_of(prefix, "state", *event.sensor), b"")
        elif isinstance(event, Notice):
            self.notice(event)
