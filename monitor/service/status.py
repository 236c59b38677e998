"""What the main thread shows of itself to the web server's threads and to the demo.

The main thread alone writes here. Readers copy a dict before they walk it.
"""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from queue import SimpleQueue

from monitor.domain.events import Action, Health, Prediction
from monitor.domain.names import SensorId
from monitor.domain.setup import Setup
from monitor.store.archive import ArchiveReader

STALLED_S = 30


@dataclass
class Status:
    archive: ArchiveReader
    health: dict[SensorId, Health] = field(default_factory=dict)
    predictions: dict[SensorId, Prediction] = field(default_factory=dict)
    setups: Callable[[SensorId], Setup] = lambda sensor: Setup()
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by metric, and its label's value
    gauges: dict[str, float] = field(default_factory=dict)
    lags: dict[float, int] = field(default_factory=dict)  # windows classified within so many seconds
    faults: list[str] = field(default_factory=lambda: ["starting"])  # that stop us hearing or storing
    troubles: list[str] = field(default_factory=list)  # that only delay or thin out results
    moved_s: float = field(default_factory=time.monotonic)
    actions: SimpleQueue[tuple[Action, Future[None]]] = field(default_factory=SimpleQueue)

    def unhealthy(self) -> list[str]:
        return ["the pipeline has stalled"] if time.monotonic() - self.moved_s > STALLED_S else self.faults

    def act(self, *actions: Action) -> None:
        """Returns once they are stored. Raises KeyError for an unknown sensor, and TimeoutError."""
        queued = [(action, Future[None]()) for action in actions]
        for each in queued:
            self.actions.put(each)
        for _, done in queued:
            done.result(STALLED_S)
