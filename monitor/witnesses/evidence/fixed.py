"""Lines that stay put while the speed moves. They come from a drive or another machine, not the bearing."""

import numpy as np
from msgspec import Struct

from models.signal.lines import off_multiple
from monitor.witnesses.evidence.finding import SHOWN_SPEED, Finding

MOST_LINES = 16
MOVED = 0.04  # a change of speed that no slip could hide
SAME_LINE = 0.003
SLIPS = np.linspace(0.99, 1.01, 21)  # where a bearing's line may lie at another speed, around its place
SEEN = 1.5  # a score of `Lines`, about 11 dB, which noise seldom reaches
CLEARLY = 1.5  # times the score of any line where it would have moved to
MOST_MISSED = 8  # after that it is forgotten, so that it can't hide a defect that comes in its place
MOST_HARMONICS = 4


class Sighting(Struct):
    hz: float
    shaft_hz: float  # at which it was first seen
    fixed: bool = False
    missed: int = 0  # captures in a row that lacked it


def note_lines(sightings: list[Sighting], finding: Finding) -> list[Sighting]:
    """The shaft's own line must have moved, since a speed that is stated wrongly moves no line at all."""
    speed, swells, bin_hz = finding.speed, finding.sight.swells, finding.sight.bin_hz
    if not speed.measured and speed.confidence < SHOWN_SPEED:
        return sightings
    for each in sightings:
        stayed, change = swells(np.array(each.hz)), speed.hz / each.shaft_hz
        each.missed = 0 if stayed > SEEN else each.missed + 1
        if abs(change - 1) > MOVED and _shows(finding, speed.hz) and not _shows(finding, each.shaft_hz):
            each.fixed = bool(stayed > max(SEEN, CLEARLY * swells(each.hz * change * SLIPS).max()))
    sightings = [each for each in sightings if each.missed < MOST_MISSED]
    for hz in finding.lines_hz():
        if off_multiple(hz, speed.hz) > bin_hz and all(abs(hz - each.hz) > bin_hz for each in sightings):
            sightings = [Sighting(hz, speed.hz), *sightings]
    return sorted(sightings, key=lambda each: not each.fixed)[:MOST_LINES]


def _shows(finding: Finding, shaft_hz: float) -> bool:
    near_hz = shaft_hz * SLIPS
    return bool(np.maximum(finding.sight.tones(near_hz), finding.sight.swells(near_hz)).max() > SEEN)


def stays_put(sightings: list[Sighting], bin_hz: float, hz: float) -> bool:
    return any(
        each.fixed
        and hz < (MOST_HARMONICS + 0.5) * each.hz
        and off_multiple(hz, each.hz) < max(SAME_LINE * hz, bin_hz / 2)
        for each in sightings
    )
