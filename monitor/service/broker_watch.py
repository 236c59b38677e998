"""What the daemon makes of its broker: when it counts as down, and what it drops or refuses.

Mosquitto publishes one count of dropped messages for all its clients. A rise is always counted and shown. It
is a fault of ours only if we were behind around that time, because the queue of some other client, long gone,
may be overflowing for ever.

With MQTT 5, most of what Mosquitto drops is packets that it had no room to send. It still holds their
messages, and repeats them only on a new connection. So after a loss we connect afresh.

The main thread owns this.
"""

import time
from collections.abc import Callable
from math import inf
from typing import Annotated

import msgspec
import structlog

from monitor.core.records import Change
from monitor.domain.events import Notice
from monitor.mqtt.client import KEEPALIVE_S
from monitor.mqtt.link import Link

ALERT_S = 10  # of outage
FLAPPING = 7  # failures with no lasting connection between them
LOG_S = 300  # between log lines about one outage
ASK_S = 10  # between requests for the count, since a full queue drops the broker's own updates too
BACKLOG = 100  # messages in a row; the shortest default queue, that of Mosquitto 1
COUNT_LAG_S = 75  # the count can be this late: it is updated every 10 s by default, and often each minute
FAULT_S = 300  # for how long a loss fails /healthz, so that a check every few minutes can't miss it
LOSS_SHOWN_S = 86_400  # and for how long it stays on the page, so that the next shift sees it
SHOWN_S = 3600  # the same for lesser troubles
SETTLED_S = 1  # a connection, or a spell of keeping up, counts once it has lasted this long
RENEW_S = 600  # between new connections, unless the last one brought back a backlog

log = structlog.get_logger()


class DropRecord(msgspec.Struct):
    """Stored, so that a restart hides neither an earlier loss nor what is dropped during it."""

    count: int | None = None  # the broker's own
    lost: int = 0  # of that, while we were behind
    repeated: int = 0  # messages that came again after those were dropped
    lost_unix_s: Annotated[int, msgspec.Meta(ge=0, lt=1 << 34)] = 0  # the latest, at a printable date


class BrokerWatch:
    def __init__(self, link: Link, saved: DropRecord, notice: Callable[[Notice], None]) -> None:
        self._link, self._notice = link, notice
        self._drops, self._saved = saved, msgspec.json.encode(saved)
        self._lost_s = time.monotonic() - max(0, time.time() - saved.lost_unix_s) if saved.lost else -inf
        self._renewed_s = self._lost_s  # our first connection is a new one too
        self._unblamed = 0  # dropped while we kept up
        self._refusal = ""
        self._behind_s = self._rose_s = self._refused_s = self._asked_s = -inf
        self._logged: list[str] | None = None
        self._logged_s = -inf

    def outage(self, now_s: float) -> str | None:
        """Why the broker is down, or "" if it is up. None while it is too early to say either."""
        link = self._link
        # A broker that keeps accepting us and hanging up is down too, and stays so until a connection lasts.
        lasted_s, flapping = now_s - link.since_s, link.failures > FLAPPING
        if link.problem:
            return link.problem if lasted_s > ALERT_S or flapping else None
        return "" if lasted_s > (KEEPALIVE_S if flapping else SETTLED_S) else None

    def tick(self, now_s: float, strained: bool) -> None:
        """`strained` says that messages come faster than we take them, or that we take none for now."""
        link = self._link
        self._log(now_s)
        first = self._asked_s < link.since_s and link.subscriptions.answered
        if first or (link.dropped is not None and now_s - self._asked_s > ASK_S):
            self._asked_s = now_s
            link.ask_for_drops()
        if strained or link.longest_backlog >= BACKLOG:
            self._behind_s, link.longest_backlog = now_s, 0
        if link.dropped is not None and link.dropped != self._drops.count:
            self._note_count(link.dropped, now_s)
        may_renew = link.redelivered >= BACKLOG or now_s - self._renewed_s > RENEW_S
        caught_up = now_s - self._behind_s > SETTLED_S and not link.held
        if self._lost_s > self._renewed_s and may_renew and caught_up:
            self._drops.repeated += link.redelivered
            link.redelivered, self._renewed_s = 0, now_s
            link.renew()
        for topic, cause in link.outgoing.refusals:
            self._refusal, self._refused_s = f"the broker refused a message on {topic}: {cause}", now_s
            self._notice(Notice("publish_refused", topic, cause))
        link.outgoing.refusals.clear()

    def faults(self, now_s: float) -> list[str]:
        found = [self._link.problem] if self._link.problem else []
        return found + [self._loss] * (now_s - self._lost_s < FAULT_S)

    def troubles(self, now_s: float) -> list[str]:
        found = self._link.shortfalls
        if FAULT_S <= now_s - self._lost_s < LOSS_SHOWN_S:
            found.append(self._loss)
        if self._unblamed and now_s - self._rose_s < SHOWN_S:
            found.append(
                f"the broker dropped {self._unblamed:,} messages while we kept up, "
                "so probably another client's; its log says whose"
            )
        if now_s - self._refused_s < SHOWN_S:
            found.append(self._refusal)
        return found

    def changes(self) -> list[Change]:
        record, before = msgspec.json.encode(self._drops), self._saved
        self._saved = record
        return [("gateway", "dropped", record)] if record != before else []

    @property
    def _loss(self) -> str:
        drops = self._drops
        when = time.strftime("%a %H:%M", time.localtime(drops.lost_unix_s))
        return (
            f"the broker dropped {drops.lost:,} messages while we were behind or away, the last by {when}, "
            f"and has repeated {drops.repeated + self._link.redelivered:,}; raise its max_queued_messages"
        )

    def _note_count(self, count: int, now_s: float) -> None:
        drops = self._drops
        before, drops.count = drops.count, count
        if before is None or not (rise := count - before if count > before else count):  # it may start anew
            return
        self._notice(Notice("broker_dropped", self._link.address, f"it dropped {rise:,} messages", rise))
        if now_s - self._behind_s < COUNT_LAG_S:
            if now_s - self._lost_s >= LOSS_SHOWN_S:
                drops.lost = drops.repeated = self._link.redelivered = 0
            drops.lost += rise
            self._lost_s, drops.lost_unix_s = now_s, int(time.time())
        else:
            self._unblamed = rise + self._unblamed * (now_s - self._rose_s < SHOWN_S)
            self._rose_s = now_s

    def _log(self, now_s: float) -> None:
        link = self._link
        news = [link.problem] if link.problem else link.shortfalls
        if link.problem and link.failures and (news != self._logged or now_s - self._logged_s > LOG_S):
            log.warning("no broker", problem=link.problem)
        elif not link.problem and news != self._logged:
            details = {"shortfalls": news} if news else {}
            log.info("subscribed", broker=link.address, filters=link.subscriptions.filters[:10], **details)
        else:
            return
        self._logged, self._logged_s = news, now_s
