"""The classifier as a witness: thresholds on its probabilities, averaged over a capture and smoothed.

An `unknown` window is evidence for nothing. It adds to neither the fault probability, which raises a level,
nor the healthy probability, which lowers one. So a stopped machine or a loose sensor can't clear an alarm.

In heavy noise a few windows of any machine get a label by chance. So a level is only raised once enough
windows have had a fault's label, in one capture or in several in a row.
"""

import math
from itertools import compress
from typing import Literal, cast, get_args

from msgspec import Struct

from models.base.card import Card
from monitor.config.schema import SensorConfig
from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Element
from monitor.domain.opinions import Abstention, Level, Opinion
from monitor.witnesses.protocol import Look, Rule, Witness, level_of

WINDOW_WEIGHT = 0.5  # the most that one window counts, however long after the last; it stays below a warning
AGREEMENT = 0.6  # the share of the fault probability that one element needs, to be named
# Separate windows' worth of fault labels that it takes to raise a level. If one window in twenty has a stray
# label, five in a row come once in three million; and one second of a real fault still holds five.
ENOUGH_WINDOWS = 5


class ClassifierRecord(Struct):
    version: Literal[1] = 1
    digest: str = ""  # of the model that the scores belong to
    scores: list[float] = []
    time_ns: int = 0
    faulty_windows: float = 0.0  # see `_count_faulty`


class ClassifierWitness(Witness):
    name, title = "classifier", "Classifier"
    vouches = True
    Record = ClassifierRecord
    record: ClassifierRecord

    def __init__(self, config: SensorConfig, card: Card | None, record: ClassifierRecord) -> None:
        super().__init__(config, card, record)
        self.rule = Rule(1, config.alerts.on_delay_s, 1, config.alerts.off_delay_s)

    @property
    def basis(self) -> str:
        limits = self.config.alerts
        return f"{self.card and self.card.digest} {limits.warning} {limits.alarm}"

    def judge(self, look: Look, probed: None, standing: Level) -> Opinion | Abstention:
        card, limits = self.card, self.config.alerts
        if not card:
            return Abstention("no model is set")
        if not look.scores:
            return Abstention(
                f"{card.name} classified none of it; it needs {card.segment / card.sample_rate_hz:.2g} s "
                f"at {2 * card.band_hz:g} Hz or more"
            )
        scores = self._smoothed(card, look)
        faults = [condition not in ("healthy", "unrated") for condition in card.conditions]
        fault = sum(compress(scores, faults))
        healthy = sum(compress(scores, (condition == "healthy" for condition in card.conditions)))
        level, at_most = (
            level_of(probability, limits.warning, limits.alarm, standing, limits.deadband)
            for probability in (fault, 1 - healthy)
        )
        if self._count_faulty(card, look, faults) < ENOUGH_WINDOWS and level > standing:
            return Abstention(f"{card.name} finds a fault in too few windows to tell it from stray labels")
        if level < min(at_most, standing) or (not level and healthy <= 0.5):
            return Abstention(f"the signal is unlike those that {card.name} was trained on")
        if not level:
            return Opinion(level, f"{card.name} finds it healthy with probability {healthy:.2f}")
        top = max(compress(range(len(scores)), faults), key=scores.__getitem__)
        condition = card.conditions[top]
        agreeing = sum(compress(scores, (other == condition for other in card.conditions)))
        named = condition in get_args(Element) and agreeing >= AGREEMENT * fault
        return Opinion(
            level,
            f"{card.name} finds {card.labels[top]}, fault probability {fault:.2f}",
            cast(Element, condition) if named else None,
            look.now.envelope,
        )

    def _count_faulty(self, card: Card, look: Look, faults: list[bool]) -> float:
        """Separate windows with a fault's label, in the captures since the last one that showed no fault.

        Windows that overlap share their samples and their mistakes, so they count only for the time covered.
        """
        record, limits = self.record, self.config.alerts
        share = sum(sum(compress(scores, faults)) for scores in look.scores) / len(look.scores)
        separate = min(len(look.scores), look.capture.length_s * card.sample_rate_hz / card.segment)
        earlier = 0.0 if look.alone else record.faulty_windows
        shows_fault = share >= limits.warning - limits.deadband
        record.faulty_windows = earlier + share * separate if shows_fault else 0.0
        return record.faulty_windows

    def _smoothed(self, card: Card, look: Look) -> list[float]:
        record, capture, smoothing_s = self.record, look.capture, self.config.alerts.smoothing_s
        if record.digest != card.digest:
            record.digest, record.scores = card.digest, [0.0] * (len(card.labels) + 1)
            record.faulty_windows = 0.0
        windows, weight = len(look.scores), 1.0
        if smoothing_s and not look.alone:
            passed_s = max(capture.length_s, (capture.end_ns - record.time_ns) / SECOND_NS)
            weight = min(1 - (1 - WINDOW_WEIGHT) ** windows, -math.expm1(-passed_s / smoothing_s))
        means = (sum(column) / windows for column in zip(*look.scores, strict=True))
        record.scores = [old + weight * (new - old) for old, new in zip(record.scores, means, strict=True)]
        record.time_ns = capture.end_ns
        return record.scores
