"""Takes messages from the broker and hands them on to be judged, all in the order in which they arrived.

Usually each is handed on at once. But when many sensors wake together, judging can't keep up, and a broker's
queue is short. So in such a *rush*, messages go to the inbox on disk, and are acknowledged as soon as they
are there. Whatever arrives next queues behind them, until the inbox is empty again.

Only messages on topics that are not *steady* start a rush, so continuous streams alone never reach the disk.
When the inbox can take no more, or under overload, messages wait at the broker until it is empty.

The main thread owns this.
"""

import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from math import inf

from monitor.config.schema import Config
from monitor.core.records import Change
from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Notice, Rejection
from monitor.domain.incoming import Incoming
from monitor.domain.names import SensorId
from monitor.mqtt.link import FEW, NAP_S, Link
from monitor.service.overload import Governor
from monitor.store.inbox import Inbox, InboxFull

RUSH_S = 0.05  # a rush is FEW messages within this time, or fewer that add up to RUSH_BYTES
RUSH_BYTES = 4_000_000  # also the most that is read before any of it is stored or judged
LULL_S = 0.5  # ends a rush
LONGEST_RUSH_S = 10.0  # after that, judging gets its turn however fast messages come
SAMPLE_S = 0.2  # even in a rush one message is judged this often, which shows whether it is only a stream
READ_S = 0.02  # of reading, between looks at everything else
SLICE_BYTES = 1 << 18  # of the inbox are handed on between looks at the broker
UNSTORED_S = 0.1  # the longest that a few messages wait for more to be stored with
UNSYNCED_S = 1.0  # of streams in the inbox may be lost to a power cut
RETRY_S = 5.0  # after the inbox has refused messages
STEADY_S = 30.0  # a topic stays steady for one to two times this long
MAX_STEADY = 100_000  # topics, so that a publisher that keeps making up new ones can't fill the memory
LATE_S = 10.0  # a longer wait in the inbox is shown
SHOWN_S = 3600.0  # for how long damage to the inbox is shown


class Rush:
    """Tells many sensors waking together from the *steady* topics of continuous streams."""

    def __init__(self) -> None:
        self._steady: set[str] = set()
        self._steady_lately: set[str] = set()  # which take the place of those after STEADY_S
        self._arrivals: deque[tuple[float, int]] = deque(maxlen=FEW)  # times and sizes, on other topics
        self._began_s = self._seen_s = self._forgot_s = -inf

    @property
    def on(self) -> bool:
        """Whether the broker's queue is filling so fast that nothing else may take long."""
        return time.monotonic() - self._seen_s < LULL_S

    @property
    def before_judging(self) -> bool:
        """Whether judging must wait for as long as the broker has more."""
        return self.on and time.monotonic() - self._began_s < LONGEST_RUSH_S

    def is_steady(self, topic: str) -> bool:
        return topic in self._steady

    def note_steady(self, topic: str) -> None:
        if len(self._steady_lately) < MAX_STEADY:
            self._steady.add(topic)
            self._steady_lately.add(topic)

    def forget_old_topics(self) -> None:
        if (now_s := time.monotonic()) - self._forgot_s > STEADY_S:
            self._steady, self._steady_lately, self._forgot_s = self._steady_lately, set(), now_s

    def count(self, messages: Iterable[Incoming]) -> bool:
        """Take in what has just arrived. Returns whether any of it could be part of a rush."""
        now_s = time.monotonic()
        new = [(now_s, len(each.payload)) for each in messages if each.topic not in self._steady]
        self._arrivals += new
        sizes = [size for arrived_s, size in self._arrivals if now_s - arrived_s < RUSH_S]
        if new and (len(sizes) == FEW or (len(sizes) > 1 and sum(sizes) >= RUSH_BYTES)):
            self._began_s, self._seen_s = self._began_s if self.on else now_s, now_s
        return bool(new)


class Reception:
    def __init__(
        self,
        link: Link,
        config: Config,
        position: int,
        judge: Callable[[Incoming, bool], bool],
        lose_messages: Callable[[], None],
        notice: Callable[[Notice], None],
    ) -> None:
        """`judge` is also told whether messages on that topic were lost, and never raises. It returns whether
        its message can be acknowledged before the next commit. `position` is the last that `changes` gave.
        """
        self.governor, self.rush = Governor(), Rush()
        self.inbox = Inbox(config.state_dir, config.storage.inbox_mb * 1e6, position, self._damaged)
        self.messages = 0  # handed on or shed
        self.caught_up_s = 0.0  # when there last was nothing to read or to hand on
        self.unheard: set[str] = set()  # known topics with no message since we started
        self._link, self._judge, self._lose_messages, self._notice = link, judge, lose_messages, notice
        self._saved_position = position
        self._shed: set[str] = set()  # topics whose last message was shed
        self._dry = True  # the last read took all that had arrived
        self._stored_s = self._synced_s = self._next_read_s = self._refused_s = self._damaged_s = -inf
        self._handed_on_s = -inf  # from the inbox
        self._refusal = self._damage = ""
        self._late_s = 0.0  # how long the last message from the inbox had waited

    @property
    def strained(self) -> bool:
        """Whether the broker's queue may be filling, or may have been when our last run ended."""
        inbox = self.inbox
        return self.rush.on or (inbox.waiting_bytes > 0 and (self._inbox_closed or inbox.from_earlier_run))

    @property
    def needs_commit(self) -> bool:
        """Whether the broker may be waiting for acknowledgements that only a commit releases."""
        held = len(self._link.held)
        return held > 0 if self.inbox.waiting_bytes else self._dry and held >= FEW

    @property
    def troubles(self) -> list[str]:
        now_s, found = time.monotonic(), []
        if self.governor.shedding:
            found.append("overloaded: the busiest sensors lose messages")
        if self.inbox.waiting_bytes and self._late_s > LATE_S:
            waiting_mb = self.inbox.waiting_bytes / 1e6
            found.append(f"verdicts are {self._late_s:.0f} s behind: {waiting_mb:.0f} MB wait to be judged")
        if self._refusal:
            found.append(f"messages wait at the broker, which may drop some: {self._refusal}")
        if now_s - self._damaged_s < SHOWN_S:
            found.append(self._damage)
        return found

    def turn(self, timeout_s: float) -> None:
        """Read and hand on a little. With nothing to hand on, wait that long for messages."""
        link, inbox, rush = self._link, self.inbox, self.rush
        if not inbox.waiting_bytes:
            if time.monotonic() - self._refused_s > RETRY_S:
                self._refusal = ""
            unsteady = self._read(0 if link.inbox else timeout_s)
            while unsteady and not (self._dry or rush.on or self._unstored_bytes >= RUSH_BYTES):
                self._read(0)  # to see whether a rush follows, before time goes on judging
        if self._inbox_closed:
            if inbox.waiting_bytes:
                link.keep_alive()
        elif (inbox.waiting_bytes or rush.on) and (started_s := time.monotonic()) >= self._next_read_s:
            behind = self._read_into_inbox()
            if not rush.before_judging:
                ended_s = time.monotonic()
                self._next_read_s = ended_s + (ended_s - started_s)  # judging gets as long as reading took
            elif behind and started_s - self._handed_on_s < SAMPLE_S:
                return
        if inbox.waiting_bytes:
            self._hand_on_stored()
        if not inbox.waiting_bytes:
            messages, link.inbox = link.inbox, []
            for message in messages:
                link.acknowledge(message, at_once=self._hand_on(message))
            if self._dry:
                self.caught_up_s = time.monotonic()

    def review(self, period_s: float, signal_s: Mapping[SensorId, float], streams: Iterable[str]) -> None:
        """Call every few seconds, with what `Governor.review` takes, and the topics of continuous streams."""
        self.governor.review(period_s, self._link.idle_s, signal_s)
        self._link.idle_s = 0.0
        for topic in streams:
            self.rush.note_steady(topic)
        self.rush.forget_old_topics()

    def changes(self) -> list[Change]:
        """To commit durably, along with the results of all that has been handed on."""
        if self.inbox.position == self._saved_position:
            return []
        self._saved_position = self.inbox.position
        return [("gateway", "inbox", b"%d" % self._saved_position)]

    def committed(self) -> None:
        """Call this even if the disk refused: the results wait in memory, and we need the room."""
        self._link.release()
        self.inbox.free()

    def stop(self) -> None:
        """Keep what has been read but not judged, since the broker won't repeat a message of QoS 0."""
        if self._link.inbox:
            self._store()
        self.inbox.close()

    @property
    def _inbox_closed(self) -> bool:
        return bool(self._refusal) or self.governor.shedding

    @property
    def _unstored_bytes(self) -> int:
        return sum(len(message.payload) for message in self._link.inbox)

    def _read(self, timeout_s: float) -> bool:
        """Returns whether any of the new messages could be part of a rush."""
        known = len(self._link.inbox)
        self._dry = self._link.poll(timeout_s)
        return self.rush.count(self._link.inbox[known:])

    def _read_into_inbox(self) -> bool:
        """Read and store for a moment. Returns whether the broker seems to have more."""
        link, until_s = self._link, time.monotonic() + READ_S
        timeout_s = 0.0
        while True:
            self._read(timeout_s)
            while not (self._dry or self._unstored_bytes >= RUSH_BYTES or time.monotonic() > until_s):
                self._read(0)  # most of the time goes on flushing to the disk, so few large batches are best
            many = len(link.inbox) >= FEW or self._unstored_bytes >= RUSH_BYTES
            overdue = link.inbox and time.monotonic() - self._stored_s > UNSTORED_S
            if (many or overdue) and not self._store():
                return False
            if self._dry and not many:
                return False
            if time.monotonic() > until_s or link.held:  # held acknowledgements need a commit first
                return True
            timeout_s = NAP_S  # the broker sends more as soon as it has our acknowledgements

    def _store(self) -> bool:
        link, now_s = self._link, time.monotonic()
        only_streams = all(self.rush.is_steady(message.topic) for message in link.inbox)
        durable = not only_streams or now_s - self._synced_s > UNSYNCED_S
        try:
            self.inbox.add(link.inbox, durable)
        except InboxFull:
            self._refuse("inbox_full", "the inbox is full; raise storage.inbox_mb")
            return False
        except OSError as error:
            self._refuse("inbox_failed", f"the inbox can't be written: {error.strerror}")
            return False
        self._stored_s, self._synced_s = now_s, now_s if durable else self._synced_s
        for message in link.inbox:
            link.acknowledge(message)
        link.inbox = []
        link.flush()
        return True

    def _refuse(self, reason: str, cause: str) -> None:
        self._refusal, self._refused_s = cause, time.monotonic()
        self._notice(Notice(reason, "inbox", cause))

    def _damaged(self, notice: Notice) -> None:
        self._damage, self._damaged_s = f"{notice.subject}: {notice.detail}", time.monotonic()
        self._notice(notice)
        self._lose_messages()

    def _hand_on_stored(self) -> None:
        inbox, rushed = self.inbox, self.rush.on
        end, self._handed_on_s = inbox.position + SLICE_BYTES, time.monotonic()
        while inbox.position < end and (message := inbox.read()):
            self._late_s = (time.time_ns() - message.arrived_ns) / SECOND_NS
            self._hand_on(message, inbox.from_earlier_run)
            if rushed and not self.rush.is_steady(message.topic):
                break  # one burst takes long enough

    def _hand_on(self, message: Incoming, from_earlier_run: bool = False) -> bool:
        self.messages += 1
        topic = message.topic
        if message.after_outage:
            self._lose_messages()
        if not self.governor.admits(topic):
            self._shed.add(topic)
            self._notice(Rejection("overload", topic, "it sends more than its share of this machine"))
            return True
        lost = topic in self._shed
        self._shed.discard(topic)
        if from_earlier_run:
            self.unheard.add(topic)
        elif topic in self.unheard:
            self.unheard.remove(topic)
            lost |= not message.qos  # brokers don't queue QoS 0, so our downtime left a gap
        safe = self._judge(message, lost)
        if safe:  # it continues a stream, or holds no signal
            self.rush.note_steady(topic)
        return safe
