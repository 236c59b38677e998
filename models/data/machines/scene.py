"""One capture while it is being made: the shaft's angle, the housing, and the ways to excite it.

Levels are RMS, as multiples of the rolling noise. Rates are orders: events per turn of the shaft.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from models.base.arrays import Samples

T = TypeVar("T")
Cycles = NDArray[np.float64]  # how many times something has happened by each sample
Response = NDArray[np.complex64]  # at each frequency of the capture's spectrum

TAU = 2 * np.pi
TINY = 1e-12


class Dice:
    """The draws that make a machine what it is."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def spread(self, low: float, high: float) -> float:
        """Even on a logarithmic scale."""
        return low * math.pow(high / low, self.rng.random())

    def whole(self, low: int, high: int) -> int:
        """Both ends included."""
        return int(self.between(low, high + 1))

    def one_of(self, options: Sequence[T]) -> T:
        return options[self.whole(0, len(options) - 1)]


class Scene:
    """`dice` decides what the machine is like, and `noise` all that differs from one capture to the next."""

    def __init__(
        self, dice: Dice, noise: np.random.Generator, rate_hz: float, count: int, shaft_hz: float
    ) -> None:
        self.dice, self.noise, self.rate_hz, self.count, self.shaft_hz = dice, noise, rate_hz, count, shaft_hz
        self.seconds: Cycles = np.arange(count) / rate_hz
        self.turns = self._turns()
        self._hz = fft.rfftfreq(count, 1 / rate_hz).astype(np.float32)
        self._spectrum = np.zeros(len(self._hz), np.complex64)
        self._direct = np.zeros(count, np.float32)
        self.housing = self.new_housing() + np.float32(dice.spread(0.02, 0.3))

    def new_housing(self) -> Response:
        """A few resonances, of which some may lie above the sensor's band."""
        dice, response = self.dice, np.zeros(len(self._hz), np.complex64)
        for _ in range(dice.whole(1, 4)):
            centre_hz = dice.spread(400, max(6000, 0.55 * self.rate_hz))
            detuning = np.float32(2 * dice.spread(3, 30)) * (self._hz / np.float32(centre_hz) - 1)
            response += np.float32(dice.spread(0.15, 1)) / (1 + 1j * detuning)
        return response

    def some_housing(self, own: float) -> Response:
        """With probability `own`, that of the rolling noise; otherwise another path to the sensor."""
        return self.housing if self.dice.chance(own) else self.new_housing()

    def hiss(self) -> Samples:
        return self.noise.standard_normal(self.count, np.float32)

    def texture(self, order: float) -> Samples:
        """Noise that repeats exactly."""
        pattern = self.dice.rng.standard_normal(int(self.rate_hz / (order * self.shaft_hz)) + 1, np.float32)
        places = (order * self.turns + self.noise.random()) % 1 * len(pattern)
        noise: Samples = pattern[places.astype(int)]
        return noise

    def wave(self, cycles: Cycles) -> Samples:
        """A cosine with a random phase."""
        phase = (cycles + self.noise.random()).astype(np.float32)
        wave: Samples = np.cos(np.float32(TAU) * phase)
        return wave

    def swell(self, cycles: Cycles, depth: float, harmonics: int = 1) -> Samples:
        """A smooth gain that repeats once a cycle."""
        gain = np.ones(self.count, np.float32)
        strongest = 1 if self.dice.chance(0.7) else self.dice.whole(1, harmonics)
        for harmonic in range(1, harmonics + 1):
            share = 1 if harmonic == strongest else self.dice.spread(0.1, 1)
            gain += np.float32(depth * share) * self.wave(harmonic * cycles)
        return np.maximum(gain, 0)

    def zone(self, cycles: Cycles, least: float = -0.7) -> Samples:
        """The load on a point that is carried round a bearing: from nearly even to a narrow arc."""
        load: Samples = np.maximum(np.float32(self.dice.between(least, 1.8)) + self.wave(cycles), 0)
        return load

    def moods(self, strength: float) -> Samples:
        """A gain that drifts at random, as a ball's defect turns into the track and out again."""
        knots = self.noise.standard_normal(int(self.turns[-1] / self.dice.spread(1.5, 15)) + 2)
        gains = np.exp(strength * knots)
        return np.interp(self.seconds, np.linspace(0, self.seconds[-1], len(knots)), gains).astype(np.float32)

    def strikes(self, cycles: Cycles, jitter: float = 0, scatter: float = 0.1, strikers: int = 0) -> Samples:
        """One impulse a cycle. `jitter` varies the intervals, as slip does, and `scatter` the sizes.

        `strikers` that take turns, as rolling elements do, each have a size and a place of their own.
        """
        count, noise = int(1.2 * cycles[-1]) + 3, self.noise
        walk, tremble, size = noise.standard_normal((3, count)) * [[jitter], [0.3 * jitter], [scatter]]
        if strikers:
            unlike = [[self.dice.spread(0.05, 0.7)], [self.dice.spread(0.002, 0.05)]]
            own = (self.dice.rng.standard_normal((2, strikers)) * unlike)[:, np.arange(count) % strikers]
            size, tremble = size + own[0], tremble + own[1]
        at = np.cumsum(1 + walk) + tremble - noise.random()
        inside = (at > cycles[0]) & (at < cycles[-1])
        return self._impulses(np.interp(at[inside], cycles, self.seconds), np.exp(size[inside]))

    def knocks(self, per_turn: float, scatter: float) -> Samples:
        """Impulses at random times."""
        count = self.noise.poisson(per_turn * self.turns[-1])
        sizes = np.exp(scatter * self.noise.standard_normal(count))
        return self._impulses(self.noise.uniform(0, self.seconds[-1], count), sizes)

    def rough(self, strikes: Samples, order: float) -> Samples:
        """Each strike becomes a burst of noise, as from a rough spall. It lasts up to a fifth of a cycle."""
        decay = max(self.dice.spread(0.005, 0.2) * self.rate_hz / (order * self.shaft_hz), 1)
        lag = 1 + np.complex64(1j * TAU * decay / self.rate_hz) * self._hz
        bursts: Samples = fft.irfft(fft.rfft(strikes) / lag, self.count) * self.hiss()
        return bursts

    def ring(self, force: Samples, housing: Response, level: float) -> None:
        spectrum = fft.rfft(force) * housing
        rms = 2**0.5 * np.linalg.norm(spectrum) / self.count
        self._spectrum += spectrum * np.float32(level / (rms + TINY))

    def add(self, signal: Samples, level: float) -> None:
        """What reaches the sensor without ringing the housing."""
        self._direct += np.float32(level) * signal

    def tone(self, order: float, level: float, gain: Samples | float = 1.0) -> None:
        if order * self.shaft_hz < 0.47 * self.rate_hz:
            self.add(self.wave(order * self.turns) * gain, 2**0.5 * level)

    def heard(self, top_hz: float) -> Samples:
        """Everything so far, through a sensor whose response falls off above `top_hz`."""
        lowpass = 1 / (1 + np.square(np.square(self._hz / np.float32(top_hz))))
        samples: Samples = fft.irfft(self._spectrum * lowpass, self.count) + self._direct
        return samples

    def _turns(self) -> Cycles:
        """The speed wanders a little in every capture, and sweeps in a few. Its mean is `shaft_hz`."""
        dice, length_s = self.dice, self.seconds[-1]
        sweep = dice.spread(0.003, 0.25) * dice.one_of((-1, 1)) * dice.chance(0.08)
        wander = dice.spread(5e-5, 0.01 if dice.chance(0.15) else 0.002)
        speed = 1 + sweep * (self.seconds / length_s - 0.5)
        speed += wander * self.wave(dice.spread(0.2, 3) * self.seconds / length_s)
        return np.cumsum(speed * (self.shaft_hz / self.rate_hz / speed.mean()))

    def _impulses(self, seconds: Cycles, sizes: Cycles) -> Samples:
        """Each is shared between the two samples around its time."""
        index, late = np.divmod(np.minimum(seconds * self.rate_hz, self.count - 1.001), 1)
        places = np.concatenate([index, index + 1]).astype(int)
        shares = np.concatenate([sizes * (1 - late), sizes * late])
        return np.bincount(places, shares, self.count).astype(np.float32)
