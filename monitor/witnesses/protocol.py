"""A witness says what it makes of each capture. Confirming, expiring and clearing are the judge's job.

To add one, subclass `Witness` in a file of its own, and list it in `panel.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Literal, NamedTuple

from msgspec import Struct

from models.base.card import Card
from models.signal.indicators import Indicators
from monitor.config.schema import SensorConfig
from monitor.domain.opinions import Abstention, Condition, Level, Opinion
from monitor.domain.signal import Capture, Scores

LOWEST_RATE_HZ = 2000  # a slower sensor misses the ringing of most defects

# A costly measurement. It is a pure function that can be pickled, so it may run anywhere.
Probe = Callable[[Capture, Indicators], Any]


class Rule(NamedTuple):
    """How much it takes to believe a witness."""

    needed: int  # opinions that raise a level, out of one more
    on_delay_s: float = 0
    proofs: int = 5  # opinions that lower a level
    off_delay_s: float = 60  # of steady running, so that a machine that coasts down keeps its alarm


class Look(Struct):
    """What a witness is shown: one capture from a working sensor on a running machine."""

    capture: Capture
    now: Indicators
    condition: Condition
    scores: list[Scores]  # of the capture's classified windows
    trusted: bool  # if not, the capture may raise an alert, but nothing may be learned from it
    alone: bool  # it is part of a single recording, and is judged with no regard to earlier captures
    alerted: bool  # an alert is open, so nothing may be learned either
    onset: Condition | None  # in which that alert was first raised, if it is known
    heard: list[Opinion]  # from the witnesses before this one in the panel


class NoRecord(Struct):
    version: Literal[1] = 1


class Witness(ABC):
    name: ClassVar[str]  # in `witness` and `unchecked`
    title: ClassVar[str]  # opens its part of a reason
    vouches: ClassVar[bool]  # whether finding nothing shows the bearing to be healthy
    Record: ClassVar[type[Struct]] = NoRecord  # what it keeps over a restart; every field has a default
    rule: Rule
    record: Any

    def __init__(self, config: SensorConfig, card: Card | None, record: Any) -> None:
        self.config, self.setup, self.card, self.record = config, config.setup, card, record
        self.figures: dict[str, float] = {}  # its latest indicators, by their names in InfluxDB

    @property
    def basis(self) -> str:
        """The settings that it judges by. A change of settings proves no repair, so it clears no alert."""
        return ""

    def probe(self, capture: Capture, standing: Level, urgent: bool) -> Probe | None:
        """What to measure besides the indicators. If `urgent`, the verdict waits on its next opinion."""
        return None

    @abstractmethod
    def judge(self, look: Look, probed: Any, standing: Level) -> Opinion | Abstention | None:
        """`probed` is its probe's result, and `standing` its confirmed level.

        None means that it did not look again, and lets its last opinion stand until that expires.
        """

    def start_afresh(self, cause: str) -> None:
        """Forget what was learned. `cause` completes a sentence, such as "since the reset"."""
        self.record, self.figures = self.Record(), {}


def level_of(value: float, warning: float, alarm: float, standing: Level, deadband: float) -> Level:
    """A level that stands is kept down to `deadband` under its limit."""
    if value >= alarm - deadband * (standing >= Level.ALARM):
        return Level.ALARM
    return Level.WARNING if value >= warning - deadband * (standing >= Level.WARNING) else Level.HEALTHY


def too_slow(capture: Capture) -> str:
    """Why a sensor at this rate can't vouch for a bearing; empty if it can."""
    if capture.rate_hz >= LOWEST_RATE_HZ:
        return ""
    return f"at {capture.rate_hz:g} Hz most defects go unseen; sample at {LOWEST_RATE_HZ} Hz or more"
