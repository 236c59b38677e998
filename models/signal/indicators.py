"""The few numbers that sum up a capture. Every capture pays for these, so each pass over it counts."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct
from scipy import fft

from models.base.arrays import Samples
from models.signal.tones import Spectral, Spectrum

BLOCKS = 8  # "typical" values are medians over the blocks of a capture, so that a knock doesn't move them
MIN_SAMPLES = 16 * BLOCKS
ENVELOPE_EDGE_HZ = 2000  # or an eighth of the sample rate, where that is lower
FLAT_BLOCK = 64  # samples; fewer may be equal by chance
ROUNDING = 1e-13  # the power that float32 leaves of a constant, relative to the capture's range
STEADY = 0.05  # a level that changes by less than this share has stayed the same
TINY = 1e-20


class Indicators(Struct, frozen=True):
    """Levels are in the samples' unit, without their mean."""

    rms: float
    peak: float
    kurtosis: float  # 3 for Gaussian noise
    typical_rms: float
    typical_kurtosis: float
    step_kurtosis: float  # typical, of the steps between samples, in which strong tones hide no impacts
    envelope: float  # typical RMS of the band in which impacts ring
    has_flat_block: bool
    spectral: Spectral

    @property
    def decibels(self) -> list[float]:
        """Typical RMS, envelope level and kurtosis. A kurtosis under 3 only tells of tones."""
        values = (self.typical_rms, self.envelope, max(self.typical_kurtosis, 3))
        return [20 * math.log10(value) for value in values]

    def fields(self, unit_known: bool) -> dict[str, float]:
        """By their names in InfluxDB."""
        unit = "_g" if unit_known else ""
        fields = {f"rms{unit}": self.rms, f"peak{unit}": self.peak, f"envelope{unit}": self.envelope}
        if unit_known and self.spectral.whole_band:
            fields["velocity_mm_s"] = self.spectral.velocity
        return {**fields, "crest": self.peak / self.rms, "kurtosis": self.kurtosis}


def measure(
    samples: Samples,
    rate_hz: float,
    peak_to_peak: float,
    velocity_low_hz: float,
    earlier: Indicators | None = None,
) -> Indicators:
    """Of at least MIN_SAMPLES finite samples that are not all equal. A few at the end may be left out.

    The spectrum costs as much as all the rest. If the levels are those of an `earlier` capture, so is that.
    """
    width = fft.prev_fast_len(len(samples) // BLOCKS, real=True)
    signal = samples[: BLOCKS * width] - samples[: BLOCKS * width].mean()
    signal *= np.float32(1 / peak_to_peak)  # keeps fourth powers within float32, in any unit
    blocks = signal.reshape(BLOCKS, width)
    second, fourth, highest = _moments(blocks)
    step_second, step_fourth, _ = _moments(blocks[:, 1:] - blocks[:, :-1])
    spectra = fft.rfft(blocks).view(np.float32)
    whole, envelopes = (np.square(spectra, out=spectra) @ _band_sums(width, rate_hz)).T.tolist()
    power = sum(second) / BLOCKS + TINY
    rms, envelope = (peak_to_peak * math.sqrt(_median(each) + TINY) for each in (second, envelopes))
    if earlier and max(abs(rms / earlier.typical_rms - 1), abs(envelope / earlier.envelope - 1)) < STEADY:
        spectral = earlier.spectral
    else:
        spectral = Spectrum.of(signal, rate_hz).summary(peak_to_peak, velocity_low_hz)
    return Indicators(
        rms=peak_to_peak * math.sqrt(power),
        peak=peak_to_peak * math.sqrt(highest),
        kurtosis=sum(fourth) / BLOCKS / power**2,
        typical_rms=rms,
        typical_kurtosis=_typical_kurtosis(second, fourth),
        step_kurtosis=_typical_kurtosis(step_second, step_fourth),
        envelope=envelope,
        has_flat_block=width >= FLAT_BLOCK and min(whole) < ROUNDING,
        spectral=spectral,
    )


def _moments(blocks: Samples) -> tuple[list[float], list[float], float]:
    """Each block's mean square and mean fourth power, and the highest square of all."""
    squares, width = np.square(blocks), blocks.shape[1]
    second, fourth = np.vecdot(blocks, blocks) / width, np.vecdot(squares, squares) / width
    return second.tolist(), fourth.tolist(), float(squares.max())


def _typical_kurtosis(second: list[float], fourth: list[float]) -> float:
    return _median([m4 / (m2 + TINY) ** 2 for m2, m4 in zip(second, fourth, strict=True)])


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]


@lru_cache(maxsize=8)
def _band_sums(width: int, rate_hz: float) -> Samples:
    """Sums a block's squared spectrum (real and imaginary parts in turn) into the power of two bands.

    The first is all but the mean, and the second is the envelope's.
    """
    cycles = np.repeat(fft.rfftfreq(width), 2)[:, None]
    return (cycles >= np.array([TINY, min(1 / 8, ENVELOPE_EDGE_HZ / rate_hz)])) * np.float32(2 / width**2)
