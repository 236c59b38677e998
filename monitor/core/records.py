"""What is stored of a sensor, in three parts that change at different paces."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct, field

from monitor.core.bearing import BearingRecord
from monitor.core.summary import Summary
from monitor.streams.stream import BufferRecord, StreamRecord

Records = Mapping[str, Mapping[str, bytes]]  # by part, then key
Change = tuple[str, str, bytes | None]  # part, key, and the value, or None to delete it
T = TypeVar("T", bound=Struct)


class SensorRecord(Struct):
    """Small, and saved with every transaction."""

    topic: str = ""  # finds its config again
    unheard: bool = False  # the config names it, but it has never sent
    heard_ns: int = 0
    newest_ns: int = 0  # the time of the newest capture
    stream: StreamRecord = field(default_factory=StreamRecord)
    summary: Summary = field(default_factory=Summary)


class Parts(NamedTuple):
    """Each is stored under the name of its field."""

    sensor: SensorRecord
    bearing: BearingRecord
    buffers: BufferRecord


def new_parts(topic: str) -> Parts:
    return Parts(SensorRecord(topic, unheard=True), BearingRecord(), BufferRecord())


def read_parts(records: Records, key: str, on_damage: Callable[[str, str, str], None]) -> Parts:
    """A part that can't be read begins afresh. `on_damage` gets its part, its key and the cause."""

    def read(part: str, kind: type[T]) -> T:
        try:
            if key in records.get(part, ()):
                return msgspec.msgpack.decode(records[part][key], type=kind)
        except (msgspec.DecodeError, ValueError, TypeError) as error:
            on_damage(part, key, str(error))
        return kind()

    return Parts(read("sensor", SensorRecord), read("bearing", BearingRecord), read("buffers", BufferRecord))
