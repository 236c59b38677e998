"""Examines one sensor's captures with the witnesses that need no network: evidence, history and zone.

An Examiner belongs to its sensor's stream and has no clock: time comes from the captures. A capture from
a stopped machine or a faulty sensor neither teaches nor judges, so what was raised stays raised.
"""

import math

import numpy as np
from msgspec import Struct, field, structs

from models.signal.indicators import MOST_SAMPLES, Indicators, velocity_mm_s
from monitor.domain.opinions import Examination, Finding, Level
from monitor.domain.setup import Setup, capture_seconds
from monitor.domain.signal import Capture
from monitor.witnesses import defects, zones
from monitor.witnesses.baseline import FIRST_CAPTURES, NEEDED, Baseline
from monitor.witnesses.condition import screen
from monitor.witnesses.evidence import CONCLUSIVE_TURNS, Evidence, Family, find_evidence
from monitor.witnesses.hold import Hold
from monitor.witnesses.schedule import Schedule

VERSION = 1
MOST_TURNS = 150  # in one search; over more, the speed drifts by more than a bin
MOST_PARTS = 5  # of a whole recording, searched at each length
LIMIT_FIELDS = {
    True: ("rms_limit_g", "envelope_limit_g", "kurtosis_limit"),
    False: ("rms_limit", "envelope_limit", "kurtosis_limit"),
}


class Memory(Struct):
    """What an Examiner keeps over a restart."""

    version: int = VERSION
    unit_known: bool = True
    baseline: Baseline = field(default_factory=Baseline)
    evidence: Hold = field(default_factory=Hold)
    zone: Hold = field(default_factory=Hold)


def evidence_in(capture: Capture, setup: Setup) -> Evidence | None:
    """The envelope spectra and defect lines of a capture's first turns; it must be from a running machine."""
    rpm = capture.rpm or setup.nominal_rpm
    if not rpm:
        return None
    samples = capture.samples[: int(min(MOST_TURNS * 60 / rpm * capture.rate_hz, MOST_SAMPLES))]
    return find_evidence(samples, capture.rate_hz, setup.orders, rpm, measured=bool(capture.rpm))


class Examiner:
    def __init__(self, setup: Setup, memory: Memory | None = None) -> None:
        self.setup = setup
        self.memory = memory if memory and memory.version == VERSION else Memory()
        if self.memory.unit_known != setup.unit_known:  # the scale has probably changed too
            self.memory.unit_known = setup.unit_known
            self.memory.baseline.regimes = []
        if not (setup.machine_class and setup.unit_known):
            self.memory.zone = Hold()
        self._sightings: list[list[Family]] = []  # of the latest searches
        self._scores: dict[str, float] = {}
        self._velocity: dict[str, float] = {}
        self._schedule = Schedule()

    def examine(self, capture: Capture) -> Examination:
        setup, memory, time_s = self.setup, self.memory, capture.time_ns / 1e9
        running = memory.baseline.running(capture.rpm)
        now = screen(capture.samples, capture.rate_hz, _rpm(setup, capture.rpm), setup.unit_known, running)
        if isinstance(now, Examination):
            for hold in (memory.evidence, memory.baseline.hold, memory.zone):
                hold.doubted = None  # time spent stopped is no part of an off-delay
            return structs.replace(now, findings=self._findings())

        length_s = len(capture.samples) / capture.rate_hz
        due = self._schedule.is_due(time_s, length_s, now, memory.evidence.level)
        if (due or memory.evidence.undecided()) and (evidence := evidence_in(capture, setup)):
            self._weigh(evidence, now, time_s)
        if due or setup.machine_class:  # it costs as much as all the other indicators
            self._velocity = _velocity(capture, setup)
        indicators = now.fields(setup.unit_known) | self._velocity
        if zone := _zone(capture, setup, indicators, memory.zone.level):
            memory.zone.update(zone, time_s, now.typical_rms, NEEDED)
        learned, limits = memory.baseline.judge(
            now, capture.rpm or 0, capture.rate_hz, time_s, setup.unit_known
        )
        indicators.update(zip(LIMIT_FIELDS[setup.unit_known], limits, strict=False))
        indicators.update(self._scores, baseline_captures=float(learned))

        if findings := self._findings():
            return Examination("running", "", findings, indicators)
        if limits or any(memory.evidence.recent + memory.zone.recent):
            return Examination("running", "a first sign of damage awaits confirmation", (), indicators)
        reason = f"learning the baseline ({learned} of {FIRST_CAPTURES} captures)"
        return Examination("running", f"{reason}; {_why_no_evidence(capture, setup)}", (), indicators)

    def _findings(self) -> tuple[Finding, ...]:
        memory = self.memory
        # With no geometry, finding no lines says too little to call a bearing healthy.
        evidence = memory.evidence.finding if self.setup.orders or memory.evidence.level else None
        return tuple(filter(None, (evidence, memory.baseline.hold.finding, memory.zone.finding)))

    def _weigh(self, evidence: Evidence, now: Indicators, time_s: float) -> None:
        hold, opinion = self.memory.evidence, defects.NOTHING
        self._sightings = [*self._sightings[-4:], evidence.families[:2]]
        if evidence.families and (leader := defects.deepest(self._sightings)):
            # This capture sets the level. The last few name the element, lest two faults take turns.
            latest = evidence.families[0]
            family = latest if latest.element == leader[0].element else leader[0]
            opinion = defects.judge_defect(
                family, latest.depth, hold.level, bool(self.setup.orders), now.envelope
            )
        if evidence.conclusive or opinion.level >= hold.level:
            hold.update(opinion, time_s, now.typical_rms, defects.NEEDED)
        if not (evidence.conclusive or hold.level):
            hold.finding = None
        self._scores = _scores(evidence, self.setup)


def examine_alone(capture: Capture, setup: Setup) -> Examination:
    """One whole recording, with no history and no delay. A long one is sampled at several places."""
    now = screen(capture.samples, capture.rate_hz, _rpm(setup, capture.rpm), setup.unit_known, None)
    if isinstance(now, Examination):
        return now
    indicators = now.fields(setup.unit_known) | _velocity(capture, setup)
    findings = []
    # Long parts lift faint lines out of the noise; short ones catch faults that come and go, or drift.
    short_s = capture_seconds(setup, capture.rpm or None)
    searches = [_search_parts(capture, setup, seconds) for seconds in (2.5 * short_s, short_s)]
    if searches[0]:
        leaders = [defects.deepest([part.families for part in parts]) for parts in searches if parts]
        finding = defects.NOTHING
        if leader := max(filter(None, leaders), key=lambda leader: leader[1], default=None):
            finding = defects.judge_defect(*leader, Level.HEALTHY, bool(setup.orders), now.envelope)
        if finding.level or (setup.orders and searches[0][0].conclusive):
            findings.append(finding)
        indicators.update(_scores(searches[0][0], setup))
    if zone := _zone(capture, setup, indicators, Level.HEALTHY):
        findings.append(zone)
    reason = "" if findings else f"one recording has no history, and {_why_no_evidence(capture, setup)}"
    return Examination("running", reason, tuple(findings), indicators)


def _search_parts(capture: Capture, setup: Setup, seconds: float) -> list[Evidence]:
    samples = capture.samples
    count = min(len(samples), math.ceil(seconds * capture.rate_hz))
    starts = np.linspace(0, len(samples) - count, min(round(len(samples) / count), MOST_PARTS), dtype=int)
    parts = [Capture(samples[start : start + count], capture.rate_hz, 0, capture.rpm) for start in starts]
    return [evidence for part in parts if (evidence := evidence_in(part, setup))]


def _rpm(setup: Setup, measured: float | None) -> float | None:
    return setup.nominal_rpm if measured is None else measured


def _velocity(capture: Capture, setup: Setup) -> dict[str, float]:
    low_hz = zones.band_low_hz(capture.rpm or setup.nominal_rpm or math.inf)
    velocity = setup.unit_known and velocity_mm_s(capture.samples, capture.rate_hz, low_hz)
    return {"velocity_mm_s": velocity} if velocity else {}


def _zone(capture: Capture, setup: Setup, indicators: dict[str, float], standing: Level) -> Finding | None:
    rpm = capture.rpm or setup.nominal_rpm or math.inf
    if not setup.machine_class or "velocity_mm_s" not in indicators or rpm < zones.SLOWEST_RPM:
        return None
    return zones.judge_zone(indicators["velocity_mm_s"], setup.machine_class, standing)


def _scores(evidence: Evidence, setup: Setup) -> dict[str, float]:
    scores = {f"evidence_{element}": 0.0 for element in (setup.orders.given() if setup.orders else ())}
    scores.update(
        (f"evidence_{family.element}", family.depth)
        for family in reversed(evidence.families)
        if family.element
    )
    return {**scores, "shaft_rpm": 60 * evidence.shaft_hz}


def _why_no_evidence(capture: Capture, setup: Setup) -> str:
    rpm = capture.rpm or setup.nominal_rpm
    missing = [
        name for name, given in (("shaft speed", rpm), ("bearing type or orders", setup.orders)) if not given
    ]
    if missing or not rpm:
        return f"defect evidence needs the {' and the '.join(missing)}"
    if len(capture.samples) / capture.rate_hz < CONCLUSIVE_TURNS * 60 / rpm:
        return f"defect evidence needs {CONCLUSIVE_TURNS} shaft turns, or {CONCLUSIVE_TURNS * 60 / rpm:.2g} s"
    return f"{capture.rate_hz:g} Hz is too low a sample rate for defect evidence at {rpm:g} rpm"
