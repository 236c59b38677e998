"""A bearing's own history, as a witness: what is usual at each speed, and how far above it a capture is.

Levels are kept in dB, where load and gain are plain offsets. A limit is the usual level plus its scatter,
but never closer than a margin that shrinks as the baseline sees more of the machine's day. Slow wear can't
be learned as normal: no limit ever rises above the one set by the first captures.
"""

import math

from msgspec import Struct, field

from models.signal.indicators import Indicators
from monitor.domain.opinions import Finding, Level
from monitor.witnesses.condition import Running, could_be_floor
from monitor.witnesses.hold import Hold, level_of

NAMES = ("RMS", "envelope level", "kurtosis")  # of Indicators.decibels
FIRST_CAPTURES = 50  # judging starts after these
SETTLED_CAPTURES = 120
SETTLED_S = 16 * 3600  # long enough for a warm-up and two shifts
LEARNING_S = 14 * 86400
FIRST_MARGIN_DB = 5.5  # a doubling is caught from the start
SETTLED_MARGIN_DB = 3.0
CREEP_MARGIN_DB = 1.5  # for the envelope level, when it rises the way that wear makes it
STEP_DB = 0.8  # a larger change from one capture to the next is a change of duty, not wear
START_DB = 10.0  # the least by which a machine that starts rises over its sensor's noise
ALARM_DB = 4.5  # above the warning limit
DEADBAND_DB = 1.0
NEEDED = 4  # of 5 captures
SAME_REGIME = 1.1  # speeds or sample rates within this factor share a baseline
MAX_REGIMES = 10
DB_PER_SPEED = 30  # per decade: vibration grows with speed to a power between 1 and 2


def _near(one: float, other: float) -> bool:
    return one <= other * SAME_REGIME and other <= one * SAME_REGIME


class Regime(Struct, array_like=True):
    """What is usual at one speed and sample rate."""

    rpm: float  # 0 where no speed is measured
    rate_hz: float
    count: int = 0
    white_count: int = 0
    first_s: float = 0.0
    span_s: float = 0.0
    means: list[float] = field(default_factory=lambda: [0.0] * len(NAMES))
    squares: list[float] = field(default_factory=lambda: [0.0] * len(NAMES))  # of deviations, summed
    ceilings: list[float] = []  # of the limits; empty until judging starts
    rise_db: float = 0.0  # of the latest envelope level
    creep_db: float = 0.0  # how much of that came in small steps

    @property
    def white(self) -> bool:
        return 2 * self.white_count > self.count

    def learn(self, levels: list[float], white: bool, time_s: float) -> None:
        if self.count >= SETTLED_CAPTURES and self.span_s >= LEARNING_S:
            return
        self.first_s = min(self.first_s, time_s) if self.count else time_s
        self.span_s = max(self.span_s, time_s - self.first_s)
        self.count += 1
        self.white_count += white
        for index, level in enumerate(levels):  # Welford's update
            deviation = level - self.means[index]
            self.means[index] += deviation / self.count
            self.squares[index] += deviation * (level - self.means[index])
        if self.count == FIRST_CAPTURES:
            self.ceilings = self.limits(creeping=False)

    def creeps(self, levels: list[float], raised: bool) -> bool:
        """Load moves the whole spectrum, and at once. Wear lifts its top first, and gradually."""
        rise_db = levels[1] - self.means[1]
        step_db = rise_db - self.rise_db
        self.rise_db = rise_db
        self.creep_db = max(min(self.creep_db + step_db * (abs(step_db) < STEP_DB), rise_db), 0)
        tilt_db = rise_db - (levels[0] - self.means[0])
        return self.creep_db > rise_db / 2 and (raised or tilt_db > 0.4)

    def limits(self, creeping: bool) -> list[float]:
        """The warning limits."""
        by_count = (self.count - FIRST_CAPTURES) / (SETTLED_CAPTURES - FIRST_CAPTURES)
        settled = min(by_count, self.span_s / SETTLED_S, 1)
        margins = (SETTLED_MARGIN_DB, CREEP_MARGIN_DB if creeping else SETTLED_MARGIN_DB, SETTLED_MARGIN_DB)
        sigmas = 3.5 * (1 + 20 / self.count)
        limits = [
            mean
            + max(
                FIRST_MARGIN_DB + settled * (margin - FIRST_MARGIN_DB),
                sigmas * math.sqrt(square / self.count),
            )
            for mean, square, margin in zip(self.means, self.squares, margins, strict=True)
        ]
        return list(map(min, limits, self.ceilings or limits))


class Baseline(Struct, array_like=True):
    regimes: list[Regime] = []
    hold: Hold = field(default_factory=Hold)
    raised_rpm: float = 0.0  # only this speed can lower the finding; another may have been learned when worn

    def running(self, rpm: float | None) -> Running | None:
        """The least RMS to expect while turning, from the commonest speed, and whether it is white."""
        if not self.regimes:
            return None
        usual = max(self.regimes, key=lambda regime: regime.count)
        slower = min(rpm / usual.rpm, 1) if rpm and usual.rpm else 1
        return 10 ** (usual.means[0] / 20) * slower**2, usual.white

    def judge(
        self, now: Indicators, rpm: float, rate_hz: float, time_s: float, unit_known: bool
    ) -> tuple[int, list[float]]:
        """Updates `hold` and learns. Returns the captures learned at this speed, and any limits."""
        regime = self._regime(rpm, rate_hz)
        shift_db = DB_PER_SPEED * math.log10(rpm / regime.rpm) if rpm else 0.0
        shifts = (shift_db, shift_db, 0.0)
        levels = [level - shift for level, shift in zip(now.decibels, shifts, strict=True)]
        if not self.hold.level and _was_standing_still(regime, levels, now, unit_known):
            self.regimes.remove(regime)
            regime = self._regime(rpm, rate_hz)
        if not regime.ceilings:
            regime.learn(levels, now.white, time_s)
            if not self.hold.level:
                self.hold = Hold()
            return regime.count, []

        limits = regime.limits(regime.creeps(levels, bool(self.hold.level)))
        opinion = _opinion(regime, levels, limits, self.hold.level, now.envelope)
        before = self.hold.level
        if opinion.level >= before or not (rpm and self.raised_rpm) or _near(regime.rpm, self.raised_rpm):
            self.hold.update(opinion, time_s, now.typical_rms, NEEDED)
        if self.hold.level > before:
            self.raised_rpm = regime.rpm
        if not opinion.level and not self.hold.level:
            regime.learn(levels, now.white, time_s)
        return regime.count, [
            10 ** ((limit + shift) / 20) for limit, shift in zip(limits, shifts, strict=True)
        ]

    def _regime(self, rpm: float, rate_hz: float) -> Regime:
        for regime in self.regimes:
            if _near(rpm, regime.rpm) and _near(rate_hz, regime.rate_hz):
                return regime
        if len(self.regimes) == MAX_REGIMES:
            self.regimes.remove(min(self.regimes, key=lambda regime: regime.count))
        self.regimes.append(Regime(rpm, rate_hz))
        return self.regimes[-1]


def _was_standing_still(regime: Regime, levels: list[float], now: Indicators, unit_known: bool) -> bool:
    """Whether all that was learned is the noise of a sensor fitted to a machine that only now has started."""
    return (
        regime.white
        and not regime.rpm
        and not now.white
        and now.typical_kurtosis < 4
        and levels[0] > regime.means[0] + START_DB
        and could_be_floor(10 ** (regime.means[0] / 20), unit_known)
    )


def _opinion(
    regime: Regime, levels: list[float], limits: list[float], standing: Level, envelope: float
) -> Finding:
    over, worst = max((levels[index] - limit, index) for index, limit in enumerate(limits))
    level = level_of(over, 0, ALARM_DB, standing, DEADBAND_DB)
    if not level:
        return Finding("history", level, "vibration is within the limits learned for this bearing")
    times, limit = (10 ** ((value - regime.means[worst]) / 20) for value in (levels[worst], limits[worst]))
    speed = f" near {regime.rpm:.0f} rpm" if regime.rpm else ""
    reason = f"{NAMES[worst]} is {times:.2f} times this bearing's baseline{speed}; the limit is {limit:.2f}"
    return Finding("history", level, reason, strength=envelope * (1 - 1 / times))
