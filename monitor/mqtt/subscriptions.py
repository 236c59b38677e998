"""The filters that we subscribe to, and the broker's answer to each."""

from collections.abc import Iterator, Sequence

from paho.mqtt.client import Client
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from monitor.mqtt.terms import explain

FILTERS_AT_ONCE = 8  # AWS IoT Core hangs up on a packet with more
DROPPED_TOPIC = "$SYS/broker/publish/messages/dropped"  # Mosquitto's count, for all its clients together


def _groups(filters: Sequence[str]) -> Iterator[list[str]]:
    return (list(filters[at : at + FILTERS_AT_ONCE]) for at in range(0, len(filters), FILTERS_AT_ONCE))


class Subscriptions:
    def __init__(self, filters: Sequence[str]) -> None:
        self.filters = list(filters)
        self.stale: set[str] = set()  # no longer wanted, but the broker's session may still hold them
        self.at_qos_0: set[str] = set()  # the filters for which the broker granted no more than that
        self._unanswered: dict[int | None, list[str]] = {}  # by the packet's id
        self._asked: int | None = None  # the id of an unanswered request for the count
        self._count_is_fatal = False

    @property
    def answered(self) -> bool:
        return not self._unanswered

    def replace(self, filters: Sequence[str]) -> None:
        self.stale = (self.stale | set(self.filters)) - set(filters)
        self.filters = list(filters)

    def send(self, client: Client) -> None:
        self.at_qos_0.clear()
        for group in _groups(sorted(self.stale)):
            self._unanswered[client.unsubscribe(group)[1]] = group
        for group in _groups(self.filters):
            self._unanswered[client.subscribe([(topic, 1) for topic in group])[1]] = group

    def ask_for_drops(self, client: Client) -> None:
        """The broker answers with its latest count. It may refuse, and if it hangs up we never ask again."""
        if not self._count_is_fatal:
            self._asked = client.subscribe(DROPPED_TOPIC)[1]

    def subscribed(self, packet_id: int, reasons: list[ReasonCode], properties: Properties) -> str:
        """Returns the broker's refusal, if it is one."""
        if packet_id == self._asked:
            self._asked = None
        for topic, reason in zip(self._unanswered.pop(packet_id, []), reasons, strict=False):
            if reason.is_failure:
                return f"refuses the subscription to {topic}: {explain(reason, properties)}"
            if not reason.value:
                self.at_qos_0.add(topic)
        return ""

    def unsubscribed(self, packet_id: int) -> None:
        self.stale.difference_update(self._unanswered.pop(packet_id, []))

    def interrupted(self, count_was_heard: bool) -> str:
        """The connection has ended. Returns a filter that the broker had not answered, if there is one."""
        groups, self._unanswered = list(self._unanswered.values()), {}
        self._count_is_fatal |= bool(self._asked) and not groups and not count_was_heard
        self._asked = None
        return groups[0][0] if groups else ""
