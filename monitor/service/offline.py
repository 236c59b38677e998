"""Runs the core's judge on recordings."""

import time
from collections.abc import Iterable, Iterator
from functools import cache

from msgspec import Struct

from models.data.recordings import Recording
from monitor.config.schema import Config, SensorConfig
from monitor.core.recording import Hearing
from monitor.domain.clock import SECOND_NS
from monitor.domain.names import Cause, Element
from monitor.domain.opinions import State
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.service.batching import Batcher, load_classifiers


class Result(Struct):
    file: str
    label: str
    confidence: float
    windows: int
    state: State
    element: Element | None
    cause: Cause | None
    cause_confidence: float | None
    reason: str
    unchecked: dict[str, str]
    indicators: dict[str, float]
    capture: Capture  # the part that the verdict rests on most
    setup: Setup


class Analyst:
    """Judges recordings as the config's first sensor."""

    def __init__(self, config: Config) -> None:
        classifiers, entry = load_classifiers(config), config.sensors[0]
        self._card = classifiers[entry.model].card if classifiers else None
        self._batcher = Batcher(config.inference, may_skip=False)
        self._batcher.fit(classifiers)
        given = {key: value for key, value in entry if key in entry.model_fields_set}
        self._config_in = cache(lambda unit: SensorConfig.model_construct(**given, unit=unit or "counts"))

    def alone(self, file: str, recording: Recording) -> Result:
        """With no history and no delay."""
        return self._judge(Hearing(alone=True), file, recording, time.time_ns())

    def series(self, recordings: Iterable[tuple[str, Recording]], interval_s: float) -> Iterator[Result]:
        """As successive bursts from one sensor, the first of them now."""
        hearing, start_ns = Hearing(alone=False), time.time_ns()
        for at, (file, recording) in enumerate(recordings):
            yield self._judge(hearing, file, recording, start_ns + round(at * interval_s * SECOND_NS))

    def _judge(self, hearing: Hearing, file: str, recording: Recording, time_ns: int) -> Result:
        config = self._config_in(recording.unit)
        rpm = None if config.rpm else recording.rpm  # a speed that the user gives is the one to go by
        for jobs in hearing.feed(recording, rpm, time_ns, config, self._card):
            self._batcher.waiting += jobs
            hearing.apply(self._batcher.drain(0))
        found = hearing.judgement()
        verdict = found.verdict
        return Result(
            file,
            *found.summary.label(self._card),
            found.summary.windows,
            verdict.state,
            verdict.element,
            verdict.cause,
            verdict.cause_confidence,
            "; ".join(
                filter(None, [verdict.reason, recording.left_out and f"left out {recording.left_out}"])
            ),
            verdict.unchecked,
            found.indicators,
            found.capture,
            config.setup,
        )
