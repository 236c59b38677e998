"""The core: every sensor, with no sockets, threads or clock. One thread owns it.

    feed(message), tick(time) -> jobs        apply(their results, in the same order) -> events

Watching, acting and saving see a consistent state only when every job's result has been applied, so they
refuse to run before then.
"""

import traceback
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec
from msgspec import Struct, field, structs

from models.base.card import Card
from monitor.config.schema import Config, SensorConfig
from monitor.core.alerts import Alert
from monitor.core.clock import SLACK_NS, GatewayClock
from monitor.core.jobs import Job, Result
from monitor.core.machine import Machine
from monitor.core.records import Change, Parts, Records, new_parts, read_parts
from monitor.core.sensor import Sensor
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage
from monitor.domain.clock import Now
from monitor.domain.events import Action, AlertChange, Event, Health, Notice, Rejection
from monitor.domain.incoming import Incoming
from monitor.domain.names import SensorId
from monitor.domain.setup import Setup
from monitor.domain.signal import Pause

MOST_NAMES = 5  # in one line on the page


class FleetRecord(Struct):
    broker: Alert = field(default_factory=Alert)
    time_ns: int = 0  # a recent time at which the gateway's clock was believed


class Fleet:
    def __init__(self, config: Config, cards: Mapping[str, Card], saved: Records, now: Now) -> None:
        self.damaged: list[str] = []  # what had a stored record that could not be read
        self._cards, self._saved = cards, saved
        self._sensors: dict[SensorId, Sensor] = {}
        self._active: dict[SensorId, Sensor] = {}  # those with something waiting on time to pass
        self._changed: dict[SensorId, Sensor] = {}
        self._machines: defaultdict[str, Machine] = defaultdict(Machine)
        self._events: list[Event] = []
        self._other_changes: list[Change] = []
        self._unheard_machines = {source.named_machine for source in config.sensors} - {""}
        self._with_axes: set[tuple[str, ...]] = set()  # machines and bearings
        self._outstanding = 0  # jobs
        self._record = self._read_own_record()
        self._clock = GatewayClock(self._record.time_ns, now)
        self.intake = self._start_intake(config)
        self._start_sensors(self._clock.read(now))
        self._saved = {}

    def feed(self, message: Incoming, now: Now, lost: bool = False) -> tuple[list[Job], bool]:
        """Returns the jobs, and whether the message can be acknowledged before the next commit.

        `lost` says that earlier messages on this topic were dropped.
        """
        jobs: list[Job] = []
        topic, safe = message.topic, True
        try:
            for name, source, piece in self.intake.receive(
                topic, message.payload, now.steady_s, message.retain
            ):
                believed = self._clock.hear(piece.time_ns, now) if self._clock.doubted else now
                if (sensor := self._sensors.get(name)) is None or sensor.retired:
                    sensor = self._admit(name, source, believed)
                sensor.parts.sensor.topic = topic
                self._active[name] = self._changed[name] = sensor
                sensor.lost |= lost
                jobs += sensor.feed(piece, message.redelivered, believed)
                safe &= not (piece.whole_burst or sensor.must_commit)
        except BadMessage as error:
            self._events.append(Rejection(error.reason, topic, str(error)))
        self._outstanding += len(jobs)
        return jobs, safe and not self.intake.dirty

    def tick(self, now: Now, listening: bool) -> list[Job]:
        """Call several times a second. We are `listening` while subscribed and not behind a backlog."""
        jobs, now = [], self._clock.read(now)
        for name, sensor in list(self._active.items()):
            if due := sensor.tick(now, listening):
                self._changed[name] = sensor
                jobs += due
            if sensor.stream.settled:
                del self._active[name]
        if listening:
            for name, error in self.intake.expire(now.steady_s):
                self._events.append(Notice(error.reason, str(name), str(error)))
        self._outstanding += len(jobs)
        return jobs

    def pause(self) -> list[Job]:
        """Report every part second now."""
        self._outstanding += len(self._active)
        return [Job(name, Pause(), sensor.config.model) for name, sensor in self._active.items()]

    def apply(self, results: Iterable[tuple[Job, Result]]) -> list[Event]:
        """Returns every event since the last call, also those that needed no job."""
        for job, result in results:
            self._outstanding -= 1
            try:
                self._sensors[job.sensor].apply(job, result)
            except Exception as error:  # a fault of ours on one sensor's signal must not stop the others
                detail = "".join(traceback.format_exception(error, limit=-5))
                self._events.append(Notice("internal_error", str(job.sensor), detail))
        events = self._events.copy()
        self._events.clear()
        return events

    def watch(self, now: Now, listened_s: float) -> None:
        """Call every few seconds, to notice silence."""
        self._must_be_idle()
        now = self._clock.read(now)
        for name, sensor in list(self._sensors.items()):
            if sensor.parts.sensor.unheard and self._is_superseded(sensor):
                self._act(Action(name, now.unix_ns, "forget", note="it never sent under this name"), now)
                continue
            sensor.watch(now, listened_s)
            if sensor.bearing.unsaved:
                self._changed[name] = sensor
        if not self._clock.doubted and abs(now.unix_ns - self._record.time_ns) > SLACK_NS:
            self._record.time_ns = now.unix_ns
            self._save_own_record()

    def act(self, action: Action, now: Now) -> None:
        """Raises KeyError for an unknown sensor. The action's times are by the gateway's clock."""
        self._must_be_idle()
        believed = self._clock.read(now)
        ahead_ns = believed.unix_ns - now.unix_ns
        until_ns = action.until_ns and action.until_ns + ahead_ns
        self._act(structs.replace(action, time_ns=action.time_ns + ahead_ns, until_ns=until_ns), believed)

    def lose_messages(self) -> None:
        """Streams without an index or a time can't show what is missing, so they start afresh."""
        for sensor in self._sensors.values():
            sensor.lost = True

    def report_broker(self, problem: str, now: Now) -> None:
        """An outage is one alert, not one for each sensor."""
        reason = f"no messages can be received: {problem}" if problem else "subscribed again"
        time_ns = self._clock.read(now).unix_ns
        change = AlertChange(None, time_ns, "broker", "warning" if problem else "cleared", None, reason)
        if moved := self._record.broker.move(change):
            self._events.append(moved)
            self._save_own_record()

    @property
    def dirty(self) -> bool:
        return bool(self._changed or self._events or self._other_changes or self.intake.dirty)

    @property
    def waiting(self) -> bool:
        """Whether some sensor needs `tick`."""
        return bool(self._active)

    def changes(self, whole: bool = False) -> list[Change]:
        """Hands over what to commit along with the events. With `whole`, a restart loses nothing at all."""
        self._must_be_idle()
        changes = self._other_changes + [("intake", *change) for change in self.intake.unsaved().items()]
        for name, sensor in (self._sensors if whole else self._changed).items():
            key = name.key
            changes += [(part, key, value) for part, value in sensor.changes(whole)]
        self._changed, self._other_changes = {}, []
        return changes

    def healths(self) -> dict[SensorId, Health]:
        return {name: sensor.bearing.health for name, sensor in self._sensors.items()}

    def topics(self) -> set[str]:
        return {sensor.parts.sensor.topic for sensor in self._sensors.values()}

    def streamed_s(self) -> dict[SensorId, float]:
        """How much signal each active stream has delivered since starting."""
        return {name: sensor.streamed_s for name, sensor in self._active.items()}

    def streaming_topics(self) -> list[str]:
        return [sensor.parts.sensor.topic for sensor in self._active.values() if sensor.streamed_s]

    def setup_of(self, name: SensorId) -> Setup:
        return self._sensors[name].config.setup

    def troubles(self, now: Now) -> Iterator[str]:
        if trouble := self._clock.trouble(now):
            yield trouble
        if self._unheard_machines:
            yield f"no sensor of {_some_of(self._unheard_machines)} has sent yet; check power and topics"
        if self.damaged:
            names = _some_of(self.damaged)
            yield f"a stored record of {names} could not be read, and began afresh; check it for a lost alert"

    def __len__(self) -> int:
        return len(self._sensors)

    def _must_be_idle(self) -> None:
        if self._outstanding:
            raise RuntimeError(f"the results of {self._outstanding} jobs have not been applied")

    def _act(self, action: Action, now: Now) -> None:
        name = action.sensor
        self._changed[name] = self._sensors[name]
        self._sensors[name].bearing.act(action, now)
        if action.action == "forget":
            for sensors in self._sensors, self._active, self._changed:
                sensors.pop(name, None)
            self.intake.admitted.discard(name)
            self._other_changes += [(part, name.key, None) for part in Parts._fields]

    def _is_superseded(self, unheard: Sensor) -> bool:
        """Whether a sensor that was only expected has left the config, or has turned out to have axes."""
        return unheard.retired or (not unheard.name.axis and unheard.name[:2] in self._with_axes)

    def _admit(self, name: SensorId, source: SensorConfig, now: Now) -> Sensor:
        parts = self._sensors[name].parts if name in self._sensors else new_parts("")
        return self._add(name, source, parts, now)

    def _add(self, name: SensorId, source: SensorConfig | None, parts: Parts, now: Now) -> Sensor:
        card, machine = self._cards.get(source.model) if source else None, self._machines[name.machine]
        self._sensors[name] = sensor = Sensor(name, source, card, machine, parts, self._events.append, now)
        self.intake.admitted.add(name)
        self._unheard_machines.discard(name.machine)
        if name.axis:
            self._with_axes.add(name[:2])
        return sensor

    def _start_sensors(self, now: Now) -> None:
        for key in {*self._saved.get("sensor", ()), *self._saved.get("bearing", ())}:
            name = SensorId(*key.split("\t", 2))
            parts = read_parts(self._saved, key, self._set_aside)
            source = self.intake.source_for(parts.sensor.topic, name)
            sensor = self._add(name, source, parts, now)
            if source:
                self._active[name] = sensor
        for name, topic, source in self.intake.expected():
            if name not in self._sensors and (name.axis or name[:2] not in self._with_axes):
                self._add(name, source, new_parts(topic), now).watch(now, listened_s=0)

    def _start_intake(self, config: Config) -> Intake[SensorConfig]:
        saved = dict(self._saved.get("intake", {}))
        try:
            return Intake(config.sensors, saved, config.max_sensors)
        except (msgspec.DecodeError, ValueError):
            for key in list(saved):
                try:
                    Intake([], {key: saved[key]})
                except (msgspec.DecodeError, ValueError) as error:
                    self._set_aside("intake", key, str(error))
                    del saved[key]
            return Intake(config.sensors, saved, config.max_sensors)

    def _read_own_record(self) -> FleetRecord:
        try:
            return msgspec.msgpack.decode(
                self._saved.get("gateway", {}).get("fleet", b"\x80"), type=FleetRecord
            )
        except (msgspec.DecodeError, ValueError) as error:
            self._set_aside("gateway", "fleet", str(error))
            return FleetRecord()

    def _save_own_record(self) -> None:
        self._other_changes.append(("gateway", "fleet", msgspec.msgpack.encode(self._record)))

    def _set_aside(self, part: str, key: str, cause: str) -> None:
        """Keeps a record that can't be read under the part `damaged`, where nothing reads it."""
        subject = key.replace("\t", "/").rstrip("/")
        self.damaged.append(subject)
        self._other_changes += [("damaged", f"{part}\t{key}", self._saved[part][key]), (part, key, None)]
        self._events.append(Notice("bad_record", subject, f"its {part} record can't be read ({cause})"))


def _some_of(names: Collection[str]) -> str:
    return ", ".join(sorted(names)[:MOST_NAMES]) + ", ..." * (len(names) > MOST_NAMES)
