"""Takes the core's events to the store, and from there to wherever the config names. Main thread only."""

import time
from collections.abc import Callable, Iterable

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
from monitor.service.status import Status
from monitor.sinks.delivery import Delivery
from monitor.sinks.influx import Influx
from monitor.sinks.notify import Webhook, state_message, topic_of, webhook_line
from monitor.sinks.points import line_of
from monitor.store.database import Store
from monitor.store.outbox import Queue
from monitor.system.logs import NoticeLog

LAST_DELIVERY_S = 3  # on stopping; what is left stays in the outbox

log = structlog.get_logger()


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
        self.deliveries = []
        if config.influxdb:
            send = Influx(config.influxdb, store.folder / "rejected.lp").send
            self.deliveries.append(Delivery("influxdb", store.outbox, [Queue.ALERTS, Queue.ROUTINE], send))
        if config.notify.webhook:
            send = Webhook(config.notify, gateway).send
            self.deliveries.append(
                Delivery("webhook", store.outbox, [Queue.WEBHOOK], send, config.notify.group_s)
            )

    def commit(
        self, events: list[Event], changes: Iterable[tuple[str, str, bytes | None]], durable: bool
    ) -> None:
        """Store the events and the state that produced them together, and only then show them."""
        lines: dict[Queue, list[str]] = {queue: [] for queue in Queue}
        archive = self._store.archive
        for event in events:
            if isinstance(event, Prediction | Health | LateCapture):
                lines[Queue.ROUTINE].append(line_of(event, self._gateway))
            elif isinstance(event, AlertChange | Action):
                lines[Queue.ALERTS].append(line_of(event, self._gateway))
            if isinstance(event, AlertChange | Action | Waveform | LateCapture) or (
                isinstance(event, Health) and event.indicators
            ):
                archive.add(event)
            if self._config.notify.webhook and isinstance(event, AlertChange) and not event.shelved:
                lines[Queue.WEBHOOK].append(webhook_line(event))
            elif self._config.notify.webhook and isinstance(event, Reminder):
                lines[Queue.WEBHOOK].append(webhook_line(event.alert, reminder=True))
        for queue in Queue:
            self._store.outbox.add(queue, lines[queue])
        for notice in self._store.commit(changes, durable or bool(lines[Queue.ALERTS])):
            # With no database, the outbox is simply a ring of the latest results.
            if self._config.influxdb or notice.reason != "outbox_full":
                self.notice(notice)
        for event in events:
            self._show(event)
        events.clear()

    def notice(self, notice: Notice) -> None:
        metric = "rejected_messages" if isinstance(notice, Rejection) else "problems"
        self._status.counts[metric, notice.reason] += notice.count
        self._notices.add(notice)

    def pump(self, now_s: float) -> None:
        for delivery in self.deliveries:
            for notice in delivery.pump(now_s):
                self.notice(notice)

    def announce(self, health: Health) -> None:
        if prefix := self._config.notify.mqtt_topic:
            self._publish(topic_of(prefix, "state", *health.sensor), state_message(health, self._gateway))

    def finish(self) -> None:
        deadline_s = time.monotonic() + LAST_DELIVERY_S
        for delivery in self.deliveries:
            while (left_s := deadline_s - time.monotonic()) > 0 and delivery.hurry(left_s):
                self.pump(time.monotonic())
        self.commit([], [], durable=True)
        self._notices.flush()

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
