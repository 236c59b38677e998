"""Signals, and two ways to have them judged: as a recording alone, or as bursts to the core."""

from dataclasses import replace

import numpy as np
from scipy.signal import butter, resample_poly, sosfilt

from models.data.recordings import Recording
from models.data.simulator import Machine, Simulator
from monitor.config.loading import config_from_options
from monitor.service.offline import Analyst
from tests.core import RATE, Rig

PUMP = Machine(rpm=1480)
KNOWN = {"rpm": 1480, "bearing_type": "6205"}
NEIGHBOUR = Machine(rpm=1120, resonances=((600, 5), (1900, 9)))


def alone(samples, rate=RATE, unit="g", measured_rpm=None, model="none", **sensor):
    analyst = Analyst(config_from_options({"model": model, "sensors": [sensor]}))
    return analyst.alone("file", Recording(np.asarray(samples, np.float32), rate, measured_rpm, unit, ""))


class Signals:
    """Each call gives new samples: by default 2 s of the pump."""

    def __init__(self, machine=PUMP, seconds=2.0, seed=0):
        self.rng, self.count = np.random.default_rng(seed), round(seconds * RATE)
        self._own, self._neighbour = Simulator(machine, RATE, self.rng), Simulator(NEIGHBOUR, RATE, self.rng)

    def sound(self, gain=1, **keys):
        return np.float32(gain) * self._own.block(self.count, **keys)

    def faulty(self, severity=3, element="outer", **keys):
        return self._own.block(self.count, element, severity, **keys)

    def noise(self, rms):
        return self.rng.normal(0, rms, self.count).astype(np.float32)

    def hum(self, rms=0.05):
        cycles = 50 * np.arange(self.count) / RATE + self.rng.random()
        return (rms * 2**0.5 * np.sin(2 * np.pi * cycles)).astype(np.float32) + self.noise(0.001)

    def neighbour(self, rms):
        return scaled(self._neighbour.block(self.count), rms)

    def rough(self, rms, gain=1):
        """Smooth high-frequency noise, as from lost lubrication, on top of the running machine."""
        return self.sound(gain) + scaled(filtered(self.noise(1), 2500, "high"), rms)

    def smeared(self, rms):
        """A bearing's last stage: strikes at random times, on top of the running machine."""
        force = self.rng.standard_normal(self.count) * (self.rng.random(self.count) < 0.01)
        ring = np.exp(-np.arange(60) / 12) * np.sin(np.arange(60) * 1.6)
        return self.sound() + scaled(np.convolve(force, ring, "same"), rms)


def cracked_tooth(machine, ratio, severity, rng, seconds=2):
    """A sound bearing beside a gear that turns `ratio` times as fast, and strikes once a turn."""
    samples = Simulator(machine, RATE, rng).block(seconds * RATE)
    turns = rng.random() + ratio * machine.rpm / 60 * np.arange(len(samples)) / RATE
    force = np.diff(np.floor(turns), prepend=0) * rng.normal(1, 0.1, len(samples))
    lag_s = np.arange(200) / RATE
    ring = np.exp(-lag_s / rng.uniform(0.0005, 0.003)) * np.sin(2 * np.pi * rng.uniform(800, 5000) * lag_s)
    return samples + scaled(np.convolve(force, ring, "same"), severity * machine.rolling_g)


def scaled(samples, rms):
    return (samples * rms / samples.std()).astype(np.float32)


def filtered(samples, edge_hz, kind):
    return sosfilt(butter(8, edge_hz, kind, fs=RATE, output="sos"), samples).astype(np.float32)


def resampled(samples, up, down):
    return resample_poly(samples, up, down).astype(np.float32)


def louder(gain):
    """The pump, with everything in it that much stronger but its shaft's tones."""
    return replace(PUMP, rolling_g=gain * PUMP.rolling_g)


class Bursts(Rig):
    """A core with no classifier, and one sensor that sends a burst every hour."""

    def __init__(self, sensor=KNOWN, classifier=None):
        self.sensor = sensor
        super().__init__(classifier, sensors=[sensor])

    def send(self, count, make, **keys):
        """Returns the state after each burst."""
        states = []
        for _ in range(count):
            self.burst(make(), **keys)
            states.append(self.health.state)
        return states

    def restart(self, **changes):
        self.sensor = {**self.sensor, **changes}
        self.reload(sensors=[self.sensor])
