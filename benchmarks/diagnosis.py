"""Prints the figures of docs/diagnosis.md:  python -m benchmarks.diagnosis [PART ...]

BEARINGWATCH_DATA names the folder of real recordings, with its records.csv. Everything runs with default
settings, but for the classifier. That is off for recordings, since it was trained on CWRU's, and for streams.
"""

import os
import sys
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from models.base.arrays import Samples
from models.data.simulator import Machine, Simulator
from monitor.config.geometry import orders_from_dimensions
from monitor.config.loading import config_from_options
from monitor.domain.events import AlertChange, Health
from monitor.service.offline import Analyst, Result
from tests.core import Rig
from tests.real import ELEMENTS, Record, femto_lives, ims_life, labelled
from tests.sound import hourly_bursts, shifts, sound_machine

RAISED = ("warning", "alarm")


def data() -> Path:
    return Path(
        os.environ.get("BEARINGWATCH_DATA") or sys.exit("set BEARINGWATCH_DATA to the recordings' folder")
    )


def analyst(model: str = "mcfcnn", **sensor: object) -> Analyst:
    return Analyst(config_from_options({"model": model, "sensors": [sensor]}))


def outcome(record: Record) -> str:
    result = analyst("none", rpm=record.rpm, orders=record.orders).alone(record.name, record.recording)
    if result.element:
        return "right" if result.element == record.condition else "wrong"
    return "flagged" if result.state in RAISED else result.state


def group_of(record: Record) -> str:
    rig = record.name.split("/")[0]
    if record.condition not in ELEMENTS:
        return f"{rig}, {record.condition}"
    if rig != "cwru":
        return f"{rig}, damaged"
    if record.orders["outer"] < 3.5:
        return "cwru, fan end"
    return "cwru, Y-graded" if record.grade.startswith("Y") else "cwru, P, N or ungraded"


def records() -> None:
    """Real recordings, each judged alone"""
    groups: dict[str, dict[str, list[str]]] = {}
    for record in labelled(data()) + labelled(data(), "more-records.csv"):
        groups.setdefault(group_of(record), {}).setdefault(outcome(record), []).append(Path(record.name).stem)
    for group, outcomes in sorted(groups.items()):
        counts = [
            f"{len(names)} {result}" + (f" ({' '.join(names)})" if result == "wrong" else "")
            for result, names in sorted(outcomes.items())
        ]
        print(f"  {group:25}{', '.join(counts)}")


def perturbations() -> dict[str, Callable[[Record], Record]]:
    rng = np.random.default_rng(0)

    def samples(change: Callable[[Samples], Samples]) -> Callable[[Record], Record]:
        return lambda record: replace(record, samples=change(record.samples))

    def speed(factor: float) -> Callable[[Record], Record]:
        return lambda record: replace(record, rpm=record.rpm * factor)

    def rate(rate_hz: int) -> Callable[[Record], Record]:
        def change(record: Record) -> Record:
            down = round(record.rate_hz / rate_hz)
            return replace(
                record, samples=resample_poly(record.samples, 1, down), rate_hz=record.rate_hz / down
            )

        return change

    def first(seconds: float) -> Callable[[Record], Record]:
        return lambda record: replace(record, samples=record.samples[: int(seconds * record.rate_hz)])

    def drifting(record: Record) -> Record:
        time_s, fine = np.arange(len(record.samples)) / record.rate_hz, resample_poly(record.samples, 4, 1)
        warped_s = time_s + 0.01 * 5 / (2 * np.pi) * np.sin(2 * np.pi * time_s / 5)
        return replace(record, samples=np.interp(4 * record.rate_hz * warped_s, np.arange(len(fine)), fine))

    return {
        "as recorded": speed(1),
        "speed stated 8% low": speed(0.92),
        "speed stated 3% high": speed(1.03),
        "speed stated 8% high": speed(1.08),
        "speed swings 1% every 5 s": drifting,
        "first 1 s": first(1),
        "first 0.5 s": first(0.5),
        "sampled at about 6 kHz": rate(6000),
        "sampled at about 3 kHz": rate(3000),
        "white noise at 0 dB": samples(lambda x: x + x.std() * rng.standard_normal(len(x))),
        "steps of half the RMS, offset": samples(lambda x: (np.rint(2 * x / x.std()) + 40) * x.std() / 2),
    }


def robustness() -> None:
    """The diagnosable recordings and the sound ones of CWRU, HIT and MFPT, made harder"""
    chosen = [record for record in labelled(data()) if "ungraded" not in group_of(record)]
    sound = [record for record in chosen if record.condition == "healthy"]
    damaged = [record for record in chosen if record.condition != "healthy"]
    for title, change in perturbations().items():
        tallies = (
            dict(sorted(Counter(outcome(change(one)) for one in some).items())) for some in (damaged, sound)
        )
        print("  {:31}damaged {}; sound {}".format(title, *tallies))
    rng = np.random.default_rng(0)
    geometries = [
        orders_from_dimensions(rng.integers(7, 18), rng.uniform(0.12, 0.28), 1).given() for _ in range(20)
    ]
    tally = Counter(outcome(replace(one, orders=orders)) for one in sound for orders in (None, *geometries))
    print(f"  {'sound, with wrong geometries':31}{dict(tally)}")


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


if __name__ == "__main__":
    parts = {part.__name__: part for part in (records, robustness, lives, bursts, streams, cost)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"no part named {', '.join(unknown)}; choose from {', '.join(parts)}")
    for name in sys.argv[1:] or parts:
        print(f"{name}: {parts[name].__doc__}", flush=True)
        parts[name]()
