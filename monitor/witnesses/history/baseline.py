"""What is usual for a bearing at one speed and sample rate, and the limits that follow from it.

Levels are kept in dB, where load and gain are plain offsets. A limit is the usual level plus its scatter,
but never closer than a margin that shrinks as the baseline sees more of the machine's day. Slow wear can't
be learned as normal, because ceilings keep the limits from rising with it.
"""

import math
from enum import IntEnum

from msgspec import Struct, field

NAMES = ("RMS", "envelope level", "kurtosis")  # of Indicators.decibels
HOUR_S = 3600

FEWEST_CAPTURES = 5
EARLY_CAPTURES, EARLY_S = 20, 20 * 60  # some bearings fail within their first hour
FIRST_CAPTURES, FIRST_S = 50, 24 * HOUR_S  # a whole day has shown the shifts and their loads
SETTLED_CAPTURES, SETTLED_S = 120, 48 * HOUR_S
LEARNING_S = 14 * 24 * HOUR_S
LARGE_DB = 8.0  # 2.5 times; a change of load seldom does that
HUGE_DB = 18.0  # 8 times; this counts against a few captures, or against another speed's baseline
FIRST_MARGIN_DB = 5.5  # catches a doubling
SETTLED_MARGIN_DB = 3.0
CREEP_MARGIN_DB = 1.5  # for the envelope level, when it rises the way that wear makes it
SIGMAS = 3.5  # of scatter; a young baseline gets more, as it has seen less of that scatter
STEP_DB = 0.8  # a larger change from one capture to the next is a change of duty, not wear
TILT_DB = 0.4  # by which wear lifts the envelope level more than the RMS


class Stage(IntEnum):
    LEARNING = 0
    EARLY = 1  # only a large rise counts
    FULL = 2


class Baseline(Struct):
    rpm: float  # 0 where no speed is measured
    rate_hz: float
    count: int = 0
    seen_s: float = 0.0  # how much of the machine's running time the captures were spread over
    means: list[float] = field(default_factory=lambda: [0.0] * len(NAMES))
    squares: list[float] = field(default_factory=lambda: [0.0] * len(NAMES))  # of deviations, summed
    ceilings: list[float] = []  # the limits as they were when the stage began
    rise_db: float = 0.0  # of the latest envelope level
    creep_db: float = 0.0  # how much of that came in small steps

    @property
    def stage(self) -> Stage:
        if self.count >= FIRST_CAPTURES and self.seen_s >= FIRST_S:
            return Stage.FULL
        return Stage(self.count >= EARLY_CAPTURES and self.seen_s >= EARLY_S)

    def learn(self, levels: list[float], passed_s: float) -> None:
        if self.count >= SETTLED_CAPTURES and self.seen_s >= LEARNING_S:
            return
        stage = self.stage
        self.count += 1
        self.seen_s += passed_s
        for index, level in enumerate(levels):  # Welford's update
            deviation = level - self.means[index]
            self.means[index] += deviation / self.count
            self.squares[index] += deviation * (level - self.means[index])
        if self.stage > stage:
            self.ceilings = []
            self.ceilings = self.limits(creeping=False)

    def creeps(self, levels: list[float], raised: bool) -> bool:
        """Load moves the whole spectrum, and at once. Wear lifts its top first, and gradually."""
        rise_db = levels[1] - self.means[1]
        step_db = rise_db - self.rise_db
        self.rise_db = rise_db
        self.creep_db = max(min(self.creep_db + step_db * (abs(step_db) < STEP_DB), rise_db), 0)
        tilt_db = rise_db - (levels[0] - self.means[0])
        return self.creep_db > rise_db / 2 and (raised or tilt_db > TILT_DB)

    def above(self, margin_db: float) -> list[float]:
        """The limits, but no closer to the usual level than this."""
        pairs = zip(self.limits(creeping=False), self.means, strict=True)
        return [max(limit, mean + margin_db) for limit, mean in pairs]

    def limits(self, creeping: bool) -> list[float]:
        """The warning limits, in dB."""
        margins = [LARGE_DB] * len(NAMES)
        if self.stage is Stage.FULL:
            by_count = (self.count - FIRST_CAPTURES) / (SETTLED_CAPTURES - FIRST_CAPTURES)
            settled = min(by_count, (self.seen_s - FIRST_S) / (SETTLED_S - FIRST_S), 1)
            finals = SETTLED_MARGIN_DB, CREEP_MARGIN_DB if creeping else SETTLED_MARGIN_DB, SETTLED_MARGIN_DB
            margins = [FIRST_MARGIN_DB + settled * (final - FIRST_MARGIN_DB) for final in finals]
        sigmas = SIGMAS * (1 + EARLY_CAPTURES / self.count)
        limits = [
            mean + max(margin, sigmas * math.sqrt(square / self.count))
            for mean, square, margin in zip(self.means, self.squares, margins, strict=True)
        ]
        return list(map(min, limits, self.ceilings or limits))
