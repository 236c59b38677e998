"""The classifier as a witness: thresholds on its smoothed probabilities, timed by the signal.

An `unknown` window is evidence for nothing. It adds to neither the fault probability, which raises a level,
nor the healthy probability, which lowers one. So a stopped machine or a loose sensor can't clear an alarm.
"""

import math
from itertools import compress

from msgspec import Struct, field

from models.base.card import Card
from monitor.config.schema import Thresholds
from monitor.domain.clock import SECOND_NS
from monitor.domain.opinions import Finding, Level

MAX_WEIGHT = 0.5  # of one window, however long after the last; it keeps one odd window below a warning


class Latch(Struct):
    on: bool = False
    pending_s: float | None = None  # for how long it has had cause to switch

    def update(self, cause: bool, passed_s: float, delay_s: float) -> bool:
        """Returns whether it switched."""
        if not cause:
            self.pending_s = None
            return False
        self.pending_s = 0.0 if self.pending_s is None else self.pending_s + passed_s
        if self.pending_s < delay_s:
            return False
        self.on, self.pending_s = not self.on, None
        return True


class Smoothed(Struct):
    digest: str = ""  # of the model that the scores belong to
    scores: list[float] = []
    time_ns: int = 0
    warning: Latch = field(default_factory=Latch)
    alarm: Latch = field(default_factory=Latch)
    finding: Finding | None = None


class ClassifierWitness:
    def __init__(self, card: Card, thresholds: Thresholds, state: Smoothed) -> None:
        if state.digest != card.digest:
            state.digest, state.scores = card.digest, [0.0] * (len(card.labels) + 1)
        self.state = state
        self._card, self._thresholds = card, thresholds
        self._faults = [condition not in ("healthy", "unrated") for condition in card.conditions]
        self._healthy = [condition == "healthy" for condition in card.conditions]

    def observe(self, scores: list[float], time_ns: int, hop_s: float) -> bool:
        """Returns whether the finding's level changed."""
        state, limits = self.state, self._thresholds
        weight, passed_s = 1.0, max(hop_s, (time_ns - state.time_ns) / SECOND_NS)  # even if the clock stands
        if limits.smoothing_s:
            weight = min(MAX_WEIGHT, -math.expm1(-passed_s / limits.smoothing_s))
        state.scores = [old + weight * (new - old) for old, new in zip(state.scores, scores, strict=True)]
        state.time_ns = time_ns
        fault, healthy = sum(compress(state.scores, self._faults)), sum(compress(state.scores, self._healthy))
        switched = False
        for latch, threshold in (state.alarm, limits.alarm), (state.warning, limits.warning):
            if latch.on:
                cause, delay_s = 1 - healthy < threshold - limits.deadband, limits.off_delay_s
            else:  # a warning does not run just ahead of its own alarm
                overtaken = (
                    latch is state.warning and not state.alarm.on and state.alarm.pending_s is not None
                )
                cause, delay_s = fault >= threshold, math.inf if overtaken else limits.on_delay_s
            switched |= latch.update(cause, passed_s, delay_s)
        if switched or (state.finding is None) == (healthy > 0.5 or state.warning.on or state.alarm.on):
            self.refresh()
            return True
        return False

    def refresh(self) -> None:
        """Bring the finding's label and figures up to date."""
        state = self.state
        level = Level.ALARM if state.alarm.on else Level.WARNING if state.warning.on else Level.HEALTHY
        fault = sum(compress(state.scores, self._faults))
        if level and state.finding and state.finding.level == level and fault < self._thresholds.warning:
            return  # the reason that raised it says more than a fading probability
        state.finding = self._finding(level, state.scores)

    def interrupt(self) -> None:
        """Time spent stopped does not count towards a delay."""
        self.state.warning.pending_s = self.state.alarm.pending_s = None

    def lapse(self) -> None:
        """Nothing is being classified, so the bearing can't be called healthy any longer."""
        if not (self.state.warning.on or self.state.alarm.on):
            self.state.scores = [0.0] * len(self.state.scores)
            self.interrupt()

    def judge_alone(self, scores: list[float]) -> Finding | None:
        """For a whole file's mean scores, with no smoothing and no delay."""
        fault = sum(compress(scores, self._faults))
        return self._finding(
            Level((fault >= self._thresholds.warning) + (fault >= self._thresholds.alarm)), scores
        )

    def _finding(self, level: Level, scores: list[float]) -> Finding | None:
        card = self._card
        probability = sum(compress(scores, self._faults if level else self._healthy))
        if not level:
            reason = f"{card.name} finds it healthy with probability {probability:.2f}"
            return Finding("classifier", level, reason) if probability > 0.5 else None
        top = max(compress(range(len(scores)), self._faults), key=scores.__getitem__, default=0)
        condition = card.conditions[top]
        agreeing = sum(
            score for score, other in zip(scores, card.conditions, strict=False) if other == condition
        )
        reason = f"{card.name} finds {card.labels[top]}, fault probability {probability:.2f}"
        if (
            condition == "fault"
            or condition == "healthy"
            or condition == "unrated"
            or agreeing < 0.6 * probability
        ):
            return Finding("classifier", level, reason)
        return Finding("classifier", level, reason, condition)
