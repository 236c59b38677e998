"""Load for the daemon's benchmarks: simulated sensors, a cheap publisher, and meters."""

import socket
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import psutil

from models.data.simulator import Machine, Simulator
from monitor.decode.native import encode_binary, short_decimals
from monitor.domain.signal import Piece

sys.path.append(str(Path(__file__).parents[1]))
from tests.servers import Daemon, InfluxDB, Mosquitto, wait_for

SAMPLES = 1024  # in a message
BLOCKS = 700  # of each signal, which then repeats
SENSORS = [{"rpm": 1797, "bearing_type": "6205"}]


@cache
def blocks(rate_hz: int, faulty: bool) -> list[tuple[Any, bytes]]:
    """Each as an array, and as JSON to five decimals."""
    simulator = Simulator(Machine(), rate_hz, seed=faulty)
    arrays = [simulator.block(SAMPLES, "outer" if faulty else None, 2).round(5) for _ in range(BLOCKS)]
    return [(array, msgspec.json.encode(short_decimals(array))) for array in arrays]


class Publisher:
    """Speaks just enough MQTT to publish at QoS 1, with 200 messages at most unacknowledged."""

    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(b"\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00")
        self._unread, self._sent = 4, 0

    def publish(self, topic: str, payload: bytes) -> None:
        self._sent += 1
        body = struct.pack(">H", len(topic)) + topic.encode() + struct.pack(">H", self._sent % 65535 + 1)
        size = len(body) + len(payload)
        digits = [size >> shift & 127 | 128 for shift in range(0, size.bit_length(), 7)]
        self._socket.sendall(bytes([0x32, *digits[:-1], digits[-1] & 127]) + body + payload)
        self._unread += 4
        self.settle(800)

    def settle(self, unread: int = 0) -> None:
        while self._unread > unread:
            self._unread -= len(self._socket.recv(4096)) or sys.exit("the broker hung up")


class Streams:
    """Continuous sensors, every tenth of them faulty, spread evenly over one message's time."""

    def __init__(
        self, port: int, count: int, rate_hz: int = 12_000, binary: bool = False, machine: str = "m"
    ):
        self.count, self.rate_hz, self.binary, self.machine = count, rate_hz, binary, machine
        self.publisher, self.rounds, self.start_s = Publisher(port), 0, 0.0
        self._signals = blocks(rate_hz, False), blocks(rate_hz, True)

    @property
    def windows(self) -> int:
        return self.count * ((self.rounds * SAMPLES * 12_000 // self.rate_hz - 2048) // 1024 + 1)

    def play(self, seconds: float, paced: bool = True) -> None:
        """In real time, or else as a backlog of that much signal."""
        step_s = SAMPLES / self.rate_hz
        self.start_s = self.start_s or time.time() - (not paced) * seconds
        for _ in range(round(seconds / step_s)):
            index = self.rounds * SAMPLES
            for sensor in range(self.count):
                time_s = self.start_s + (self.rounds + sensor / self.count) * step_s
                if paced and (early_s := time_s + step_s - time.time()) > 0:
                    time.sleep(max(early_s, 0.002))
                array, text = self._signals[sensor % 10 == 9][(self.rounds + 7 * sensor) % BLOCKS]
                if self.binary:
                    payload = encode_binary(Piece(array, self.rate_hz, round(time_s * 1e9), index))
                else:
                    payload = b'{"time":%.6f,"rate":%d,"index":%d,"samples":%b}' % (
                        time_s,
                        self.rate_hz,
                        index,
                        text,
                    )
                self.publisher.publish(f"vibration/{self.machine}{sensor // 4}/b{sensor}", payload)
            self.rounds += 1
        self.publisher.settle()

    def play_aside(self, seconds: float, paced: bool = True) -> threading.Thread:
        thread = threading.Thread(target=self.play, args=(seconds, paced), daemon=True)
        thread.start()
        return thread


def burst(sensor: int, time_s: float, seconds: int = 1) -> bytes:
    """Each hour has other samples, since the same ones again would be a frozen buffer."""
    signal = blocks(25_600, sensor % 10 == 9)
    texts = [text[1:-1] for _, text in signal[(sensor + int(time_s // 3600)) % 500 :][: 25 * seconds]]
    fields = {"time": time_s, "rate": 25_600, "burst": str(time_s), "total": len(texts) * SAMPLES}
    return msgspec.json.encode({**fields, "samples": msgspec.Raw(b"[%b]" % b",".join(texts))})


@contextmanager
def plant(
    queued: int | None = 1_000_000, version: str = "auto", **config: Any
) -> Iterator[tuple[Mosquitto, InfluxDB, Daemon]]:
    """Running servers, and a daemon that is not started yet. `queued=None` leaves Mosquitto's default."""
    settings = "allow_anonymous true\n" + (f"max_queued_messages {queued}" if queued else "")
    with (
        TemporaryDirectory() as name,
        Mosquitto(Path(name) / "broker", settings) as broker,
        InfluxDB(Path(name) / "influx") as influx,
    ):
        influx.query("CREATE DATABASE bearings")
        servers = {"mqtt": {"url": broker.url, "version": version}, "influxdb": {"url": influx.url}}
        daemon = Daemon(Path(name) / "daemon", **{**servers, "sensors": SENSORS, **config})
        try:
            yield broker, influx, daemon
        finally:
            if daemon.process:
                daemon.kill()


def cpu_s(server: Any) -> float:
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def memory_mb(server: Any, field: str = "VmHWM") -> float:
    """By default the peak."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def stored_windows(influx: InfluxDB, where: str = "") -> int:
    rows = influx.query(f"SELECT sum(windows) FROM bearing_prediction {where}")
    return rows[0]["sum"] if rows else 0


def await_windows(daemon: Daemon, windows: int) -> None:
    wait_for(lambda: (time.sleep(0.2), daemon.metric("windows_total") >= windows)[1], 300)
