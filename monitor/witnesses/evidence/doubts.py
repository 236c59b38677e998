"""Impacts that the scorer sees but won't blame on the bearing, and what to say of them."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import NamedTuple

from models.scorer.families import SLIP
from monitor.witnesses.evidence.finding import LIKELY, NAMES, STRIKING, Blame, Family, Finding

DOUBTED = 0.4  # a probability of damage that is too high to call the bearing healthy


class Doubt(NamedTuple):
    family: Family
    remark: str  # follows the family's words
    hides: str = ""  # why it may well be a defect, so that being steady does not make it harmless


def doubt_of(
    finding: Finding, blame: Blame | None, stays_put: Callable[[float], bool], orders: Mapping[str, float]
) -> Doubt | None:
    """`blame` is one that was set aside, since its line stays put."""
    suspect = blame.family if blame else finding.suspect if finding.damage >= DOUBTED else None
    if suspect and stays_put(suspect.hz):
        hides = "at this speed they would hide a defect's line"
        return Doubt(suspect, f", that stay put while the speed moves; {hides}", hides)
    if (rival := finding.rival) and rival.damage > finding.damage + DOUBTED and (family := rival.suspect):
        hides = f"they would be a defect's at that speed, but {60 * finding.speed.hz:.0f} rpm is likelier"
        return Doubt(family, f"; {hides}; check the speed", hides)
    if suspect:  # random impacts now and then make a smeared line by chance, so that hides nothing
        hides = f"they may be a defect's {NAMES[suspect.element]} (probability {finding.damage:.2f})"
        return Doubt(suspect, f"; {hides}", hides * bool(finding.damage >= LIKELY and suspect.harmonics))
    if 1 - finding.probabilities["none"] < LIKELY or not (family := finding.stranger):
        return None
    if math.isclose(family.order, 1):
        remark = ", as from looseness, a rub, unbalance or a cracked tooth"
        return Doubt(family, remark) if family.harmonics >= STRIKING else None
    if not orders:
        return Doubt(family, "; give the bearing type or orders, to tell whether they are this bearing's")
    remark = ", that fit no element at this speed; check the speed, rate and bearing type"
    return Doubt(family, remark, _misstated(family, orders))


def _misstated(family: Family, orders: Mapping[str, float]) -> str:
    """A rate or a speed that is off by a factor of two is a common mistake, which would hide a defect."""
    for (element, order), factor in product(orders.items(), (2, 1 / 2)):
        if element in ("inner", "outer") and math.isclose(family.order, factor * order, rel_tol=SLIP):
            return f"these would be {element}-race lines if the rate or speed were off by a factor of two"
    return ""
