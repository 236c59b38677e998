"""The few numbers that sum up a capture. Every capture pays for these, so each pass over it counts."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct
from scipy import fft

from models.base.arrays import Samples
from models.signal.envelope import hann

BLOCKS = 8  # "typical" values are medians over the blocks of a capture, so that a knock doesn't move them
MIN_SAMPLES = 16 * BLOCKS
MOST_SAMPLES = 2**22  # of a longer recording, only the first are measured
ENVELOPE_EDGE_HZ = 2000  # or an eighth of the sample rate, where that is lower
VELOCITY_TOP_HZ = 1000  # ISO 20816-3
G_MM_S2 = 9806.65
TINY = 1e-20


class Indicators(Struct, frozen=True):
    """Levels are in the samples' unit, without their mean."""

    rms: float
    peak: float
    kurtosis: float  # 3 for Gaussian noise
    typical_rms: float
    typical_kurtosis: float
    envelope: float  # typical RMS of the band in which impacts ring
    white: bool  # as a sensor's own noise is, and a turning machine's is not
    has_flat_block: bool

    @property
    def decibels(self) -> list[float]:
        """Typical RMS, envelope level and kurtosis. A kurtosis under 3 only tells of tones."""
        values = (self.typical_rms, self.envelope, max(self.typical_kurtosis, 3))
        return [20 * math.log10(value) for value in values]

    def fields(self, unit_known: bool) -> dict[str, float]:
        unit = "_g" if unit_known else ""
        levels = {f"rms{unit}": self.rms, f"peak{unit}": self.peak, f"envelope{unit}": self.envelope}
        return {**levels, "crest": self.peak / self.rms, "kurtosis": self.kurtosis}


def measure(samples: Samples, rate_hz: float, peak_to_peak: float) -> Indicators:
    """Of at least MIN_SAMPLES finite samples that are not all equal. A few at the end may be left out."""
    width = fft.prev_fast_len(min(len(samples), MOST_SAMPLES) // BLOCKS, real=True)
    blocks = samples[: BLOCKS * width].reshape(BLOCKS, width)
    blocks = blocks - blocks.mean()
    blocks *= np.float32(1 / peak_to_peak)  # keeps fourth powers within float32, in any unit
    squares = np.square(blocks)
    second, fourth = (
        (np.vecdot(blocks, blocks) / width).tolist(),
        (np.vecdot(squares, squares) / width).tolist(),
    )
    spectra = fft.rfft(blocks).view(np.float32)
    bands = np.square(spectra, out=spectra) @ _band_sums(width, rate_hz)
    _, envelope, *slices = np.sort(bands, axis=0)[BLOCKS // 2].tolist()
    power = sum(second) / BLOCKS + TINY
    return Indicators(
        rms=peak_to_peak * math.sqrt(power),
        peak=peak_to_peak * math.sqrt(squares.max()),
        kurtosis=sum(fourth) / BLOCKS / power**2,
        typical_rms=peak_to_peak * math.sqrt(_median(second) + TINY),
        typical_kurtosis=_median([m4 / (m2 + TINY) ** 2 for m2, m4 in zip(second, fourth, strict=True)]),
        envelope=peak_to_peak * math.sqrt(envelope + TINY),
        white=max(slices) < (1.5 + 12 / math.sqrt(width)) * min(slices),  # short blocks scatter more
        has_flat_block=width >= 64 and bool(bands[:, 0].min() < 1e-13),  # only rounding is left
    )


def velocity_mm_s(samples_g: Samples, rate_hz: float, low_hz: float) -> float | None:
    """RMS velocity from `low_hz` to 1 kHz; None if the capture doesn't hold that whole band."""
    if rate_hz < 2.2 * VELOCITY_TOP_HZ or len(samples_g) < 2 * rate_hz / low_hz:
        return None
    count: int = fft.prev_fast_len(min(len(samples_g), MOST_SAMPLES), real=True)
    signal = samples_g[:count] - samples_g[:count].mean()
    signal *= hann(count)
    bin_hz = rate_hz / count
    first, last = math.ceil(low_hz / bin_hz), int(VELOCITY_TOP_HZ / bin_hz)
    lines = fft.rfft(signal, overwrite_x=True)[first : last + 1] / np.arange(first, last + 1)
    power = 2 * float(np.vdot(lines, lines).real) / count**2 / 0.375  # a Hann window keeps 3/8 of the power
    return G_MM_S2 * math.sqrt(power) / (2 * math.pi * bin_hz)


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]


@lru_cache(maxsize=8)
def _band_sums(width: int, rate_hz: float) -> Samples:
    """Sums a block's squared spectrum (real and imaginary parts in turn) into the power of each band.

    The bands: all but the mean; the envelope's; three equal slices clear of hum and the anti-alias filter.
    """
    cycles = np.repeat(fft.rfftfreq(width), 2)[:, None]
    lows = np.array([TINY, min(1 / 8, ENVELOPE_EDGE_HZ / rate_hz), 0.05, 0.15, 0.25])
    highs = np.array([1, 1, 0.15, 0.25, 0.35])
    return ((cycles >= lows) & (cycles < highs)) * np.float32(2 / width**2)
