"""From MQTT messages to pieces of signal, in g, under their sensors' names.

It has no sockets, threads or clock, and one thread owns it. Before acknowledging a message, the caller
commits `unsaved()`; what it has committed comes back as `saved` after a restart.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from math import inf, isfinite
from typing import Generic, cast

import numpy as np

from monitor.config.formats import Layout, SparkplugFormat
from monitor.config.topics import Pattern
from monitor.decode.bursts import Bursts
from monitor.decode.message import MAX_MESSAGE_BYTES, MAX_SAMPLES, BadMessage, Message
from monitor.decode.payloads import decode_speed, finish_burst
from monitor.decode.routes import Route, Router, S
from monitor.decode.sparkplug import Host
from monitor.domain.names import SensorId
from monitor.domain.signal import Piece

_MAX_SPEEDS = 32_768
_MAX_PIECE_S = 3600
_LARGEST_SAMPLE = 1e15  # no reading is this large, and sums of squares of larger ones overflow float32


class Intake(Generic[S]):
    def __init__(
        self, sources: Sequence[S], saved: Mapping[str, bytes] | None = None, max_sensors: float = inf
    ) -> None:
        self.admitted: set[SensorId] = set()  # the sensors that count towards `max_sensors`
        self._max_sensors = max_sensors
        self._sources = sources
        self._router = Router(sources)
        self.filters = self._router.filters
        self._changes: dict[str, bytes | None] = {}
        self._bursts = Bursts(saved or {}, self._changes)
        self._sparkplug = Host(saved or {}, self._changes)
        # The last rpm and when it came, by topic and field.
        self._speeds: dict[tuple[str, str], tuple[float | None, float]] = {}

    @np.errstate(all="ignore")  # what overflows becomes NaN
    def receive(
        self, topic: str, payload: bytes, now_s: float, retained: bool = False
    ) -> list[tuple[SensorId, S, Piece]]:
        """What this message yields: nothing for a speed, a birth or part of a burst. Raises BadMessage."""
        if len(payload) > MAX_MESSAGE_BYTES:
            raise BadMessage(
                "too_large", f"it is over {MAX_MESSAGE_BYTES >> 20} MiB; send the burst in pieces"
            )
        destination = self._router.destination(topic)
        if retained and not destination.rpm_fields:  # a retained speed is still useful
            raise BadMessage("retained", "the broker kept it from earlier, so it is not live signal")
        if (routes := destination.sparkplug) is not None:
            formats = [cast(SparkplugFormat, route.source.format) for route in routes]
            messages = self._sparkplug.receive(topic, payload, formats, now_s)
            return [
                piece for at, message in messages for piece in self._pieces(routes[at], message, False, now_s)
            ]
        for rpm_field in destination.rpm_fields:
            self._note_speed((topic, rpm_field), decode_speed(rpm_field, payload), now_s)
        # A pattern for signals may happen to cover the speed's topic too.
        if (route := destination.route) is None or destination.rpm_fields:
            return []
        message = route.decode(payload)
        if message.burst is None:
            return self._pieces(route, message, False, now_s)
        whole = self._assemble(route, message, now_s)
        return self._pieces(route, whole, True, now_s) if whole else []

    def source_for(self, topic: str, sensor: SensorId) -> S | None:
        """The entry that still gives this name to a sensor on `topic`. The name is then reserved for it."""
        if "+" in topic or "#" in topic:  # a filter from `expected`, which is no sender and claims no name
            return self._expected[sensor][2] if sensor in self._expected else None
        with suppress(BadMessage):
            for route in self._router.destination(topic).routes:
                names = zip(sensor, route.names, strict=True)
                if all(f"{name}/".startswith(f"{start}/") for name, start in names if start):
                    self._router.claim(route, sensor)
                    return route.source
        return None

    def expected(self) -> list[tuple[SensorId, str, S]]:
        """The sensors that the config names outright, each with its topic, as a filter, and its entry.

        An empty axis means that the entry lists none, so messages may name any. An entry whose messages
        all go to an earlier one is left out.
        """
        return list(self._expected.values())

    @cached_property
    def _expected(self) -> dict[SensorId, tuple[SensorId, str, S]]:
        found: dict[SensorId, tuple[SensorId, str, S]] = {}
        for source in self._sources:
            if not (sensors := source.named_sensors()):
                continue
            topic = Pattern(source.topic).filter
            with suppress(BadMessage):
                destination = self._router.destination(topic)
                if any(route.source is source for route in destination.routes):
                    for sensor in sensors:
                        found.setdefault(sensor, (sensor, topic, source))
        return found

    def label(self, topic: str) -> str:
        """The topic, with + for the levels that number bursts and their parts."""
        with suppress(BadMessage):
            if route := self._router.destination(topic).route:
                return route.sender
        return topic

    def expire(self, now_s: float) -> list[tuple[SensorId, BadMessage]]:
        """The bursts given up since the last call. Call it often, but only while subscribed."""
        return self._bursts.expire(now_s)

    @property
    def dirty(self) -> bool:
        return bool(self._changes)

    def unsaved(self) -> dict[str, bytes | None]:
        """Hands over the records to write, and as None those to delete. Each is handed over once."""
        changes = self._changes.copy()
        self._changes.clear()
        return changes

    def outgoing(self) -> list[tuple[str, bytes]]:
        """Hands over topics and payloads to publish at QoS 0: requests for Sparkplug births."""
        messages, self._sparkplug.outgoing = self._sparkplug.outgoing, []
        return messages

    def _note_speed(self, key: tuple[str, str], rpm: float | None, now_s: float) -> None:
        self._speeds.pop(key, None)
        self._speeds[key] = rpm, now_s
        if len(self._speeds) > _MAX_SPEEDS:
            del self._speeds[next(iter(self._speeds))]

    def _assemble(self, route: Route[S], message: Message, now_s: float) -> Message | None:
        source = route.source
        if not route.closing:
            if message.total is None and message.part is None:
                raise BadMessage("bad_field", "it has `burst` but no `total`, the samples in the whole burst")
            lengths = {len(samples) for samples in message.signals.values()} or {len(message.packed)}
            if len(lengths) > 1 or 0 in lengths:
                raise BadMessage("bad_samples", "a piece of a burst needs samples, as many on each axis")
        sensor = self._router.sensor(route, message.machine, message.bearing, message.axis, "")
        layout = source.format if isinstance(source.format, Layout) else None
        whole = self._bursts.add(
            sensor, message, bool(layout and layout.countdown), source.burst_timeout_s, now_s
        )
        if whole and layout:
            finish_burst(whole, layout)
        return whole

    def _pieces(
        self, route: Route[S], message: Message, whole_burst: bool, now_s: float
    ) -> list[tuple[SensorId, S, Piece]]:
        source = route.source
        rate_hz = message.rate or source.rate_hz
        if rate_hz is None:
            raise BadMessage("bad_field", "it states no rate; add `rate` to it, or rate_hz to its entry")
        rpm = message.rpm
        if rpm is None and route.rpm_topic:
            rpm, heard_s = self._speeds.get((route.rpm_topic, source.rpm_field), (None, now_s))
            rpm = rpm if now_s - heard_s <= source.rpm_timeout_s else None
        gain = route.gain * (message.scale or 1.0)
        pieces = []
        for axis, samples in message.signals.items():
            if not len(samples):
                raise BadMessage("no_samples", "its list of samples is empty")
            if len(samples) > MAX_SAMPLES:
                raise BadMessage("too_large", f"it has over {MAX_SAMPLES:,} samples")
            if len(samples) > _MAX_PIECE_S * rate_hz:
                raise BadMessage("too_large", "it holds over an hour of signal; check its rate")
            if gain != 1.0:
                samples *= gain
            if not isfinite(samples.dot(samples)):
                samples[~(abs(samples) < _LARGEST_SAMPLE)] = np.nan
            sensor = self._router.sensor(route, message.machine, message.bearing, message.axis, axis)
            if sensor not in self.admitted:
                if (count := len(self.admitted)) >= self._max_sensors:
                    raise BadMessage("too_many_sensors", f"there are {count} already; raise max_sensors")
                self.admitted.add(sensor)
            piece = Piece(
                samples,
                rate_hz,
                message.time_ns,
                message.index,
                rpm,
                whole_burst or source.bursts,
                message.after_gap,
            )
            pieces.append((sensor, source, piece))
        return pieces
