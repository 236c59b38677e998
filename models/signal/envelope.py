"""Squared-envelope spectra of a capture, band by band (Randall & Antoni, MSSP 25, 2011).

Slip makes most defects' vibration random, so the main view cuts every tone down to the noise around it,
and whitens what is left. That would erase a defect that strikes like clockwork, so a second view cuts
only the tones that stand alone, as those of shafts, gears and the mains do. In both, a knock is cut down
to the size of a typical turn's peak.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy import fft

from models.base.arrays import Samples
from models.signal.drift import find_sweep, straighten

PAD = 2  # points per bin, so that a line between two bins keeps its height
LOW_ORDERS = 12  # shaft tones and direct ball-pass vibration fill the spectrum below this order
LOWEST_BAND_HZ = 500  # housings ring above this
TREBLE_HZ = 700  # even the slowest sensor that can show health passes this
TONE = 4  # times the noise around it; 98% of noise bins are lower
IMPULSIVE = 1.3  # variance of the squared envelope over its squared mean, which is 1 for Gaussian noise
CALM_SAMPLES = 2000  # enough for a median to within a few percent
LEAST_CALM = 0.2  # below it, the noise between impacts is mostly their own tails
LANES = 8  # transforms that SciPy runs side by side in a CPU's vector registers
FEW_POINTS = 8192  # more are seldom wanted, and their twiddles would hold too much memory
PLAIN_VIEWS = 2  # the first bands of the spectra; the rest are whitened
TINY = np.float32(1e-20)

Bins = NDArray[np.complex64]


class _View(NamedTuple):
    first_bin: int
    bins: Bins
    weight: float
    tonal: float = 0.0


class Spectra(Struct, frozen=True):
    """Arrays are (band, point); point k lies at k × `step_hz`. The last, and any out of reach, are zero."""

    step_hz: float
    bands_hz: list[tuple[float, float]]
    weight: Samples  # (band,) up to 1; less for a band that holds little of the vibration
    tonal: Samples  # (band,) the share of its power that is in regular lines
    variance: Samples  # (band,) of the squared envelope over its mean; 1 for Gaussian noise
    calm: Samples  # (band,) the share of its power that is steady noise, and not impacts
    ratio: Samples  # power over `floor`
    floor: Samples  # the mean power of the noise, where 1 is a swing of the squared envelope by its own mean
    treble: float  # the share of the signal's power that lies above TREBLE_HZ
    tones: Samples  # (point,) the plain spectrum's power over its own floor


def envelope_spectra(
    samples: Samples, rate_hz: float, shaft_hz: float, order: float, top_hz: float
) -> Spectra:
    """Spectra up to `top_hz`, for defects that strike up to `order` times a turn.

    The samples must be finite, not constant, and span several turns of at least 16 samples.
    """
    signal = _centred(samples[: fft.prev_fast_len(len(samples), real=True)])
    bin_hz = rate_hz / len(signal)
    turns = shaft_hz / bin_hz
    points = PAD * int(min(top_hz, rate_hz / 2) / bin_hz)
    floor_width = int(PAD * max(2 * turns, 60))

    spectrum = fft.rfft(signal)
    low = int(min(LOW_ORDERS * turns, len(spectrum) / 4))
    views = _views(spectrum[low:], low, turns, order, LOWEST_BAND_HZ / bin_hz)
    power = np.zeros((len(views), points), np.float32)
    floor, (variance, calm) = np.zeros_like(power) + TINY, np.zeros((2, len(views)), np.float32)
    sweep = 0.0
    for band, (_, bins, *_) in enumerate(views):
        reach = min(points - 1, PAD * len(bins) * 2 // 3)
        least = len(bins) + reach // PAD + 2  # leaves no alias within reach
        size = LANES * fft.next_fast_len(-(-least // LANES), real=True)
        envelope = _squared(fft.ifft(bins, size))
        _cut_knocks(envelope, max(int(size / turns), 1))
        swing = envelope * (size / (envelope.sum() + TINY)) - 1
        variance[band] = swing @ swing / size
        some = np.sort(swing[:: size // CALM_SAMPLES + 1])
        calm[band] = (1 + some[len(some) // 2]) / np.log(2)
        if band == 0 and variance[band] > IMPULSIVE:
            sweep = find_sweep(swing, turns, order)
        power[band, :reach] = line_power(straighten(swing, sweep) if sweep else swing, reach)
        floor[band, :reach] = noise_floor(power[band, :reach], floor_width)
    tones = line_power(straighten(signal, sweep) if sweep else signal, points)
    tones[-1], treble = 0, spectrum[int(TREBLE_HZ / bin_hz) :]
    return Spectra(
        step_hz=bin_hz / PAD,
        bands_hz=[(view.first_bin * bin_hz, (view.first_bin + len(view.bins)) * bin_hz) for view in views],
        weight=np.array([view.weight for view in views], np.float32),
        tonal=np.array([view.tonal for view in views], np.float32),
        variance=variance,
        calm=calm.clip(LEAST_CALM, 1),
        ratio=power / floor,
        floor=floor,
        treble=float(np.vdot(treble, treble).real / np.vdot(spectrum, spectrum).real),
        tones=tones / noise_floor(tones, floor_width),
    )


@lru_cache(maxsize=32)
def _short_hann(count: int) -> Samples:
    return np.square(np.sin(np.linspace(0, np.pi, count, endpoint=False, dtype=np.float32)))


def hann(count: int) -> Samples:
    """The periodic Hann window. Read-only: the short ones are shared."""
    return (_short_hann if count < 2**17 else _short_hann.__wrapped__)(count)


def _centred(samples: Samples) -> Samples:
    signal: Samples = samples - samples.mean()
    signal /= np.abs(signal).max() + TINY
    edge = len(signal) // 100
    fade = hann(2 * edge)  # else the jump from the last sample to the first is a knock
    signal[:edge] *= fade[:edge]
    signal[len(signal) - edge :] *= fade[edge:]
    return signal


def _views(spectrum: Bins, first: int, turns: float, order: float, lowest: float) -> list[_View]:
    """The bands to demodulate. `spectrum` begins at bin `first`."""
    power = _squared(spectrum) + TINY
    noise = noise_floor(power, int(4 * turns))
    random = np.minimum(power, TONE * noise)
    regular = np.maximum(random, np.minimum(power, _typical_peak(power, int(1.1 * order * turns))))
    whitened, plain = spectrum * np.sqrt(random / power / noise), spectrum * np.sqrt(regular / power)

    whole, octaves, stop = slice(0, len(spectrum)), [], float(first + len(spectrum))
    while stop / 2 >= max(3 * order * turns, lowest, first):
        octaves.append(slice(int(stop / 2) - first, int(stop) - first))
        stop /= 2**0.5
    octaves = octaves or [whole]

    def share(energy: Samples, band: slice) -> float:
        return float((energy[band].sum() / energy.sum()) ** 0.25)

    def plain_view(band: slice) -> _View:
        tonal = 1 - float(random[band].sum() / regular[band].sum())
        return _View(first + band.start, plain[band], share(regular, band), tonal)

    loudest = max(octaves, key=lambda band: float(regular[band].sum()))
    whitened_views = [_View(first + band.start, whitened[band], share(random, band)) for band in octaves]
    return [plain_view(whole), plain_view(loudest), *whitened_views]


def _typical_peak(power: Samples, stretch: int) -> Samples:
    """A defect leaves a line in every stretch as wide as its strike rate; a lone tone is far above this."""
    stretch = max(min(stretch, len(power) // 4), 1)
    peaks = np.maximum.reduceat(power, np.arange(0, len(power), stretch))
    last = len(peaks) - 1  # the median of seven, reflected at both ends
    typical = np.sort(peaks[last - abs(last - abs(np.arange(len(peaks))[:, None] + np.arange(-3, 4)))])[:, 3]
    return np.repeat(typical, stretch)[: len(power)]


def _cut_knocks(envelope: Samples, turn: int) -> None:
    peaks = np.sort(np.maximum.reduceat(envelope, np.arange(0, len(envelope), turn)))
    np.minimum(envelope, peaks[len(peaks) * 3 // 4], out=envelope)  # a cage strikes in over 1 turn in 4


def line_power(signal: Samples, points: int | None = None) -> Samples:
    """The squared amplitude of each sinusoid in the signal, at PAD points per bin."""
    size, lanes = PAD * len(signal), math.gcd(len(signal), LANES)
    while lanes > 1 and points and points > size // lanes:
        lanes //= 2
    windowed = signal * hann(len(signal))
    if points is None or points > FEW_POINTS or lanes == 1:
        lines = fft.rfft(windowed, size)[:points]
    else:  # the first points come quicker from interleaved transforms, run side by side (Cooley & Tukey)
        parts = fft.rfft(windowed.reshape(-1, lanes).T, size // lanes)
        if points > parts.shape[1]:  # a real signal's spectrum is symmetric
            parts = np.concatenate([parts, parts[:, -2:0:-1].conj()], 1)
        lines = (parts[:, :points] * _twiddles(size, lanes)[:, :points]).sum(0)
    return _squared(lines) * np.float32((4 / len(signal)) ** 2)


@lru_cache(maxsize=64)
def _twiddles(size: int, lanes: int) -> Bins:
    turns = np.outer(np.arange(lanes), np.arange(min(size // lanes, FEW_POINTS))) / size
    return np.asarray(np.exp(-2j * np.pi * turns), np.complex64)


def noise_floor(power: Samples, width: int) -> Samples:
    """The local mean of the noise, from its median, which lines don't move."""
    blocks = max(len(power) // width, 1)
    width = len(power) // blocks
    medians = np.sort(power[: blocks * width].reshape(blocks, width))[:, width // 2]
    means = medians * np.float32(1 / math.log(2)) + TINY
    floor = np.full_like(power, means[-1])  # level at the ends, and straight between the blocks' centres
    start, ramp = (width + 1) // 2, (np.arange(width, dtype=np.float32) + width % 2 / 2) / width
    floor[:start] = means[0]
    floor[start : start + (blocks - 1) * width] = (
        means[:-1, None] + (means[1:] - means[:-1])[:, None] * ramp
    ).ravel()
    return floor


def _squared(values: Bins) -> Samples:
    squared: Samples = np.square(np.abs(values))
    return squared
