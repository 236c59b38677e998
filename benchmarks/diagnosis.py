"""Prints the figures of docs/diagnosis.md:  python benchmarks/diagnosis.py [PART ...]

BEARINGWATCH_DATA names the folder of real recordings, with its records.csv. Everything runs with default
settings. The classifier is on wherever `analyze` does the judging: in `ims`, `plant` and the rows so marked.
It is off for CWRU, on which it was trained.
"""

import csv
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from msgspec import structs
from scipy.signal import resample_poly

from models.base.arrays import Samples
from models.data.recordings import Recording, read_recording
from models.data.simulator import Machine, Simulator, random_machine
from monitor.config.geometry import orders_from_dimensions
from monitor.config.loading import config_from_options
from monitor.core.verdict import Verdict, verdict_of
from monitor.domain.setup import Orders, Setup, capture_seconds
from monitor.domain.signal import Capture
from monitor.service.offline import Analyst
from monitor.witnesses.examiner import Examiner, examine_alone

NS = 10**9
RAISED = ("warning", "alarm")


@dataclass(frozen=True)
class Record:
    name: str
    group: str
    condition: str
    capture: Capture
    setup: Setup

    def verdict(self) -> Verdict:
        return verdict_of(examine_alone(self.capture, self.setup), None)

    def with_samples(self, samples: Samples, rate_hz: float | None = None) -> "Record":
        return replace(self, capture=Capture(samples.astype(np.float32), rate_hz or self.capture.rate_hz, 0))

    def with_setup(self, **changes: object) -> "Record":
        return replace(self, setup=structs.replace(self.setup, **changes))


def data_folder() -> Path:
    return Path(
        os.environ.get("BEARINGWATCH_DATA") or sys.exit("set BEARINGWATCH_DATA to the recordings' folder")
    )


@cache
def load_records() -> list[Record]:
    loaded = []
    for row in csv.DictReader((data_folder() / "records.csv").read_text().splitlines()):
        recording = read_recording(data_folder() / row["file"], float(row["rate_hz"]), row["variable"])
        orders = Orders(**{element: float(row[f"{element}_order"]) for element in Orders.__struct_fields__})
        group = row["file"].split("/")[0]
        if row["condition"] == "healthy":
            group = "healthy"
        elif group == "cwru":
            other = "cwru Y-graded" if row["grade"].startswith("Y") else "cwru P, N or ungraded"
            group = "cwru fan end" if row["bearing_type"] == "6203" else other
        capture = Capture(recording.samples, recording.rate_hz, 0)
        setup = Setup(orders, float(row["rpm"]), unit_known=recording.unit is not None)
        loaded.append(Record(row["file"], group, row["condition"], capture, setup))
    return loaded


def outcome(record: Record, verdict: Verdict) -> str:
    if record.condition == "healthy":
        return verdict.state if verdict.state in RAISED else "quiet"
    if verdict.element:
        return "right" if verdict.element == record.condition else "wrong"
    return "unnamed" if verdict.state in RAISED else "missed"


def streamed(record: Record) -> Verdict:
    """The verdict after the recording has passed once, as a continuous stream."""
    examiner, samples, rate_hz = Examiner(record.setup), record.capture.samples, record.capture.rate_hz
    count = int(capture_seconds(record.setup, None) * rate_hz)
    for start in range(0, len(samples) - int(0.1 * rate_hz), count):
        examination = examiner.examine(
            Capture(samples[start : start + count], rate_hz, int(start / rate_hz * NS))
        )
    return verdict_of(examination, None)


def analyst(**sensor: object) -> Analyst:
    return Analyst(config_from_options({"sensors": [sensor]}))


def analyzed(record: Record) -> Verdict:
    capture, setup = record.capture, record.setup
    recording = Recording(capture.samples, capture.rate_hz, None, "g" if setup.unit_known else None, "")
    result = analyst(rpm=setup.nominal_rpm, orders=setup.orders.given()).alone(record.name, recording)
    return Verdict(result.state, result.reason, result.element)


def records() -> None:
    """Real recordings: by evidence alone, whole and as a stream; then other rigs' with the classifier on"""
    unseen = [record for record in load_records() if not record.name.startswith("cwru")]
    rows = {
        "whole": (Record.verdict, load_records()),
        "stream": (streamed, load_records()),
        "analyze": (analyzed, unseen),
    }
    for title, (judge, chosen) in rows.items():
        outcomes: dict[str, dict[str, list[str]]] = {}
        for record in chosen:
            outcomes.setdefault(record.group, {}).setdefault(outcome(record, judge(record)), []).append(
                record.name
            )
        for group, names in sorted(outcomes.items()):
            counts = [
                f"{len(each)} {result}"
                + ("" if result in ("right", "quiet") else f" ({' '.join(Path(name).stem for name in each)})")
                for result, each in sorted(names.items())
            ]
            print(f"  {title:8}{group:23}{', '.join(counts)}")


def perturbations() -> dict[str, Callable[[Record], Record]]:
    rng = np.random.default_rng(0)

    def samples(change: Callable[[Samples], Samples]) -> Callable[[Record], Record]:
        return lambda record: record.with_samples(change(record.capture.samples))

    def speed(factor: float) -> Callable[[Record], Record]:
        return lambda record: record.with_setup(nominal_rpm=record.setup.nominal_rpm * factor)

    def rate(rate_hz: int) -> Callable[[Record], Record]:
        def change(record: Record) -> Record:
            down = round(record.capture.rate_hz / rate_hz)
            return record.with_samples(
                resample_poly(record.capture.samples, 1, down), record.capture.rate_hz / down
            )

        return change

    def first(seconds: float) -> Callable[[Record], Record]:
        return lambda record: record.with_samples(
            record.capture.samples[: int(seconds * record.capture.rate_hz)]
        )

    def drifting(record: Record) -> Record:
        time_s = np.arange(len(record.capture.samples)) / record.capture.rate_hz
        fine = resample_poly(record.capture.samples, 4, 1)
        warped_s = time_s + 0.01 * 5 / (2 * np.pi) * np.sin(2 * np.pi * time_s / 5)
        return record.with_samples(
            np.interp(4 * record.capture.rate_hz * warped_s, np.arange(len(fine)), fine)
        )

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
    """The healthy and the diagnosable recordings, made harder"""
    chosen = [record for record in load_records() if "ungraded" not in record.group]
    for title, change in perturbations().items():
        tally = Counter(outcome(record, change(record).verdict()) for record in chosen)
        print(f"  {title:31}{dict(sorted(tally.items()))}")
    rng = np.random.default_rng(0)
    healthy = [record for record in chosen if record.condition == "healthy"]
    geometries = [
        None,
        *(orders_from_dimensions(rng.integers(7, 18), rng.uniform(0.12, 0.28), 1) for _ in range(20)),
    ]
    tally = Counter(
        outcome(one, one.with_setup(orders=orders).verdict()) for one in healthy for orders in geometries
    )
    print(f"  {'healthy, with wrong geometries':31}{dict(tally)}")


def ims() -> None:
    """IMS set 2, run to failure: the first snapshot in each state"""
    with np.load(data_folder() / "ims" / "set2.npz") as archive:
        milli_g, snapshots = archive["milli_g"], archive["index"].tolist()
    setups = {
        "geometry": {"rpm": 2000, "bearing_type": "ZA-2115"},
        "speed only": {"rpm": 2000},
        "neither": {},
    }
    for title, sensor in setups.items():
        for bearing in range(4):
            bursts = (
                Recording(each / np.float32(1000), 20480, None, "g", "") for each in milli_g[:, bearing]
            )
            firsts: dict[str, str] = {}
            for result in analyst(**sensor).series(zip(map(str, snapshots), bursts, strict=True), 4 * 600):
                firsts.setdefault(" ".join(filter(None, [result.state, result.element])), result.file)
            print(f"  {title:11}bearing {bearing + 1}: {', '.join(map(' at '.join, firsts.items()))}")


def hourly_bursts(
    rng: np.random.Generator, machine: Machine, days: int, measured: bool
) -> Iterator[tuple[str, Recording]]:
    """A plant's life: shifts at several speeds and loads, and stops."""
    rate_hz, seconds = [(3200, 2), (12800, 1), (25600, 0.64), (25600, 0.1)][rng.integers(4)]
    simulator = Simulator(machine, rate_hz, rng)
    speeds = rng.uniform(0.4, 1.1, 3) if measured else rng.uniform(0.94, 1.06, 3)
    for hour in range(24 * days):
        if hour % 8 == 0:
            speed, load = rng.choice(speeds) * (rng.random() > 0.15), rng.uniform(0.5, 1.3)
        rpm = float(machine.rpm * speed * rng.normal(1, 0.003))
        samples = simulator.block(int(rate_hz * seconds), rpm=rpm, load=load * rng.normal(1, 0.05))
        yield f"hour {hour}", Recording(samples + np.float32(1), rate_hz, rpm if measured else None, "g", "")


def plant(bearings: int = 40, days: int = 25, seed: int = 0) -> None:
    """Simulated healthy bearings, with speed and load changes, stops, knocks, gear tones and hum"""
    states: Counter[str] = Counter()
    alerts = 0
    for number, rng in enumerate(np.random.default_rng(seed).spawn(bearings)):
        machine, measured, raised = random_machine(rng), number % 2 == 0, False
        judge = analyst(rpm=None if measured else machine.rpm, orders=machine.orders)
        for result in judge.series(hourly_bursts(rng, machine, days, measured), 3600):
            states[result.state] += 1
            if result.state != "stopped":
                was_raised, raised = raised, result.state in (*RAISED, "sensor_fault")
                if raised and not was_raised:
                    alerts += 1
                    print(f"  bearing {number}, {result.file}: {result.state}; {result.reason}")
    print(f"  {alerts} alerts in {bearings * days} bearing-days; bursts by state: {dict(states)}")


def cost() -> None:
    """CPU time per second of a continuous 12 kHz stream, over ten minutes"""
    machine = Machine()
    for fault in (None, "outer"):
        simulator = Simulator(machine, 12000)
        captures = [Capture(simulator.block(24000, fault), 12000, 2 * index * NS) for index in range(300)]
        examiner = Examiner(Setup(Orders(**machine.orders), machine.rpm))
        start = time.process_time()
        for capture in captures:
            examiner.examine(capture)
        print(f"  {fault or 'healthy':8}{(time.process_time() - start) / 600 * 1e6:.0f} µs")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (records, robustness, ims, plant, cost)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"no part named {', '.join(unknown)}; choose from {', '.join(parts)}")
    for name in sys.argv[1:] or parts:
        print(f"{name}: {parts[name].__doc__}", flush=True)
        parts[name]()
