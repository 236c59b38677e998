"""Sound machines through days of plant life, for tests and benchmarks."""

from dataclasses import replace

import numpy as np

from models.data.recordings import Recording
from models.data.simulator import Simulator, random_machine

MOST_MM_S = 4.0  # at the nominal speed; a rougher machine is rightly in ISO zone C
SENSORS = (3200, 2), (12800, 1), (25600, 0.64), (25600, 0.1)  # rate, and seconds in a burst


def sound_machine(rng):
    machine = random_machine(rng)
    lines = np.fft.rfft(Simulator(machine, 3200).block(6400))[4:2000] / np.arange(2, 1000, 0.5)
    scale = min(1, MOST_MM_S / (9806.65 / (2 * np.pi) * 2**0.5 * np.linalg.norm(lines) / 6400))
    levels = {
        name: scale * getattr(machine, name) for name in ("rolling_g", "gear_g", "hum_g", "sensor_noise_g")
    }
    return replace(machine, shaft_g=tuple(scale * g for g in machine.shaft_g), **levels)


def shifts(rng, measured):
    """For each 8-hour shift, the speed as a share of nominal, and the load. Some shifts stand still."""
    speeds = rng.uniform(0.4, 1.1, 3) if measured else rng.uniform(0.94, 1.06, 3)
    while True:
        yield rng.choice(speeds) * (rng.random() > 0.15), rng.uniform(0.5, 1.3)


def hourly_bursts(rng, machine, days, measured):
    rate_hz, seconds = SENSORS[rng.integers(len(SENSORS))]
    simulator, duties = Simulator(machine, rate_hz, rng), shifts(rng, measured)
    for hour in range(24 * days):
        if hour % 8 == 0:
            speed, load = next(duties)
        rpm = float(machine.rpm * speed * rng.normal(1, 0.003))
        samples = simulator.block(int(rate_hz * seconds), rpm=rpm, load=load * rng.normal(1, 0.05))
        yield f"hour {hour}", Recording(samples + np.float32(1), rate_hz, rpm if measured else None, "g", "")
