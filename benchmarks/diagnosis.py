"""Prints the figures of docs/diagnosis.md on whole lives:  python -m benchmarks.diagnosis [PART ...]

BEARINGWATCH_DATA names the folder of real recordings, with its records.csv. Everything runs with default
settings, but for the classifier. That is off for recordings, since it was trained on CWRU's, and for streams.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from models.data.simulator import Machine, Simulator
from monitor.config.loading import config_from_options
from monitor.domain.events import AlertChange, Health
from monitor.service.offline import Analyst, Result
from tests.core import Rig
from tests.real import femto_lives, ims_life
from tests.sound import hourly_bursts, shifts, sound_machine

RAISED = ("warning", "alarm")


def data() -> Path:
    return Path(
        os.environ.get("BEARINGWATCH_DATA") or sys.exit("set BEARINGWATCH_DATA to the recordings' folder")
    )


def analyst(model: str = "mcfcnn", **sensor: object) -> Analyst:
    return Analyst(config_from_options({"model": model, "sensors": [sensor]}))


def firsts(results: list[Result]) -> dict[str, str]:
    """The first file in each state."""
    found: dict[str, str] = {}
    for result in results:
        found.setdefault(" ".join(filter(None, [result.state, result.element])), result.file)
    return found


def lives() -> None:
    """Runs to failure: the first snapshot in each state"""
    setups = {
        "geometry": {"rpm": 2000, "bearing_type": "ZA-2115"},
        "speed only": {"rpm": 2000},
        "neither": {},
    }
    for title, sensor in setups.items():
        for bearing in range(4):
            results = list(analyst(**sensor).series(ims_life(data(), bearing), 4 * 600))
            print(f"  IMS, {title:11}bearing {bearing + 1}: {firsts(results)}; last {results[-1].state}")
    for name, (rpm, bursts) in femto_lives(data()).items():
        results = list(analyst(rpm=rpm).series(bursts, 20))
        print(f"  FEMTO {name}, of {len(bursts)}: {firsts(results)}; last {results[-1].state}")


def bursts(bearings: int = 40, days: int = 25, seed: int = 0) -> None:
    """Simulated sound bearings, with changes of speed and load, stops, knocks, gear tones and hum"""
    states: Counter[str] = Counter()
    ends: Counter[str] = Counter()
    alerts = 0
    for number, rng in enumerate(np.random.default_rng(seed).spawn(bearings)):
        machine, measured, raised, last = sound_machine(rng), number % 2 == 0, False, None
        judge = analyst(rpm=None if measured else machine.rpm, orders=machine.orders)
        for result in judge.series(hourly_bursts(rng, machine, days, measured), 3600):
            states[result.state] += 1
            if result.state != "stopped":
                was_raised, raised, last = raised, result.state in (*RAISED, "sensor_fault"), result
                if raised and not was_raised:
                    alerts += 1
                    print(f"  bearing {number}, {result.file}: {result.state}; {result.reason}")
        ends[last.state] += 1
        if last.state != "healthy":
            print(f"  bearing {number} ends {last.state}: {last.reason}")
    print(
        f"  {alerts} alerts in {bearings * days} bearing-days; "
        f"bursts: {dict(states)}; last running: {dict(ends)}"
    )


def streams(bearings: int = 4, hours: int = 48, seed: int = 0, rate_hz: int = 6400) -> None:
    """Simulated sound streams. Within a shift, the load changes at random, up to 2.2 times in RMS"""
    for number, rng in enumerate(np.random.default_rng(seed).spawn(bearings)):
        machine, measured = sound_machine(rng), number % 2 == 0
        rig = Rig(
            classifier=None, sensors=[{"rpm": machine.rpm, "orders": machine.orders if number < 2 else None}]
        )
        simulator, duties, gain = Simulator(machine, rate_hz, rng), shifts(rng, measured), 1.0
        for minute in range(60 * hours):
            if minute % 480 == 0:
                rpm = machine.rpm * next(duties)[0]
            if rng.random() < 0.1:
                gain = rng.uniform(0.45, 1)
            samples = simulator.block(60 * rate_hz, rpm=rpm) * np.float32(gain if rpm else 1)
            rig.stream(samples, rate=rate_hz, size=10 * rate_hz, rpm=rpm if measured else None)
        states = Counter(health.state for health in rig.of(Health) if health.indicators)
        alerts = [alert.reason for alert in rig.of(AlertChange)]
        print(
            f"  stream {number}, {hours} h: {len(alerts)} alerts {alerts[:2]}; "
            f"{dict(states)}; ends {rig.health.state}"
        )


def cost() -> None:
    """CPU time per second of a continuous 12 kHz stream, over ten minutes, from decoding to the verdict"""
    for fault in (None, "outer"):
        rig = Rig(classifier=None, sensors=[{"rpm": Machine().rpm, "bearing_type": "6205"}])
        samples, start = Simulator(Machine(), 12000).block(600 * 12000, fault), time.process_time()
        rig.stream(samples, size=24000)
        print(f"  {fault or 'healthy':8}{(time.process_time() - start) / 600 * 1e6:.0f} µs")


def run(*parts: Callable[[], None]) -> None:
    """The parts named on the command line, or else all."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"no part named {', '.join(unknown)}; choose from {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        print(f"{name}: {by_name[name].__doc__}", flush=True)
        by_name[name]()


if __name__ == "__main__":
    run(lives, bursts, streams, cost)
