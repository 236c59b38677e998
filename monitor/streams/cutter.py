"""Cuts one unbroken run of samples into sliding windows and back-to-back captures.

In a stream, cuts depend only on the position in the run, so the same samples give the same cuts, in the same
order, however they were split into pieces. A burst or a recording has a known end, and is divided evenly, so
that none of it is left over. Windows stay at the sensor's rate; the classifier resamples them.
"""

import math

import numpy as np
from msgspec import Struct

from models.base.card import Card
from monitor.domain.clock import SECOND_NS
from monitor.domain.setup import Setup, capture_seconds
from monitor.domain.signal import Capture, Cut, Piece, Window

SAMPLE_BYTES = 4
MAX_CAPTURE = 1 << 21  # samples
ROUNDING = 1e-4  # samples; a window's start is a sum of floats, which may fall just short
MIN_CAPTURE_S = 0.05
UNHURRIED = 2.5  # times a stream's capture, where no verdict waits on it; a longer one shows fainter lines
FLAWED_SHARE = 1 / 4  # of a capture; less can't hide a fault from the witnesses


class Run(Struct):
    rate_hz: float
    pieces: int = 0
    received: int = 0  # samples
    end_ns: int = 0
    next_window: float = 0.0  # where it starts, in samples
    tail: bytes = b""  # the samples from there on
    parts: list[bytes] = []  # of the capture so far; joining them once is faster than growing a buffer
    gathered: int = 0  # bytes in those
    captures: int = 0
    rpm: float | None = None  # the mean over the capture so far
    flaw: str = ""
    flawed: int = 0  # bytes of the capture that came with it


class Cutter:
    def __init__(self, run: Run, card: Card | None, hop: int, setup: Setup, recorded: bool = False) -> None:
        """A run that was `recorded` whole, as a burst is, gets longer captures."""
        self.run = run
        self._setup, self._recorded = setup, recorded
        self._span = card.span(run.rate_hz) if card else 0
        self._step = hop * run.rate_hz / card.sample_rate_hz if card else 0.0
        # Upsampling can't restore a band that the sensor never had.
        self._wide_enough = card is not None and run.rate_hz / 2 >= 0.95 * card.band_hz
        self._size_capture(run.rpm)
        if not card:
            run.tail = b""
        # If the sensor had no model until now, windows begin with the samples that are still at hand.
        run.next_window = max(run.next_window, run.received - len(run.tail) // SAMPLE_BYTES)

    def push(self, piece: Piece, start_ns: int, flaw: str = "", ends_run: bool = False) -> list[Cut]:
        """Each capture comes after the windows that end in it."""
        run = self.run
        run.pieces += 1
        data, origin, taken = piece.samples.tobytes(), run.received, 0
        cuts: list[Cut] = []
        while taken < len(data):
            if not run.gathered:
                self._size_capture(piece.rpm)
            room = self._even_share(run.gathered + len(data) - taken) if ends_run else self._capture_bytes
            part = data[taken : taken + max(SAMPLE_BYTES, room - run.gathered)]
            taken += len(part)
            run.parts.append(part)
            run.gathered += len(part)
            if flaw:
                run.flaw, run.flawed = flaw, run.flawed + len(part)
            if piece.rpm is not None:
                mean = piece.rpm if run.rpm is None else run.rpm
                run.rpm = mean + (piece.rpm - mean) * len(part) / run.gathered
            run.received += len(part) // SAMPLE_BYTES
            run.end_ns = start_ns + round((run.received - origin) * SECOND_NS / run.rate_hz)
            if self._span:
                self._cut_windows(part, cuts)
            if run.gathered >= room:
                cuts.append(self._cut_capture())
        return cuts

    def flush(self) -> list[Cut]:
        """End the capture here. A short remainder of a longer run is kept, in case the run goes on."""
        run = self.run
        enough = self._capture_bytes / 2 if run.captures else MIN_CAPTURE_S * run.rate_hz * SAMPLE_BYTES
        return [self._cut_capture()] if run.gathered >= max(enough, SAMPLE_BYTES) else []

    def _cut_capture(self) -> Capture:
        run = self.run
        samples = np.frombuffer(bytearray().join(run.parts), np.float32)
        flaw = run.flaw if run.flawed >= FLAWED_SHARE * run.gathered else ""
        capture = Capture(samples, run.rate_hz, self._time_of(run.received - len(samples)), run.rpm, flaw)
        run.parts, run.gathered, run.rpm, run.flawed = [], 0, None, 0
        run.captures += 1
        return capture

    def _cut_windows(self, part: bytes, cuts: list[Cut]) -> None:
        run, size = self.run, self._span * SAMPLE_BYTES
        data = run.tail + part
        while True:
            start = int(run.next_window + ROUNDING)
            at = max(0, len(data) - (run.received - start) * SAMPLE_BYTES)
            if len(data) - at < size:
                run.tail = data[at:]
                return
            cuts.append(Window(self._time_of(start), data[at : at + size] if self._wide_enough else None))
            run.next_window += self._step

    def _size_capture(self, rpm: float | None) -> None:
        wanted_s = capture_seconds(self._setup, rpm) * (UNHURRIED if self._recorded else 1)
        self.capture_s = min(wanted_s, MAX_CAPTURE / self.run.rate_hz)
        self._capture_bytes = round(self.capture_s * self.run.rate_hz) * SAMPLE_BYTES

    def _even_share(self, left_bytes: int) -> int:
        """The size of the next capture, when that many bytes are all that remain."""
        left = left_bytes // SAMPLE_BYTES
        captures = max(round(left_bytes / self._capture_bytes), math.ceil(left / MAX_CAPTURE))
        return math.ceil(left / captures) * SAMPLE_BYTES

    def _time_of(self, sample: int) -> int:
        time_ns = self.run.end_ns - int((self.run.received - sample) * SECOND_NS / self.run.rate_hz)
        return (time_ns + 499) // 1000 * 1000  # to the microsecond, which hides how pieces were rounded
