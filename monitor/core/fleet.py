"""The core: every sensor, with no sockets, threads or clock. One thread owns it.

Messages and time go in. Cuts come out in `work`, and once each has been given back to its sensor, events come
out in `events`.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec

from models.runtime.classifier import Classifier
from monitor.config.schema import Config, SensorConfig
from monitor.core.alerts import Alert
from monitor.core.bearing import Standing
from monitor.core.sensor import PARTS, Saved, Sensor, Work, decode_parts
from monitor.core.verdict import Machine
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage
from monitor.domain.clock import Now
from monitor.domain.events import Action, AlertChange, Event, Notice, Rejection
from monitor.domain.names import SensorId
from monitor.domain.signal import Pause
from monitor.streams.stream import Buffers

RETIRED = SensorConfig.model_construct(model="")

Records = dict[str, dict[str, bytes]]  # by part, then key
Change = tuple[str, str, bytes | None]  # part, key, and the value, or None to delete it


class Fleet:
    def __init__(
        self, config: Config, classifiers: Mapping[str, Classifier], saved: Records, now: Now
    ) -> None:
        self.sensors: dict[SensorId, Sensor] = {}
        self.work: Work = []
        self.events: list[Event] = []
        self.intake = Intake(config.sensors, saved.get("intake"), config.max_sensors)
        self.active: dict[SensorId, Sensor] = {}  # those with something waiting on time to pass
        self._classifiers = classifiers
        self._machines: defaultdict[str, Machine] = defaultdict(Machine)
        self._changed: dict[SensorId, Sensor] = {}
        self._other_changes: list[Change] = []
        self._broker = msgspec.msgpack.decode(saved.get("gateway", {}).get("broker", b"\x80"), type=Alert)
        for key in saved.get("position", {}):
            name = SensorId(*key.split("\t"))
            state = decode_parts({part: saved.get(part, {}).get(key, b"") for part in PARTS})
            if source := self.intake.source_for(state[0].topic, name):
                self.active[name] = self._add(name, source, state, now)
            else:  # it must not be left looking healthy, and its baseline waits for its return
                self._add(name, RETIRED, state, now).retired = True

    def receive(
        self,
        topic: str,
        payload: bytes,
        redelivered: bool,
        now: Now,
        lost: bool = False,
        retained: bool = False,
    ) -> bool:
        """Returns whether the message can be acknowledged before the next commit.

        `lost` says that earlier messages on this topic were dropped.
        """
        safe = True
        try:
            for name, source, piece in self.intake.receive(topic, payload, now.steady_s, retained):
                if (sensor := self.sensors.get(name)) is None or sensor.retired:
                    sensor = self._admit(name, source, topic, now)
                self.active[name] = self._changed[name] = sensor
                sensor.lost |= lost
                safe &= sensor.receive(piece, redelivered, now)
        except BadMessage as error:
            self.events.append(Rejection(error.reason, topic, str(error)))
        return safe and not self.intake.dirty

    def tick(self, now: Now, listening: bool) -> None:
        """Call several times a second. We are `listening` while subscribed and not behind a backlog."""
        for name, sensor in list(self.active.items()):
            if sensor.tick(now, listening):
                self._changed[name] = sensor
            if sensor.stream.settled:
                del self.active[name]
        if listening:
            for name, error in self.intake.expire(now.steady_s):
                self.events.append(Notice(error.reason, str(name), str(error)))

    def watch(self, now: Now, listened_s: float) -> None:
        """Call every few seconds, with no work outstanding, to notice silence."""
        for name, sensor in self.sensors.items():
            sensor.watch(now, listened_s)
            if sensor.bearing.unsaved:
                self._changed[name] = sensor

    def pause(self) -> None:
        """Report every part second now."""
        self.work += [(sensor, Pause()) for sensor in self.active.values()]

    def lose_messages(self) -> None:
        """Streams without an index or a time can't show what is missing, so they start afresh."""
        for sensor in self.sensors.values():
            sensor.lost = True

    def report_broker(self, problem: str, now: Now) -> None:
        """An outage is one alert, not one for each sensor."""
        reason = f"no messages can be received: {problem}" if problem else "subscribed again"
        change = AlertChange(None, now.unix_ns, "broker", "warning" if problem else "cleared", None, reason)
        if moved := self._broker.move(change):
            self.events.append(moved)
            self._other_changes.append(("gateway", "broker", msgspec.msgpack.encode(self._broker)))

    def act(self, action: Action) -> None:
        """Call with no work outstanding. Raises KeyError for an unknown sensor."""
        name = action.sensor
        self._changed[name] = self.sensors[name]
        self.sensors[name].bearing.act(action)
        if action.action == "forget":
            for sensors in self.sensors, self.active, self._changed:
                sensors.pop(name, None)
            self.intake.admitted.discard(name)
            self._other_changes += [(part, name.key, None) for part in PARTS]

    @property
    def dirty(self) -> bool:
        return bool(self._changed or self.events or self.intake.dirty)

    def changes(self, whole: bool = False) -> Iterator[Change]:
        """Hands over what to commit along with `events`. Call with no work outstanding."""
        yield from self._other_changes
        for key, value in self.intake.unsaved().items():
            yield "intake", key, value
        for name, sensor in (self.sensors if whole else self._changed).items():
            key = name.key
            for part, value in sensor.changes(whole):
                yield part, key, value
        self._changed, self._other_changes = {}, []

    def _admit(self, name: SensorId, source: SensorConfig, topic: str, now: Now) -> Sensor:
        state = self.sensors[name].state if name in self.sensors else (Saved(), Standing(), Buffers())
        state[0].topic = topic
        return self._add(name, source, state, now)

    def _add(
        self, name: SensorId, source: SensorConfig, state: tuple[Saved, Standing, Buffers], now: Now
    ) -> Sensor:
        classifier, machine = self._classifiers.get(source.model), self._machines[name.machine]
        sensor = Sensor(name, source, classifier, machine, state, self.work, self.events.append, now)
        self.sensors[name] = sensor
        self.intake.admitted.add(name)
        return sensor
