"""Saves live pieces as recordings. A file holds one unbroken run: a gap starts a new file."""

from array import array
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import numpy as np

from monitor.domain.names import SensorId
from monitor.domain.signal import Piece
from monitor.store.recording import write_recording

MIN_SAMPLES = 2048  # a shorter run holds no window
MAX_HELD_SAMPLES = 2**26  # in all; beyond it the longest run is saved, and goes on in a new file


@dataclass
class _Run:
    rate_hz: float
    unit_known: bool
    began: datetime
    samples: array = field(default_factory=lambda: array("f"))  # type: ignore[type-arg]  # generic from 3.12
    turns: float = 0.0  # rpm summed over the samples that had one
    with_rpm: int = 0


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.saved: list[tuple[Path, float]] = []  # with their seconds
        self.dropped = 0  # samples in runs too short, or in pieces that held NaN
        self._folder = folder
        self._runs: dict[SensorId, _Run] = {}
        self._held = 0

    def add(self, sensor: SensorId, piece: Piece, joins: bool, unit_known: bool) -> None:
        broken = np.isnan(piece.samples).any()
        if broken or not joins:
            self._save(sensor)
        if broken:
            self.dropped += len(piece.samples)
            return
        if sensor not in self._runs:
            self._runs[sensor] = _Run(piece.rate_hz, unit_known, datetime.now(UTC))
        run = self._runs[sensor]
        run.samples.frombytes(piece.samples.tobytes())
        self._held += len(piece.samples)
        if piece.rpm is not None:
            run.turns += piece.rpm * len(piece.samples)
            run.with_rpm += len(piece.samples)
        if piece.whole_burst:
            self._save(sensor)
        elif self._held > MAX_HELD_SAMPLES:
            self._save(max(self._runs, key=lambda other: len(self._runs[other].samples)))

    def close(self) -> None:
        for sensor in list(self._runs):
            self._save(sensor)

    def _save(self, sensor: SensorId) -> None:
        if (run := self._runs.pop(sensor, None)) is None:
            return
        self._held -= len(run.samples)
        if len(run.samples) < MIN_SAMPLES:
            self.dropped += len(run.samples)
            return
        # Names come from the network: nothing in them may lead out of the folder, or hide the file.
        name = "".join(char if char.isalnum() or char == "-" else "_" for char in str(sensor))[:48]
        paths = (self._folder / f"{name}_{run.began:%Y%m%dT%H%M%SZ}_{number:03}.mat" for number in count(1))
        path = next(path for path in paths if not path.exists())
        partial = path.with_name(f".{path.name}.partial")
        samples, rpm = (
            np.frombuffer(run.samples, np.float32),
            run.turns / run.with_rpm if run.with_rpm else None,
        )
        write_recording(partial, sensor, samples, run.rate_hz, run.unit_known, rpm)
        partial.replace(path)
        self.saved.append((path, len(run.samples) / run.rate_hz))
