"""Defect evidence in one capture: families of envelope lines at the bearing's defect orders.

A family has to pass three tests. Nothing else explains it better: not the shaft, another shaft or the
mains. Noise could not have made it (`significance`). And it is deep enough to matter (`depth`), since
sound bearings show faint lines at the same orders, which a long capture makes as significant as you like.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct, structs

from models.base.arrays import Samples
from models.signal.envelope import PAD, Spectra, envelope_spectra
from models.signal.speed import LIKELY_ERROR, NOISE_PEAK, Lines, Speeds, is_mains, off_multiple
from monitor.domain.names import Element
from monitor.domain.setup import Orders

MIN_TURNS = 8  # with fewer, a defect's line can't be told from a shaft harmonic
CONCLUSIVE_TURNS = 14  # with fewer, even a plain defect often hides among its own sidebands
SAMPLES_PER_STRIKE = 5  # an envelope spectrum reaches a quarter of the sample rate, and needs a floor beyond
SAMPLES_PER_TURN = 16
STATED_ERROR = 0.02  # how far off a speed may be when none of the shaft's own lines say so
SUPPORTED = 1.0  # the score of the shaft's own lines that allows a larger error
SLIP = 0.02  # how far a line may lie from its calculated order
WANDER = 0.005  # of a shaft's speed within a capture
HARMONICS = np.arange(1, 6)
ANY_ORDER = (2.5, 13.0)  # where the race lines of nearly all bearings lie
SIGNIFICANT = 4.0  # for instance one line 23 dB over the floor, or three at 12 dB
WAVINESS = 0.2  # the depth that sound races can give to a band of regular lines
OUTDONE = 1.5  # times a family's depth
OVERRULED = 5.0  # by this much, the shaft's own lines rule out the speed that a defect would need
# A race defect's sidebands fall near the ball order, and belts and process noise near the cage's.
TRUST: dict[Element | None, float] = {"inner": 1, "outer": 1, "ball": 0.8, "cage": 0.5, None: 0.5}


class Family(Struct, frozen=True):
    element: Element | None
    hz: float
    shaft_hz: float
    fit: float  # how well that shaft speed and the sidebands agree with the capture
    depth: float  # of the modulation, weighted; about 1 when strikes carry half of the vibration's power
    harmonics: int  # 0 for a smeared line
    height_db: float
    band: int
    foreign: bool = False  # it fits no element of this bearing at a speed that can be believed

    @property
    def is_swell(self) -> bool:
        """A damaged cage strikes. A mere swell at its rate can come from any defect, or from a belt."""
        return self.element == "cage" and self.harmonics < 7

    @property
    def rank(self) -> float:
        return self.depth * (0.6 if self.is_swell else 1)


class Evidence(Struct, frozen=True):
    spectra: Spectra
    shaft_hz: float
    families: list[Family]  # by rank, the foreign ones last


def lowest_rate_hz(orders: Orders | None, rpm: float, every_order: bool = False) -> float:
    """At which the envelope spectrum reaches the outer race's order, or every order."""
    order = orders.outer if orders and orders.outer and not every_order else _top_order(orders)
    return max(SAMPLES_PER_STRIKE * order, SAMPLES_PER_TURN) * rpm / 60


def _top_order(orders: Orders | None) -> float:
    return max(3, (1 + SLIP) * max(orders.given().values())) if orders else ANY_ORDER[1]


def find_evidence(
    samples: Samples, rate_hz: float, orders: Orders | None, rpm: float, measured: bool
) -> Evidence:
    """The capture needs MIN_TURNS, and `lowest_rate_hz`.

    Lines at any other order but the shaft's harmonics are sought too, so that a geometry never hides them.
    """
    stated_hz, top_order = rpm / 60, _top_order(orders)
    spectra = envelope_spectra(samples, rate_hz, stated_hz, top_order, max(5.5 * top_order, 12) * stated_hz)
    search = _Search(spectra, stated_hz, measured, orders)
    found = [
        family
        for element, order in (orders.given() if orders else {}).items()
        for family in search.families(element, order * (1 - SLIP), order * (1 + SLIP))
    ]
    families = _settle_rivals([family for family in found if search.believes(family)], search.bin_hz)
    families.sort(key=lambda family: -family.rank)
    shaft_hz = families[0].shaft_hz if families else search.speeds.likeliest_hz()
    doubted = [family for family in found if not search.believes(family)]
    others = [
        structs.replace(family, element=None, shaft_hz=shaft_hz, foreign=True)
        for family in (*doubted, *search.families(None, *ANY_ORDER))
    ]
    others.sort(key=lambda family: -family.depth)
    return Evidence(spectra, shaft_hz, [_unless_outdone(family, others) for family in families] + others)


def _unless_outdone(family: Family, foreign: list[Family]) -> Family:
    """Beside much deeper lines that fit no element, a family may be only their sidebands."""
    deeper = OUTDONE * family.depth / TRUST[family.element] * TRUST[None]
    if any(each.depth > deeper and off_multiple(each.hz, family.hz) > SLIP * family.hz for each in foreign):
        return structs.replace(family, element=None)
    return family


def _settle_rivals(families: list[Family], bin_hz: float) -> list[Family]:
    """With the speed in doubt, two elements can claim the same lines. The better fit wins, or neither."""
    settled = []
    for family in families:
        rivals = [
            other.fit
            for other in families
            if other.element != family.element
            and abs(other.hz - family.hz) < bin_hz
            and other.depth > family.depth / 2
        ]
        lead = family.fit - max(rivals, default=-np.inf)
        if lead >= 0:
            settled.append(family if lead > 0.5 else structs.replace(family, element=None))
    return settled


class _Search:
    def __init__(self, spectra: Spectra, stated_hz: float, measured: bool, orders: Orders | None) -> None:
        self.spectra, self.stated_hz = spectra, stated_hz
        self.bin_hz = PAD * spectra.step_hz
        self.ratio = spectra.power / spectra.floor
        self.lines = Lines(self.ratio.max(0), spectra.step_hz)
        self.all_lines = Lines(self.ratio.max(0), spectra.step_hz, with_mains=True)
        self.speeds = Speeds(spectra, self.lines, stated_hz, measured)
        self.orders = orders
        self.cage_order = (orders and orders.cage) or 0.4

    def families(self, element: Element | None, low: float, high: float) -> Iterator[Family]:
        """Those between two orders, at any candidate speed."""
        low_hz, high_hz = low * self.speeds.hz[0], high * self.speeds.hz[-1]
        for hz in self._combs(low_hz, high_hz):
            if not self._has_lower_fundamental(element, hz) and (
                speed := self._speed_for(element, hz, low, high, 0.5 * self.bin_hz)
            ):
                yield from self._sharp(element, hz, *speed)
        if element not in ("cage", None):
            yield from self._smeared(element, low, high)

    def believes(self, family: Family) -> bool:
        """Whether the speed that the family needs has support other than the family itself."""
        error = abs(family.shaft_hz / self.stated_hz - 1)
        own_hz = family.hz / 2 if family.element == "ball" else family.hz  # a ball strikes twice as it spins
        support = self.speeds.support(without_hz=own_hz)[self.speeds.hz.searchsorted(family.shaft_hz)]
        return error <= STATED_ERROR or (error <= LIKELY_ERROR and support >= SUPPORTED)

    def _combs(self, low_hz: float, high_hz: float) -> Iterator[float]:
        """The fundamentals of the three best harmonic series."""
        hz = np.arange(low_hz, high_hz, 0.3 * self.bin_hz / len(HARMONICS))
        hz = hz[self.lines(hz) > 0]  # a series needs its fundamental
        score = self.lines(hz[:, None] * HARMONICS).sum(1)
        for _ in range(3 if len(hz) else 0):
            best = int(score.argmax())
            if score[best] < SIGNIFICANT / 2:
                return
            yield float(hz[best])
            score[abs(hz - hz[best]) < self.bin_hz] = 0

    def _has_lower_fundamental(self, element: Element | None, hz: float) -> bool:
        """Whether the lines are just some of a slower series, such as another shaft's."""
        divisors = np.arange(2, 8 if element == "ball" else 20)  # a ball's sidebands would pass for a series
        bases = hz / divisors
        if element == "ball" and not is_mains(bases[0], self.bin_hz):
            bases = bases[1:]  # its own spin
        bases = bases[(bases < self.speeds.hz[0]) | (bases > self.speeds.hz[-1])]
        own = hz * HARMONICS[:2]
        between = self.all_lines(own + bases[:, None, None] * np.array([[-1], [1]]))
        return bool((between.mean((1, 2)) > 0.8 * self.lines(own).mean()).any())

    def _rides_the_cage(self, element: Element | None, hz: float) -> bool:
        """No shaft harmonic has sidebands at the cage's rate, so these mark a ball even on top of one."""
        if element != "ball" or not self.orders or not self.orders.ball:
            return False
        cage_hz = hz / self.orders.ball * self.cage_order
        near = cage_hz * np.linspace(0.99, 1.01, 5)[:, None]
        return bool(self.lines(np.array([0, hz, hz]) + near * np.array([1, -1, 1])).min(1).max() > 1)

    def _speed_for(
        self, element: Element | None, hz: float, low: float, high: float, blur_hz: float
    ) -> tuple[float, float] | None:
        """The shaft speed that makes `hz` this element's, and its fit; None if the capture says otherwise."""
        speeds = self.speeds.hz
        support = self.speeds.support(without_hz=hz)
        if element in ("inner", "ball"):  # the defect passes through the load zone, which makes sidebands
            spacing = speeds * (1 if element == "inner" else self.cage_order)
            sidebands = hz * np.array([1, 1, 2, 2]) + spacing[:, None] * np.array([-1, 1, -1, 1])
            support = support + 0.5 * self.lines(sidebands).sum(1)
        fit = support + self.speeds.prior
        order = hz / speeds
        if element == "ball":  # with no cage sidebands, it could be a harmonic of a shaft whose speed wanders
            blur_hz = max(blur_hz, WANDER * hz)
        synchronous = (off_multiple(speeds, hz) if element == "cage" else off_multiple(hz, speeds)) < blur_hz
        synchronous &= not self._rides_the_cage(element, hz)
        slip = (2 * order - low - high) / (high - low) if element else 0
        as_defect = np.where((order > low) & (order < high) & ~synchronous, fit - 1.5 * slip**2, -np.inf)
        # A shaft that shows no other line is a poor explanation, unless it turns at just the stated speed.
        doubt = np.interp(support, [0, 2], [-1.3, 1]) if element else 1
        as_shaft = np.where(synchronous, fit + np.where(self.speeds.is_stated, 1, doubt), -np.inf)
        best = int(as_defect.argmax())
        if as_defect[best] <= max(as_shaft.max(), fit.max() - OVERRULED):
            return None
        # Between rivals, an element that should show sidebands starts behind, and a ball is the rarest.
        return float(speeds[best]), float(as_defect[best]) - {"inner": 1, "ball": 2}.get(element or "", 0)

    def _sharp(self, element: Element | None, hz: float, shaft_hz: float, fit: float) -> Iterator[Family]:
        spectra = self.spectra
        lines_hz = hz * np.arange(1, 11)
        synchronous = off_multiple(lines_hz, shaft_hz) < 0.5 * self.bin_hz
        foreign = (synchronous & (not self._rides_the_cage(element, hz))) | is_mains(lines_hz, self.bin_hz)
        points = np.rint(lines_hz[~foreign] / spectra.step_hz).astype(int)
        points = points[points < self.ratio.shape[1]]
        if foreign[0] or not len(points):
            return
        ratio = self.ratio[:, points]
        seen = ratio > NOISE_PEAK
        power = (spectra.power[:, points] - spectra.floor[:, points]) * seen
        judged = points < (len(HARMONICS) + 0.5) * points[0]
        significance = np.log(np.maximum(ratio[:, judged] / 4, 1)).sum(1)
        # Harmonics can't make up for a weak fundamental: they would be another family's lines.
        depth = np.sqrt(np.minimum(power[:, judged].sum(1), 6 * power[:, 0]))
        depth = (
            (depth - WAVINESS * np.minimum(2.2 * spectra.tonal, 1))
            * spectra.weight
            * (significance > SIGNIFICANT)
        )
        band = int(depth.argmax())
        if depth[band] > 0:
            height_db = 10 * float(np.log10(ratio[band].max()))
            weighted = TRUST[element] * float(depth[band])
            yield Family(element, hz, shaft_hz, fit, weighted, int(seen[band].sum()), height_db, band)

    def _smeared(self, element: Element | None, low: float, high: float) -> Iterator[Family]:
        """A ball's defect touches the races only now and then, and a drifting speed blurs any line."""
        spectra = self.spectra
        first, last = np.array([low, high]) * self.speeds.hz[[0, -1]] / spectra.step_hz
        half = int(max(0.0075 * (first + last), 4.5 * PAD))
        centres = np.arange(max(int(first), half), min(int(last), self.ratio.shape[1] - half), half // 3)
        if not len(centres):
            return
        windows = self.ratio[:, centres[:, None] + np.arange(-half, half + 1)]
        ratio = np.sort(windows)[..., half] / np.log(2)  # a median, which no sharp line can raise
        bins = 2 * half / PAD / 1.5  # independent ones, under a Hann window
        surprise = bins / 2 * (ratio * np.log(2) - np.log(4))  # minus the log of the odds of it in noise
        excess = (ratio - 1) * spectra.floor[:, centres] * bins * ((ratio > 4) & (surprise > 13))
        depth = np.sqrt(excess) * spectra.weight[:, None]
        band, at = np.unravel_index(depth.argmax(), depth.shape)
        hz = float(centres[at] * spectra.step_hz)
        if depth[band, at] and (speed := self._speed_for(element, hz, low, high, half * spectra.step_hz)):
            height_db = 10 * float(np.log10(ratio[band, at]))
            yield Family(element, hz, *speed, float(depth[band, at]), 0, height_db, int(band))
