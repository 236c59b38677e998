"""Prints the figures of docs/diagnosis.md on defect evidence:  python -m benchmarks.evidence [PART ...]

BEARINGWATCH_DATA names the folder of real recordings. The classifier is off, since it was trained on CWRU's.
The simulated machines here come from the streaming simulator, which the scorer was not trained on.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

from benchmarks.diagnosis import RAISED, analyst, data, run
from models.base.arrays import Samples
from models.data.recordings import Recording
from models.data.simulator import Machine, Simulator
from monitor.config.geometry import orders_from_dimensions
from monitor.service.offline import Result
from tests.core import Rig
from tests.judging import alone, cracked_tooth
from tests.real import ELEMENTS, Record, every_record
from tests.sound import sound_machine

SEVERITIES = 0.8 * 2 ** -np.arange(0, 3.1, 0.25)  # 1.5 dB apart


def judged(record: Record) -> Result:
    return analyst("none", rpm=record.rpm, orders=record.orders).alone(record.name, record.recording)


def outcome(record: Record, result: Result | None = None) -> str:
    result = result or judged(record)
    if result.element:
        return "right" if result.element == record.condition else "wrong"
    return "flagged" if result.state in RAISED else result.state


def group_of(record: Record) -> str:
    rig = record.name.split("/")[0]
    if record.condition not in ELEMENTS:
        return f"{rig}, sound"
    if rig == "adi":
        return "adi, ball" if record.condition == "ball" else "adi, race"
    if rig != "cwru":
        return f"{rig}, damaged"
    if record.orders["outer"] < 3.5:
        return "cwru, fan end"
    return "cwru, Y-graded" if record.grade.startswith("Y") else "cwru, P, N or ungraded"


def tally(outcomes: list[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in sorted(Counter(outcomes).items()))


def records() -> None:
    """Real recordings, each judged alone"""
    results = [(record, judged(record)) for record in every_record(data())]
    for group in sorted({group_of(record) for record, _ in results}):
        print(f"  {group:25}{tally([outcome(*each) for each in results if group_of(each[0]) == group])}")
    for record, result in results:
        if outcome(record, result) == "wrong" or (result.cause and record.condition not in ELEMENTS):
            print(f"  {Path(record.name).stem} is {record.condition}, not {result.cause}: {result.reason}")
    for low, high in ((0.9, 1.1), (0, 0.9)):
        right = [
            result.element == record.condition if result.element else record.condition in ELEMENTS
            for record, result in results
            if result.cause == "bearing" and low <= (result.cause_confidence or 0) < high
        ]
        print(f"  confidence from {low} to {min(high, 1)}: {sum(right)} of {len(right)} calls are right")


def axis() -> None:
    """ADI's third axis, which had no part in developing the scorer"""
    records = [
        replace(record, samples=np.load(data() / record.name)[:, 2])
        for record in every_record(data())
        if record.name.startswith("adi/")
    ]
    for group in sorted(set(map(group_of, records))):
        print(f"  {group:25}{tally([outcome(record) for record in records if group_of(record) == group])}")


def perturbations() -> dict[str, Callable[[Record], Record]]:
    rng = np.random.default_rng(0)

    def samples(change: Callable[[Samples], Samples]) -> Callable[[Record], Record]:
        return lambda record: replace(record, samples=change(record.samples))

    def speed(factor: float) -> Callable[[Record], Record]:
        return lambda record: replace(record, rpm=record.rpm * factor)

    def rate(rate_hz: int) -> Callable[[Record], Record]:
        def change(record: Record) -> Record:
            down = max(round(record.rate_hz / rate_hz), 1)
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
    """The same recordings, made harder"""
    sound = [record for record in every_record(data()) if record.condition not in ELEMENTS]
    damaged = [record for record in every_record(data()) if record.condition in ELEMENTS]
    for title, change in perturbations().items():
        tallies = (tally([outcome(change(one)) for one in some]) for some in (damaged, sound))
        print("  {:31}damaged: {}; sound: {}".format(title, *tallies))
    rng = np.random.default_rng(0)
    geometries = [
        orders_from_dimensions(rng.integers(7, 18), rng.uniform(0.12, 0.28), 1).given() for _ in range(20)
    ]
    flagged = [
        sum(outcome(replace(one, orders=orders)) in ("wrong", "flagged") for one in sound)
        for orders in (None, *geometries)
    ]
    print(f"  of {len(sound)} sound ones, flagged with no geometry and then with 20 wrong ones: {flagged}")


def teeth(count: int = 600) -> None:
    """A cracked tooth on a mating shaft, at random gear ratios"""
    rng, outcomes = np.random.default_rng(0), []
    for _ in range(count):
        machine = sound_machine(rng)
        ratio = machine.gear_teeth / int(rng.integers(13, 120))
        samples = cracked_tooth(machine, ratio, rng.uniform(0.7, 3), rng)
        result = alone(samples, rpm=machine.rpm, orders=machine.orders)
        outcomes.append("blames the bearing" if result.cause == "bearing" else result.state)
    print(f"  {tally(outcomes)}")


def series(machines: int = 8) -> None:
    """How much fainter a defect may be, for three days of hourly bursts than for half of single ones"""
    for rate_hz, seconds in ((12000, 2), (3200, 1)):
        rngs = np.random.default_rng(0).spawn(machines)
        gains = np.array([_gains_db(rng, ELEMENTS[at % 2], rate_hz, seconds) for at, rng in enumerate(rngs)])
        for title, each in zip(("after two sound days", "from the first burst"), gains.T, strict=True):
            print(
                f"  {seconds} s at {rate_hz} Hz, {title}: median {np.median(each):.1f} dB, of {each.round(1)}"
            )


def _gains_db(rng: np.random.Generator, element: str, rate_hz: int, seconds: int) -> list[float]:
    machine = replace(sound_machine(rng), rpm=rng.uniform(1200, 1800))
    simulator, judge = (
        Simulator(machine, rate_hz, rng),
        analyst("none", rpm=machine.rpm, orders=machine.orders),
    )

    def bursts(severities: list[float]) -> Iterator[tuple[str, Recording]]:
        for severity in severities:
            yield "", Recording(simulator.block(rate_hz * seconds, element, severity), rate_hz, None, "g", "")

    def singly(severity: float) -> bool:
        return sum(judge.alone(*burst).element == element for burst in bursts([severity] * 9)) > 4

    def in_series(sound: int, severity: float) -> bool:
        return any(
            each.element == element for each in judge.series(bursts([0] * sound + [severity] * 72), 3600)
        )

    single = _least(singly)
    return [20 * np.log10(single / _least(partial(in_series, sound))) for sound in (48, 0)]


def _least(is_found: Callable[[float], bool]) -> float:
    least = 2 * SEVERITIES[0]
    for severity in SEVERITIES:
        if not is_found(severity):
            break
        least = severity
    return least


def cost(count: int = 400) -> None:
    """CPU time for a burst of 2 s, with a search and without one, from decoding to the verdict"""
    for rate_hz in (3200, 12000, 25600):
        simulator, costs = Simulator(Machine(), rate_hz), []
        bursts = [simulator.block(2 * rate_hz, "outer", 0.1 + at // (count // 2)) for at in range(count)]
        for sensor in ({"rpm": Machine().rpm, "bearing_type": "6205"}, {}):
            rig, start = Rig(classifier=None, sensors=[sensor]), time.process_time()
            for samples in bursts:
                rig.burst(samples, rate=rate_hz)
            costs.append((time.process_time() - start) / count * 1000)
        print(f"  {rate_hz} Hz: the search adds {costs[0] - costs[1]:.2f} ms to {costs[1]:.2f} ms")


if __name__ == "__main__":
    run(records, axis, robustness, teeth, series, cost)
