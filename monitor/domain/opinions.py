"""The words in which witnesses report."""

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from monitor.domain.names import Element

Witness = Literal["evidence", "classifier", "history", "zone"]
Condition = Literal["running", "stopped", "sensor_fault"]


class Level(IntEnum):
    HEALTHY = 0
    WARNING = 1
    ALARM = 2


class Finding(Struct, frozen=True):
    """One witness's confirmed opinion. A witness that can't judge gives none."""

    witness: Witness
    level: Level
    reason: str  # a sentence that a maintenance engineer can check
    element: Element | None = None
    strength: float = 0.0  # ranks one machine's sensors when a fault shows on several


class Examination(Struct, frozen=True):
    """What one capture showed. Unless `running`, it repeats the findings that stood before."""

    condition: Condition
    reason: str  # why `stopped` or `sensor_fault`, or why no witness can judge yet
    findings: tuple[Finding, ...]
    indicators: dict[str, float]  # finite, by InfluxDB field name; with their limits and evidence scores
