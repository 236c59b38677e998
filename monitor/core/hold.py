"""The one rule by which any witness's opinions are confirmed, expire and are cleared.

    healthy --(`needed` of `needed + 1` opinions, for `on_delay_s`)--> warning or alarm
    warning or alarm --(`proofs` milder opinions, over `off_delay_s` of steady running)--> milder

A milder opinion is a proof only if `why_no_proof` finds nothing against it. Otherwise the level stays until a
person resets it. All times are the signal's.
"""

from msgspec import Struct, structs

from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Element
from monitor.domain.opinions import Condition, Level, Opinion
from monitor.witnesses.likeness import ALIKE, alike, is_same_machine
from monitor.witnesses.protocol import Rule

FRESH_S = 120  # an opinion that is not renewed speaks for no later signal
STEADY = 1.4  # running is steady while the RMS stays within this factor
RISEN = 1.3  # a repaired bearing is not this much louder than it was when damaged
FADED = 3  # nor this much quieter than when it was sound


class Hold(Struct):
    level: Level = Level.HEALTHY
    opinion: Opinion | None = None  # the latest words for that level, with the condition that first raised it
    basis: str | None = None  # the settings by which it was raised
    votes: list[Level] = []  # of the latest opinions, oldest first
    element: Element | None = None  # that the last one named
    since_ns: dict[Level, int] = {}  # from when each level has been reached without a break
    proofs: int = 0
    steady: tuple[int, float] | None = None  # the time and RMS at which the off-delay began

    @property
    def undecided(self) -> bool:
        """Whether the next opinions may change the level."""
        return not self.votes or bool(self.proofs) or max(self.votes) > self.level

    def interrupt(self) -> None:
        """Time in which there was no opinion is no part of a delay."""
        self.since_ns, self.steady = {}, None

    def confirm(self, opinion: Opinion, rule: Rule, basis: str) -> None:
        """Count a new opinion towards raising the level."""
        assert opinion.condition
        end_ns = opinion.time_ns + round(opinion.condition.length_s * SECOND_NS)
        self.votes = [*self.votes[-rule.needed :], opinion.level]
        reached = [level for level in (Level.WARNING, Level.ALARM) if opinion.level >= level]
        self.since_ns = {level: self.since_ns.get(level, opinion.time_ns) for level in reached}
        level = self.level
        # A warning does not run just ahead of its own alarm, so the delay is that of the highest level.
        if reached and end_ns - self.since_ns[opinion.level] >= rule.on_delay_s * SECOND_NS:
            counted = [each for each in reached if sum(vote >= each for vote in self.votes) >= rule.needed]
            level = max([level, *counted])
        if level and opinion.level >= level:
            self._keep(opinion, basis)
            self.proofs, self.steady = 0, None
        self.level, self.element = level, opinion.element

    def prove(self, opinion: Opinion, rule: Rule) -> None:
        """Count a milder opinion, against which `why_no_proof` found nothing, towards lowering the level."""
        assert opinion.condition
        self.proofs += 1
        if not self.steady or not 1 / STEADY < opinion.condition.rms / self.steady[1] < STEADY:
            self.steady = opinion.time_ns, opinion.condition.rms
        steady_s = (opinion.time_ns - self.steady[0]) / SECOND_NS + opinion.condition.length_s
        if self.proofs >= rule.proofs and steady_s >= rule.off_delay_s and max(self.votes) < self.level:
            self.level, self.proofs, self.steady = max(self.votes), 0, None
            self.opinion = self.opinion if self.level else None

    def why_no_proof(self, opinion: Opinion, basis: str, usual: Condition | None) -> str:
        """Why a milder opinion does not show a repair; empty if it does. `usual` is from before the alert."""
        raised, now = self.opinion, opinion.condition
        assert raised and now
        if basis != self.basis or not (then := raised.condition):
            return "the settings have changed since"
        if not alike(now.rpm, then.rpm):
            return f"it was raised {f'at {then.rpm:.0f} rpm' if then.rpm else 'with no measured speed'}"
        if now.rate_hz * ALIKE < then.rate_hz:
            return f"it was raised in signal sampled at {then.rate_hz:g} Hz"
        if opinion.partial and not (raised.partial and now.length_s * ALIKE >= then.length_s):
            return opinion.partial
        if now.rms > RISEN * then.rms or now.envelope > RISEN * then.envelope:
            return "vibration has risen since"
        comparable = usual and alike(now.rpm, usual.rpm) and FADED * now.envelope >= usual.envelope
        if is_same_machine(then, now) or (usual and comparable and is_same_machine(usual, now)):
            return ""
        return "the machine's own tones are not as they were"

    def _keep(self, opinion: Opinion, basis: str) -> None:
        """Take over the words of an opinion that reaches the level."""
        held, element = self.opinion, opinion.element
        if element and element != (self.element or element) and not (held and held.element == element):
            if held:  # it takes two opinions in a row to name another element
                return
            element = None
        opinion = structs.replace(opinion, element=element or (held.element if held else None))
        if held and basis == self.basis:
            opinion = structs.replace(
                opinion, time_ns=held.time_ns, condition=held.condition, partial=held.partial
            )
        self.opinion, self.basis = opinion, basis


def is_fresh(opinion: Opinion, time_ns: int, now: Condition) -> bool:
    """Whether an earlier opinion still speaks for a capture."""
    assert opinion.condition
    age_s = (time_ns - opinion.time_ns) / SECOND_NS - opinion.condition.length_s
    return time_ns - opinion.time_ns >= 0 and age_s <= FRESH_S and alike(opinion.condition.rpm, now.rpm)
