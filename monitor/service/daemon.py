"""The daemon's main loop: read, batch, commit, acknowledge, deliver.

One thread runs it and owns the core and the store. Other threads classify, wait on servers, and serve pages.
"""

import gc
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Annotated, Any

import msgspec
import structlog

from models.base.errors import InputError
from monitor.config.schema import Config, PerSensor
from monitor.core.clock import EARLIEST_NS
from monitor.core.records import Records
from monitor.domain.clock import Now
from monitor.domain.events import Notice
from monitor.domain.incoming import Incoming
from monitor.mqtt.link import Link
from monitor.service.batching import LAG_BOUNDS_S, load_classifiers
from monitor.service.broker_watch import BrokerWatch, DropRecord
from monitor.service.dispatch import Dispatch
from monitor.service.overload import PERIOD_S
from monitor.service.pipeline import Pipeline
from monitor.service.reception import Reception
from monitor.service.status import Status
from monitor.sinks.notify import topic_of
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.system import systemd

COMMIT_S = 0.4
BACKLOG_COMMIT_S = 1.2  # a commit costs the same for each sensor, however little of it has been read
TICK_S = 0.1
BUSY_WAIT_S, IDLE_WAIT_S = 0.01, 0.25  # for messages, while other threads work for us, and with nothing due
BEHIND_S = 1.0  # with messages waiting for longer, a sensor's silence may be our own delay
CAUGHT_UP_S = 0.5  # and it means something again once we have kept up for this long
WATCHED_PER_S = 500  # sensors; a large fleet is checked for silence less often than once a second
Position = Annotated[int, msgspec.Meta(ge=0, lt=1 << 62)]  # which leaves an inbox file's name room to grow
RELOADABLE = {"sensors", "max_sensors", *PerSensor.model_fields}

log = structlog.get_logger()


def clock() -> Now:
    return Now(time.monotonic(), time.time_ns())


class Daemon:
    def __init__(self, config: Config, reread: Callable[[], Config], show: Callable[[Status], None]) -> None:
        """`show` is given the status before the models load, so that a page can answer meanwhile."""
        self.stopping = self.reloading = False  # for signal handlers and other threads to set
        self._config, self._reread = config, reread
        self._store = Store(config.state_dir, config.storage)
        self.status = Status(ArchiveReader(config.state_dir / FILE))
        show(self.status)
        self._classifiers = load_classifiers(config)
        gateway = config.mqtt.client_id or self._store.client_id
        presence = config.notify.mqtt_topic and topic_of(config.notify.mqtt_topic, "gateway", gateway)
        self._link = link = Link(config.mqtt, session=gateway, presence=presence)
        self._dispatch = Dispatch(
            config, self._store, self.status, gateway, partial(link.publish, retain=True)
        )
        saved, notice = self._store.load(), self._dispatch.notice
        link.subscriptions.stale = set(self._read_record(saved, "filters", list[str]) or ())
        self._pipeline = Pipeline(config, self._classifiers, saved, clock())
        self._take_up_config()
        self._broker = BrokerWatch(
            link, self._read_record(saved, "dropped", DropRecord) or DropRecord(), notice
        )
        position = self._read_record(saved, "inbox", Position) or 0
        self._reception = Reception(
            link, config, position, self._receive, lambda: self._pipeline.fleet.lose_messages(), notice
        )
        self._reception.unheard = self._pipeline.fleet.topics()
        self._now = clock()
        self._committed_s = self._ticked_s = self._reviewed_s = self._watched_s = self._now.steady_s
        self._announced_s = self._behind_s = self._now.steady_s
        self._listening = False  # subscribed, and not behind a backlog

    def run(self) -> None:
        gc.freeze()  # walking the libraries' objects again and again would stall the loop
        systemd.notify("READY=1")
        reception, pipeline = self._reception, self._pipeline
        while not self.stopping:
            busy = pipeline.batcher.busy or self._dispatch.busy
            due = pipeline.fleet.waiting or pipeline.dirty
            reception.turn(BUSY_WAIT_S if busy else TICK_S if due else IDLE_WAIT_S)
            self._now = now = clock()
            if now.steady_s - self._ticked_s >= TICK_S:
                self._tick()
            # In a rush, work must not pile up into one long pause.
            (pipeline.drain if reception.rush.on else pipeline.pump)(now)
            commit_s = COMMIT_S if now.steady_s - reception.caught_up_s < COMMIT_S else BACKLOG_COMMIT_S
            if now.steady_s - self._committed_s >= commit_s or reception.needs_commit:
                self._commit()
            self._dispatch.pump(now.steady_s)
            if self.reloading:
                self._reload()
        systemd.notify("STOPPING=1")
        reception.stop()
        pipeline.pause()
        self._commit(whole=True)
        self._link.close()
        self._dispatch.finish()
        self._store.close()
        log.info("stopped")

    def _read_record(self, saved: Records, key: str, kind: Any) -> Any:
        """None if it is missing or can't be read. We can do without each of these, so it begins afresh."""
        if (value := saved.get("gateway", {}).get(key)) is None:
            return None
        try:
            return msgspec.json.decode(value, type=kind)
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            self._dispatch.notice(Notice("bad_record", key, f"its gateway record can't be read ({error})"))
            self._store.commit([("gateway", key, None)], durable=False)
            return None

    def _receive(self, message: Incoming, lost: bool) -> bool:
        arrived = clock()
        if EARLIEST_NS <= message.arrived_ns <= arrived.unix_ns:  # or else our clock has been changed since
            arrived = Now(arrived.steady_s, message.arrived_ns)  # it may have waited in the inbox
        try:
            return self._pipeline.feed(message, arrived, lost)
        except Exception as error:  # it would end the loop, and the message would come again
            detail = "".join(traceback.format_exception(error, limit=-5))
            self._dispatch.notice(Notice("internal_error", message.topic, detail))
            return True

    def _tick(self) -> None:
        now, link, reception, fleet = self._now, self._link, self._reception, self._pipeline.fleet
        self._ticked_s = now.steady_s
        backlog = now.steady_s - reception.caught_up_s > BEHIND_S and not reception.governor.shedding
        if link.problem or backlog:
            self._behind_s = now.steady_s
        self._listening = now.steady_s - self._behind_s > CAUGHT_UP_S
        self._pipeline.tick(now, self._listening)
        for topic, payload in fleet.intake.outgoing():
            link.publish(topic, payload, qos=0)
        self._broker.tick(now.steady_s, reception.strained)
        if (outage := self._broker.outage(now.steady_s)) is not None:
            fleet.report_broker(outage, now)
        if not link.problem and self._announced_s != link.since_s:
            self._announced_s = link.since_s
            for health in self.status.health.values():
                self._dispatch.announce(health)
        if (period_s := now.steady_s - self._reviewed_s) >= PERIOD_S:
            reception.review(period_s, fleet.streamed_s(), fleet.streaming_topics())
            self._reviewed_s = now.steady_s
        self._show()

    def _commit(self, whole: bool = False) -> None:
        now, pipeline = self._now, self._pipeline
        self._committed_s = now.steady_s
        if now.steady_s - self._watched_s >= max(1, len(pipeline.fleet) / WATCHED_PER_S):
            self._watched_s, since_s = now.steady_s, max(self._link.since_s, self._configured_s)
            pipeline.watch(now, listened_s=self._listening * (now.steady_s - since_s))
        done: list[Future[None]] = []
        while not self.status.actions.empty():
            action, future = self.status.actions.get()
            try:
                pipeline.act(action, now)
                done.append(future)
            except KeyError as error:
                future.set_exception(error)
        events, changes = pipeline.take(now, whole)
        position = self._reception.changes()
        changes += position + self._broker.changes()
        if events or changes or self._store.dirty:
            self._dispatch.commit(events, changes, durable=whole or bool(self._link.held or position))
        self._reception.committed()
        for future in done:
            if self._store.problem:
                future.set_exception(OSError(f"it is done, but not stored yet: {self._store.problem}"))
            else:
                future.set_result(None)
        systemd.notify("WATCHDOG=1")

    def _take_up_config(self) -> None:
        fleet = self._pipeline.fleet
        self._configured_s = time.monotonic()
        self._link.subscribe(fleet.intake.filters)
        filters = msgspec.json.encode([*fleet.intake.filters, *self._link.subscriptions.stale])
        self._store.commit([("gateway", "filters", filters)], durable=False)
        self.status.health = fleet.healths()
        self.status.setups = fleet.setup_of
        for classifier in self._classifiers.values():
            log.info("model", name=classifier.card.name, digest=classifier.digest, form=classifier.form)

    def _reload(self) -> None:
        self.reloading = False
        systemd.notify(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            config = self._reread()
            classifiers = load_classifiers(
                config.model_copy(update={"device": self._config.device}), self._classifiers
            )
        except InputError as error:
            self.status.gauges["config_ok"] = 0
            log.error("the config was not reloaded, so the old one stays", problem=str(error))
        else:
            self._pipeline.pause()
            self._commit(whole=True)
            self._classifiers = classifiers
            self._pipeline.start(config, classifiers, self._store.load(), clock())
            self._take_up_config()
            self.status.gauges["config_ok"] = 1
            waiting = [
                key for key, value in config if key not in RELOADABLE and value != getattr(self._config, key)
            ]
            log.info("reloaded", **({"needs_restart": waiting} if waiting else {}))
        systemd.notify("READY=1")

    def _show(self) -> None:
        status, store, reception = self.status, self._store, self._reception
        status.moved_s = self._now.steady_s
        status.faults = list(filter(None, [*self._broker.faults(status.moved_s), store.problem]))
        status.troubles = [
            *self._dispatch.troubles(status.moved_s),
            *reception.troubles,
            *self._broker.troubles(status.moved_s),
            *filter(None, [store.trouble]),
            *self._pipeline.fleet.troubles(self._now),
        ]
        status.counts["messages", ""] = reception.messages
        lags = self._pipeline.batcher.lags.cumsum().tolist()
        status.lags = dict(zip([*LAG_BOUNDS_S.tolist(), float("inf")], lags, strict=True))
        status.gauges = {
            "config_ok": status.gauges.get("config_ok", 1),
            "subscribed": not self._link.problem,
            "store_ok": not store.problem,
            "overloaded": reception.governor.shedding,
            "inbox_bytes": reception.inbox.waiting_bytes,
            **self._dispatch.gauges(),
        }
