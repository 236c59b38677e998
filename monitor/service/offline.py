"""The daemon's own core, run on recordings."""

import time
from collections.abc import Iterable, Iterator

from msgspec import Struct

from models.data.recordings import Recording
from monitor.config.schema import Config
from monitor.core.bearing import Standing
from monitor.core.sensor import Saved, Sensor, Work
from monitor.core.summary import Summary
from monitor.core.verdict import Machine, verdict_of
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.events import State
from monitor.domain.names import Element, SensorId
from monitor.domain.opinions import Examination
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture, Piece, Window
from monitor.service.batching import Batcher, load_classifiers
from monitor.streams.stream import Buffers
from monitor.witnesses.classifier import ClassifierWitness, Smoothed
from monitor.witnesses.examiner import examine_alone

NAME = SensorId("offline", "recording")


class Result(Struct):
    file: str
    label: str
    confidence: float
    windows: int
    state: State
    element: Element | None
    reason: str
    capture: Capture
    setup: Setup
    examination: Examination


class Analyst:
    """Judges recordings as the config's first sensor."""

    def __init__(self, config: Config) -> None:
        classifiers = load_classifiers(config)
        self._config = config.sensors[0]
        self._classifier = classifiers.get(self._config.model)
        self._batcher = Batcher(config.inference)
        self._batcher.fit(classifiers)
        self._work: Work = []

    def alone(self, file: str, recording: Recording) -> Result:
        """With no history and no delay."""
        sensor = self._sensor(recording)
        result, summary = self._judge(sensor, file, recording, time.time_ns())
        result.examination = examine_alone(result.capture, result.setup)
        finding = None
        if self._classifier and summary.windows and result.examination.condition == "running":
            witness = ClassifierWitness(self._classifier.card, self._config.alerts, Smoothed())
            finding = witness.judge_alone(summary.mean)
        verdict = verdict_of(result.examination, finding)
        result.state, result.element, result.reason = verdict.state, verdict.element, verdict.reason
        return result

    def series(self, recordings: Iterable[tuple[str, Recording]], interval_s: float) -> Iterator[Result]:
        """As successive bursts from one sensor, the first of them now."""
        sensor, start_ns = None, time.time_ns()
        for at, (file, recording) in enumerate(recordings):
            sensor = sensor or self._sensor(recording)
            yield self._judge(sensor, file, recording, start_ns + round(at * interval_s * SECOND_NS))[0]

    def _sensor(self, recording: Recording) -> Sensor:
        keys = {key: value for key, value in self._config if key in self._config.model_fields_set}
        config = type(self._config).model_construct(**keys, unit=recording.unit or "counts")
        state = Saved(), Standing(), Buffers()
        return Sensor(NAME, config, self._classifier, Machine(), state, self._work, lambda _: None, Now(0, 0))

    def _judge(self, sensor: Sensor, file: str, recording: Recording, time_ns: int) -> tuple[Result, Summary]:
        rpm = None if self._config.rpm else recording.rpm  # a speed that the user gives is the one to go by
        piece = Piece(recording.samples, recording.rate_hz, time_ns, rpm=rpm, whole_burst=True)
        sensor.receive(piece, False, Now(0, time_ns))
        windows = [cut for _, cut in self._work if isinstance(cut, Window)]
        self._batcher.drain(self._work, 0)
        summary = Summary()
        for window in windows:
            summary.add(window)
        label, confidence = summary.label(self._classifier.card) if self._classifier else ("unknown", 0.0)
        bearing = sensor.bearing
        verdict, examination = bearing.verdict()[0], bearing.standing.examination
        capture = Capture(recording.samples, recording.rate_hz, time_ns, rpm)
        words = verdict.state, verdict.element, verdict.reason
        return Result(
            file, label, confidence, summary.windows, *words, capture, sensor.config.setup, examination
        ), summary
