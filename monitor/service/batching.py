"""Runs the core's jobs, and gives their results back in order.

Windows are classified in batches across sensors, on a pool of threads. Captures are measured by the caller's
thread, which owns this: they take many short NumPy calls, and on the pool each would wait for the GIL.
"""

import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.base.card import load_card
from models.runtime.classifier import Classifier
from monitor.config.schema import NO_MODEL, Config, InferenceConfig
from monitor.core.jobs import Examine, Job, Result
from monitor.domain.clock import SECOND_NS
from monitor.domain.names import SensorId
from monitor.domain.signal import Pause, Window

LAG_BOUNDS_S = np.array([0.05, 0.1, 0.25, 0.5, 1, 2, 10, 60])
HEAVY_SHARE = 0.6  # of the pool's time that a heavy model may take
HEAVY_RESERVE_S = 2.0  # of that time can be saved up for a rush
HEAVY_FLOOR = 1 / 12  # of each sensor's windows are classified regardless: about one a second

Results = Iterator[tuple[Job, Result]]


def load_classifiers(config: Config, loaded: dict[str, Classifier] | None = None) -> dict[str, Classifier]:
    names = {sensor.model for sensor in config.sensors} - {NO_MODEL}
    if not names:
        return {}
    from models.runtime.load import load_classifier  # torch takes a second and 200 MB

    kept = {
        name: each for name, each in (loaded or {}).items() if name in names and each.card == load_card(name)
    }
    return {name: kept.get(name) or load_classifier(name, config.device) for name in sorted(names)}


class Classified(NamedTuple):
    scores: NDArray[Any]  # a row of `Scores` for each window
    window_s: float  # that each took
    lags_s: NDArray[np.float64]  # from each window's last sample until now


def classify(classifier: Classifier, windows: list[Window]) -> Classified:
    started = time.perf_counter()
    samples = np.frombuffer(bytearray().join([window.data or b"" for window in windows]), np.float32)
    probabilities, known = classifier.classify(samples.reshape(len(windows), -1))
    scores = np.column_stack((probabilities * known[:, None], ~known))
    start_s = np.array([window.time_ns for window in windows]) / SECOND_NS
    lags_s = time.time() - classifier.card.segment / classifier.card.sample_rate_hz - start_s
    return Classified(scores, (time.perf_counter() - started) / len(windows), lags_s)


class Ration:
    """Which windows a heavy model has time for."""

    def __init__(self, workers: int) -> None:
        self.window_s = 0.005  # a cautious guess, until a batch has been timed
        self.credits: dict[SensorId, float] = {}
        self._workers, self._reserve_s, self._at_s = workers, HEAVY_RESERVE_S, 0.0
        self._demand = 0.0  # windows in about the last second

    def share(self, windows: int, now_s: float) -> float:
        """The part of these windows to classify. It changes slowly, so that every sensor gets the same."""
        passed_s, self._at_s = now_s - self._at_s, now_s
        self._reserve_s = min(HEAVY_RESERVE_S, self._reserve_s + passed_s * HEAVY_SHARE)
        self._demand = self._demand * float(np.exp(-passed_s)) + windows
        share = min(1.0, max(HEAVY_FLOOR, self._reserve_s * self._workers / self.window_s / self._demand))
        self._reserve_s = max(0.0, self._reserve_s - share * windows * self.window_s / self._workers)
        return share

    def has_turn(self, sensor: SensorId, share: float) -> bool:
        """Picks an even `share` of a sensor's windows, starting with the first after a pause."""
        credit = self.credits.get(sensor, 1.0) + share
        self.credits[sensor] = credit - (credit >= 1)
        return credit >= 1


class _Part(NamedTuple):
    """The windows of a batch that one call classifies."""

    model: str
    places: list[int]  # in the batch
    future: Future[Classified]


class Batcher:
    def __init__(self, config: InferenceConfig, may_skip: bool) -> None:
        """If it `may_skip`, a heavy model classifies only as many windows as it has time for."""
        workers = config.workers or len(os.sched_getaffinity(0))
        self._config, self._may_skip = config, may_skip
        self._pool = ThreadPoolExecutor(workers, "classify")
        self._most_running = 2 * workers
        self._running: deque[tuple[list[Job], list[_Part]]] = deque()
        self._rations: defaultdict[str, Ration] = defaultdict(lambda: Ration(workers))
        self._oldest_s: float | None = None
        self.waiting: list[Job] = []  # add to this
        self.lags = np.zeros(len(LAG_BOUNDS_S) + 1, int)  # windows up to each bound, and beyond
        self.fit({})

    @property
    def busy(self) -> bool:
        return bool(self._running) or self._oldest_s is not None

    def fit(self, classifiers: dict[str, Classifier]) -> None:
        self._classifiers = classifiers
        sizes = [classifier.batch_size for classifier in classifiers.values()]
        self._size = self._config.batch_size or max(sizes, default=64)

    def pump(self, now_s: float) -> Results:
        """Start the batches that are full or have waited enough. Blocks while too many are running."""
        count = len(self.waiting)
        if count and self._oldest_s is None:
            self._oldest_s = now_s
        if self._oldest_s is not None and now_s - self._oldest_s >= self._config.max_wait_s:
            yield from self._start(count, now_s)
        elif count >= self._size:
            yield from self._start(count - count % self._size, now_s)
        while self._running and all(part.future.done() for part in self._running[0][1]):
            yield from self._finish()

    def drain(self, now_s: float) -> Results:
        yield from self._start(len(self.waiting), now_s)
        while self._running:
            yield from self._finish()

    def _start(self, count: int, now_s: float) -> Results:
        jobs, self.waiting = self.waiting[:count], self.waiting[count:]
        self._oldest_s = now_s if self.waiting else None
        for start in range(0, count, self._size):
            batch = jobs[start : start + self._size]
            self._running.append((batch, self._submit(batch, now_s)))
            if len(self._running) > self._most_running:
                yield from self._finish()

    def _submit(self, batch: list[Job], now_s: float) -> list[_Part]:
        groups: defaultdict[tuple[str, int], dict[int, Window]] = defaultdict(dict)
        for place, job in enumerate(batch):
            task = job.task
            if isinstance(task, Window) and task.data:
                groups[job.model, len(task.data)][place] = task
            elif isinstance(task, Pause):
                self._rations[job.model].credits.pop(job.sensor, None)
        parts = []
        for (model, _), windows in groups.items():
            classifier, ration = self._classifiers[model], self._rations[model]
            if classifier.heavy and self._may_skip:
                share = ration.share(len(windows), now_s)
                windows = {
                    at: each for at, each in windows.items() if ration.has_turn(batch[at].sensor, share)
                }
            if windows:
                future = self._pool.submit(classify, classifier, list(windows.values()))
                parts.append(_Part(model, list(windows), future))
        return parts

    def _finish(self) -> Results:
        batch, parts = self._running.popleft()
        results: list[Result] = [
            _examine(job.task) if isinstance(job.task, Examine) else None for job in batch
        ]
        for model, places, future in parts:
            if isinstance(error := future.exception(), Exception):  # its windows are counted as skipped
                results[places[0]] = error
                continue
            ration, classified = self._rations[model], future.result()
            ration.window_s += 0.2 * (classified.window_s - ration.window_s)
            self.lags += np.bincount(LAG_BOUNDS_S.searchsorted(classified.lags_s), minlength=len(self.lags))
            for place, scores in zip(places, classified.scores.tolist(), strict=True):
                results[place] = scores
        return zip(batch, results, strict=True)


def _examine(task: Examine) -> Result:
    try:
        return task.run()
    except Exception as error:
        return error
