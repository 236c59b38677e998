"""Our messages to the broker: sent in order, within its terms, and again after an outage.

Some brokers refuse a message by hanging up, and MQTT 3.1.1 has no other way to. So after a lost connection,
what was unacknowledged goes one message at a time, and one that keeps ending the connection is given up.
"""

from collections import deque
from dataclasses import dataclass

from paho.mqtt.client import Client
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from monitor.mqtt.terms import Terms, explain

HEADER_BYTES = 10  # the most that a PUBLISH without properties adds to its topic and payload
HANG_UPS = 3  # on one message, before it is blamed
FATAL_TOPICS = 3  # once so many have ended connections, nothing more is sent, so that we can go on receiving


@dataclass
class _Message:
    topic: str
    payload: bytes
    qos: int
    retain: bool
    hang_ups: int = 0


class Outgoing:
    def __init__(self) -> None:
        self.refusals: list[tuple[str, str]] = []  # each topic with the cause, for the owner to take
        self._waiting: deque[_Message] = deque()
        self._retained: dict[str, _Message] = {}  # those that wait, by topic
        self._sent: dict[int, _Message] = {}  # and not yet acknowledged, by id
        self._fatal: dict[str, str] = {}  # the cause, by topic

    @property
    def waiting(self) -> int:
        return len(self._waiting)

    @property
    def unfinished(self) -> int:
        return len(self._waiting) + len(self._sent)

    def add(self, topic: str, payload: bytes, qos: int, retain: bool) -> None:
        """A retained message replaces one that still waits on its topic, which keeps the queue bounded."""
        if retain and topic in self._retained:
            self._retained[topic].payload = payload
            return
        self._waiting.append(_Message(topic, payload, qos, retain))
        if retain:
            self._retained[topic] = self._waiting[-1]

    def send(self, client: Client, terms: Terms) -> None:
        while self._waiting and self._has_room(terms):
            message = self._waiting.popleft()
            if self._retained.get(message.topic) is message:
                del self._retained[message.topic]
            if cause := self._obstacle(message, terms):
                self.refusals.append((message.topic, cause))
                continue
            qos = min(message.qos, terms.qos)
            sent = client.publish(message.topic, message.payload, qos, message.retain and terms.retain)
            if qos:
                self._sent[sent.mid] = message

    def acknowledged(self, message_id: int, reason: ReasonCode, properties: Properties) -> None:
        if (message := self._sent.pop(message_id, None)) and reason.is_failure:
            self.refusals.append((message.topic, explain(reason, properties)))

    def interrupted(self, by_broker: bool) -> None:
        """The connection has ended. If we ended it ourselves, no message is to blame."""
        for message in reversed(self._sent.values()):
            message.hang_ups += by_broker
            if message.hang_ups >= HANG_UPS:
                self._fatal[message.topic] = (
                    f"it hangs up on this message of {len(message.payload):,} bytes; "
                    "check its access rules, and its limits on size and on the characters of a topic"
                )
            self._waiting.appendleft(message)
        self._sent.clear()

    def _has_room(self, terms: Terms) -> bool:
        oldest = next(iter(self._sent.values()), None)
        return oldest is None or (not oldest.hang_ups and len(self._sent) < terms.in_flight)

    def _obstacle(self, message: _Message, terms: Terms) -> str:
        if message.topic in self._fatal:
            return self._fatal[message.topic]
        if len(self._fatal) >= FATAL_TOPICS:
            return f"it hung up on {', '.join(self._fatal)}, so nothing more is sent; check its access rules"
        if len(message.payload) + len(message.topic.encode()) + HEADER_BYTES > terms.packet_bytes:
            return (
                f"it has {len(message.payload):,} bytes, and the broker takes packets of up to "
                f"{terms.packet_bytes:,}; send smaller messages, or raise that limit"
            )
        return ""
