"""The work that the core hands out. A job is plain data, and its result is a pure function of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from models.signal.indicators import Indicators
from monitor.core.inspection import Inspection, inspect
from monitor.domain.names import SensorId
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture, Pause, Scores, Window
from monitor.witnesses.protocol import Probe


class Measured(NamedTuple):
    seen: Inspection
    probed: Mapping[str, Any] = {}  # by witness


class Examine(Struct, frozen=True):
    capture: Capture
    setup: Setup
    probes: dict[str, Probe]  # by witness
    earlier: Indicators | None = None  # whose spectrum may stand for this capture's, at the same levels
    late: bool = False  # it is only for the record

    def run(self) -> Measured:
        seen = inspect(self.capture, self.setup, self.earlier)
        if seen.flaw or not seen.now:
            return Measured(seen)
        return Measured(seen, {name: probe(self.capture, seen.now) for name, probe in self.probes.items()})


class Job(Struct, frozen=True, gc=False):
    sensor: SensorId
    task: Window | Examine | Pause
    model: str  # that classifies the sensor's windows


# A window's scores, or None if it was skipped; a capture's measurements; or what went wrong with either.
Result = Scores | Measured | Exception | None
