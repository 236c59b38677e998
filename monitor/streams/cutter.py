"""Cuts one unbroken run of samples into sliding windows and back-to-back captures.

Cuts depend only on the position in the run, so the same samples give the same cuts, in the same order,
however they were split into pieces. Windows stay at the sensor's rate; the classifier resamples them.
"""

import numpy as np
from msgspec import Struct

from models.base.card import Card
from monitor.domain.clock import SECOND_NS
from monitor.domain.setup import Setup, capture_seconds
from monitor.domain.signal import Capture, Cut, Piece, Window

SAMPLE_BYTES = 4
MAX_CAPTURE = 1 << 21  # samples
MIN_CAPTURE_S = 0.05


class Run(Struct):
    rate_hz: float
    pieces: int = 0
    received: int = 0  # samples
    end_ns: int = 0
    next_window: float = 0.0  # where it starts, in samples
    tail: bytearray = bytearray()  # the samples from there on
    capture: bytearray = bytearray()
    captures: int = 0
    rpm: float | None = None  # the mean over the capture so far


class Cutter:
    def __init__(self, run: Run, card: Card | None, hop: int, setup: Setup) -> None:
        self.run = run
        self._setup = setup
        self._span = card.span(run.rate_hz) if card else 0
        self._step = hop * run.rate_hz / card.sample_rate_hz if card else 0.0
        # Upsampling can't restore a band that the sensor never had.
        self._wide_enough = card is not None and run.rate_hz / 2 >= 0.95 * card.band_hz
        self._size_capture(run.rpm)
        if not card:
            run.tail.clear()
        if run.next_window < (
            first := run.received - len(run.tail) // SAMPLE_BYTES
        ):  # it had no model till now
            run.next_window = first

    def push(self, piece: Piece, start_ns: int) -> list[Cut]:
        run = self.run
        run.pieces += 1
        data = piece.samples.tobytes()
        origin = run.received
        cuts: list[Cut] = []
        for_capture = 0
        while for_capture < len(data):
            if not run.capture:
                self._size_capture(piece.rpm)
            room = MAX_CAPTURE * SAMPLE_BYTES if piece.whole_burst else self._capture_bytes
            part = data[for_capture : for_capture + max(SAMPLE_BYTES, room - len(run.capture))]
            for_capture += len(part)
            run.capture += part
            if piece.rpm is not None:
                mean = piece.rpm if run.rpm is None else run.rpm
                run.rpm = mean + (piece.rpm - mean) * len(part) / len(run.capture)
            run.received += len(part) // SAMPLE_BYTES
            run.end_ns = start_ns + round((run.received - origin) * SECOND_NS / run.rate_hz)
            if piece.whole_burst:  # first, so that a stop or a sensor fault is known before the windows count
                cuts += self.flush()
            if self._span:
                self._cut_windows(part, cuts)
            if len(run.capture) >= room:
                cuts += self.flush()
        return cuts

    def flush(self) -> list[Cut]:
        """End the capture here. A short remainder of a longer run would only be a worse look at it."""
        run = self.run
        samples, rpm = np.frombuffer(run.capture, np.float32), run.rpm
        run.capture, run.rpm = bytearray(), None
        enough = self._capture_bytes / SAMPLE_BYTES / 2 if run.captures else MIN_CAPTURE_S * run.rate_hz
        if len(samples) < max(enough, 1):
            return []
        run.captures += 1
        return [Capture(samples, run.rate_hz, self._time_of(run.received - len(samples)), rpm)]

    def _cut_windows(self, part: bytes, cuts: list[Cut]) -> None:
        run = self.run
        run.tail += part
        while True:
            start = int(run.next_window + 1e-4)
            del run.tail[: max(0, len(run.tail) - (run.received - start) * SAMPLE_BYTES)]
            if run.received - start < self._span:
                return
            data = run.tail[: self._span * SAMPLE_BYTES] if self._wide_enough else None
            cuts.append(Window(self._time_of(start), data))
            run.next_window += self._step

    def _size_capture(self, rpm: float | None) -> None:
        self.capture_s = min(capture_seconds(self._setup, rpm), MAX_CAPTURE / self.run.rate_hz)
        self._capture_bytes = round(self.capture_s * self.run.rate_hz) * SAMPLE_BYTES

    def _time_of(self, sample: int) -> int:
        time_ns = self.run.end_ns - int((self.run.received - sample) * SECOND_NS / self.run.rate_hz)
        return (time_ns + 499) // 1000 * 1000  # to the microsecond, which hides how pieces were rounded
