"""Defect evidence as a witness: from the families of lines in several captures to one opinion."""

import math

from monitor.domain.names import Element
from monitor.domain.opinions import Finding, Level
from monitor.witnesses.evidence import Family
from monitor.witnesses.hold import level_of

# Sound bearings reach a depth of about 0.25, through waviness and the passing of loaded elements.
WARNING_DEPTH = 0.3
ALARM_DEPTH = 0.6
DEADBAND = 0.1
NEEDED = 2  # of 3 captures

NAMES: dict[Element | None, str] = {
    "inner": "inner-race line",
    "outer": "outer-race line",
    "ball": "rolling-element line",
    "cage": "cage-rate line",
    None: "repeating impacts",
}
NOTHING = Finding("evidence", Level.HEALTHY, "no defect lines in the envelope spectrum")


def deepest(captures: list[list[Family]]) -> tuple[Family, float] | None:
    """The element with the most depth over these captures: its deepest family, and its RMS depth."""
    by_element: dict[Element | None, list[Family]] = {}
    for families in captures:
        for family in {family.element: family for family in reversed(families)}.values():
            by_element.setdefault(family.element, []).append(family)
    if not by_element:
        return None
    families = max(by_element.values(), key=lambda each: math.hypot(*(family.rank for family in each)))
    depth = math.hypot(*(family.depth for family in families)) / math.sqrt(len(captures))
    return max(families, key=lambda family: family.depth), depth


def judge_defect(
    family: Family, depth: float, standing: Level, has_geometry: bool, envelope: float
) -> Finding:
    """Lines that may well be another shaft's, or a belt's, never make an alarm."""
    alarm_depth = ALARM_DEPTH if has_geometry and not family.is_swell else math.inf
    level = level_of(depth, WARNING_DEPTH, alarm_depth, standing, DEADBAND)
    if not level:
        return NOTHING
    shape = {0: "smeared", 1: "1 harmonic"}.get(family.harmonics, f"{family.harmonics} harmonics")
    reason = (
        f"{NAMES[family.element]} at {family.hz / family.shaft_hz:.2f} × shaft ({family.hz:.4g} Hz at "
        f"{60 * family.shaft_hz:.0f} rpm), {shape}, {family.height_db:.0f} dB over the floor"
    )
    return Finding(
        "evidence", level, reason, None if family.is_swell else family.element, min(depth, 1) * envelope
    )
