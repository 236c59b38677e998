"""A bearing's own history as a witness: how far a capture lies above the baseline for its speed.

Nothing is learned while an alert is open or being confirmed, so a fault never becomes the baseline.
"""

import math
from typing import Literal

from msgspec import Struct

from monitor.domain.clock import SECOND_NS
from monitor.domain.opinions import Abstention, Condition, Level, Opinion
from monitor.witnesses.history.baseline import (
    EARLY_S,
    FEWEST_CAPTURES,
    FIRST_CAPTURES,
    HOUR_S,
    HUGE_DB,
    LARGE_DB,
    NAMES,
    Baseline,
    Stage,
)
from monitor.witnesses.impacts import is_impulsive
from monitor.witnesses.likeness import NOISIEST_FLOOR_G, alike, has_new_tone, tones_have_grown
from monitor.witnesses.protocol import Look, Rule, Witness, level_of, too_slow

VOUCH_S = HOUR_S  # of running, with FIRST_CAPTURES, before finding no rise shows health
IMPACT_CAPTURES, IMPACT_S = 10, 60  # enough of a baseline to tell that impacts have grown
ALARM_DB = 4.5  # above the warning limit
DEADBAND_DB = 1.0
MAX_BASELINES = 10
DB_PER_SPEED = 30  # per decade: vibration grows with speed to a power between 1 and 2
START_DB = 10.0  # the least by which a machine that starts rises over what shook it before
PLAIN_START_DB = 18.0  # so large a step is a start even if a twin nearby made the same tones
START_ENVELOPE = 1.5  # times; its envelope level rises less, from the sensor's own noise
STEADY_SIGHTINGS = 10  # of something unexplained, over VOUCH_S or more, show it to be steady
SIGHTING_FADE = 0.999  # at each capture, so that what shows in under 1% of them never counts as steady
LIMIT_FIELDS = {
    True: ("rms_limit_g", "envelope_limit_g", "kurtosis_limit"),
    False: ("rms_limit", "envelope_limit", "kurtosis_limit"),
}


class HistoryRecord(Struct):
    version: Literal[1] = 1
    baselines: list[Baseline] = []
    cause: str = ""  # why it began again
    latest: Condition | None = None  # of the last capture learned
    time_ns: int = 0  # of the last capture seen
    step_s: float = 0.0  # from the one before
    sightings: float = 0.0  # of something unexplained
    sighted_s: float = 0.0  # for how long there have been some


class HistoryWitness(Witness):
    name, title = "history", "History"
    vouches = True
    rule = Rule(needed=4)
    Record = HistoryRecord
    record: HistoryRecord

    def start_afresh(self, cause: str) -> None:
        super().start_afresh(cause)
        self.record.cause = cause

    def judge(self, look: Look, probed: None, standing: Level) -> Opinion | Abstention:
        if look.alone:
            return Abstention("one recording has no history")
        if self._has_just_started(look):
            self.start_afresh("since the machine started from standby")
        passed_s, baseline = self._pass_time(look), self._baseline(look.condition)
        shift_db = DB_PER_SPEED * math.log10(look.condition.rpm / baseline.rpm) if baseline.rpm else 0.0
        shifts = shift_db, shift_db, 0.0
        levels = [level - shift for level, shift in zip(look.now.decibels, shifts, strict=True)]
        self.figures = {}
        opinion: Opinion | Abstention = Abstention(self._learning(baseline))
        if _can_judge(baseline, look):
            limits = baseline.limits(baseline.creeps(levels, bool(standing)))
            opinion = self._compare(look, baseline, levels, limits, standing)
            values = (10 ** ((limit + shift) / 20) for limit, shift in zip(limits, shifts, strict=True))
            self.figures.update(zip(LIMIT_FIELDS[self.setup.unit_known], values, strict=True))
        elif stand_in := self._stand_in(baseline, look):
            opinion = self._compare(
                look, stand_in[0], levels, stand_in[1], standing, self._learning(baseline)
            )
        if look.onset:
            opinion = _with_growth(look, look.onset, opinion, standing)
        elif (
            look.trusted
            and not look.alerted
            and not any(each.level for each in look.heard)
            and not (isinstance(opinion, Opinion) and (opinion.level or opinion.unexplained))
        ):
            self._learn(look, baseline, levels, passed_s)
        self.figures["baseline_captures"] = float(baseline.count)
        return opinion

    def _compare(
        self,
        look: Look,
        baseline: Baseline,
        levels: list[float],
        limits: list[float],
        standing: Level,
        partial: str = "",
    ) -> Opinion:
        if baseline.count < FIRST_CAPTURES or baseline.seen_s < VOUCH_S:
            partial = partial or self._learning(baseline)
        partial = too_slow(look.capture) or partial
        over_db, worst = max((levels[index] - limit, index) for index, limit in enumerate(limits))
        if not (level := level_of(over_db, 0, ALARM_DB, standing, DEADBAND_DB)):
            if not partial and (rise_db := levels[1] - baseline.means[1]) > HUGE_DB:
                reason = (
                    f"{NAMES[1]} is {10 ** (rise_db / 20):.0f} times its baseline, which has varied as much"
                )
                return Opinion(level, reason, unexplained=True)
            steady = self.record.sightings >= STEADY_SIGHTINGS and self.record.sighted_s >= VOUCH_S
            reason = "vibration is within the limits learned for this bearing"
            return Opinion(level, reason, partial=partial, steady=steady and not partial)
        times, limit = (10 ** ((each[worst] - baseline.means[worst]) / 20) for each in (levels, limits))
        speed = f" near {baseline.rpm:.0f} rpm" if baseline.rpm else ""
        reason = (
            f"{NAMES[worst]} is {times:.2f} times this bearing's baseline{speed}; the limit is {limit:.2f}"
        )
        return Opinion(level, reason, strength=look.now.envelope * (1 - 1 / times), partial=partial)

    def _learn(self, look: Look, baseline: Baseline, levels: list[float], passed_s: float) -> None:
        record = self.record
        if not baseline.count:
            if len(record.baselines) == MAX_BASELINES:
                record.baselines.remove(min(record.baselines, key=lambda each: each.count))
            record.baselines.append(baseline)
        baseline.learn(levels, passed_s)
        record.latest = look.condition
        record.sightings = SIGHTING_FADE * record.sightings + any(each.unexplained for each in look.heard)
        record.sighted_s = record.sighted_s + passed_s if record.sightings > 0.5 else 0.0
        if baseline.stage is Stage.FULL:
            record.cause = ""

    def _learning(self, baseline: Baseline) -> str:
        cause = f" {self.record.cause}" if self.record.cause else ""
        captures, minutes = min(baseline.count, FIRST_CAPTURES), min(baseline.seen_s, VOUCH_S) // 60
        return (
            f"learning {'a new' if cause else 'the'} baseline{cause} "
            f"({captures} of {FIRST_CAPTURES} captures, {minutes:.0f} of {VOUCH_S // 60} minutes)"
        )

    def _pass_time(self, look: Look) -> float:
        """The running time that this capture stands for. A stop, an outage or a leap in time adds none."""
        record, capture = self.record, look.capture
        step_s = max(0, capture.time_ns - record.time_ns) / SECOND_NS if record.time_ns else 0.0
        passed_s = max(capture.length_s, min(step_s, 2 * record.step_s))
        record.time_ns, record.step_s = capture.time_ns, step_s
        return passed_s

    def _baseline(self, now: Condition) -> Baseline:
        fitting = (
            each
            for each in self.record.baselines
            if alike(now.rpm, each.rpm) and alike(now.rate_hz, each.rate_hz)
        )
        return next(fitting, None) or Baseline(now.rpm, now.rate_hz)

    def _stand_in(self, own: Baseline, look: Look) -> tuple[Baseline, list[float]] | None:
        """The baseline and limits to go by until this speed has its own. They allow a wider margin."""
        known = [
            each
            for each in self.record.baselines
            if _can_judge(each, look) and alike(each.rate_hz, own.rate_hz)
        ]
        if others := [
            each for each in known if bool(each.rpm) != bool(own.rpm)
        ]:  # a speed feed began or ended
            loudest = max(others, key=lambda each: each.means[0])
            return loudest, loudest.above(LARGE_DB)
        if own.count >= FEWEST_CAPTURES and own.seen_s >= EARLY_S:
            return own, own.above(HUGE_DB)
        if known:
            nearest = min(known, key=lambda each: abs(each.rpm - own.rpm))
            return nearest, nearest.above(HUGE_DB + DB_PER_SPEED * math.log10(max(own.rpm / nearest.rpm, 1)))
        return None

    def _has_just_started(self, look: Look) -> bool:
        """Whether only a standby's faint shaking was learned, and the machine now runs smoothly."""
        before, now = self.record.latest, look.condition
        if not before or before.rpm or now.rpm or look.alerted:
            return False
        step_db = 20 * math.log10(now.rms / before.rms)
        if step_db < START_DB or is_impulsive(look) or any(each.precision for each in look.heard):
            return False
        # A start lifts the tones and the envelope level. A bearing's fault or an unbalance lifts only one.
        same_tones = now.tones and not has_new_tone(before, now) and not tones_have_grown(before, now)
        if same_tones or now.envelope < START_ENVELOPE * before.envelope:
            return False
        usual = 10 ** (self._baseline(before).means[0] / 20)
        if not self.setup.unit_known:
            return has_new_tone(before, now) and (before.white or step_db >= PLAIN_START_DB)
        return usual < NOISIEST_FLOOR_G and (
            has_new_tone(before, now) or (step_db >= PLAIN_START_DB and usual < NOISIEST_FLOOR_G / 2)
        )


def _can_judge(baseline: Baseline, look: Look) -> bool:
    knows_impacts = baseline.count >= IMPACT_CAPTURES and baseline.seen_s >= IMPACT_S
    return bool(baseline.stage) or (knows_impacts and is_impulsive(look))


def _with_growth(
    look: Look, onset: Condition, opinion: Opinion | Abstention, standing: Level
) -> Opinion | Abstention:
    """An alert may open before there is any baseline. A large rise since then is an alarm all the same."""
    now = look.condition
    if not (alike(now.rpm, onset.rpm) and alike(now.rate_hz, onset.rate_hz)):
        return opinion
    times, name = max((now.rms / onset.rms, NAMES[0]), (now.envelope / onset.envelope, NAMES[1]))
    grown = level_of(20 * math.log10(times), math.inf, LARGE_DB, standing, DEADBAND_DB)
    if isinstance(opinion, Opinion) and opinion.level >= grown:
        return opinion
    partial = opinion.reason if isinstance(opinion, Abstention) else opinion.partial
    reason = f"{name} is {times:.2f} times what it was when the alert was raised"
    return Opinion(grown, reason, strength=now.envelope * max(0, 1 - 1 / times), partial=partial)
