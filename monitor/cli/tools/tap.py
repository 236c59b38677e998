"""Live pieces in order, decoded and sequenced as the daemon does, for the commands that only look on."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from threading import Event

from monitor.config.schema import Config, SensorConfig
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage
from monitor.domain.names import SensorId
from monitor.mqtt.link import Link
from monitor.streams.sequence import Placed, Sequence, SequenceRecord

MAX_TOPICS = 10_000
DRAIN_S = 0.5


@dataclass
class Tally:
    """What happened to a topic's messages, or to a sensor's pieces."""

    count: int = 0
    troubles: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def note(self, reason: str, detail: str) -> None:
        self.troubles[reason] += 1
        self.examples[reason] = detail

    def explain(self) -> list[str]:
        return [
            f"{count} × {reason}: {self.examples[reason]}" for reason, count in self.troubles.most_common()
        ]


@dataclass
class Heard:
    topic: str
    source: SensorConfig
    tally: Tally
    sequence: Sequence


class Tap:
    def __init__(self, config: Config) -> None:
        self.topics: dict[str, Tally] = {}
        self.sensors: dict[SensorId, Heard] = {}
        self.intake = Intake(config.sensors, max_sensors=config.max_sensors)

    def pieces(self, link: Link, stop: Event, seconds: float) -> Iterator[tuple[SensorId, Placed]]:
        """Each piece, with whether it joins the one before, until `stop` is set or the time is up."""
        swept_s = heard_s = now_s = time.monotonic()
        end_s = now_s + seconds
        # At the end, what is already on its way is still taken.
        while now_s < end_s or (now_s - heard_s < 0.1 and now_s < end_s + DRAIN_S):
            link.poll(0.1)
            now_s = time.monotonic()
            if stop.is_set():
                end_s = min(end_s, now_s)
            messages, link.inbox = link.inbox, []
            for message in messages:
                heard_s = now_s
                if message.after_outage:  # not every sensor can show what was missed, so all start afresh
                    yield from self._give_up()
                    for heard in self.sensors.values():
                        heard.sequence = Sequence(SequenceRecord(), [], heard.tally.note)
                yield from self._receive(message.topic, message.payload, message.retain, now_s)
            for topic, payload in self.intake.outgoing():
                link.publish(topic, payload, qos=0)
            if now_s - swept_s > 0.5:
                swept_s = now_s
                self._expire(now_s)
                for sensor, heard in self.sensors.items():
                    yield from ((sensor, placed) for placed in heard.sequence.expire(now_s))
        yield from self._give_up()
        self._expire(math.inf)

    def _receive(
        self, topic: str, payload: bytes, retained: bool, now_s: float
    ) -> Iterator[tuple[SensorId, Placed]]:
        label = self.intake.label(topic)
        tally = self.topics.setdefault(
            label if len(self.topics) < MAX_TOPICS or label in self.topics else "others", Tally()
        )
        tally.count += 1
        try:
            pieces = self.intake.receive(topic, payload, now_s, retained)
        except BadMessage as error:
            tally.note(error.reason, str(error))
            return
        for sensor, source, piece in pieces:
            if sensor not in self.sensors:
                own = Tally()
                self.sensors[sensor] = Heard(label, source, own, Sequence(SequenceRecord(), [], own.note))
            yield from (
                (sensor, placed) for placed in self.sensors[sensor].sequence.push(piece, False, now_s)
            )

    def _expire(self, now_s: float) -> None:
        self.intake.unsaved()  # only the daemon stores these records, so they are thrown away
        for sensor, error in self.intake.expire(now_s):
            self.topics.setdefault(f"bursts of {sensor}", Tally()).note(error.reason, str(error))

    def _give_up(self) -> Iterator[tuple[SensorId, Placed]]:
        for sensor, heard in self.sensors.items():
            yield from ((sensor, placed) for placed in heard.sequence.give_up())
