"""Tells lasting overload from a backlog, and then sheds messages fairly.

While a backlog is worked off, streams arrive faster than real time, and nothing is shed. Under overload they
arrive slower, for longer than a backlog of a minute could last. Then every topic gets the same allowance of
messages, so only the busiest lose any, and each keeps an unbroken stretch of every period.
"""

from collections import Counter
from collections.abc import Mapping
from statistics import median_low

from monitor.domain.names import SensorId

PERIOD_S = 2.0
LASTING = 4  # periods
BACKLOG_S = 75  # of signal
SPARED = 1 / 4  # of the average demand; shedding topics under it would free too little to be worth their loss
BUSY_IDLE = 0.1  # of the time is spent waiting for messages, at most, when we are the bottleneck


class Governor:
    def __init__(self) -> None:
        self.shedding = False
        self._counts: Counter[str] = Counter()
        self._allowances: dict[str, int] = {}
        self._capacity = self._budget = 0.0  # messages a period
        self._behind = 0
        self._signal_s: Mapping[SensorId, float] = {}
        self._backlog_s: dict[SensorId, float] = {}  # delivered since we were last idle
        self._arriving: set[SensorId] = set()

    def admits(self, topic: str) -> bool:
        self._counts[topic] = count = self._counts[topic] + 1
        return not self.shedding or count <= self._allowances.get(topic, count)

    def review(self, period_s: float, idle_s: float, signal_s: Mapping[SensorId, float]) -> None:
        """`signal_s` is how much signal each active stream has delivered in all."""
        gained = {
            name: gain
            for name, total in signal_s.items()
            if (gain := total - self._signal_s.get(name, total))
        }
        paces = [gain / period_s for name, gain in gained.items() if name in self._arriving]
        self._signal_s, self._arriving = signal_s, set(gained)
        counts, self._counts = self._counts, Counter()
        busy = idle_s < BUSY_IDLE * period_s
        self._behind = self._behind + 1 if busy and paces and median_low(paces) < 0.9 else 0
        self._backlog_s = {name: self._backlog_s.get(name, 0) + gain for name, gain in gained.items() if busy}
        if self.shedding:
            self._budget = max(0.1 * self._capacity, self._budget * (0.7 if busy else 1.15))
        elif self._behind >= LASTING and max(self._backlog_s.values()) > BACKLOG_S:
            self._capacity = counts.total()
            self._budget = self._capacity / 2
        else:
            return
        allowance = fair_allowance(sorted(counts.values()), self._budget)
        # Only a topic that was over it before is limited, which spares a sensor's occasional burst.
        spared = max(allowance, SPARED * counts.total() / max(1, len(counts)))
        self._allowances = {topic: allowance for topic, count in counts.items() if count > spared}
        self.shedding = bool(self._allowances)


def fair_allowance(demands: list[int], budget: float) -> int:
    """The most that any one may take of `budget`. `demands` are in rising order."""
    for served, demand in enumerate(demands):
        if demand > (even := budget / (len(demands) - served)):
            return max(2, int(even))  # a window needs two messages of the usual size
        budget -= demand
    return max(demands, default=0)
