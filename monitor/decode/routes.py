"""Which `sensors:` entry a topic belongs to, and what its sensors are called."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Generic, TypeVar

from monitor.config.formats import BinaryFormat, DocumentFormat, Layout, SparkplugFormat, TextFormat
from monitor.config.source import BURST_NAMES, Source, check_name
from monitor.config.topics import Pattern, disjoint, fill
from monitor.decode.message import BadMessage, Message
from monitor.decode.native import decode_native
from monitor.decode.payloads import decode_binary, decode_closing, decode_document, decode_text
from monitor.domain.names import SensorId

MAX_TOPIC_CHARS = 1024
_REMEMBERED = 32_768  # the size of each cache, of topics and of names

S = TypeVar("S", bound=Source)


@dataclass(eq=False, slots=True)
class Route(Generic[S]):
    """An entry, applied to one topic."""

    source: S
    names: tuple[str, ...]  # machine, bearing and axis, as far as the topic tells
    sender: str  # the topic, with + in place of the burst's and the part's number
    closing: bool  # its messages only describe a burst
    decode: Callable[[bytes], Message]
    gain: float
    rpm_topic: str | None


@dataclass(slots=True)
class Destination(Generic[S]):
    """Everything that listens to one topic."""

    route: Route[S] | None = None
    rpm_fields: set[str] = field(default_factory=set)
    sparkplug: list[Route[S]] | None = None  # empty for a followed node's other devices

    @property
    def routes(self) -> list[Route[S]]:
        return self.sparkplug or ([self.route] if self.route else [])


class Router(Generic[S]):
    def __init__(self, sources: Sequence[S]) -> None:
        # Each item is an entry's place, the topic's role and its pattern. Only wildcards need a search.
        self._exact: dict[str, list[tuple[int, str, Pattern]]] = {}
        self._wild: list[tuple[int, str, Pattern]] = []
        self._sources = sources
        self._senders: dict[str, tuple[SensorId, str]] = {}
        filters = []
        for at, source in enumerate(sources):
            topics = {
                "data": source.topic,
                "speed": source.rpm_topic,
                "closing": source.closing and source.closing.topic,
            }
            if isinstance(source.format, SparkplugFormat):
                namespace, group, _, node, *_ = source.topic.split("/")
                topics["node"] = f"{namespace}/{group}/+/{node}/#"
            for role, topic in topics.items():
                if topic:
                    pattern = Pattern(topic)
                    wild = "+" in pattern.filter or "#" in pattern.filter
                    (self._wild if wild else self._exact.setdefault(topic, [])).append((at, role, pattern))
                    filters.append(pattern.filter)
        self.filters = disjoint(filters)
        self.destination = lru_cache(_REMEMBERED)(self._destination)
        self.sensor = lru_cache(_REMEMBERED)(self._sensor)

    def _destination(self, topic: str) -> Destination[S]:
        if len(topic) > MAX_TOPIC_CHARS:
            raise BadMessage("too_large", f"its topic is over {MAX_TOPIC_CHARS:,} characters")
        found: Destination[S] = Destination()
        for at, role, pattern in self._matches(topic):
            source = self._sources[at]
            if role == "speed":
                found.rpm_fields.add(source.rpm_field)
            elif role == "node" and found.route is None:
                found.sparkplug = []
            elif (
                found.route is None
                and found.sparkplug is None
                and not isinstance(source.format, SparkplugFormat)
            ):
                found.route = _route(source, pattern, topic, role == "closing")
        if found.sparkplug is not None:
            namespace, group, kind, node = topic.split("/", 3)
            topic = f"{namespace}/{group}/{kind[:1]}DATA/{node}"  # births go where their data will
            found.sparkplug = [
                _route(self._sources[at], pattern, topic, False)
                for at, role, pattern in self._matches(topic)
                if role == "data" and isinstance(self._sources[at].format, SparkplugFormat)
            ]
        elif found.route is None and not found.rpm_fields:
            raise BadMessage("unknown_topic", "no entry under `sensors` matches its topic")
        return found

    def _matches(self, topic: str) -> list[tuple[int, str, Pattern]]:
        matching = self._exact.get(topic, []) + [entry for entry in self._wild if entry[2].match(topic)]
        return sorted(matching, key=lambda entry: entry[:2])

    def _sensor(self, route: Route[S], *stated: object) -> SensorId:
        """Adds the machine, bearing and axis that a message states."""
        machine, bearing, axis = (
            "/".join(dict.fromkeys(str(name) for name in names if name not in (None, "")))
            for names in (
                (route.names[0], stated[0]),
                (route.names[1], stated[1]),
                (route.names[2], *stated[2:]),
            )
        )
        try:
            sensor = SensorId(check_name(machine), check_name(bearing), axis and check_name(axis))
        except ValueError as error:
            raise BadMessage("bad_name", str(error)) from None
        self.claim(route, sensor)
        return sensor

    def claim(self, route: Route[S], sensor: SensorId) -> None:
        """Reserves a name for the first topic that uses it, and refuses it to any other."""
        if route.closing:
            return
        if len(self._senders) >= 4 * _REMEMBERED:
            del self._senders[next(iter(self._senders))]
        owner = self._senders.setdefault(str(sensor), (sensor, route.sender))
        if owner != (sensor, route.sender):
            raise BadMessage("name_taken", f"{sensor} is already the sensor on {owner[1]}; name them apart")


def _route(source: S, pattern: Pattern, topic: str, closing: bool) -> Route[S]:
    match = pattern.match(topic)
    assert match
    values = match.groupdict()
    from_topic = {name: values[name] for name in BURST_NAMES if name in values}
    sender = topic
    for name in sorted(from_topic, key=match.start, reverse=True):
        sender = f"{sender[: match.start(name)]}+{sender[match.end(name) :]}"
    format = source.format
    decode: Callable[[bytes], Message] = decode_native
    if closing and isinstance(format, Layout):
        decode = partial(decode_closing, format, from_topic)
    elif isinstance(format, DocumentFormat):
        decode = partial(decode_document, format, from_topic)
    elif isinstance(format, TextFormat):
        decode = partial(decode_text, format, from_topic)
    elif isinstance(format, BinaryFormat):
        decode = partial(decode_binary, format, from_topic)
    names = tuple(fill(template, values) for template in source.name_templates())
    rpm_topic = source.rpm_topic and fill(source.rpm_topic, values)
    return Route(source, names, sender, closing, decode, source.gain, rpm_topic)
