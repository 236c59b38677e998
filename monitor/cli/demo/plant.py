"""The demo's sensors, each with the config entry that describes it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from models.base.arrays import Samples
from models.data.recordings import read_recording
from models.data.simulator import Machine, Simulator
from monitor.cli.tools.player import Feed
from monitor.cli.tools.replay import feeds_of

RATE_HZ = 12_000
ONSET_S = 12
GROWTH_S = 15  # until the fault is severe
STORY = f"Simulated signals: the outer race of pump-1/drive-end starts to fail after {ONSET_S} s."

PUMP = Machine(rpm=1480, resonances=((1400, 9), (3900, 16)))
BEARINGS = {
    "pump-1/drive-end": PUMP,
    "pump-1/free-end": replace(PUMP, rolling_g=0.035, resonances=((1100, 7), (2600, 12))),
    "fan-2/drive-end": Machine(rpm=2940, rolling_g=0.09, resonances=((750, 6), (2200, 10))),
    "gearbox-3/input": Machine(rpm=1765, gear_g=0.12, mains_hz=60, resonances=((1700, 8), (4400, 18))),
}

Plant = tuple[list[Feed], list[dict[str, Any]]]


def simulated_plant() -> Plant:
    def feed(seed: int, name: str) -> Feed:
        simulator = Simulator(BEARINGS[name], RATE_HZ, seed)

        def read(count: int) -> Samples:
            grown = (sensor.sent / RATE_HZ - ONSET_S) / GROWTH_S if seed == 0 else 0
            return simulator.block(count, "outer" if grown > 0 else None, 2.5 * min(grown, 1))

        sensor = Feed(f"vibration/{name}", RATE_HZ, read)
        return sensor

    entries = []
    for name, machine in BEARINGS.items():
        names = dict(zip(("machine", "bearing"), name.split("/"), strict=True))
        entries.append({"topic": f"vibration/{name}", **names, "rpm": machine.rpm, "bearing_type": "6205"})
    return [feed(seed, name) for seed, name in enumerate(BEARINGS)], entries


def recorded_plant(files: list[Path]) -> Plant:
    """Each file is its own machine. The drive end of CWRU's rig has a 6205."""
    feeds = feeds_of([(file, [read_recording(file)]) for file in files], "cwru", loop=True)
    return feeds, [{"topic": "vibration/cwru/{machine}", "bearing": "drive-end", "bearing_type": "6205"}]
