"""One verdict from the witnesses. The worst sets the level; defect evidence names the element first."""

from msgspec import Struct

from monitor.domain.events import State
from monitor.domain.names import Element
from monitor.domain.opinions import Examination, Finding, Level, Witness

WITNESS_NAMES: dict[Witness, str] = {  # in the order in which they are believed
    "evidence": "Defect evidence",
    "classifier": "Classifier",
    "history": "History",
    "zone": "Velocity zone",
}
LEVEL_STATES: dict[Level, State] = {Level.HEALTHY: "healthy", Level.WARNING: "warning", Level.ALARM: "alarm"}
NOT_EXAMINED = Examination("running", "waiting for enough signal", (), {})


class Verdict(Struct, frozen=True):
    state: State
    reason: str
    element: Element | None = None
    level: Level | None = None  # of the bearing, even when stopped; None while no witness can judge
    witness: Witness | None = None  # which set the level


def verdict_of(examination: Examination, classifier: Finding | None) -> Verdict:
    findings = [*examination.findings, *filter(None, [classifier])]
    findings.sort(key=lambda finding: list(WITNESS_NAMES).index(finding.witness))
    raised = [finding for finding in findings if finding.level]
    element = next((finding.element for finding in raised if finding.element), None)
    telling = sorted(raised, key=lambda finding: -finding.level) or findings
    reason = "; ".join(f"{WITNESS_NAMES[finding.witness]}: {finding.reason}" for finding in telling)
    level, witness = (telling[0].level, telling[0].witness) if telling else (None, None)
    if examination.condition != "running":
        reason = f"{examination.reason}; still open: {reason}" if raised else examination.reason
        return Verdict(examination.condition, reason, element, level, witness)
    if level is None:
        return Verdict("unknown", examination.reason)
    return Verdict(LEVEL_STATES[level], reason, element, level, witness)


class Machine:
    """A fault shakes the whole machine. Its likeliest source is the bearing that shows it most strongly."""

    def __init__(self) -> None:
        self._strengths: dict[tuple[Witness, Element | None], dict[tuple[str, str], float]] = {}

    def likeliest_source(self, bearing: str, axis: str, findings: tuple[Finding, ...]) -> tuple[str, int]:
        """Record one sensor's findings. Returns the source, and how many sensors show the same fault."""
        for strengths in self._strengths.values():
            strengths.pop((bearing, axis), None)
        groups = []
        for finding in sorted(findings, key=lambda finding: list(WITNESS_NAMES).index(finding.witness)):
            if finding.level:
                groups.append(self._strengths.setdefault((finding.witness, finding.element), {}))
                groups[-1][bearing, axis] = finding.strength
        if not groups:
            return "", 0
        return max(groups[0], key=groups[0].__getitem__)[0], len(groups[0])
