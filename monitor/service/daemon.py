"""The daemon's main loop: read, batch, commit, acknowledge, deliver.

One thread runs it and owns the core and the store. Other threads classify, wait on servers, and serve pages.
"""

import gc
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from itertools import chain

import msgspec
import structlog

from models.base.errors import InputError
from monitor.config.schema import Config, PerSensor
from monitor.core.fleet import Fleet
from monitor.domain.clock import Now
from monitor.domain.events import Notice
from monitor.domain.incoming import Incoming
from monitor.mqtt.link import Link
from monitor.service.batching import LAG_BOUNDS_S, Batcher, load_classifiers
from monitor.service.broker_watch import BrokerWatch
from monitor.service.dispatch import Dispatch
from monitor.service.overload import PERIOD_S
from monitor.service.reception import Reception
from monitor.service.status import Status
from monitor.sinks.notify import topic_of
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.store.outbox import Queue
from monitor.system import systemd

COMMIT_S = 0.4
BACKLOG_COMMIT_S = 1.2  # a commit costs the same for each sensor, however little of it has been read
TICK_S = 0.1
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
        self._batcher = Batcher(config.inference, self._own_fault)
        gateway = config.mqtt.client_id or self._store.client_id
        presence = config.notify.mqtt_topic and topic_of(config.notify.mqtt_topic, "gateway", gateway)
        self._link = link = Link(config.mqtt, session=gateway, presence=presence)
        filters = self._store.load()["gateway"].get("filters", b"[]")
        link.subscriptions.stale = msgspec.json.decode(filters, type=set[str])
        try:
            self._start_fleet(config)
        except msgspec.DecodeError as error:
            self._store.set_aside(str(error))
            self._start_fleet(config)
        self._dispatch = Dispatch(
            config,
            self._store,
            self.status,
            gateway,
            partial(link.publish, retain=True),
        )
        saved, notice = self._store.load()["gateway"], self._dispatch.notice
        self._broker = BrokerWatch(link, saved, notice)
        self._reception = Reception(
            link, config, saved, self._receive, lambda: self._fleet.lose_messages(), notice
        )
        self._reception.unheard = {sensor.state[0].topic for sensor in self._fleet.sensors.values()}
        self._now = clock()
        self._committed_s = self._ticked_s = self._reviewed_s = self._watched_s = self._now.steady_s
        self._announced_s = self._behind_s = self._now.steady_s
        self._listening = False  # subscribed, and not behind a backlog

    def run(self) -> None:
        gc.freeze()  # walking the libraries' objects again and again would stall the loop
        systemd.notify("READY=1")
        reception, batcher = self._reception, self._batcher
        while not self.stopping:
            busy = batcher.busy or any(delivery.busy for delivery in self._dispatch.deliveries)
            reception.turn(0.01 if busy else TICK_S if self._fleet.active or self._fleet.dirty else 0.25)
            self._now = now = clock()
            if now.steady_s - self._ticked_s >= TICK_S:
                self._tick()
            # In a rush, work must not pile up into one long pause.
            (batcher.drain if reception.rushed else batcher.pump)(self._fleet.work, now.steady_s)
            commit_s = COMMIT_S if now.steady_s - reception.caught_up_s < COMMIT_S else BACKLOG_COMMIT_S
            if now.steady_s - self._committed_s >= commit_s or reception.needs_commit:
                self._commit()
            self._dispatch.pump(now.steady_s)
            if self.reloading:
                self._reload()
        systemd.notify("STOPPING=1")
        reception.stop()
        self._fleet.pause()
        self._commit(whole=True)
        self._link.close()
        self._dispatch.finish()
        self._store.close()
        log.info("stopped")

    def _receive(self, message: Incoming, lost: bool) -> bool:
        arrived = Now(clock().steady_s, message.arrived_ns)  # which is earlier if it waited in the inbox
        try:
            return self._fleet.receive(
                message.topic, message.payload, message.redelivered, arrived, lost, message.retain
            )
        except Exception as error:  # it would end the loop, and the message would come again
            self._own_fault(message.topic, error)
        return True

    def _own_fault(self, subject: str, error: Exception) -> None:
        self._dispatch.notice(
            Notice("internal_error", subject, "".join(traceback.format_exception(error, limit=-5)))
        )

    def _tick(self) -> None:
        now, link, reception, fleet = self._now, self._link, self._reception, self._fleet
        self._ticked_s = now.steady_s
        if link.problem or (now.steady_s - reception.caught_up_s > 1 and not reception.governor.shedding):
            self._behind_s = now.steady_s
        self._listening = now.steady_s - self._behind_s > 0.5
        fleet.tick(now, self._listening)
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
            signal_s = {name: sensor.streamed_s for name, sensor in fleet.active.items()}
            streams = [sensor.state[0].topic for sensor in fleet.active.values() if sensor.streamed_s]
            reception.review(period_s, signal_s, streams)
            self._reviewed_s = now.steady_s
        self._show()

    def _commit(self, whole: bool = False) -> None:
        now, fleet = self._now, self._fleet
        self._committed_s = now.steady_s
        self._batcher.drain(fleet.work, now.steady_s)
        if now.steady_s - self._watched_s >= max(1, len(fleet.sensors) / 500):
            self._watched_s, since_s = now.steady_s, max(self._link.since_s, self._configured_s)
            fleet.watch(now, listened_s=self._listening * (now.steady_s - since_s))
        done: list[Future[None]] = []
        while not self.status.actions.empty():
            action, future = self.status.actions.get()
            if action.sensor in fleet.sensors:
                fleet.act(action)
                done.append(future)
            else:
                future.set_exception(KeyError(action.sensor))
        position, count = self._reception.changes(), self._broker.changes()
        if whole or fleet.dirty or self._store.dirty or position or count:
            changes = chain(fleet.changes(whole), position, count)
            self._dispatch.commit(fleet.events, changes, durable=whole or bool(self._link.held or position))
        self._reception.committed()
        for future in done:
            if self._store.problem:
                future.set_exception(OSError(f"it is done, but not stored yet: {self._store.problem}"))
            else:
                future.set_result(None)
        systemd.notify("WATCHDOG=1")

    def _start_fleet(self, config: Config) -> None:
        self._fleet = fleet = Fleet(config, self._classifiers, self._store.load(), clock())
        self._configured_s = time.monotonic()
        self._batcher.fit(self._classifiers)
        self._link.subscribe(fleet.intake.filters)
        filters = msgspec.json.encode([*fleet.intake.filters, *self._link.subscriptions.stale])
        self._store.commit([("gateway", "filters", filters)], durable=False)
        self.status.health = {name: sensor.bearing.health for name, sensor in fleet.sensors.items()}
        self.status.setups = lambda name: fleet.sensors[name].config.setup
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
            self._fleet.pause()
            self._commit(whole=True)
            self._classifiers = classifiers
            self._start_fleet(config)
            self.status.gauges["config_ok"] = 1
            waiting = [
                key for key, value in config if key not in RELOADABLE and value != getattr(self._config, key)
            ]
            log.info("reloaded", **({"needs_restart": waiting} if waiting else {}))
        systemd.notify("READY=1")

    def _show(self) -> None:
        status, store, reception = self.status, self._store, self._reception
        status.moved_s = self._now.steady_s
        status.faults = [
            problem for problem in (*self._broker.faults(status.moved_s), store.problem) if problem
        ]
        status.troubles = [
            f"{each.name}: {each.problem}" for each in self._dispatch.deliveries if each.problem
        ]
        status.troubles += reception.troubles + self._broker.troubles(status.moved_s)
        status.counts["messages", ""] = reception.messages
        status.lags = dict(
            zip([*LAG_BOUNDS_S.tolist(), float("inf")], self._batcher.lags.cumsum().tolist(), strict=True)
        )
        status.gauges = {
            "config_ok": status.gauges.get("config_ok", 1),
            "subscribed": not self._link.problem,
            "store_ok": not store.problem,
            "overloaded": reception.governor.shedding,
            "inbox_bytes": reception.inbox.waiting_bytes,
            "outbox_bytes": sum(map(store.outbox.waiting_bytes, Queue)),
        }
