"""Defect evidence as a witness: from the families of lines in a capture to an opinion."""

import math
from functools import partial
from itertools import product
from typing import NamedTuple

from models.base.card import Card
from models.signal.indicators import Indicators
from monitor.config.schema import SensorConfig
from monitor.domain.names import Element
from monitor.domain.opinions import Abstention, Level, Opinion
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.evidence.schedule import Bounds, Schedule
from monitor.witnesses.evidence.search import (
    CONCLUSIVE_TURNS,
    MIN_TURNS,
    SLIP,
    Evidence,
    Family,
    find_evidence,
    lowest_rate_hz,
)
from monitor.witnesses.impacts import is_large
from monitor.witnesses.protocol import Look, NoRecord, Probe, Rule, Witness, level_of, too_slow

# Sound bearings reach a depth of about 0.25, through waviness and the passing of loaded elements.
WARNING_DEPTH = 0.3
ALARM_DEPTH = 0.6
DEADBAND = 0.1
MOST_TURNS = 150  # in one search; over more, the speed drifts by more than a bin

NAMES: dict[Element | None, str] = {
    "inner": "inner-race line",
    "outer": "outer-race line",
    "ball": "rolling-element line",
    "cage": "cage-rate line",
    None: "repeating impacts",
}


class Search(NamedTuple):
    families: list[Family]
    shaft_hz: float
    moved: bool  # it was made because the indicators had left their bounds


def obstacle(capture: Capture, setup: Setup) -> str:
    """Why the capture can't be searched; empty if it can."""
    rpm = capture.rpm or setup.nominal_rpm
    if not rpm:
        also = "" if setup.orders else " and the bearing type or orders"
        return f"defect evidence needs the shaft speed{also}"
    if capture.length_s * rpm / 60 < MIN_TURNS:
        return _too_short(capture, rpm)
    if capture.rate_hz < lowest_rate_hz(setup.orders, rpm):
        return _too_coarse(capture, rpm)
    return ""


def evidence_in(capture: Capture, setup: Setup) -> Evidence:
    """The envelope spectra and defect lines of a capture that meets no `obstacle`."""
    rpm = capture.rpm or setup.nominal_rpm or math.inf
    samples = capture.samples[: int(MOST_TURNS * 60 / rpm * capture.rate_hz)]
    return find_evidence(samples, capture.rate_hz, setup.orders, rpm, measured=bool(capture.rpm))


def search(setup: Setup, bounds: Bounds | None, capture: Capture, now: Indicators) -> Search | None:
    if bounds and bounds.hold(now):
        return None
    evidence = evidence_in(capture, setup)
    return Search(evidence.families, evidence.shaft_hz, moved=bounds is not None)


class EvidenceWitness(Witness):
    name, title = "evidence", "Defect evidence"
    vouches = True
    rule = Rule(needed=2)

    def __init__(self, config: SensorConfig, card: Card | None, record: NoRecord) -> None:
        super().__init__(config, card, record)
        self._schedule = Schedule()

    @property
    def basis(self) -> str:
        return f"{self.setup.orders and self.setup.orders.given()} {self.setup.nominal_rpm}"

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
        given = self.setup.orders.given() if self.setup.orders else ()
        depths = {family.element: family.depth for family in reversed(probed.families)}
        self.figures = {f"evidence_{element}": depths.get(element, 0.0) for element in given}
        self.figures["shaft_rpm"] = 60 * probed.shaft_hz
        return self._opinion(look, probed.families, standing)

    def _opinion(self, look: Look, families: list[Family], standing: Level) -> Opinion:
        partial = self._why_partial(look.capture)
        for family in sorted(families, key=lambda family: family.foreign):
            # A swell may well be a belt's, and lines that fit no element another shaft's. Neither alarms.
            alarm_depth = math.inf if family.foreign or family.is_swell else ALARM_DEPTH
            if level := level_of(family.depth, WARNING_DEPTH, alarm_depth, standing, DEADBAND):
                if family.foreign and not is_large(look, self.setup.unit_known, standing):
                    level = Level.HEALTHY
                element = None if family.is_swell else family.element
                strength = min(family.depth, 1) * look.now.envelope
                partial = partial or self._misstated(family)
                words = self._describe(family), element, strength, partial, family.foreign
                return Opinion(level, *words, rest=1 / math.hypot(1, family.depth))
        return Opinion(Level.HEALTHY, "no defect lines in the envelope spectrum", partial=partial)

    def _why_partial(self, capture: Capture) -> str:
        rpm = capture.rpm or self.setup.nominal_rpm or math.inf
        if not self.setup.orders:
            return "defect evidence needs the bearing type or orders"
        if capture.length_s * rpm / 60 < CONCLUSIVE_TURNS:
            return _too_short(capture, rpm)
        too_coarse = capture.rate_hz < lowest_rate_hz(self.setup.orders, rpm, every_order=True)
        return too_slow(capture) or (_too_coarse(capture, rpm) if too_coarse else "")

    def _misstated(self, family: Family) -> str:
        """A rate or a speed that is off by a factor of two is a common mistake, which would hide a defect."""
        orders = self.setup.orders.given() if self.setup.orders and family.foreign else {}
        for (element, order), factor in product(orders.items(), (2, 1 / 2)):
            fits = math.isclose(family.hz / family.shaft_hz, factor * order, rel_tol=SLIP)
            if fits and element in ("inner", "outer"):
                return f"these would be {element}-race lines if the rate or speed were off by a factor of two"
        return ""

    def _describe(self, family: Family) -> str:
        shape = {0: "smeared", 1: "1 harmonic"}.get(family.harmonics, f"{family.harmonics} harmonics")
        doubt = (
            ", that fit no element at this speed; check the speed, rate and bearing type"
            if self.setup.orders
            else "; give the bearing type or orders, to tell whether they are this bearing's"
        )
        return (
            f"{NAMES[family.element]} at {family.hz / family.shaft_hz:.2f} × shaft ({family.hz:.4g} Hz at "
            f"{60 * family.shaft_hz:.0f} rpm), {shape}, {family.height_db:.0f} dB over the floor"
            f"{doubt if family.foreign else ''}"
        )


def _too_coarse(capture: Capture, rpm: float) -> str:
    return f"{capture.rate_hz:g} Hz is too low a sample rate for defect evidence at {rpm:g} rpm"


def _too_short(capture: Capture, rpm: float) -> str:
    return (
        f"defect evidence needs {CONCLUSIVE_TURNS} shaft turns, or {CONCLUSIVE_TURNS * 60 / rpm:.2g} s at "
        f"{rpm:g} rpm, and the capture has {capture.length_s:.2g} s"
    )
