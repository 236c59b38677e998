"""Recordings before the daemon's own judge. Like the fleet, this hands out jobs and takes their results."""

import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec import Struct

from models.base.arrays import Samples
from models.base.card import Card
from models.data.recordings import Recording
from monitor.config.schema import SensorConfig
from monitor.core.jobs import Examine, Job, Measured, Result
from monitor.core.judge import Judge, JudgeRecord
from monitor.core.summary import Summary
from monitor.core.whole import Stretch, whole_indicators, whole_verdict
from monitor.domain.clock import SECOND_NS
from monitor.domain.names import SensorId
from monitor.domain.opinions import Verdict
from monitor.domain.signal import Capture, Piece, Window
from monitor.streams.cutter import MAX_CAPTURE, Cutter, Run
from monitor.streams.stream import FROZEN

NAME = SensorId("offline", "recording")


class Judgement(Struct):
    verdict: Verdict
    indicators: dict[str, float]
    capture: Capture  # the part of the recording that the verdict rests on most
    summary: Summary


class Hearing:
    """One sensor's recordings: each `alone`, or else as its successive bursts."""

    def __init__(self, alone: bool) -> None:
        self._alone, self._record = alone, JudgeRecord()
        self._config: SensorConfig | None = None
        self._fingerprint: int | None = None

    def feed(
        self, recording: Recording, rpm: float | None, time_ns: int, config: SensorConfig, card: Card | None
    ) -> Iterator[list[Job]]:
        """One recording's jobs, a bounded number at a time. Apply each lot before asking for the next."""
        if config is not self._config:
            self._config, self._judge = (
                config,
                Judge(config, card, self._record, lambda *_: None, self._alone),
            )
            self._judge.set_meaning(config.meaning(""))
        self._start_ns, self._summary = time_ns, Summary()
        self._stretches: list[Stretch] = []
        self._capture: Capture | None = None
        self._rank: tuple[object, ...] = ()  # of that capture
        cutter, flaw = None, None
        for position, samples, ends_run in _pieces(recording):
            if flaw is None:
                fingerprint = zlib.crc32(np.ascontiguousarray(samples).data)
                flaw, self._fingerprint = FROZEN * (fingerprint == self._fingerprint), fingerprint
            cutter = cutter or Cutter(Run(recording.rate_hz), card, config.hop, config.setup, recorded=True)
            start_ns = time_ns + round(position / recording.rate_hz * SECOND_NS)
            cuts = cutter.push(Piece(samples, recording.rate_hz, rpm=rpm), start_ns, flaw, ends_run)
            tasks = [self._judge.plan(cut) if isinstance(cut, Capture) else cut for cut in cuts]
            yield [Job(NAME, task, config.model) for task in tasks]
            cutter = None if ends_run else cutter

    def apply(self, results: Iterable[tuple[Job, Result]]) -> None:
        for job, result in results:
            if isinstance(result, Exception):
                raise result
            if isinstance(job.task, Window) and not isinstance(result, Measured):
                self._summary.add(job.task.time_ns, result)
                if result:
                    self._judge.see_window(job.task.time_ns, result)
            elif isinstance(job.task, Examine) and isinstance(result, Measured):
                self._see_capture(job.task.capture, result)

    def judgement(self) -> Judgement:
        """Of the recording last fed."""
        assert self._capture
        verdict, deciding = self._stretches[-1].verdict, self._stretches[-1]
        if self._alone:
            verdict, deciding = whole_verdict(self._stretches)
        return Judgement(verdict, whole_indicators(self._stretches, deciding), self._capture, self._summary)

    def _see_capture(self, capture: Capture, measured: Measured) -> None:
        verdict = self._judge.see_capture(capture, measured)
        strength = max((words.strength for _, words in self._judge.raised), default=0.0)
        start_s = (capture.time_ns - self._start_ns) / SECOND_NS
        stretch = Stretch(start_s, capture.length_s, verdict, strength, self._judge.figures)
        if not self._alone or stretch.rank > self._rank:
            self._capture, self._rank = capture, stretch.rank
        self._stretches.append(stretch)


def _pieces(recording: Recording) -> Iterator[tuple[int, Samples, bool]]:
    """Each piece with its position, and whether a gap or the end follows it.

    The last piece of a run is long enough to be cut into whole captures, unless the run itself is not.
    """
    held: list[Samples] = []
    start = end = 0
    for position, samples in recording.blocks():
        if held and position != end:
            yield start, np.concatenate(held), True
            held = []
        if not held:
            start = position
        held.append(samples)
        end = position + len(samples)
        while end - start >= 2 * MAX_CAPTURE and len(held) > 1:
            yield start, held[0], False
            start += len(held.pop(0))
    yield start, np.concatenate(held), True
