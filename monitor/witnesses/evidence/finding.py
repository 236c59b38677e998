"""What the scorer finds in one capture, or in many pooled, and the lines that a person can check."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from msgspec import Struct

from models.scorer.families import ELEMENTS, HARMONICS, OTHER
from models.scorer.scorer import FAMILY_FILE, SPEED_FILE, find_speeds, score_families, shipped, spectra_of
from models.scorer.sight import Sight
from models.scorer.speeds import Speed
from models.signal.lines import NOISE_PEAK
from monitor.domain.names import Element
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.likeness import alike

LIKELY = 0.5
RIVAL_WORTH = 0.45  # of a rival speed's findings: enough for doubt, and too little to keep an alert standing
STRIKING = 3  # harmonics that show strikes; fewer are a mere swell, as sound races and shafts make
RATTLE_DEPTH = 0.4  # a sound bearing's elements can rattle this deeply for days, while it runs in
SHOWN_SPEED = 0.9  # a confidence in the speed that only the shaft's own lines give
UNSHOWN_SPEED = 0.25  # and one that it falls under where the capture's lines speak against the speed
FAR_SPEEDS = 0.4, 2.5  # times the stated speed, within which a line may be the true shaft's
NOTED_DEPTH = 0.15  # half of what would warn; a line this deep is no accident
WARNING_DEPTH = 0.3  # sound bearings' lines come close to it, so the scorer is seldom sure of a fainter one

NAMES: dict[Element | None, str] = {
    "inner": "inner-race line",
    "outer": "outer-race line",
    "ball": "rolling-element line",
    "cage": "cage-rate line",
    None: "repeating impacts",
}


class Family(Struct, frozen=True):
    """A line of the envelope spectrum, with its harmonics."""

    element: Element | None  # at whose order it lies
    hz: float
    shaft_hz: float
    band: int
    depth: float  # of the modulation; about 1 when strikes carry half of the vibration's power
    own: float  # the probability that it comes from that element, be that damaged or sound
    harmonics: int  # 0 for a smeared line
    height_db: float

    @property
    def order(self) -> float:
        return self.hz / self.shaft_hz

    @property
    def may_be_running_in(self) -> bool:
        return self.element in ("ball", "cage") and self.depth < RATTLE_DEPTH

    def words(self, element: Element | None) -> str:
        shape = {0: "smeared", 1: "1 harmonic"}.get(self.harmonics, f"{self.harmonics} harmonics")
        return (
            f"{NAMES[element]} at {self.order:.2f} × shaft ({self.hz:.4g} Hz at "
            f"{60 * self.shaft_hz:.0f} rpm), {shape}, {self.height_db:.0f} dB over the floor"
        )


class Blame(Struct, frozen=True):
    """A family of lines that shows the bearing to be damaged."""

    family: Family
    names: bool  # its element
    confidence: float | None
    remark: str = ""  # follows the family's words


class Finding:
    def __init__(self, sight: Sight, speed: Speed, orders: Mapping[str, float]) -> None:
        self.sight, self.speed = sight, speed
        self._scored = score_families(shipped(FAMILY_FILE), sight, speed, orders)
        self.probabilities = self._scored.probabilities
        self.rival: Finding | None = None  # at another speed that can't be ruled out

    @classmethod
    def of(cls, capture: Capture, setup: Setup) -> "Finding":
        stated_hz, orders = stated_rpm(capture, setup) / 60, orders_of(setup)
        sight = Sight(spectra_of(capture.samples, capture.rate_hz, stated_hz, orders))
        weights = shipped(SPEED_FILE)
        speed, *rivals = find_speeds(weights, sight, stated_hz, bool(capture.rpm), orders)
        finding = cls(sight, speed, orders)
        for rival in rivals if orders else ():
            finding._allow_for(cls(sight, rival, orders))
        for hz in finding._far_speeds():
            finding._allow_for(cls(sight, find_speeds(weights, sight, hz, False, orders)[0], orders))
        return finding

    @property
    def damage(self) -> float:
        return sum(self.probabilities[element] for element in ELEMENTS)

    def _far_speeds(self) -> set[float]:
        """Lines that may be the true shaft's, where a defect fits a speed that is not plainly shown.

        The stated speed may be another shaft's, or that of a motor with other poles. A faster line is most
        often a harmonic or a sideband, so it counts only if the capture speaks against the speed.
        """
        speed = self.speed
        if self.damage < LIKELY or speed.confidence >= SHOWN_SPEED:
            return set()
        top_hz = speed.hz * (FAR_SPEEDS[1] if speed.confidence < UNSHOWN_SPEED else 1)
        lines = {line / harmonic for line in self.lines_hz() for harmonic in (1, 2)}
        return {hz for hz in lines if FAR_SPEEDS[0] * speed.hz < hz < top_hz and not alike(hz, speed.hz)}

    def _allow_for(self, rival: "Finding") -> None:
        """A defect that shows only at a rival speed casts doubt on this finding, but can't replace it."""
        doubts = {
            each: max(RIVAL_WORTH * rival.probabilities[each] - self.probabilities[each], 0)
            for each in ELEMENTS
        }
        left = 1 - sum(doubts.values())
        self.rival = max(rival, self.rival or rival, key=lambda each: each.damage)
        self.probabilities = {
            name: left * each + doubts.get(name, 0) for name, each in self.probabilities.items()
        }

    @property
    def suspect(self) -> Family | None:
        """The likeliest element's own line; failing that, the visible family that speaks most for damage."""
        families, votes = self._scored.families, self._scored.votes
        likeliest = max(ELEMENTS, key=self.probabilities.__getitem__)
        return (
            self.at_order(cast(Element, likeliest))
            or self._best(votes, families.kind == ELEMENTS.index(likeliest))
            or self._best(votes, families.kind < OTHER)
        )

    @property
    def stranger(self) -> Family | None:
        """The family that stands most for impacts that are not this bearing's."""
        families = self._scored.families
        return self._best(families.depth * (1 - self._scored.own) * (1 + families.kind // OTHER), True)

    def at_order(self, element: Element, least_own: float = LIKELY, sharp: bool = False) -> Family | None:
        """The deepest family that may be this element's."""
        families = self._scored.families
        chosen = (families.kind == ELEMENTS.index(element)) & (self._scored.own >= least_own)
        return self._best(families.depth, chosen & ~(sharp & families.smeared))

    def lines_hz(self) -> list[float]:
        """The sharp lines that are deep enough to note."""
        families = self._scored.families
        hz: list[float] = families.hz[(families.depth >= NOTED_DEPTH) & ~families.smeared].tolist()
        return hz

    def faintest(self, hz: float) -> list[float]:
        """In each band, the least depth at which a line would show at this frequency."""
        floor = self.sight.spectra.floor[:, self.sight.points(np.array(hz))]
        depths: list[float] = np.sqrt(NOISE_PEAK * floor).tolist()
        return depths

    def _best(self, scores: np.ndarray, among: np.ndarray | bool) -> Family | None:
        families = self._scored.families
        if not (among := among & (families.depth > 0)).any():
            return None
        row = int(np.where(among, scores, -np.inf).argmax())
        kind, hz, band = int(families.kind[row]), float(families.hz[row]), int(families.band[row])
        ratio = self.sight.spectra.ratio[band, self.sight.points(hz * HARMONICS)]
        return Family(
            cast(Element, ELEMENTS[kind]) if kind < OTHER else None,
            hz,
            self.speed.hz,
            band,
            float(families.depth[row]),
            float(self._scored.own[row]),
            0 if families.smeared[row] else int((ratio > NOISE_PEAK).sum()),
            10 * float(np.log10(max(ratio.max(), NOISE_PEAK / 2))),
        )


def stated_rpm(capture: Capture, setup: Setup) -> float:
    """0 if there is none."""
    return capture.rpm or setup.nominal_rpm or 0.0


def orders_of(setup: Setup) -> dict[str, float]:
    return cast(dict[str, float], setup.orders.given()) if setup.orders else {}
