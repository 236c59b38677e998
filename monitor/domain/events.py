"""What goes into the core besides samples, and all that comes out of it."""

from operator import attrgetter
from typing import Literal

from msgspec import Struct

from monitor.domain.names import Cause, Element, SensorId
from monitor.domain.opinions import State
from monitor.domain.signal import Capture

AlertKind = Literal["bearing", "sensor", "broker"]
ActionName = Literal["acknowledge", "shelve", "unshelve", "reset", "forget"]


class Prediction(Struct, frozen=True):
    sensor: SensorId
    time_ns: int  # of its first window's first sample
    label: str
    confidence: float
    model: str
    digest: str
    windows: int
    skipped: int


class Health(Struct, frozen=True):
    sensor: SensorId
    time_ns: int
    state: State
    element: Element | None
    reason: str
    alert: Literal["none", "warning", "alarm"]  # the bearing's open alert, whatever the state
    sensor_alert: bool
    acknowledged: bool  # every open alert is
    shelved_until_ns: int  # 0 unless shelved
    source: str  # the machine's bearing that shows this fault most strongly; empty without a fault
    note: str  # a recent doubt about the sensor's clock or rate
    indicators: dict[str, float]  # empty unless a capture was just examined
    unchecked: dict[str, str] = {}  # each witness that could not judge, and why
    cause: Cause | None = None  # of the bearing's open alert
    cause_confidence: float | None = None

    def differs_from(self, other: "Health | None") -> bool:
        """The reason's figures change with every capture, so they don't count."""
        return (
            other is None
            or _ESSENTIALS(self) != _ESSENTIALS(other)
            or [*self.unchecked] != [*other.unchecked]
        )


_ESSENTIALS = attrgetter(
    "state", "element", "cause", "alert", "sensor_alert", "acknowledged", "shelved_until_ns"
)


class LateCapture(Struct, frozen=True):
    """What was measured in signal older than the newest judged. It is recorded, and changes nothing."""

    sensor: SensorId
    time_ns: int
    indicators: dict[str, float]


class AlertChange(Struct, frozen=True):
    sensor: SensorId | None  # None for the broker
    time_ns: int
    kind: AlertKind
    state: Literal["warning", "alarm", "cleared"]
    element: Element | None
    reason: str
    witness: str | None = None
    unchecked: dict[str, str] = {}
    cause: Cause | None = None
    cause_confidence: float | None = None
    shelved: bool = False  # recorded, but nobody is notified


class Reminder(Struct, frozen=True):
    """The last change that shelving held back. It is notified when that ends, but is not recorded again."""

    alert: AlertChange


class Waveform(Struct, frozen=True):
    sensor: SensorId
    capture: Capture
    alert_ns: int = 0  # the time of the alert that it raised; 0 for the sensor's latest


class Action(Struct, frozen=True):
    """Something that a person did."""

    sensor: SensorId
    time_ns: int
    action: ActionName
    by: str = ""
    note: str = ""
    until_ns: int = 0  # of shelving


class Notice(Struct, frozen=True):
    """Something dropped or doubted, to be counted and logged."""

    reason: str  # one of a few fixed words
    subject: str
    detail: str
    count: int = 1


class Rejection(Notice, frozen=True):
    """A message that was not used."""


Event = Prediction | Health | LateCapture | AlertChange | Reminder | Waveform | Action | Notice
