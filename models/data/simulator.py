"""What an accelerometer on a bearing housing feels, from physics.

A defect strikes once per passage, with slip and jitter, harder inside the load zone. Strikes, knocks
and rolling noise all ring the housing's resonances (McFadden & Smith, J. Sound Vib. 96, 1984). Shaft,
gear and mains tones and the sensor's own noise are added to that.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from models.base.arrays import Samples
from models.signal.kinematics import defect_orders

TAU = 2 * np.pi
RING_S = 0.02  # the slowest resonance has died away by then
PASSBAND = 0.45  # of the sample rate; the sensor's anti-alias filter removes what lies above


@dataclass(frozen=True)
class Machine:
    """Levels are RMS in g at the nominal speed. The default bearing is a 6205."""

    rpm: float = 1797.0
    elements: int = 9
    ratio: float = 0.2034  # element over pitch diameter
    slip: float = 0.004  # how far the cage lags
    jitter: float = 0.005  # scatter of the interval between strikes
    resonances: tuple[tuple[float, float], ...] = ((900.0, 8.0), (3100.0, 14.0))  # (Hz, quality factor)
    rolling_g: float = 0.05
    rub: float = 0.1  # how deeply each shaft turn modulates the rolling noise
    shaft_g: tuple[float, ...] = (0.015, 0.008, 0.004)  # 1×, 2×, ...
    gear_teeth: int = 23
    gear_g: float = 0.0
    mains_hz: float = 50.0
    hum_g: float = 0.001
    sensor_noise_g: float = 0.001
    knocks_per_s: float = 0.0

    @property
    def orders(self) -> dict[str, float]:
        return defect_orders(self.elements, self.ratio)


def random_machine(rng: np.random.Generator) -> Machine:
    """A plausible machine between 600 and 3,600 rpm; change its fields with `dataclasses.replace`."""

    def spread(low: float, high: float) -> float:
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    rolling_g = spread(0.02, 0.5)
    return Machine(
        rpm=spread(600, 3600),
        elements=int(rng.integers(7, 18)),
        ratio=rng.uniform(0.12, 0.28),
        slip=rng.uniform(0, 0.012),
        jitter=spread(0.002, 0.015),
        resonances=tuple((spread(500, 5500), spread(4, 25)) for _ in range(rng.integers(2, 6))),
        rolling_g=rolling_g,
        rub=rng.uniform(0, 0.4),
        shaft_g=tuple(rolling_g * spread(0.05, 1.5) / (1 + k) for k in range(rng.integers(1, 7))),
        gear_teeth=int(rng.integers(15, 60)),
        gear_g=rolling_g * spread(0.1, 3) * (rng.random() < 0.5),
        mains_hz=float(rng.choice([50, 60])),
        hum_g=rolling_g * spread(0.005, 0.1),
        sensor_noise_g=rolling_g * spread(0.01, 0.08),
        knocks_per_s=spread(0.01, 0.5) * (rng.random() < 0.5),
    )


class Simulator:
    """One sensor's stream. Successive blocks join without a seam, whatever changes between them."""

    def __init__(self, machine: Machine, rate_hz: float, seed: int | np.random.Generator = 0) -> None:
        self.machine = machine
        self.rate_hz = rate_hz
        self._rng = np.random.default_rng(seed)
        self._ring = _ring(machine.resonances, rate_hz)
        self._tail = np.zeros(len(self._ring) - 1, np.float32)
        self._phases = self._rng.random(len(machine.shaft_g))
        self._turns = self._rng.uniform(0, 100)
        self._mains_cycles = self._rng.random()
        self._next_strike = 0.0  # in shaft turns
        self._strikes = 0

    def block(
        self,
        count: int,
        fault: str | None = None,
        severity: float = 1.0,
        rpm: float | None = None,
        load: float = 1.0,
    ) -> Samples:
        """The next `count` samples, in g.

        `fault` is inner, outer, ball or cage. `severity` is the RMS of its strikes over that of the rolling
        noise: 0.3 is faint, 1 clear and 3 severe. `rpm` defaults to nominal, and 0 is a stopped machine.
        """
        machine, rng = self.machine, self._rng
        speed = 1.0 if rpm is None else rpm / machine.rpm
        step = speed * machine.rpm / 60 / self.rate_hz
        turns = self._turns + step * np.arange(count)
        level_g = machine.rolling_g * speed * load**0.5

        force = rng.standard_normal(count, np.float32) * (1 + machine.rub * _wave(turns))
        if fault and step:
            self._strike(force, fault, severity, step)
        knocks = rng.integers(count, size=rng.poisson(machine.knocks_per_s * count / self.rate_hz))
        force[knocks] += rng.uniform(20, 150, len(knocks))
        samples = self._resonate(force * np.float32(level_g))

        for order, (shaft_g, phase) in enumerate(zip(machine.shaft_g, self._phases, strict=True), 1):
            samples += shaft_g * speed**2 * 2**0.5 * _wave(order * turns + phase)
        for order in (machine.gear_teeth, 2 * machine.gear_teeth):
            if machine.gear_g and order * step < PASSBAND:
                gear_g = machine.gear_g * speed * load * machine.gear_teeth / order
                samples += gear_g * 2**0.5 * _wave(order * turns) * (1 + 0.3 * _wave(turns))
        mains = self._mains_cycles + machine.mains_hz / self.rate_hz * np.arange(count + 1)
        samples += machine.hum_g * (_wave(mains[:-1]) + _wave(2 * mains[:-1]))
        samples += machine.sensor_noise_g * rng.standard_normal(count, np.float32)

        self._turns += step * count
        self._mains_cycles = mains[-1] % 1
        return samples

    def _strike(self, force: Samples, fault: str, severity: float, step: float) -> None:
        machine = self.machine
        orders = {name: order * (1 - machine.slip) for name, order in machine.orders.items()}
        orders["inner"] = machine.elements - orders["outer"]
        start = max(self._next_strike, self._turns)
        end = self._turns + step * len(force)
        enough = int(1.2 * max(end - start, 0) * orders[fault]) + 2
        intervals = (1 + machine.jitter * self._rng.standard_normal(enough)) / orders[fault]
        at = start + np.concatenate([[0], np.cumsum(intervals)])
        self._next_strike = at[at >= end][0]
        at = at[at < end]

        size = 1 + 0.15 * self._rng.standard_normal(len(at))
        if fault in ("inner", "ball"):  # the defect is carried through the load zone
            angle = at * (1 if fault == "inner" else orders["cage"])
            size *= 1.63 * (0.15 + 0.85 * (0.5 + 0.5 * _wave(angle)) ** 1.5)  # 1.63 keeps the RMS at 1
        if fault == "ball":  # every other strike is on the inner race, further from the sensor
            size *= np.where((self._strikes + np.arange(len(at))) % 2, 0.8, 1.17)
        self._strikes += len(at)
        index = np.minimum((at - self._turns) / step, len(force) - 1).astype(int)
        force[index] += severity * size / np.sqrt(orders[fault] * step)

    def _resonate(self, force: Samples) -> Samples:
        length = len(force) + len(self._tail)
        size = fft.next_fast_len(length, real=True)
        response: Samples = fft.irfft(fft.rfft(force, size) * fft.rfft(self._ring, size), size)[:length]
        response[: len(self._tail)] += self._tail
        self._tail = response[len(force) :].copy()
        return response[: len(force)]


def _wave(cycles: NDArray[np.floating]) -> Samples:
    """A cosine; the phase is wrapped first, so that float32 holds it in a stream of any length."""
    wave: Samples = np.cos(TAU * (cycles - np.floor(cycles)).astype(np.float32))
    return wave


def _ring(resonances: tuple[tuple[float, float], ...], rate_hz: float) -> Samples:
    """The housing's impulse response, with unit energy."""
    time_s = np.arange(max(int(RING_S * rate_hz), 2)) / rate_hz
    ring = np.zeros(len(time_s))
    ring[0] = 0.3  # the direct path, which is all that a sensor too slow for the resonances sees
    for hz, quality in resonances:
        if hz < PASSBAND * rate_hz:
            mode = np.exp(-np.pi * hz / quality * time_s) * np.sin(TAU * hz * time_s)
            ring += mode / np.linalg.norm(mode)
    return (ring / np.linalg.norm(ring)).astype(np.float32)
