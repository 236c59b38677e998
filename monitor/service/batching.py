"""Classifies windows in batches across sensors, on a pool of threads, and gives all cuts back in order.

The main thread owns this. The pool's threads touch only the windows of their own batch.
"""

import os
import time
from collections import defaultdict, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.base.card import load_card
from models.runtime.classifier import Classifier
from monitor.config.schema import NO_MODEL, Config, InferenceConfig
from monitor.core.sensor import Sensor, Work
from monitor.domain.clock import SECOND_NS
from monitor.domain.signal import Window

LAG_BOUNDS_S = np.array([0.05, 0.1, 0.25, 0.5, 1, 2, 10, 60])
HEAVY_SHARE = 0.6  # of the pool's time that a heavy model may take
HEAVY_RESERVE_S = 2.0  # of that time can be saved up for a rush
HEAVY_FLOOR = 1 / 12  # of each sensor's windows are classified regardless: about one a second


def load_classifiers(config: Config, loaded: dict[str, Classifier] | None = None) -> dict[str, Classifier]:
    names = {sensor.model for sensor in config.sensors} - {NO_MODEL}
    if not names:
        return {}
    from models.runtime.load import load_classifier  # torch takes a second and 200 MB

    kept = {
        name: each for name, each in (loaded or {}).items() if name in names and each.card == load_card(name)
    }
    return {name: kept.get(name) or load_classifier(name, config.device) for name in sorted(names)}


class Timing(NamedTuple):
    window_s: float  # that each took
    lags_s: NDArray[np.float64]  # from each window's last sample until now


def classify(classifier: Classifier, windows: list[Window]) -> Timing:
    """Fill in the windows' scores."""
    started = time.perf_counter()
    samples = np.frombuffer(bytearray().join([window.data or b"" for window in windows]), np.float32)
    probabilities, known = classifier.classify(samples.reshape(len(windows), -1))
    rows = np.column_stack((probabilities * known[:, None], ~known)).tolist()
    for window, scores in zip(windows, rows, strict=True):
        window.scores, window.data = scores, None
    start_s = np.array([window.time_ns for window in windows]) / SECOND_NS
    lags_s = time.time() - classifier.card.segment / classifier.card.sample_rate_hz - start_s
    return Timing((time.perf_counter() - started) / len(windows), lags_s)


class Ration:
    """How many windows a heavy model has time for."""

    def __init__(self, workers: int) -> None:
        self.window_s = 0.005  # a cautious guess, until a batch has been timed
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


class Batcher:
    def __init__(self, config: InferenceConfig, on_error: Callable[[str, Exception], None] | None = None):
        """Without `on_error`, as offline, errors are raised and no window is ever skipped."""
        workers = config.workers or len(os.sched_getaffinity(0))
        self._config, self._on_error = config, on_error
        self._pool = ThreadPoolExecutor(workers, "classify")
        self._most_running = 2 * workers
        self._running: deque[tuple[Work, list[tuple[Classifier, Future[Timing]]]]] = deque()
        self._rations: defaultdict[Classifier, Ration] = defaultdict(lambda: Ration(workers))
        self._oldest_s: float | None = None
        self._size = 0
        self.lags = np.zeros(len(LAG_BOUNDS_S) + 1, int)  # windows up to each bound, and beyond

    @property
    def busy(self) -> bool:
        return bool(self._running) or self._oldest_s is not None

    def fit(self, classifiers: dict[str, Classifier]) -> None:
        sizes = [classifier.batch_size for classifier in classifiers.values()]
        self._size = self._config.batch_size or max(sizes, default=64)

    def pump(self, work: Work, now_s: float) -> None:
        """Start the batches that are full or have waited enough. Blocks while too many are running."""
        if work and self._oldest_s is None:
            self._oldest_s = now_s
        if self._oldest_s is not None and now_s - self._oldest_s >= self._config.max_wait_s:
            self._start(work, len(work), now_s)
        elif len(work) >= self._size:
            self._start(work, len(work) - len(work) % self._size, now_s)
        while self._running and all(future.done() for _, future in self._running[0][1]):
            self._finish()

    def drain(self, work: Work, now_s: float) -> None:
        self._start(work, len(work), now_s)
        while self._running:
            self._finish()

    def _start(self, work: Work, count: int, now_s: float) -> None:
        for start in range(0, count, self._size):
            batch = work[start : min(count, start + self._size)]
            self._running.append((batch, self._submit(batch, now_s)))
            if len(self._running) > self._most_running:
                self._finish()
        del work[:count]
        self._oldest_s = now_s if work else None

    def _submit(self, batch: Work, now_s: float) -> list[tuple[Classifier, Future[Timing]]]:
        groups: defaultdict[tuple[Classifier, int], list[tuple[Sensor, Window]]] = defaultdict(list)
        for sensor, cut in batch:
            if isinstance(cut, Window) and cut.data and sensor.classifier:
                groups[sensor.classifier, len(cut.data)].append((sensor, cut))
        futures = []
        for (classifier, _), group in groups.items():
            if classifier.heavy and self._on_error:
                share = self._rations[classifier].share(len(group), now_s)
                group = [(sensor, window) for sensor, window in group if sensor.takes_turn(share)]
            if group:
                futures.append(
                    (classifier, self._pool.submit(classify, classifier, [cut for _, cut in group]))
                )
        return futures

    def _finish(self) -> None:
        batch, futures = self._running.popleft()
        for classifier, future in futures:
            try:
                ration, timing = self._rations[classifier], future.result()
            except Exception as error:  # its windows are counted as skipped
                self._fail(classifier.card.name, error)
                continue
            ration.window_s += 0.2 * (timing.window_s - ration.window_s)
            self.lags += np.bincount(LAG_BOUNDS_S.searchsorted(timing.lags_s), minlength=len(self.lags))
        for sensor, cut in batch:
            try:
                sensor.absorb(cut)
            except Exception as error:  # a fault of ours on one sensor's signal must not stop the others
                self._fail(str(sensor.name), error)

    def _fail(self, subject: str, error: Exception) -> None:
        if self._on_error is None:
            raise error
        self._on_error(subject, error)
