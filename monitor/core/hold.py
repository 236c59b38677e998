"""The one rule by which any witness's opinions are confirmed, expire and are cleared.

    healthy --(`needed` of `needed + 1` opinions, for `on_delay_s`)--> warning or alarm
    warning or alarm --(`proofs` milder opinions, over `off_delay_s` of steady running)--> milder

A fault that comes and goes is confirmed by twice as many opinions, out of five times `needed`.

A milder opinion is a proof only if `why_no_proof` finds nothing against it. Otherwise the level stays until a
person resets it. All times are the signal's.
"""

from msgspec import Struct, structs

from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Element
from monitor.domain.opinions import Condition, Level, Opinion
from monitor.witnesses.likeness import ALIKE, alike, has_moved, is_same_machine, tones_have_grown
from monitor.witnesses.protocol import Rule

FRESH_S = 120  # an opinion that is not renewed speaks for no later signal
STEADY = 1.4  # running is steady while the RMS stays within this factor
RISEN = 1.3  # a repaired bearing is not this much louder than it was when damaged
LOUDER = 2.5  # nor this much louder than when it was sound
FADED = 3  # a machine that is this much quieter than when it was sound may not be running
MUFFLED = 5  # and a sensor that hears this much less of its high frequencies may have come loose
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
    steady: tuple[int, float] | None = None  # the time and RMS at which the off-delay began
    seen_ns: int = 0  # when an opinion last reached a standing level
    hidden_s: float = 0.0  # for how long the fault was unseen, if it cleared and came back

    @property
    def undecided(self) -> bool:
        """Whether the next opinions may change the level."""
        return not self.votes or bool(self.proofs) or max(self.votes) > self.level

    def interrupt(self) -> None:
        """Time in which there was no opinion is no part of a delay."""
        self.since_ns, self.steady = {}, None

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
            self.proofs, self.steady, self.seen_ns = 0, None, opinion.time_ns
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
        if not (then := raised.condition):  # the store's first format kept none
            return "it was raised before the upgrade, which could not record how the machine then ran"
        if self.basis != basis:
            return "the settings have changed since"
        if not alike(now.rpm, then.rpm):
            return f"it was raised {f'at {then.rpm:.0f} rpm' if then.rpm else 'with no measured speed'}"
        if now.rate_hz * ALIKE < then.rate_hz:
            return f"it was raised in signal sampled at {then.rate_hz:g} Hz"
        if opinion.partial and not (raised.partial and now.length_s * ALIKE >= then.length_s):
            return opinion.partial
        if now.rms > RISEN * then.rms or now.envelope > RISEN * then.envelope:
            return "vibration has risen since"
        sound = usual if usual and alike(now.rpm, usual.rpm) else None
        left = min(now.rms / then.rms, now.envelope / then.envelope)
        if left > RISEN * raised.rest and not (sound and now.envelope <= RISEN * sound.envelope):
            return "noise has taken the place of the defect's lines"
        if opinion.time_ns - self.seen_ns < 2 * self.hidden_s * SECOND_NS:
            return "it has cleared and come back before, so it must stay away twice as long"
        return _why_unlike(now, then, sound)

    def _has_votes(self, level: Level, needed: int) -> bool:
        lately, in_all = (sum(vote >= level for vote in votes) for votes in (self.votes, self.more_votes))
        return lately >= needed or in_all >= 2 * needed

    def _keep(self, opinion: Opinion, basis: str, usual: Condition | None) -> None:
        """Take over the words of an opinion that reaches the level."""
        held, element, now = self.opinion, opinion.element, opinion.condition
        assert now
        if element and not (held and held.element == element):
            repeated = element == (self.element or element)  # it takes two in a row to name an element
            known = [each for each in (held and held.condition, usual) if each]
            # At a speed that is neither measured nor known, a defect's lines can fit another element.
            off_speed = known and not now.rpm and all(has_moved(each, now) for each in known)
            if held and (not repeated or (held.element and off_speed)):
                return
            element = element if repeated else None
        opinion = structs.replace(opinion, element=element or (held.element if held else None))
        if held and basis == self.basis:
            first = {key: getattr(held, key) for key in ("time_ns", "condition", "partial", "rest")}
            opinion = structs.replace(opinion, **first)
        self.opinion, self.basis = opinion, basis


def _why_unlike(now: Condition, damaged: Condition, sound: Condition | None) -> str:
    """Why this is not the machine that was damaged, running as it did when it was sound; empty if it is."""
    if sound and now.envelope > LOUDER * sound.envelope and not tones_have_grown(sound, now):
        return f"the envelope level is still {now.envelope / sound.envelope:.1f} times what it was before"
    as_sound = sound and FADED * now.envelope >= sound.envelope and is_same_machine(sound, now)
    if not (as_sound or is_same_machine(damaged, now)):
        return "the machine's own tones are not as they were"
    if sound and MUFFLED * now.envelope < sound.envelope:
        return "high frequencies are far fainter than before the fault; check the sensor's mounting"
    return ""


def is_fresh(opinion: Opinion, time_ns: int, now: Condition) -> bool:
    """Whether an earlier opinion still speaks for a capture."""
    assert opinion.condition
    age_s = (time_ns - opinion.time_ns) / SECOND_NS - opinion.condition.length_s
    return time_ns - opinion.time_ns >= 0 and age_s <= FRESH_S and alike(opinion.condition.rpm, now.rpm)
