"""One verdict on a whole recording, from those on its captures. It says where in the recording each was."""

import math
from collections import Counter
from typing import NamedTuple

from msgspec import structs

from monitor.domain.opinions import Verdict

FAULTY_SHARE = 1 / 4  # of a recording; a sensor that fails for so long can't be believed in between
HEALTHY_SHARE = 1 / 3  # of the time in which the machine may have run
LOUDER = 2  # in RMS; the sensor may then have failed because the bearing did
MOST_SPANS = 3


class Stretch(NamedTuple):
    start_s: float
    length_s: float
    verdict: Verdict
    strength: float
    indicators: dict[str, float]

    @property
    def rms(self) -> float:
        return self.indicators.get("rms_g") or self.indicators.get("rms", 0.0)

    @property
    def rank(self) -> tuple[object, ...]:
        """Orders stretches by how much they tell of a fault."""
        verdict = self.verdict
        telling = verdict.witness is not None, verdict.state == "healthy", verdict.state != "stopped"
        return verdict.level, verdict.element is not None, *telling, self.strength, self.length_s


def whole_verdict(stretches: list[Stretch]) -> tuple[Verdict, Stretch]:
    """The worst anywhere sets the state. Returns the stretch that the words come from too."""
    if raised := [each for each in stretches if each.verdict.level]:
        return _raised(raised, stretches)
    by_state: dict[str, list[Stretch]] = {}
    for each in stretches:
        by_state.setdefault("unexplained" if each.verdict.witness else each.verdict.state, []).append(each)
    seconds = Counter({state: _length_s(some) for state, some in by_state.items()})
    if "unexplained" in seconds:
        state = "unexplained"
    elif seconds["sensor_fault"] >= FAULTY_SHARE * seconds.total() or _hides_a_rise(by_state):
        state = "sensor_fault"
    elif seconds["healthy"] > HEALTHY_SHARE * (seconds.total() - seconds["stopped"]):
        state = "healthy"
    else:
        state = "unknown" if "unknown" in seconds else "stopped"
    chosen = by_state.pop(state)
    deciding = max(chosen, key=lambda each: each.rank)
    reason = deciding.verdict.reason
    if state == "healthy":
        reason += "".join(
            f"; not judged {_where(some)}: {some[0].verdict.reason}" for some in by_state.values()
        )
    elif by_state:
        reason += f"; {_where(chosen)} of {_end_s(stretches)}"
    return structs.replace(deciding.verdict, reason=reason), deciding


def whole_indicators(stretches: list[Stretch], deciding: Stretch) -> dict[str, float]:
    """RMS, peak, crest and kurtosis are the whole recording's, and the rest the deciding stretch's."""
    indicators = dict(deciding.indicators)
    measured = [each for each in stretches if each.indicators]
    if len(measured) > 1 and indicators:
        rms, peak = ("rms_g", "peak_g") if "rms_g" in indicators else ("rms", "peak")
        parts = [(each.length_s / _length_s(measured[:1]), each.indicators) for each in measured]
        total = sum(weight for weight, _ in parts)
        second = sum(weight * each[rms] ** 2 for weight, each in parts) / total
        fourth = sum(weight * each["kurtosis"] * each[rms] ** 4 for weight, each in parts) / total
        indicators[rms], indicators[peak] = math.sqrt(second), max(each[peak] for _, each in parts)
        indicators["crest"], indicators["kurtosis"] = indicators[peak] / indicators[rms], fourth / second**2
    return indicators


def _hides_a_rise(by_state: dict[str, list[Stretch]]) -> bool:
    """Whether a stretch that could not be judged, such as a clipped one, is much louder than the healthy."""
    faulty, healthy = (
        max((each.rms for each in by_state.get(state, ())), default=0)
        for state in ("sensor_fault", "healthy")
    )
    return faulty > LOUDER * healthy


def _raised(raised: list[Stretch], stretches: list[Stretch]) -> tuple[Verdict, Stretch]:
    """An element is named only if it has more than twice the weight of all others together."""
    weights: Counter[str] = Counter()
    for each in raised:
        if each.verdict.element:
            weights[each.verdict.element] += each.verdict.level
    element = next((name for name, weight in weights.items() if 3 * weight > 2 * weights.total()), None)
    deciding = max(raised, key=lambda each: (each.verdict.level, each.verdict.element == element, each.rank))
    verdict, reason = deciding.verdict, deciding.verdict.reason
    if weights and not element:
        reason += f"; parts of the recording point to different elements ({', '.join(weights)})"
        verdict = structs.replace(verdict, blamed="bearing", cause_confidence=None)
    elif (element, "bearing") != (verdict.element, verdict.cause):  # milder stretches may say more
        verdicts = (each.verdict for each in raised)
        if agreeing := [each for each in verdicts if (element, "bearing") == (each.element, each.cause)]:
            surest = max(each.cause_confidence or 0 for each in agreeing)
            verdict = structs.replace(verdict, blamed="bearing", cause_confidence=surest or None)
    if len(raised) < len(stretches):
        reason += f"; {_where(raised)} of {_end_s(stretches)}"
    return structs.replace(verdict, reason=reason, element=element), deciding


def _where(stretches: list[Stretch]) -> str:
    spans: list[list[float]] = []
    for each in stretches:
        if not spans or each.start_s - spans[-1][1] > each.length_s / 2:
            spans.append([each.start_s, 0])
        spans[-1][1] = each.start_s + each.length_s
    if len(spans) > MOST_SPANS:
        return f"in {len(spans)} places from {_seconds(spans[0][0])} s to {_seconds(spans[-1][1])} s"
    return " and ".join(f"from {_seconds(start)} s to {_seconds(end)} s" for start, end in spans)


def _length_s(stretches: list[Stretch]) -> float:
    return sum(each.length_s for each in stretches)


def _end_s(stretches: list[Stretch]) -> str:
    return f"{_seconds(stretches[-1].start_s + stretches[-1].length_s)} s"


def _seconds(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{abs(round(value, 2)):g}"
