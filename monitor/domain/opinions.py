"""The words in which witnesses report, and the verdict that comes of them."""

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from monitor.domain.names import Element

State = Literal["healthy", "warning", "alarm", "unknown", "stopped", "sensor_fault", "no_data"]


class Level(IntEnum):
    HEALTHY = 0
    WARNING = 1
    ALARM = 2


class Condition(Struct, frozen=True):
    """How a machine ran during a capture, and how it was measured. Levels are in the samples' unit."""

    rpm: float  # measured; 0 where it is not
    rate_hz: float
    length_s: float
    rms: float
    envelope: float
    hums: list[tuple[float, float]] = []  # each mains frequency and the RMS there, the stronger first
    white: bool = False
    tones: list[tuple[float, float]] = []  # frequency and RMS of the machine's main lines


class Opinion(Struct, frozen=True):
    """What one witness makes of one capture."""

    level: Level
    reason: str  # a sentence that a maintenance engineer can check
    element: Element | None = None
    strength: float = 0.0  # ranks one machine's sensors when a fault shows on several
    partial: str = ""  # why the witness could have missed a fault here, so that it can't vouch for health
    unexplained: bool = False  # it sees something that it can't account for, whatever the level
    steady: bool = False  # whatever is unexplained in this signal has long been so
    rest: float = 1.0  # the share of the vibration that would be left without what it found
    # The judge fills these in.
    time_ns: int = 0
    condition: Condition | None = None


class Abstention(Struct, frozen=True):
    reason: str  # why the witness can't judge, and what it would need


class Verdict(Struct, frozen=True):
    state: State
    reason: str
    element: Element | None = None
    level: Level = Level.HEALTHY  # of the bearing's alert, whatever the state
    witness: str | None = None  # which set the level
    unchecked: dict[str, str] = {}  # each witness that could not judge, and why
