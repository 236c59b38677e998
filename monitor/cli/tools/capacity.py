"""Times the daemon's pipeline in this process: decoding, streams, inference, diagnosis and the store."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from models.data.simulator import Machine, Simulator
from monitor.config.loading import config_from_options
from monitor.decode.native import encode_json
from monitor.domain.clock import SECOND_NS, Now
from monitor.domain.incoming import Incoming
from monitor.domain.signal import Piece
from monitor.service.batching import load_classifiers
from monitor.service.daemon import COMMIT_S
from monitor.service.dispatch import Dispatch
from monitor.service.pipeline import Pipeline
from monitor.service.status import Status
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.system.logs import configure_logs

SENSORS = 32
MESSAGE_SAMPLES = 1024


class Capacity(NamedTuple):
    sensors: float  # streaming without pause, on all cores; MQTT itself is left out
    windows_per_cpu_s: float


def measure_capacity(model: str, device: str, rate_hz: float = 12_000, seconds: float = 3) -> Capacity:
    """Feeds JSON messages from simulated healthy bearings as fast as they are taken."""
    configure_logs("error")
    machine = Machine()
    entry = {"rpm": machine.rpm, "bearing_type": "6205"}
    simulator, step_s = Simulator(machine, rate_hz), MESSAGE_SAMPLES / rate_hz
    with TemporaryDirectory() as folder:
        # With `influxdb`, its lines are made and stored. They are never sent, as nothing here calls `pump`.
        config = config_from_options({"model": model, "device": device, "influxdb": {}, "sensors": [entry]})
        store, status = Store(Path(folder), config.storage), Status(ArchiveReader(Path(folder) / FILE))
        dispatch = Dispatch(config, store, status, "bench", lambda topic, payload: None)
        start_ns = time.time_ns()
        pipeline = Pipeline(config, load_classifiers(config), {}, Now(0, start_ns))
        sent, wall_s, cpu_s = 0, 0.0, 0.0
        while wall_s < seconds:
            messages = []
            for _ in range(round(COMMIT_S / step_s) or 1):
                now = Now(sent * step_s, start_ns + round(sent * step_s * SECOND_NS))
                piece = Piece(simulator.block(MESSAGE_SAMPLES), rate_hz, now.unix_ns, sent * MESSAGE_SAMPLES)
                messages.append((now, encode_json(piece)))
                sent += 1
            wall_s, cpu_s = wall_s - time.perf_counter(), cpu_s - time.process_time()
            for now, payload in messages:
                for sensor in range(SENSORS):
                    pipeline.feed(Incoming(f"vibration/machine{sensor}/bearing", payload, now.unix_ns), now)
                pipeline.pump(now)
            dispatch.commit(*pipeline.take(now), durable=False)
            wall_s, cpu_s = wall_s + time.perf_counter(), cpu_s + time.process_time()
        pipeline.pause()
        dispatch.commit(*pipeline.take(now), durable=False)
        store.close()
    return Capacity(SENSORS * sent * step_s / wall_s, status.counts["windows", "classified"] / cpu_s)
