"""The whole daemon, in its own process, on brokers as they come."""

import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from models.data.simulator import Machine, Simulator
from monitor.config.broker import MqttConfig
from monitor.decode.native import encode_binary
from monitor.domain.incoming import Incoming
from monitor.domain.signal import Piece
from monitor.mqtt.link import Link
from monitor.store.database import FILE
from monitor.store.inbox import Inbox
from tests.monitor.mqtt.relay import PUBACK, PUBLISH, Relay
from tests.monitor.mqtt.test_terms import OPEN, stating
from tests.servers import Daemon, Mosquitto, Nats, get, wait_for

SAMPLES = 8192  # in a burst
BURST_BYTES = 4 * SAMPLES
SIGNAL = Simulator(Machine(), 12_000).block(4 * SAMPLES, "outer", 2)
DROPPED = 'problems_total{reason="broker_dropped"}'


def daemon_on(server, folder, version="auto", **config):
    sensors = [{"rpm": 1797, "bearing_type": "6205", "model": "none"}]
    return Daemon(folder / "daemon", mqtt={"url": server.url, "version": version}, sensors=sensors, **config)


def burst(axis, hours_ago=0):
    time_ns = time.time_ns() - hours_ago * 3600 * 10**9
    piece = Piece(SIGNAL[hours_ago * SAMPLES :][:SAMPLES], 12_000, time_ns)
    return encode_binary(piece, axis, str(hours_ago), SAMPLES)


def wake(server, sensors, axes="xyz", hours_ago=0):
    with Link(MqttConfig(url=server.url)) as link:
        for sensor in sensors:
            for axis in axes:
                link.publish(f"vibration/m{sensor}/de", burst(axis, hours_ago))


def shown(daemon):
    return json.loads(get(f"{daemon.url}/api/sensors")[1])


def judged(daemon):
    return sum(sensor["state"] not in ("no_data", "sensor_fault") for sensor in shown(daemon)["sensors"])


def in_store(daemon, statement, *values):
    with closing(sqlite3.connect(daemon.folder / "state" / FILE)) as db, db:
        return db.execute(statement, values).fetchall()


def record(daemon, key):
    return in_store(daemon, "SELECT value FROM state WHERE part = 'gateway' AND key = ?", key)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_more_bursts_than_a_default_mosquitto_queues_are_all_judged_through_a_kill(tmp_path, version):
    """Each wave fits the broker's queue of 1,000, and the two together do not."""
    with Mosquitto(tmp_path, OPEN) as broker, daemon_on(broker, tmp_path, version) as daemon:
        daemon.process.send_signal(signal.SIGSTOP)  # so that they come at once, however slow this test is
        wake(broker, range(200))
        daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: daemon.metric("messages_total") + daemon.metric("inbox_bytes") / BURST_BYTES >= 600)
        daemon.kill()
        wake(broker, range(200, 400))
        daemon.start()
        wait_for(lambda: daemon.metric("sensors") == 1200 and judged(daemon) == 1200, 120)
        assert daemon.metric("problems_total") == daemon.metric('problems_total{reason="duplicate"}')
        assert daemon.ready()
        wait_for(lambda: not [*daemon.folder.glob("state/inbox-*")])
        assert int(record(daemon, "inbox")[0][0]) > 0


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_what_the_broker_dropped_shows_on_the_page_in_healthz_and_in_metrics(tmp_path, version):
    settings = OPEN + "max_queued_messages 120\nsys_interval 1"
    with Mosquitto(tmp_path, settings) as broker, daemon_on(broker, tmp_path, version) as daemon:
        wait_for(lambda: record(daemon, "dropped"))
        assert daemon.stop() == 0
        wake(broker, range(60))
        daemon.launch()
        wait_for(lambda: daemon.metric(DROPPED) >= 60 and judged(daemon) == 120)
        assert get(f"{daemon.url}/healthz")[0] == 503
        loss = "messages while we were behind or away"
        assert loss in get(daemon.url)[1]
        wait_for(lambda: json.loads(record(daemon, "dropped")[0][0])["lost"])
        daemon.kill()
        daemon.launch()
        wait_for(lambda: loss in get(daemon.url)[1])


def test_on_nats_a_backlog_raises_an_alarm_and_its_state_is_retained(tmp_path, drive):
    with Nats(tmp_path) as nats, daemon_on(nats, tmp_path) as daemon:
        wake(nats, range(10), hours_ago=2)
        wait_for(lambda: judged(daemon) == 30)
        daemon.kill()
        for hours_ago in 1, 0:
            wake(nats, range(10), hours_ago=hours_ago)
        daemon.start()
        wait_for(lambda: daemon.metric('sensors{state="alarm"}') == 30)
        assert shown(daemon)["faults"] == shown(daemon)["troubles"] == []
        with Link(MqttConfig(url=nats.url), ["bearingwatch/state/m9/de/z"]) as link:
            drive(link, lambda: link.inbox and json.loads(link.inbox[-1].payload)["state"] == "alarm")


def test_a_strict_brokers_terms_are_kept_and_its_refusals_are_on_the_page(tmp_path):
    """It takes 10 messages in flight as HiveMQ does, cuts the expiry as RabbitMQ does, and denies states."""
    unanswered = set()

    def rule(kind, body):
        if kind == PUBLISH and body[2:].startswith(b"bearingwatch/"):
            unanswered.add(body[2 + body[1] :][:2])
        elif kind == PUBACK and len(body) > 2:  # only the broker's has a reason
            unanswered.discard(body[:2])
        terms = stating(b"\x21\x00\x0a" + b"\x11" + (86400).to_bytes(4))
        return None if len(unanswered) > 10 else terms(kind, body)

    (tmp_path / "acl").write_text("topic readwrite vibration/#\n")
    with (
        Mosquitto(tmp_path, f"{OPEN}acl_file {tmp_path}/acl") as broker,
        Relay(broker, rule) as relay,
        daemon_on(relay, tmp_path) as daemon,
    ):
        connections = relay.connections
        wake(broker, range(15))
        wait_for(lambda: daemon.metric('problems_total{reason="publish_refused"}') > 45)
        page = wait_for(lambda: "Not authorized" in (text := get(daemon.url)[1]) and text)
        assert "refused a message on bearingwatch/" in page and "queues for only 86400 s" in page
        assert (daemon.ready(), relay.connections) == (True, connections)


def test_unreadable_gateway_records_are_counted_and_what_waits_is_judged(broker, tmp_path):
    with daemon_on(broker, tmp_path) as daemon:
        daemon.stop()
        for key, value in ("inbox", b"-7"), ("dropped", b"\xff"), ("filters", 3):
            in_store(daemon, "REPLACE INTO state VALUES ('gateway', ?, ?)", key, value)
        waiting = Incoming("vibration/m/de", burst("x"), arrived_ns=10**9)  # before the clock was set
        Inbox(daemon.folder / "state", 1e6, 5000, pytest.fail).add([waiting], durable=False)
        daemon.start()
        wait_for(lambda: judged(daemon) == 1)
        assert daemon.metric("problems_total") == daemon.metric('problems_total{reason="bad_record"}') == 3
