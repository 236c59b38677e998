"""What a capture's plain spectrum shows: its tones, mains hum, colour and velocity."""

import math
from functools import lru_cache

import numpy as np
from msgspec import Struct
from scipy import fft

from models.base.arrays import Samples
from models.signal.envelope import LANES, TINY, Bins, hann

G_MM_S2 = 9806.65
VELOCITY_TOP_HZ = 1000  # ISO 20816-3
PASSBAND = 0.45  # of the sample rate; above it, a sensor's anti-alias filter has cut in
FIRST_BIN = 2  # lower bins hold what the window leaks from the mean
LOWEST_TONE_HZ = 4  # below it, a sensor's own drift passes for lines
TONES_TOP_HZ = 2000  # shafts, vanes and most gear meshes lie below
PROMINENCE = 30  # times the median power around it; noise reaches this in one bin of a billion
FLOOR_BINS = 64
MOST_TONES = 12
MAINS_HZ = (50, 60)
MAINS_DRIFT = 0.004  # a grid stays within 0.2 Hz of 50 Hz
HUM_HARMONICS = (1, 2, 3)
WHITE_SLICES = (0.05, 0.15, 0.25, 0.35)  # of the sample rate: clear of hum and of the anti-alias filter
WHITE_SPREAD = 1.5  # between the strongest and weakest slice, before allowing for their scatter
CACHED_SAMPLES = 1 << 18  # the twiddles of longer captures would hold too much memory

Tone = tuple[float, float]  # frequency in Hz, and RMS


class Spectral(Struct, frozen=True):
    """What is read from a spectrum. Levels are in the samples' unit."""

    velocity: float  # RMS in mm/s, if the unit is g
    whole_band: bool  # the capture is long and fast enough to hold the velocity's whole band
    tones: list[Tone]
    hums: list[Tone]  # at each mains frequency, the stronger first
    white: bool


class Spectrum(Struct, frozen=True):
    bin_hz: float
    power: Samples  # of each bin; the bins of a band add up to its mean square

    @classmethod
    def of(cls, centred: Samples, rate_hz: float) -> "Spectrum":
        """`centred` has no mean, and a length that suits the FFT and is a multiple of LANES."""
        lines = _magnitudes(centred * hann(len(centred)))
        lines *= np.float32(math.sqrt(2 / 0.375) / len(centred))  # a Hann window keeps 3/8 of the power
        return cls(rate_hz / len(centred), np.square(lines, out=lines))

    def summary(self, scale: float, velocity_low_hz: float) -> Spectral:
        """For samples that were divided by `scale`."""
        velocity, whole_band = self.velocity(velocity_low_hz)
        tones, hums = ([(hz, scale * rms) for hz, rms in lines] for lines in (self.tones(), self.hums()))
        return Spectral(scale * velocity, whole_band, tones, hums, self.is_white())

    def velocity(self, low_hz: float) -> tuple[float, bool]:
        """RMS velocity in mm/s, for samples in g, and whether the capture holds all of `low_hz` to 1 kHz."""
        wanted = math.ceil(low_hz / self.bin_hz - 1e-6), int(VELOCITY_TOP_HZ / self.bin_hz)
        first, last = max(wanted[0], FIRST_BIN), min(wanted[1], int(2 * PASSBAND * len(self.power)))
        bins = np.arange(first, last + 1, dtype=np.float32)
        mean_square = float(self.power[first : last + 1] @ (1 / np.square(bins)))
        whole = low_hz >= FIRST_BIN * self.bin_hz and last == wanted[1]
        return G_MM_S2 * math.sqrt(mean_square) / (2 * math.pi * self.bin_hz), whole

    def tones(self) -> list[Tone]:
        """The lines with the largest displacement, largest first, which puts a shaft's before a defect's.

        Those of the mains are left out.
        """
        count = min(int(TONES_TOP_HZ / self.bin_hz) + FLOOR_BINS, len(self.power) - 1) // FLOOR_BINS
        blocks = self.power[: count * FLOOR_BINS].reshape(count, FLOOR_BINS)
        medians = np.sort(blocks)[:, FLOOR_BINS // 2, None]
        bins = np.flatnonzero(blocks > PROMINENCE * medians + TINY)
        bins = bins[bins >= max(FIRST_BIN, LOWEST_TONE_HZ / self.bin_hz)]
        left, top, right = np.sqrt(self.power[bins + np.array([[-1], [0], [1]])])
        hz = (bins + 2 * (right - left) / (left + 2 * top + right)) * self.bin_hz  # exact for a Hann window
        rms = np.sqrt(left**2 + top**2 + right**2)
        wanted = (top > left) & (top >= right)
        for mains_hz in MAINS_HZ:
            wanted &= abs(hz - np.rint(hz / mains_hz) * mains_hz) > MAINS_DRIFT * hz + 0.1 * self.bin_hz
        strongest = np.argsort(hz[wanted] ** 2 / rms[wanted])[:MOST_TONES]
        return list(zip(hz[wanted][strongest].tolist(), rms[wanted][strongest].tolist(), strict=True))

    def hums(self) -> list[Tone]:
        """Each mains frequency with the RMS around its first harmonics, the stronger first.

        A machine's tone that lies as close counts too, since hum could hide under it.
        """

        def rms_around(mains_hz: float) -> float:
            bins: set[int] = set()
            for harmonic in HUM_HARMONICS:
                centre = harmonic * mains_hz / self.bin_hz
                reach = 2 + MAINS_DRIFT * centre  # a Hann window spreads a line over two bins each way
                bins.update(range(math.ceil(centre - reach), min(int(centre + reach) + 1, len(self.power))))
            return math.sqrt(self.power[[each for each in bins if each >= 0]].sum())

        return sorted(((mains_hz, rms_around(mains_hz)) for mains_hz in MAINS_HZ), key=lambda hum: -hum[1])

    def is_white(self) -> bool:
        """A sensor's own noise is white. A turning machine's vibration seldom is."""
        width = int(2 * (WHITE_SLICES[1] - WHITE_SLICES[0]) * len(self.power))
        starts = [int(2 * edge * len(self.power)) for edge in WHITE_SLICES[:-1]]
        slices = [float(self.power[start : start + width].sum()) for start in starts]
        return max(slices) < (WHITE_SPREAD + 8 / math.sqrt(width)) * min(slices)  # few bins scatter more


def _magnitudes(signal: Samples) -> Samples:
    """`abs(rfft(signal))[:-1]`, in half the time, from LANES interleaved transforms (Cooley & Tukey)."""
    width = len(signal) // LANES
    parts = fft.rfft(signal.reshape(width, LANES).T)
    parts *= (_twiddles if len(signal) < CACHED_SAMPLES else _twiddles.__wrapped__)(width)
    rows = np.abs(fft.fft(parts, axis=0, overwrite_x=True))  # row q, column k is bin q × width + k
    mirrored = rows[: LANES // 2 - 1 : -1, (width - 1) // 2 : 0 : -1]  # a real signal's spectrum is symmetric
    return np.concatenate([rows[: LANES // 2], mirrored], axis=1).ravel()


@lru_cache(maxsize=32)
def _twiddles(width: int) -> Bins:
    turns = np.outer(np.arange(LANES), np.arange(width // 2 + 1)) / (LANES * width)
    angles = (-2 * np.pi * turns).astype(np.float32)
    return np.asarray(np.cos(angles) + 1j * np.sin(angles), np.complex64)
