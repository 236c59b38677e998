"""The words in which witnesses report, and the verdict that comes of them."""

from enum import IntEnum
from typing import Literal

from msgspec import Struct

from monitor.domain.names import Cause, Element

State = Literal["healthy", "warning", "alarm", "unknown", "stopped", "sensor_fault", "no_data"]
VERDICT_KEYS = "state", "element", "cause", "cause_confidence", "reason", "unchecked"  # in any JSON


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
    cause: Cause = "unexplained"  # that it blames, even if it can't name an element
    confidence: float | None = None  # calibrated, in the cause and the element
    mistaken: bool = False  # it takes back the element that it named before
    # The judge fills these in.
    time_ns: int = 0
    condition: Condition | None = None

    @property
    def precision(self) -> int:
        """2 if it names an element, 1 if only a cause, and otherwise 0."""
        return 2 if self.element else int(self.cause != "unexplained")


class Abstention(Struct, frozen=True):
    reason: str  # why the witness can't judge, and what it would need


class Verdict(Struct, frozen=True):
    state: State
    reason: str
    element: Element | None = None
    level: Level = Level.HEALTHY  # of the bearing's alert, whatever the state
    witness: str | None = None  # which set the level
    unchecked: dict[str, str] = {}  # each witness that could not judge, and why
    blamed: Cause = "unexplained"  # by the witnesses, where none names an element
    cause_confidence: float | None = None

    @property
    def cause(self) -> Cause | None:
        """Of the warning or alarm."""
        return None if not self.level else "bearing" if self.element else self.blamed
