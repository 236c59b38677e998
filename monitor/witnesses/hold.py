"""Turns one witness's opinions, capture by capture, into a confirmed finding.

A level is raised when enough recent captures reach it. It is lowered only after both a run of captures
and a stretch of steady running without it, so the same rule suits a stream and hourly bursts, and a machine
that coasts down or runs up keeps its alarm. Witnesses apply their own deadband, by judging against lower
limits while a level stands.
"""

from msgspec import Struct, structs

from monitor.domain.opinions import Finding, Level

OFF_CAPTURES = 5
OFF_DELAY_S = 60
STEADY = 1.4  # running is steady while the RMS stays within this factor


class Hold(Struct, array_like=True):
    finding: Finding | None = None
    recent: tuple[Level, ...] = ()  # of the latest opinions, oldest first
    doubted: tuple[float, float] | None = None  # the time and RMS at which the off-delay began

    @property
    def level(self) -> Level:
        return self.finding.level if self.finding else Level.HEALTHY

    def update(self, opinion: Finding, time_s: float, rms: float, needed: int) -> None:
        """`needed` of the last `needed + 1` opinions raise a level."""
        self.recent = (*self.recent, opinion.level)[-OFF_CAPTURES:]
        votes = sorted(self.recent[-needed - 1 :], reverse=True)
        confirmed = votes[needed - 1] if len(votes) >= needed else Level.HEALTHY
        level = max(self.level, min(confirmed, opinion.level))
        if opinion.level >= level:
            self.doubted = None
        elif not self.doubted or not 1 / STEADY < rms / self.doubted[1] < STEADY:
            self.doubted = time_s, rms
        elif abs(time_s - self.doubted[0]) >= OFF_DELAY_S:  # a sensor's clock may jump back
            level = min(level, max(self.recent))

        if opinion.level == level or opinion.level > level > Level.HEALTHY:
            self.finding = structs.replace(opinion, level=level)
        elif self.finding:  # a milder opinion may name no fault, so the old words stay
            self.finding = structs.replace(self.finding, level=level)

    def undecided(self) -> bool:
        """Whether the next opinions may change the level."""
        return not self.recent or self.recent[-1] < self.level or max(self.recent) > self.level


def level_of(value: float, warning: float, alarm: float, standing: Level, deadband: float) -> Level:
    """A level that stands is kept down to `deadband` under its limit."""
    if value >= alarm - deadband * (standing >= Level.ALARM):
        return Level.ALARM
    return Level.WARNING if value >= warning - deadband * (standing >= Level.WARNING) else Level.HEALTHY
