"""The one judge, for the daemon and for recordings: a sensor's captures go in, and verdicts come out.

Each capture is screened, shown to every witness, and their opinions go through the rule in `hold.py`.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec import Struct, field, structs

from models.base.card import Card
from models.signal.indicators import Indicators
from monitor.config.schema import SensorConfig
from monitor.core.hold import Hold, is_fresh
from monitor.core.inspection import Screening
from monitor.core.jobs import Examine, Measured
from monitor.core.proof import why_no_proof
from monitor.core.screen import screen
from monitor.core.usual import Usual
from monitor.core.verdict import NOT_YET, Testimony, doubts, verdict_of
from monitor.domain.clock import SECOND_NS
from monitor.domain.opinions import Abstention, Condition, Opinion, Verdict
from monitor.domain.setup import STANDSTILL_RPM
from monitor.domain.signal import Capture, Scores
from monitor.witnesses.panel import WITNESSES
from monitor.witnesses.protocol import Look, Rule, Witness

NO_DELAY = Rule(needed=1)
SPECTRUM_EVERY_S = 10  # as often as a stream's health is reported
EXPIRED = Abstention("its last opinion has expired")


class JudgeRecord(Struct):
    holds: dict[str, Hold] = {}  # by witness
    witnesses: dict[str, Any] = {}  # their own records
    usual: Usual = field(default_factory=Usual)
    onset: Condition | None = None  # in which the open alert was first raised
    meaning: str = ""  # of the samples that all this was learned from
    verdict: Verdict = Verdict("unknown", NOT_YET)


class Judge:
    def __init__(
        self,
        config: SensorConfig,
        card: Card | None,
        record: JudgeRecord,
        notice: Callable[[str, str], None],
        alone: bool = False,
    ) -> None:
        """A judge of recordings `alone` keeps no history and needs no confirmation."""
        self.record, self._setup, self._alone, self._notice = record, config.setup, alone, notice
        self.figures: dict[str, float] = {}  # the latest capture's indicators
        self._witnesses = [kind(config, card, self._record_of(kind)) for kind in WITNESSES]
        self._latest: dict[str, Opinion | Abstention] = {}
        self._scores: list[tuple[int, Scores]] = []  # of the windows since the last capture, with their times
        self._running: Indicators | None = None  # of the latest capture, if it showed a running machine
        self._planned_ns = 0  # the end of the latest capture that was handed out
        self._spectrum_age_s = 0.0
        self._window_ns = round(card.segment / card.sample_rate_hz * SECOND_NS) if card else 0
        for witness in self._witnesses:
            record.witnesses[witness.name] = witness.record
            record.holds.setdefault(witness.name, Hold())

    def set_meaning(self, meaning: str) -> None:
        """Say what the samples mean. If that has changed, no level can be compared with an earlier one."""
        record = self.record
        changed, record.meaning = record.meaning not in ("", meaning), meaning
        if changed:
            self._start_afresh("since the unit, scale or format changed")
            self._notice("new_baseline", "its unit, scale or format has changed, so it learns a new baseline")

    def reset(self) -> None:
        self.record.holds = {witness.name: Hold() for witness in self._witnesses}
        self._start_afresh("since the reset")

    def lapse(self, reason: str = NOT_YET) -> None:
        """No signal has come for a while. Alerts stay, and health has to be shown again."""
        self._cannot_judge(Screening("unknown", reason))

    def plan(self, capture: Capture) -> Examine:
        holds, probes = self.record.holds, {}
        for witness in self._witnesses:
            hold = holds[witness.name]
            urgent = self._alone or hold.undecided or witness.name not in self._latest
            if probe := witness.probe(capture, hold.level, urgent):
                probes[witness.name] = probe
        return Examine(capture, self._setup, probes, self._may_reuse(capture))

    def see_window(self, time_ns: int, scores: Scores) -> None:
        self._scores.append((time_ns, scores))

    def see_capture(self, capture: Capture, measured: Measured) -> Verdict:
        record, seen = self.record, measured.seen
        scores = [each for time_ns, each in self._scores if time_ns > capture.time_ns - self._window_ns]
        self._scores, self._running = [], None
        self.figures = seen.now.fields(self._setup.unit_known) if seen.now else {}
        if self._alone:
            record.holds, record.onset = {witness.name: Hold() for witness in self._witnesses}, None
        if seen.flaw or not seen.now:
            return self._cannot_judge(seen.flaw or Screening("unknown"))
        condition = _condition_of(capture, seen.now)
        screening = screen(capture, seen, condition, record.usual.condition or record.onset, self._setup)
        if screening.outcome not in ("running", "doubtful"):
            return self._cannot_judge(screening)

        trusted, alerted = screening.outcome == "running", self._alerted
        self._running = seen.now if trusted else None
        if alerted and trusted and not record.onset:
            record.onset = condition
        look = Look(capture, seen.now, condition, scores, trusted, self._alone, alerted, record.onset, [])
        renewed = self._hear(look, measured)
        withheld = self._weigh(look, renewed)
        self._remember(look)
        record.verdict = verdict_of(screening, self._testimonies(withheld))
        return record.verdict

    @property
    def raised(self) -> list[tuple[str, Opinion]]:
        """Each witness whose warning or alarm stands, with its words."""
        return [(name, hold.opinion) for name, hold in self.record.holds.items() if hold.opinion]

    @property
    def _alerted(self) -> bool:
        return any(hold.level for hold in self.record.holds.values())

    def _may_reuse(self, capture: Capture) -> Indicators | None:
        """A stream that runs on unchanged, with nothing pending, needs a new spectrum only now and then."""
        continues = capture.follows(self._planned_ns)
        self._planned_ns = capture.end_ns
        self._spectrum_age_s += capture.length_s
        settled = not self._alone and not any(
            hold.undecided for hold in self.record.holds.values() if hold.votes
        )
        if settled and continues and self._spectrum_age_s < SPECTRUM_EVERY_S:
            return self._running
        self._spectrum_age_s = 0.0
        return None

    def _hear(self, look: Look, measured: Measured) -> list[tuple[Witness, Opinion]]:
        """Asks each witness, and returns the opinions that are new."""
        renewed, time_ns = [], look.capture.time_ns
        for witness in self._witnesses:
            name, hold = witness.name, self.record.holds[witness.name]
            said = witness.judge(look, measured.probed.get(name), hold.level)
            if isinstance(said, Opinion):
                said = structs.replace(said, time_ns=time_ns, condition=look.condition)
                renewed.append((witness, said))
            elif said is None:
                last = self._latest.get(name)
                said = (
                    last if isinstance(last, Opinion) and is_fresh(last, time_ns, look.condition) else EXPIRED
                )
            if isinstance(said, Opinion):
                look.heard.append(said)
            else:
                hold.interrupt()
            self._latest[name], self.record.witnesses[name] = said, witness.record
            if said is EXPIRED:  # so that it is asked again at once
                del self._latest[name]
            self.figures.update(witness.figures)
        return renewed

    def _weigh(self, look: Look, renewed: list[tuple[Witness, Opinion]]) -> dict[str, str]:
        """Moves the holds. Returns why each that has a milder opinion is not lowered."""
        record, withheld = self.record, {}
        bases = {witness.name: f"{record.meaning} {witness.basis}" for witness, _ in renewed}
        for witness, opinion in renewed:
            rule = NO_DELAY if self._alone else witness.rule
            record.holds[witness.name].confirm(opinion, rule, bases[witness.name], record.usual.condition)
        for witness, opinion in renewed:
            name, hold = witness.name, record.holds[witness.name]
            if opinion.level >= hold.level:
                continue
            withheld[name] = "the machine may not be running"
            if look.trusted:
                withheld[name] = why_no_proof(hold, opinion, bases[name], record.usual.condition)
            if open_doubts := doubts(self._testimonies({})):
                hold.proofs, withheld[name] = 0, withheld[name] or open_doubts[0].why_in_doubt
            if withheld[name]:
                hold.delay_from = None
            else:
                hold.prove(opinion, witness.rule)
        return withheld

    def _remember(self, look: Look) -> None:
        record = self.record
        if self._alerted:
            record.onset = record.onset or (look.condition if look.trusted else None)
        elif look.alerted:  # it has just cleared, and the level from before may already have held the fault
            record.onset, record.usual = None, Usual(look.condition, 1)
        elif not look.trusted:
            record.usual.doubt(look.condition)
        elif not any(opinion.level for opinion in look.heard):
            record.usual.learn(look.condition)

    def _cannot_judge(self, screening: Screening) -> Verdict:
        self._latest = {}
        for hold in self.record.holds.values():
            hold.interrupt()
        self.record.verdict = verdict_of(screening, self._testimonies({}, Abstention(screening.reason)))
        return self.record.verdict

    def _testimonies(self, withheld: dict[str, str], otherwise: Abstention = EXPIRED) -> list[Testimony]:
        """One for each hold, also that of a witness which is no longer on the panel."""
        panel = {witness.name: witness for witness in self._witnesses}
        return [
            Testimony(
                name,
                panel[name].title if name in panel else name,
                name in panel and panel[name].vouches,
                self._latest.get(name, otherwise),
                self.record.holds[name],
                withheld.get(name, ""),
            )
            for name in dict.fromkeys((*panel, *self.record.holds))
        ]

    def _start_afresh(self, cause: str) -> None:
        record = self.record
        record.usual, record.onset = Usual(), None
        for witness in self._witnesses:
            witness.start_afresh(cause)
            record.witnesses[witness.name] = witness.record
        self.lapse(f"{NOT_YET} {cause}")

    def _record_of(self, kind: type[Witness]) -> Struct:
        saved = self.record.witnesses.get(kind.name, {})
        try:
            return saved if isinstance(saved, kind.Record) else msgspec.convert(saved, kind.Record)
        except msgspec.ValidationError as error:
            self._notice("bad_record", f"what the {kind.name} witness had learned can't be read ({error})")
            return kind.Record()


def _condition_of(capture: Capture, now: Indicators) -> Condition:
    rpm = capture.rpm if capture.rpm and capture.rpm >= STANDSTILL_RPM else 0.0
    levels = now.typical_rms, now.envelope, now.spectral.hums
    return Condition(rpm, capture.rate_hz, capture.length_s, *levels, now.spectral.white, now.spectral.tones)
