"""Whether two captures show the same machine, running alike.

A repair takes away a defect's strikes and leaves the machine's own tones. A stop takes away those tones, and
leaves only a neighbour's. A change of speed moves them.
"""

import math

from models.signal.tones import Tone
from monitor.domain.opinions import Condition

NOISIEST_FLOOR_G = 0.07  # that of a cheap MEMS sensor at its widest range and band
ALIKE = 1.1  # speeds or sample rates within this factor count as the same
TONE_DRIFT = 0.045  # an induction motor's speed moves this much with its load
OWN_TONES_HZ = 300  # above this, a defect's own lines often outdo the machine's
KEPT_SHARE = 0.4  # of the tones' velocity; a lesser part may well be a neighbour's
FADED = 3  # a tone that is this many times weaker is no longer the same
GROWN = 2  # load and wear seldom make a machine's tones this many times stronger at once
NOISE_FADED = 2  # the same for the envelope level


def alike(one: float, other: float) -> bool:
    return one <= other * ALIKE and other <= one * ALIKE


def keeps_its_tones(before: Condition, now: Condition, faded: float = FADED) -> bool:
    """Whether enough of the tones that there were are still there, and at most `faded` times weaker."""
    tones = [tone for tone in before.tones if tone[0] < OWN_TONES_HZ] or before.tones
    kept = [
        old
        for old in tones
        if any(_same_line(old, new, before, now) and faded * new[1] >= old[1] for new in now.tones)
    ]
    return _velocity(kept) > KEPT_SHARE * _velocity(tones)


def tones_have_grown(before: Condition, now: Condition) -> bool:
    """As they do when a machine starts beside a running one. A damaged bearing leaves them as they were."""
    earlier, later = (_velocity([*each.tones, *each.hums[:1]]) for each in (before, now))
    return later > GROWN * earlier or any(rms > GROWN * before.rms for _, rms in now.tones)


def has_moved(before: Condition, now: Condition) -> bool:
    """Whether the tones that there were are no longer at their frequencies."""
    return bool(before.tones) and not keeps_its_tones(before, now, faded=math.inf)


def has_new_tone(before: Condition, now: Condition) -> bool:
    """Whether the main tone that there is now was absent before."""
    return bool(now.tones) and not any(_same_line(old, now.tones[0], before, now) for old in before.tones)


def is_same_machine(before: Condition, now: Condition) -> bool:
    """Either its tones are as strong as they were, or its noise is and its tones have not moved."""
    if keeps_its_tones(before, now):
        return True
    return not has_moved(before, now) and NOISE_FADED * now.envelope >= before.envelope


def _same_line(old: Tone, new: Tone, before: Condition, now: Condition) -> bool:
    expected_hz = old[0] * (now.rpm / before.rpm if now.rpm and before.rpm else 1)
    half_bin_hz = 0.5 / min(before.length_s, now.length_s)
    return abs(new[0] - expected_hz) <= max(TONE_DRIFT * expected_hz, half_bin_hz)


def _velocity(tones: list[Tone]) -> float:
    return math.hypot(*(rms / hz for hz, rms in tones))
