"""Defect evidence as a witness: from the scorer's probabilities to an opinion."""

import math
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct, field, structs

from models.base.card import Card
from models.scorer.families import SLIP
from models.scorer.scorer import STATED_ERROR
from models.signal.indicators import Indicators
from monitor.config.schema import SensorConfig
from monitor.domain.opinions import Abstention, Level, Opinion
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.evidence.doubts import doubt_of
from monitor.witnesses.evidence.finding import LIKELY, WARNING_DEPTH, Blame, Finding, orders_of
from monitor.witnesses.evidence.fixed import Sighting, note_lines, stays_put
from monitor.witnesses.evidence.limits import obstacle, why_partial
from monitor.witnesses.evidence.schedule import Bounds, Schedule
from monitor.witnesses.evidence.series import Series, SeriesRecord
from monitor.witnesses.impacts import is_large
from monitor.witnesses.protocol import Look, Probe, Rule, Witness, level_of

# Probabilities of damage. Once the bearing is blamed, it stays so while that is LIKELY.
SURE = 0.75  # it takes this to blame the bearing, or to name an element
SURER = 0.85  # and this at a speed other than the stated one
CITED = 0.25  # and the line that is cited must be at least this likely to be that element's
PLAINLY_DAMAGED = 0.95  # it takes this to alarm with the element in doubt, as when two are damaged
MOST_CONFIDENCE = 0.99  # a simulator can't vouch for more
ALARM_DEPTH = 0.6
DEADBAND = 0.1


class EvidenceRecord(Struct):
    version: Literal[1] = 1
    basis: str = ""  # under which the rest was learned
    series: SeriesRecord = field(default_factory=SeriesRecord)
    sightings: list[Sighting] = []
    blamed_hz: float = 0.0  # the line for which the bearing stands blamed


class Search(NamedTuple):
    finding: Finding
    moved: bool  # it was made because the indicators had left their bounds


def search(setup: Setup, bounds: Bounds | None, capture: Capture, now: Indicators) -> Search | None:
    if bounds and bounds.hold(now):
        return None
    return Search(Finding.of(capture, setup), moved=bounds is not None)


class EvidenceWitness(Witness):
    name, title = "evidence", "Defect evidence"
    vouches = True
    rule = Rule(needed=2)
    Record = EvidenceRecord
    record: EvidenceRecord

    def __init__(self, config: SensorConfig, card: Card | None, record: EvidenceRecord) -> None:
        super().__init__(config, card, record)
        self._schedule = Schedule()
        self._begin(record if record.basis == self.basis else EvidenceRecord())

    @property
    def basis(self) -> str:
        return f"{self.setup.orders and self.setup.orders.given()} {self.setup.nominal_rpm}"

    def start_afresh(self, cause: str) -> None:
        sightings = self.record.sightings  # they belong to the machine's surroundings, not to the bearing
        super().start_afresh(cause)
        self._begin(EvidenceRecord(sightings=sightings))

    def probe(self, capture: Capture, standing: Level, urgent: bool) -> Probe | None:
        if obstacle(capture, self.setup):
            return None
        return partial(search, self.setup, self._schedule.bounds(capture, standing, urgent))

    def judge(self, look: Look, probed: Search | None, standing: Level) -> Opinion | Abstention | None:
        if not probed:
            if not (reason := obstacle(look.capture, self.setup)):
                return None
            self.figures = {}
            return Abstention(reason)
        self._schedule.searched(look.now, probed.moved)
        finding, record = probed.finding, self.record
        self.figures = {"shaft_rpm": 60 * finding.speed.hz, "shaft_confidence": finding.speed.confidence}
        for element in self.setup.orders.given() if self.setup.orders else ():
            family = finding.at_order(element)
            self.figures[f"evidence_{element}"] = family.depth if family else 0.0
        record.blamed_hz *= bool(standing)
        blame = _blame_of(finding, record.blamed_hz)
        if self.setup.orders and look.trusted and not look.alone:
            record.sightings = note_lines(record.sightings, finding)
            if not (blame and blame.names):
                blame = self._series.add(look, finding) or blame
            elif standing and blame.family.depth >= ALARM_DEPTH:
                self._series.drop_pool()
        opinion = self._opinion(look, finding, blame, standing)
        why = why_partial(look.capture, finding.sight.spectra, self.setup)
        return structs.replace(opinion, partial=why or opinion.partial)

    def _opinion(self, look: Look, finding: Finding, blame: Blame | None, standing: Level) -> Opinion:
        record = self.record
        stays = partial(stays_put, record.sightings, finding.sight.bin_hz)
        if blame and not stays(blame.family.hz):
            record.blamed_hz = blame.family.hz
            return _damage(look, blame, standing)
        if record.blamed_hz and stays(record.blamed_hz):
            reason = f"the line at {record.blamed_hz:.4g} Hz that raised this stays put while the speed moves"
            return Opinion(standing, f"{reason}, so it is not the bearing's; reset the alert", mistaken=True)
        if not (doubt := doubt_of(finding, blame, stays, orders_of(self.setup))):
            return Opinion(Level.HEALTHY, "no defect lines in the envelope spectrum")
        # These may be another shaft's, so they only warn, and only if they are large.
        level = level_of(doubt.family.depth, WARNING_DEPTH, math.inf, standing, DEADBAND)
        return Opinion(
            level if is_large(look, self.setup.unit_known, standing) else Level.HEALTHY,
            doubt.family.words(None) + doubt.remark,
            strength=min(doubt.family.depth, 1) * look.now.envelope,
            partial=doubt.hides,
            unexplained=True,
            rest=1 / math.hypot(1, doubt.family.depth),
        )

    def _begin(self, record: EvidenceRecord) -> None:
        record.basis = self.basis
        self.record, self._series = record, Series(record.series, orders_of(self.setup))


def _blame_of(finding: Finding, blamed_hz: float) -> Blame | None:
    """What one capture holds against the bearing by itself. It takes less if a line already stands blamed."""
    if not (family := finding.suspect) or not family.element:
        return None
    sure = SURE if math.isclose(finding.speed.hz, finding.speed.stated_hz, rel_tol=STATED_ERROR) else SURER
    if finding.damage >= (LIKELY if blamed_hz else sure) and (blamed_hz or not family.may_be_running_in):
        if finding.probabilities[family.element] >= sure and family.own >= CITED:
            return Blame(family, True, finding.probabilities[family.element])
        return Blame(family, False, finding.damage, "; the bearing is damaged, in this element or in others")
    same_line = math.isclose(family.hz, blamed_hz, rel_tol=SLIP) and family.own >= SURE
    return Blame(family, False, None) if same_line and family.depth >= WARNING_DEPTH - DEADBAND else None


def _damage(look: Look, blame: Blame, standing: Level) -> Opinion:
    family, plain = blame.family, (blame.confidence or 0) >= PLAINLY_DAMAGED
    alarm_depth = ALARM_DEPTH if blame.names or plain or standing == Level.ALARM else math.inf
    return Opinion(
        level_of(family.depth, 0, alarm_depth, standing, DEADBAND),
        family.words(family.element) + blame.remark,
        family.element if blame.names else None,
        strength=min(family.depth, 1) * look.now.envelope,
        rest=1 / math.hypot(1, family.depth),
        cause="bearing",
        confidence=blame.confidence and round(min(blame.confidence, MOST_CONFIDENCE), 2),
    )
