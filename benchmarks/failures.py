"""Trials that take too long for the test suite. Each stops with an error if a promise is broken.

python benchmarks/failures.py [kills] [floods] [waking[=SECONDS]] [soak=SENSORS]
"""

import random
import re
import resource
import sys
import threading
import time
from collections import Counter
from itertools import pairwise

import numpy as np
from load import Publisher, Streams, await_windows, blocks, memory_mb, plant, stored_windows, wait_for

from monitor.decode.native import encode_binary
from monitor.domain.signal import Piece
from tests.servers import get

KILLS = 50
SOAK_S = 1800
WAKING = 2000  # triaxial sensors
BURST_SAMPLES = 8192
BURST_WINDOWS = 7


def kills() -> None:
    """Ten streams, and sensors that each send two faulty bursts in halves, while the daemon is killed."""
    rng, done, bursts = random.Random(0), threading.Event(), 0
    with plant() as (broker, influx, daemon):
        daemon.start()
        streams, publisher = Streams(broker.port, 10), Publisher(broker.port)

        def publish() -> None:
            nonlocal bursts
            while not done.is_set():
                for piece in range(4):
                    if (sensor := bursts - piece) >= 0:
                        samples = b",".join(text[1:-1] for _, text in blocks(12_000, True)[15 * piece :][:15])
                        fields = b'"rate":12000,"burst":%d,"total":30720,"index":%d' % (
                            piece // 2,
                            15360 * piece,
                        )
                        publisher.publish(
                            f"vibration/burst{sensor}/b", b'{%b,"samples":[%b]}' % (fields, samples)
                        )
                bursts += 1
                streams.play(0.5)

        thread = threading.Thread(target=publish)
        thread.start()
        for _ in range(KILLS):
            time.sleep(rng.uniform(0, 2))
            daemon.kill()
            daemon.start()
        done.set()
        thread.join()
        whole = bursts - 3  # sensors that sent both bursts; two more sent only their first
        wait_for(lambda: stored_windows(influx, "WHERE machine =~ /^burst/") >= 58 * whole + 58)
        time.sleep(3)
        assert stored_windows(influx, "WHERE machine =~ /^burst/") == 58 * whole + 58
        rows = influx.query(
            "SELECT sum(windows) FROM bearing_prediction WHERE machine =~ /^m/ GROUP BY bearing"
        )
        lost = [streams.windows // 10 - row["sum"] for row in rows]
        starts_s = [
            row["time"] / 1e9
            for row in influx.query("SELECT label FROM bearing_prediction WHERE bearing='b0'")
        ]
        hole_s = max(later - earlier for earlier, later in pairwise(starts_s)) - 1.024
        assert min(lost) >= 0
        assert hole_s <= 2
        alerts = Counter(
            (row["machine"], row["bearing"], row["state"])
            for row in influx.query("SELECT * FROM bearing_alert WHERE kind = 'bearing'")
        )
        raised = {(f"burst{sensor}", "b") for sensor in range(whole)} | {("m2", "b9")}
        assert alerts == Counter((*sensor, "alarm") for sensor in raised), alerts
        print(
            f"{KILLS} kills: all {2 * whole + 2} bursts whole, {len(alerts)} alarms once each; a stream lost "
            f"{max(lost) / KILLS * 1024 / 12_000:.2f} s a kill on average, and {hole_s:.2f} s at most"
        )


def floods() -> None:
    """Ten ordinary sensors beside one that sends single samples, and beside one that sends all it can."""
    for name, flood in (
        ("One sample a message at 5 kHz", single_samples),
        ("As fast as it can publish", torrent),
    ):
        with plant(queued=10_000) as (broker, influx, daemon):
            daemon.start()
            streams = Streams(broker.port, 10)
            playing = streams.play_aside(60)
            sent = flood(Publisher(broker.port), time.monotonic() + 40)
            playing.join()
            time.sleep(3)
            served = stored_windows(influx, "WHERE machine =~ /^m/") / streams.windows
            shed = daemon.metric('rejected_messages_total{reason="overload"}')
            print(
                f"{name} ({sent / 40:,.0f} a second): neighbours had {served:.1%} of their windows; "
                f"{shed:,.0f} messages shed; peak {memory_mb(daemon):.0f} MB"
            )
            assert served > 0.75
            assert not daemon.metric("overloaded")


def single_samples(publisher: Publisher, until_s: float) -> int:
    start_s, sent = time.monotonic(), 0
    while (now_s := time.monotonic()) < until_s:
        for _ in range(int((now_s - start_s) * 5000) - sent):
            publisher.publish(
                "vibration/flood/b", b'{"rate":5000,"index":%d,"samples":[%.3f]}' % (sent, random.random())
            )
            sent += 1
        time.sleep(0.005)
    return sent


def torrent(publisher: Publisher, until_s: float) -> int:
    """Packed samples, so that a publisher on the same machine can offer ten times what the daemon takes."""
    signal, sent = np.concatenate([array for array, _ in blocks(12_000, False)[:640]]), 0
    payloads = [encode_binary(Piece(part, 12_000)) for part in np.split(signal, 20)]
    while time.monotonic() < until_s:
        publisher.publish("vibration/flood/b", payloads[sent % len(payloads)])
        sent += 1
        time.sleep(max(0.0, until_s - 40 + sent / 3500 - time.monotonic()))
    return sent


def waking(seconds: str = "2") -> None:
    """Sensors, each on its own connection, send three bursts within `seconds` to a default Mosquitto."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * WAKING, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    broken = []
    for version in "5", "3.1.1":
        for trial, spread_s, kill, whole in (
            (f"within {seconds} s", float(seconds), "", True),
            ("killed while judging", float(seconds), "judging", True),
            ("killed while they arrive", float(seconds), "arriving", False),
            ("as fast as loopback carries them", 0.0, "", False),
        ):
            judged, dropped, took_s, peak_mb = wake(version, spread_s, kill)
            print(
                f"MQTT {version}, {trial}: {judged:,} bursts judged in {took_s:.0f} s; "
                f"{dropped:,} shown as dropped; peak {peak_mb:.0f} MB",
                flush=True,
            )
            if judged + (0 if whole else dropped) < 3 * WAKING:
                broken.append((version, trial))
    assert not broken, broken


def wake(version: str, spread_s: float, kill: str) -> tuple[int, int, float, float]:
    with plant(queued=None, version=version) as (broker, influx, daemon):
        daemon.start()
        publishers = [Publisher(broker.port) for _ in range(WAKING)]
        signal = np.concatenate([array for array, _ in blocks(12_000, False)])
        time.sleep(1)
        started_s = time.monotonic()
        for sensor, publisher in enumerate(publishers):
            time.sleep(max(0.0, started_s + spread_s * sensor / WAKING - time.monotonic()))
            if kill == "arriving" and sensor == WAKING // 2:
                daemon.kill()
                daemon.launch()
            for at, axis in enumerate("xyz"):
                piece = Piece(signal[100 * (3 * sensor + at) :][:BURST_SAMPLES], 12_000, time.time_ns())
                payload = encode_binary(piece, axis, "1", BURST_SAMPLES)
                publisher.publish(f"vibration/m{sensor // 4}/b{sensor}", payload)
        if kill == "judging":
            wait_for(lambda: (time.sleep(0.5), daemon.metric("sensors") > WAKING)[1], 300)
            daemon.kill()
            daemon.launch()
        windows, grew_s = 0, time.monotonic()
        while time.monotonic() - grew_s < 25:  # the broker's count comes every 10 s, and may bring a repeat
            time.sleep(1)
            if (stored := stored_windows(influx)) != windows:
                windows, grew_s = stored, time.monotonic()
        rows = influx.query("SELECT sum(windows) FROM bearing_prediction GROUP BY *")
        assert {row["sum"] for row in rows} == {BURST_WINDOWS}  # so each was judged whole
        assert (daemon.metric("sensors"), daemon.metric('sensors{state="sensor_fault"}')) == (len(rows), 0)
        shown = re.search(r"dropped ([\d,]+) messages while we were behind", get(daemon.url)[1])
        dropped = int(shown[1].replace(",", "")) if shown else 0
        assert bool(dropped) == ("being dropped" in broker.log.read_text())
        assert daemon.ready() == (not dropped)
        return len(rows), dropped, grew_s - started_s, memory_mb(daemon)


def soak(sensors: str) -> None:
    with plant() as (broker, influx, daemon):
        daemon.start()
        streams, memories = Streams(broker.port, int(sensors)), []
        for _ in range(6):
            streams.play(SOAK_S / 6)
            memories.append(round(memory_mb(daemon, "VmRSS")))
        await_windows(daemon, streams.windows)
        wait_for(lambda: stored_windows(influx) == streams.windows)
        print(f"{sensors} sensors: all {streams.windows:,} windows stored; MB every five minutes: {memories}")
        alerts = influx.query("SELECT * FROM bearing_alert WHERE kind = 'bearing'")
        assert {row["bearing"] for row in alerts} == {f"b{sensor}" for sensor in range(9, int(sensors), 10)}


if __name__ == "__main__":
    for part in sys.argv[1:] or ["kills", "floods", "waking"]:
        name, *values = part.split("=")
        {"kills": kills, "floods": floods, "waking": waking, "soak": soak}[name](*values)
