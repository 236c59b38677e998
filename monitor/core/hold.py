"""The one rule by which any witness's opinions are confirmed, expire and are cleared.

    healthy --(`needed` of `needed + 1` opinions, for `on_delay_s`)--> warning or alarm
    warning or alarm --(`proofs` milder opinions, over `off_delay_s` of steady running)--> milder

A fault that comes and goes is confirmed by twice as many opinions, out of five times `needed`.

A milder opinion is a proof only if `proof.py` finds nothing against it. Otherwise the level stays until a
person resets it. All times are the signal's.
"""

from msgspec import Struct, structs

from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Element
from monitor.domain.opinions import Condition, Level, Opinion
from monitor.witnesses.likeness import alike, has_moved
from monitor.witnesses.protocol import Rule

FRESH_S = 120  # an opinion that is not renewed speaks for no later signal
STEADY = 1.4  # running is steady while the RMS stays within this factor
RELAPSE_S = 7 * 86400  # a fault that is back within a week's round of duties was never repaired


class Hold(Struct):
    level: Level = Level.HEALTHY
    opinion: Opinion | None = None  # the latest words for that level, with the condition that first raised it
    basis: str | None = None  # the settings by which it was raised
    votes: list[Level] = []  # of the latest opinions, oldest first
    more_votes: list[Level] = []  # the same, further back
    element: Element | None = None  # that the last one named
    since_ns: dict[Level, int] = {}  # from when each level has been reached without a break
    proofs: int = 0
    delay_from: tuple[int, float] | None = None  # the time and RMS at which the off-delay began
    seen_ns: int = 0  # when an opinion last reached a standing level
    hidden_s: float = 0.0  # for how long the fault was unseen, if it cleared and came back

    @property
    def undecided(self) -> bool:
        """Whether the next opinions may change the level."""
        return not self.votes or bool(self.proofs) or max(self.votes) > self.level

    def interrupt(self) -> None:
        """Time in which there was no opinion is no part of a delay."""
        self.since_ns, self.delay_from = {}, None

    def confirm(self, opinion: Opinion, rule: Rule, basis: str, usual: Condition | None) -> None:
        """Count a new opinion towards raising the level."""
        assert opinion.condition
        end_ns = opinion.time_ns + round(opinion.condition.length_s * SECOND_NS)
        self.votes = [*self.votes[-rule.needed :], opinion.level]
        self.more_votes = [*self.more_votes[1 - 5 * rule.needed :], opinion.level]
        reached = [level for level in (Level.WARNING, Level.ALARM) if opinion.level >= level]
        self.since_ns = {level: self.since_ns.get(level, opinion.time_ns) for level in reached}
        level = self.level
        # A warning does not run just ahead of its own alarm, so the delay is that of the highest level.
        if reached and end_ns - self.since_ns[opinion.level] >= rule.on_delay_s * SECOND_NS:
            level = max([level, *(each for each in reached if self._has_votes(each, rule.needed))])
        if level and opinion.level >= level:
            if not self.level:
                unseen_s = (opinion.time_ns - self.seen_ns) / SECOND_NS
                self.hidden_s = unseen_s if self.seen_ns and unseen_s < RELAPSE_S else 0.0
            self._keep(opinion, basis, usual)
            self.proofs, self.delay_from, self.seen_ns = 0, None, opinion.time_ns
        self.level, self.element = level, opinion.element

    def prove(self, opinion: Opinion, rule: Rule) -> None:
        """Count a milder opinion, against which nothing was found, towards lowering the level."""
        assert opinion.condition
        self.proofs += 1
        if not self.delay_from or not 1 / STEADY < opinion.condition.rms / self.delay_from[1] < STEADY:
            self.delay_from = opinion.time_ns, opinion.condition.rms
        steady_s = (opinion.time_ns - self.delay_from[0]) / SECOND_NS + opinion.condition.length_s
        if self.proofs >= rule.proofs and steady_s >= rule.off_delay_s and max(self.votes) < self.level:
            self.level, self.proofs, self.delay_from = max(self.votes), 0, None
            self.opinion = self.opinion if self.level else None

    def _has_votes(self, level: Level, needed: int) -> bool:
        lately, in_all = (sum(vote >= level for vote in votes) for votes in (self.votes, self.more_votes))
        return lately >= needed or in_all >= 2 * needed

    def _keep(self, opinion: Opinion, basis: str, usual: Condition | None) -> None:
        """Take over the words of an opinion that reaches the level, but keep the condition that raised it."""
        held = self.opinion
        if opinion.element and not self._may_name(opinion, usual):
            if held:
                return
            opinion = structs.replace(opinion, element=None, confidence=None)
        if held and held.precision > opinion.precision and not opinion.mistaken:
            opinion = structs.replace(
                opinion, element=held.element, cause=held.cause, confidence=held.confidence
            )
        if held and basis == self.basis:
            first = {key: getattr(held, key) for key in ("time_ns", "condition", "partial", "rest")}
            opinion = structs.replace(opinion, **first)
        self.opinion, self.basis = opinion, basis

    def _may_name(self, opinion: Opinion, usual: Condition | None) -> bool:
        """Another element takes two opinions in a row, at a speed that is measured or was seen before."""
        held, now = self.opinion, opinion.condition
        assert now
        if held and held.element == opinion.element:
            return True
        if self.element != opinion.element and (self.element or (held and held.element)):
            return False
        if not held or not held.element or now.rpm:
            return True
        known = [each for each in (held.condition, usual) if each]
        return not known or not all(has_moved(each, now) for each in known)


def is_fresh(opinion: Opinion, time_ns: int, now: Condition) -> bool:
    """Whether an earlier opinion still speaks for a capture."""
    assert opinion.condition
    age_s = (time_ns - opinion.time_ns) / SECOND_NS - opinion.condition.length_s
    return time_ns - opinion.time_ns >= 0 and age_s <= FRESH_S and alike(opinion.condition.rpm, now.rpm)
