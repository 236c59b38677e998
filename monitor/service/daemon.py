"""The daemon's main loop: read, batch, commit, acknowledge, deliver.

One thread runs it and owns the core and the store. Other threads classify, wait on servers, and serve pages.
"""

import gc
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial

import msgspec
import structlog

from models.base.errors import InputError
from monitor.config.schema import Config, PerSensor
from monitor.domain.clock import Now
from monitor.domain.events import Notice, Rejection
from monitor.mqtt.client import KEEPALIVE_S
from monitor.mqtt.lean_client import Incoming
from monitor.mqtt.subscriber import FEW, Subscriber
from monitor.service.batching import LAG_BOUNDS_S, load_classifiers
from monitor.service.dispatch import Dispatch
from monitor.service.overload import PERIOD_S, Governor
from monitor.service.pipeline import Pipeline
from monitor.service.status import Status
from monitor.sinks.notify import topic_of
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.system import systemd

COMMIT_S = 0.4
BACKLOG_COMMIT_S = 1.2  # a commit costs the same for each sensor, however little of it has been read
TICK_S = 0.1
BROKER_ALERT_S = 10
FLAPPING = 7  # failures with no lasting connection between them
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
        self._governor = Governor()
        self._shed: set[str] = set()  # topics whose last message was
        gateway = config.mqtt.client_id or self._store.client_id
        presence = config.notify.mqtt_topic and topic_of(config.notify.mqtt_topic, "gateway", gateway)
        self._subscriber = subscriber = Subscriber(
            config.mqtt, gateway, self._receive, self._on_session, presence
        )
        filters = self._store.load()["gateway"].get("filters", b"[]")
        subscriber.stale_filters = msgspec.json.decode(filters, type=set[str])
        self._pipeline = Pipeline(config, self._classifiers, self._store.load(), clock())
        self._take_up_config()
        # Brokers don't queue QoS 0, so on these topics it means that our downtime left a gap.
        self._unheard = self._pipeline.fleet.topics()
        self._dispatch = Dispatch(
            config,
            self._store,
            self.status,
            gateway,
            partial(subscriber.publish, retain=True),
        )
        self._now = clock()
        self._committed_s = self._ticked_s = self._reviewed_s = self._watched_s = self._now.steady_s
        self._announced_s = self._behind_s = self._now.steady_s
        self._messages = 0
        self._listening = False  # subscribed, and not behind a backlog

    def run(self) -> None:
        gc.freeze()  # walking the libraries' objects again and again would stall the loop
        systemd.notify("READY=1")
        subscriber, pipeline = self._subscriber, self._pipeline
        while not self.stopping:
            busy = pipeline.batcher.busy or self._dispatch.busy
            dry = subscriber.poll(
                0.01 if busy else TICK_S if pipeline.fleet.waiting or pipeline.dirty else 0.25
            )
            self._now = now = clock()
            if now.steady_s - self._ticked_s >= TICK_S:
                self._tick()
            pipeline.pump(now)
            commit_s = COMMIT_S if now.steady_s - subscriber.dry_s < COMMIT_S else BACKLOG_COMMIT_S
            # A broker sends no more once a few messages are unacknowledged.
            if now.steady_s - self._committed_s >= commit_s or (dry and len(subscriber.held) >= FEW):
                self._commit()
            self._dispatch.pump(now.steady_s)
            if self.reloading:
                self._reload()
        systemd.notify("STOPPING=1")
        self._pipeline.pause()
        self._commit(whole=True)
        subscriber.close()
        self._dispatch.finish()
        self._store.close()
        log.info("stopped")

    def _receive(self, message: Incoming) -> bool:
        self._messages += 1
        topic = message.topic
        try:
            if self._governor.admits(topic):
                lost = topic in self._shed or (not message.id and topic in self._unheard)
                self._shed.discard(topic)
                self._unheard.discard(topic)
                return self._pipeline.feed(
                    topic, message.payload, clock(), message.redelivered, lost, message.retained
                )
            self._shed.add(topic)
            self._dispatch.notice(
                Rejection("overload", topic, "it sends more than its share of this machine")
            )
        except Exception as error:  # it would end the loop, and the broker would send the message again
            self._own_fault(topic, error)
        return True

    def _own_fault(self, subject: str, error: Exception) -> None:
        self._dispatch.notice(
            Notice("internal_error", subject, "".join(traceback.format_exception(error, limit=-5)))
        )

    def _on_session(self, resumed: bool) -> None:
        if not resumed or self._messages:  # only our own restart is sure to find them all queued
            self._pipeline.fleet.lose_messages()

    def _tick(self) -> None:
        now, subscriber, fleet = self._now, self._subscriber, self._pipeline.fleet
        self._ticked_s = now.steady_s
        if subscriber.problem or (now.steady_s - subscriber.dry_s > 1 and not self._governor.shedding):
            self._behind_s = now.steady_s
        self._listening = now.steady_s - self._behind_s > 0.5
        self._pipeline.tick(now, self._listening)
        for topic, payload in fleet.intake.outgoing():
            subscriber.publish(topic, payload)
        # A broker that keeps accepting us and hanging up is down too, and stays so until a connection lasts.
        lasted_s = now.steady_s - subscriber.since_s
        if subscriber.problem and (lasted_s > BROKER_ALERT_S or subscriber.failures > FLAPPING):
            fleet.report_broker(subscriber.problem, now)
        elif not subscriber.problem and lasted_s > (KEEPALIVE_S if subscriber.failures > FLAPPING else 1):
            fleet.report_broker("", now)
        if not subscriber.problem and self._announced_s != subscriber.since_s:
            self._announced_s = subscriber.since_s
            for health in self.status.health.values():
                self._dispatch.announce(health)
        if (period_s := now.steady_s - self._reviewed_s) >= PERIOD_S:
            self._governor.review(period_s, subscriber.idle_s, fleet.streamed_s())
            self._reviewed_s, subscriber.idle_s = now.steady_s, 0.0
        self._show()

    def _commit(self, whole: bool = False) -> None:
        now, pipeline = self._now, self._pipeline
        self._committed_s = now.steady_s
        if now.steady_s - self._watched_s >= max(1, len(pipeline.fleet) / 500):
            self._watched_s, since_s = now.steady_s, max(self._subscriber.since_s, self._configured_s)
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
        if events or changes or self._store.dirty:
            self._dispatch.commit(events, changes, durable=whole or bool(self._subscriber.held))
        # Even if the disk refused: results wait in memory, and without this no more messages would come.
        self._subscriber.release()
        for future in done:
            if self._store.problem:
                future.set_exception(OSError(f"it is done, but not stored yet: {self._store.problem}"))
            else:
                future.set_result(None)
        systemd.notify("WATCHDOG=1")

    def _take_up_config(self) -> None:
        fleet = self._pipeline.fleet
        self._configured_s = time.monotonic()
        self._subscriber.subscribe(fleet.intake.filters)
        filters = msgspec.json.encode([*fleet.intake.filters, *self._subscriber.stale_filters])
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
        status, store = self.status, self._store
        status.moved_s = self._now.steady_s
        status.faults = [problem for problem in (self._subscriber.problem, store.problem) if problem]
        status.troubles = self._dispatch.troubles(self._now.steady_s)
        status.troubles += ["overloaded: the busiest sensors lose messages"] * self._governor.shedding
        status.troubles += filter(None, [store.trouble, *self._pipeline.fleet.troubles(self._now)])
        status.counts["messages", ""] = self._messages
        status.lags = dict(
            zip(
                [*LAG_BOUNDS_S.tolist(), float("inf")],
                self._pipeline.batcher.lags.cumsum().tolist(),
                strict=True,
            )
        )
        status.gauges = {
            "config_ok": status.gauges.get("config_ok", 1),
            "subscribed": not self._subscriber.problem,
            "store_ok": not store.problem,
            "overloaded": self._governor.shedding,
            **self._dispatch.gauges(),
        }
