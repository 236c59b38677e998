"""The classifier as a witness: thresholds on its probabilities, averaged over a capture and smoothed.

An `unknown` window is evidence for nothing. It adds to neither the fault probability, which raises a level,
nor the healthy probability, which lowers one. So a stopped machine or a loose sensor can't clear an alarm.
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


class ClassifierRecord(Struct):
    version: Literal[1] = 1
    digest: str = ""  # of the model that the scores belong to
    scores: list[float] = []
    time_ns: int = 0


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

    def _smoothed(self, card: Card, look: Look) -> list[float]:
        record, capture, smoothing_s = self.record, look.capture, self.config.alerts.smoothing_s
        if record.digest != card.digest:
            record.digest, record.scores = card.digest, [0.0] * (len(card.labels) + 1)
        windows, weight = len(look.scores), 1.0
        if smoothing_s and not look.alone:
            passed_s = max(capture.length_s, (capture.end_ns - record.time_ns) / SECOND_NS)
            weight = min(1 - (1 - WINDOW_WEIGHT) ** windows, -math.expm1(-passed_s / smoothing_s))
        means = (sum(column) / windows for column in zip(*look.scores, strict=True))
        record.scores = [old + weight * (new - old) for old, new in zip(record.scores, means, strict=True)]
        record.time_ns = capture.end_ns
        return record.scores
