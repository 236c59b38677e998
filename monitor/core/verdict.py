"""One verdict from what the witnesses say. The first of these that applies is the state:

1. the signal can't be judged: `stopped`, `sensor_fault` or `unknown`;
2. a confirmed level stands: `warning` or `alarm`;
3. something is unexplained, or awaits confirmation: `unknown`;
4. a witness that could have seen a fault sees none: `healthy`;
5. otherwise `unknown`.
"""

from typing import NamedTuple

from monitor.core.hold import Hold
from monitor.core.inspection import Screening
from monitor.domain.opinions import Abstention, Level, Opinion, State, Verdict

NOT_YET = "waiting for enough signal"
STILL_OPEN = "; still open: "
LEVEL_STATES: dict[Level, State] = {Level.WARNING: "warning", Level.ALARM: "alarm"}


class Testimony(NamedTuple):
    """Where one witness stands on the latest capture."""

    name: str
    title: str
    vouches: bool
    said: Opinion | Abstention
    hold: Hold
    withheld: str  # why its milder opinion does not lower its level

    @property
    def unchecked(self) -> str:
        return self.said.reason if isinstance(self.said, Abstention) else self.said.partial

    @property
    def level(self) -> Level:
        return self.said.level if isinstance(self.said, Opinion) else Level.HEALTHY

    @property
    def why_held(self) -> str:
        if isinstance(self.said, Abstention):
            return f"the {self.name} witness can't check this now: {self.said.reason}"
        stays = "this is no longer seen, but it stays until it is reset or a repair shows"
        return self.withheld and f"{stays}: {self.withheld}"

    @property
    def why_in_doubt(self) -> str:
        return (
            f"{self.title}: {self.said.reason}{', not yet confirmed' if self.level > self.hold.level else ''}"
        )


def doubts(testimonies: list[Testimony]) -> list[Testimony]:
    """Those that see more than is confirmed, or something unexplained that has not proved steady.

    A defect can be steady too, so that settles nothing for a witness that could only partly examine it.
    """
    opinions = [(each, each.said) for each in testimonies if isinstance(each.said, Opinion)]
    steady = any(said.steady for _, said in opinions)
    return [
        each
        for each, said in opinions
        if said.level > each.hold.level or (said.unexplained and (said.partial or not steady))
    ]


def verdict_of(screening: Screening, testimonies: list[Testimony]) -> Verdict:
    outcome = screening.outcome
    unchecked = {each.name: each.unchecked for each in testimonies if each.unchecked}
    if outcome == "doubtful":
        unchecked = {each.name: each.unchecked or screening.reason for each in testimonies if not each.level}
    remarks = [screening.reason] if screening.reason else []
    if any(each.hold.level for each in testimonies):
        return _with_alert(screening, testimonies, unchecked)
    if outcome != "running" and outcome != "doubtful":
        return Verdict(outcome, screening.reason, unchecked=unchecked)
    in_doubt = [each for each in doubts(testimonies) if each.level or outcome == "running"]
    if in_doubt or outcome == "doubtful":
        reason = "; ".join([*(each.why_in_doubt for each in in_doubt), *remarks])
        return Verdict("unknown", reason, witness=in_doubt[0].name if in_doubt else None, unchecked=unchecked)
    if vouching := [each for each in testimonies if each.vouches and not each.unchecked]:
        found = [f"{each.title}: {each.said.reason}" for each in vouching]
        left = [f"not checked: {', '.join(unchecked)}"] if unchecked else []
        return Verdict("healthy", "; ".join(found + remarks + left), unchecked=unchecked)
    missing = dict.fromkeys(each.unchecked for each in testimonies if each.vouches)
    return Verdict("unknown", "; ".join([*missing, *remarks]), unchecked=unchecked)


def _with_alert(screening: Screening, testimonies: list[Testimony], unchecked: dict[str, str]) -> Verdict:
    held = [(each, each.hold.opinion) for each in testimonies if each.hold.opinion]
    blame = max((words for _, words in held), key=lambda words: words.precision)
    held.sort(key=lambda pair: -pair[0].hold.level)
    worst, outcome = held[0][0], screening.outcome
    reason = "; ".join(f"{each.title}: {words.reason}" for each, words in held)
    seen = any(each.level for each, _ in held)
    if outcome == "running" or (outcome == "doubtful" and seen):
        state = LEVEL_STATES[worst.hold.level]
        reason = "; ".join(filter(None, [reason, screening.reason, worst.why_held]))
    else:
        state = "unknown" if outcome == "doubtful" else outcome
        reason = f"{screening.reason}{STILL_OPEN}{reason}"
    return Verdict(
        state, reason, blame.element, worst.hold.level, worst.name, unchecked, blame.cause, blame.confidence
    )
