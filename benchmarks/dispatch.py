"""The CPU time that `Dispatch.commit` takes for each result: python -m benchmarks.dispatch

Each commit holds a prediction from every sensor, and a health report with indicators from one in ten, as
streams give them. They are formatted, stored and shown, and nothing is sent.
"""

import random
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from monitor.config.loading import config_from_options
from monitor.domain.events import Event, Health, Prediction
from monitor.domain.names import SensorId
from monitor.service.dispatch import Dispatch
from monitor.service.status import Status
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store

SENSORS = [SensorId(f"machine-{number}", "drive-end") for number in range(500)]
COMMITS = 200
INDICATORS = 16


def events_of(second: int) -> list[Event]:
    time_ns = (1_800_000_000 + second) * 10**9
    events: list[Event] = [
        Prediction(sensor, time_ns, "normal", random.random(), "mcfcnn", "c23b26caa04f", 12, 0)
        for sensor in SENSORS
    ]
    for sensor in SENSORS[second % 10 :: 10]:
        indicators = {f"indicator_{number}": random.random() for number in range(INDICATORS)}
        reason = "No defect lines; every indicator is within its learned limit"
        events.append(
            Health(sensor, time_ns, "healthy", None, reason, "none", False, False, 0, "", "", indicators)
        )
    return events


def microseconds_each(options: dict[str, object]) -> float:
    config = config_from_options({"model": "none", **options})
    with TemporaryDirectory() as folder:
        store, status = Store(Path(folder), config.storage), Status(ArchiveReader(Path(folder) / FILE))
        dispatch = Dispatch(config, store, status, "bench", lambda topic, payload: None)
        count, cpu_s = 0, 0.0
        for second in range(COMMITS):
            events = events_of(second)
            count, cpu_s = count + len(events), cpu_s - time.process_time()
            dispatch.commit(events, [], durable=False)
            cpu_s += time.process_time()
        store.close()
    return cpu_s / count * 1e6


if __name__ == "__main__":
    for name, options in ("with InfluxDB", {"influxdb": {}}), ("without", {}):
        print(f"{name}: {min(microseconds_each(options) for _ in range(3)):.1f} µs for each result")
