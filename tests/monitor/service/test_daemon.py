"""The whole daemon, in its own process, against real servers."""

import json
import re
import resource
import signal as signals
import socket
import subprocess
import sys
import threading
import time

import pytest

from models.data.cwru import RECORDS
from models.data.recordings import read_recording
from models.data.simulator import Machine, Simulator
from monitor.config.broker import MqttConfig
from monitor.mqtt.link import Link
from tests.core import message, signal, window_count
from tests.servers import Daemon, InfluxDB, Mosquitto, Stub, free_port, get, wait_for

SENSORS = [{"rpm": 1797, "bearing_type": "6205"}]
START = int(time.time()) - 600


def command(*words):
    return subprocess.run(
        [sys.executable, "-m", "monitor", *map(str, words)], capture_output=True, text=True, timeout=120
    )


def publish(mqtt, samples, name="pump/de", start=0, end=None, labelled=True):
    with Link(MqttConfig(**mqtt)) as link:
        for index in range(start, end or len(samples), 1024):
            labels = {"index": index, "time": START + index / 12_000} if labelled else {}
            link.publish(f"vibration/{name}", message(samples[index : index + 1024], **labels))


def faulty(seconds):
    return Simulator(Machine(), 12_000).block(seconds * 12_000, "outer", 2)


def stored_windows(influx):
    rows = influx.query("SELECT sum(windows) + sum(skipped) AS n FROM bearing_prediction GROUP BY bearing")
    return {row["bearing"]: row["n"] for row in rows}


def test_ten_classes_are_replayed_labelled_and_alarmed(broker, influx, data, tmp_path):
    numbers = 97, 105, 118, 130, 169, 185, 197, 209, 222, 234
    files = [data / f"cwru/{number}.mat" for number in numbers]
    recordings = {file.stem: read_recording(file) for file in files}
    expected = {
        name: window_count(int(len(r.samples) * 12_000 / r.rate_hz)) for name, r in recordings.items()
    }
    with Daemon(tmp_path, mqtt={"url": broker.url}, influxdb={"url": influx.url}, prediction_every_s=0):
        assert command("replay", *files, "--broker", broker.url, "--speed", 0).returncode == 0
        wait_for(lambda: stored_windows(influx) == expected)
    rows = influx.query("SELECT * FROM bearing_prediction")
    assert sum(row["label"] == RECORDS[int(row["bearing"])].label for row in rows) >= 0.99 * len(rows)
    alerts = influx.query("SELECT last(state) AS state, element FROM bearing_alert GROUP BY bearing")
    assert {row["bearing"]: (row["state"], row["element"]) for row in alerts} == {
        str(number): ("alarm", RECORDS[number].label.split("_")[0]) for number in numbers[1:]
    }


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_an_outage_and_a_restart_lose_and_repeat_nothing(broker, tmp_path, version):
    samples, mqtt, influx = faulty(60), {"url": broker.url, "version": version}, InfluxDB(tmp_path / "influx")
    with Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}, sensors=SENSORS) as daemon:
        publish(mqtt, samples, end=400 * 1024, labelled=version == "5")
        assert daemon.stop() == 0  # in the middle of the backlog
        publish(mqtt, samples, start=400 * 1024, labelled=version == "5")
        daemon.start()
        with influx:
            influx.query("CREATE DATABASE bearings")
            wait_for(lambda: stored_windows(influx) == {"de": window_count(len(samples))})
            assert influx.query("SELECT sum(skipped) FROM bearing_prediction")[0]["sum"] == 0
            alerts = influx.query("SELECT * FROM bearing_alert WHERE kind = 'bearing'")
            assert [(row["state"], row["element"]) for row in alerts] == [("alarm", "outer")]
            if version == "5":
                assert influx.query("SELECT first(label) FROM bearing_prediction")[0]["time"] == START * 10**9


def test_a_burst_survives_a_kill_between_its_pieces(broker, influx, tmp_path):
    pieces = [
        message(signal(0.5), index=6000 * n, burst="b", total=24_000, time=START + n / 2) for n in range(4)
    ]
    mqtt = {"url": broker.url}
    with (
        Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}) as daemon,
        Link(MqttConfig(**mqtt)) as link,
    ):
        for piece in pieces[2], pieces[0]:
            link.publish("vibration/pump/de", piece)
        wait_for(lambda: daemon.metric("messages_total") == 2)
        time.sleep(1)  # by when they are acknowledged
        daemon.kill()
        for piece in pieces[3], pieces[1]:
            link.publish("vibration/pump/de", piece)
        daemon.start()
        wait_for(lambda: stored_windows(influx) == {"de": window_count(24_000)})


def test_a_full_disk_is_reported_and_survived(broker, influx, tmp_path):
    mqtt, samples = {"url": broker.url}, faulty(12)
    with Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}, sensors=SENSORS) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, -1))  # no file can be written
        publish(mqtt, samples)
        wait_for(lambda: stored_windows(influx) == {"de": window_count(len(samples))})
        assert (daemon.ready(), daemon.metric("store_ok")) == (False, 0)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        wait_for(daemon.ready)
        daemon.kill()
        daemon.start()
        assert daemon.metric('sensors{state="alarm"}') == 1
    assert len(influx.query("SELECT * FROM bearing_alert")) == 1


@pytest.mark.parametrize("used", [False, True])
def test_a_full_disk_at_start_is_lived_through(broker, influx, tmp_path, used):
    mqtt, samples = {"url": broker.url}, faulty(12)
    daemon = Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}, sensors=SENSORS)
    if used:
        with daemon:
            assert daemon.stop() == 0
    daemon.command = ["prlimit", "--fsize=0:unlimited", *daemon.command]  # no file can be written
    daemon.launch()
    try:
        wait_for(lambda: daemon.metric("subscribed"))
        publish(mqtt, samples)
        wait_for(lambda: daemon.metric('sensors{state="alarm"}'))
        assert not daemon.ready()
        assert "can&#39;t write to" in get(daemon.url)[1]
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        wait_for(daemon.ready)
    finally:
        daemon.kill()
    daemon.command = daemon.command[2:]
    with daemon:
        assert daemon.metric('sensors{state="alarm"}') == 1


def test_it_subscribes_again_after_the_broker_forgets_it_or_hangs_up(broker, influx, tmp_path):
    mqtt, samples = {"url": broker.url}, signal(1)[: 3 * 1024]
    with Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}) as daemon:
        publish(mqtt, samples, labelled=False)
        wait_for(lambda: daemon.metric("messages_total") == 3)
        broker.kill()
        wait_for(lambda: not daemon.ready())
        with socket.create_server(("127.0.0.1", broker.port)) as rude:
            for _ in range(5):
                with rude.accept()[0] as connection:
                    connection.recv(1000)
                    connection.send(b"\x20\x03\x00\x00\x00")  # accepted
        assert not daemon.ready()
        broker.start()
        wait_for(daemon.ready)
        publish(mqtt, samples, labelled=False)
        wait_for(lambda: stored_windows(influx) == {"de": 4})  # 5 would span the gap
        assert daemon.metric('problems_total{reason="gap"}') == 1


def test_bad_messages_are_counted_without_a_flood_or_harm(broker, influx, tmp_path):
    mqtt, name = {"url": broker.url}, 'насос 1,a="b"'
    retained = [
        "mosquitto_pub",
        "-p",
        str(broker.port),
        "-h",
        "127.0.0.1",
        "-t",
        "vibration/old/de",
        "-r",
        "-m",
    ]
    subprocess.run([*retained, message(signal(0.2))], check=True)
    with Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}, sensors=SENSORS) as daemon:
        with Link(MqttConfig(**mqtt)) as link:
            for number in range(300):
                link.publish(f"vibration/bad/{number}", b"{not json")
            for number, rpm in enumerate([1797, 1796.5]):
                link.publish(f"vibration/m/{name}", message(signal(2), rpm=rpm, time=START + 20 * number))
            link.publish("vibration/m/nan", message([float("nan")] * 24_000))
        wait_for(lambda: stored_windows(influx) == {name: 44, "nan": 22})
        assert (
            influx.query("SELECT last(state) FROM bearing_health WHERE bearing = 'nan'")[0]["last"]
            == "sensor_fault"
        )
        assert daemon.metric("rejected_messages_total") == 301
        assert daemon.metric('rejected_messages_total{reason="retained"}') == 1
        assert daemon.metric("problems_total") == 0
        assert len(daemon.log.read_text().splitlines()) < 15


def test_alerts_reach_the_webhook_and_retained_state(broker, tmp_path):
    mqtt = {"url": broker.url}
    with (
        Stub() as hook,
        Daemon(
            tmp_path, mqtt=mqtt, notify={"webhook": hook.url, "group_s": 2}, model="none", sensors=SENSORS
        ),
    ):
        for bearing in "de", "nde":
            publish(mqtt, faulty(7), f"pump/{bearing}")
        [body] = map(json.loads, wait_for(lambda: hook.accepted))
        assert [(alert["bearing"], alert["state"]) for alert in body["alerts"]] == [
            ("de", "alarm"),
            ("nde", "alarm"),
        ]
        with Link(MqttConfig(**mqtt), ["bearingwatch/state/pump/de"]) as link:
            [state] = wait_for(lambda: (link.poll(0.1), link.inbox)[1])
    assert state.retain
    state = json.loads(state.payload)
    assert state["element"] == "outer"
    with Link(MqttConfig(**mqtt), [f"bearingwatch/gateway/{state['gateway']}"]) as link:  # it has been killed
        wait_for(lambda: (link.poll(0.1), [each for each in link.inbox if each.payload == b"offline"])[1])


def test_a_broker_outage_is_one_alert(broker, influx, tmp_path):
    mqtt = {"url": broker.url}
    with Daemon(tmp_path, mqtt=mqtt, influxdb={"url": influx.url}, model="none", no_data_after_s=4) as daemon:
        for bearing in "de", "nde":
            publish(mqtt, signal(2), f"pump/{bearing}")
        wait_for(lambda: daemon.metric("messages_total") == 48)
        broker.kill()
        [alert] = wait_for(lambda: influx.query("SELECT * FROM bearing_alert"))
        assert (alert["kind"], alert["state"]) == ("broker", "warning")
        assert daemon.metric('sensors{state="no_data"}') == 2


def test_our_own_downtime_is_not_blamed_on_a_sensor(broker, tmp_path):
    mqtt, samples = {"url": broker.url}, signal(4)
    with Daemon(tmp_path, mqtt=mqtt, model="none", no_data_after_s=4) as daemon:
        publish(mqtt, samples, end=24_576)
        wait_for(lambda: daemon.metric("sensors"))
        daemon.stop()
        time.sleep(4)
        daemon.start()
        wait_for(lambda: daemon.metric('sensors{state="no_data"}'))
        assert daemon.metric("alerts_total") == 0
        wait_for(lambda: daemon.metric("alerts_total"))


def test_a_reload_changes_the_topics_and_keeps_the_state(broker, tmp_path):
    mqtt = {"url": broker.url}
    with Daemon(tmp_path, mqtt=mqtt, model="none", sensors=SENSORS) as daemon:
        publish(mqtt, faulty(7))
        wait_for(lambda: daemon.metric('sensors{state="alarm"}'))
        narrower = [{**SENSORS[0], "topic": "vibration/pump/{bearing}", "machine": "pump"}]
        daemon.config.write_text(json.dumps({**daemon.settings, "sensors": narrower}))
        daemon.process.send_signal(signals.SIGHUP)
        wait_for(lambda: "reloaded" in daemon.log.read_text())
        time.sleep(0.5)
        publish(mqtt, signal(2), "fan/de")
        publish(mqtt, signal(2), "pump/nde")
        wait_for(lambda: daemon.metric("sensors") == 2)
        assert daemon.metric('sensors{state="alarm"}') == daemon.metric("alerts_total") == 1
        assert daemon.metric("rejected_messages_total") == 0


def test_two_gateways_share_a_broker_and_a_database(broker, influx, tmp_path):
    shared = {"mqtt": {"url": broker.url}, "influxdb": {"url": influx.url}}
    east, west = (
        Daemon(
            tmp_path / side, **shared, sensors=[{"topic": f"vibration/{side}/{{bearing}}", "machine": side}]
        )
        for side in ("east", "west")
    )
    with east, west:
        publish(shared["mqtt"], signal(2), "east/a")
        publish(shared["mqtt"], signal(3), "west/b")
        wait_for(lambda: stored_windows(influx) == {"a": 22, "b": 34})
        assert (east.metric("sensors"), west.metric("sensors")) == (1, 1)


def test_tls_and_a_password_work_and_stay_secret(tmp_path):
    key, certificate, passwords = (tmp_path / name for name in ("key.pem", "cert.pem", "passwords"))
    names = "-subj /CN=broker -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [*f"openssl req -x509 -newkey rsa:2048 -nodes {names}".split(), "-keyout", key, "-out", certificate],
        check=True,
    )
    subprocess.run(["mosquitto_passwd", "-b", "-c", passwords, "gateway", "hunter2"], check=True)
    with Mosquitto(
        tmp_path / "broker", f"certfile {certificate}\nkeyfile {key}\npassword_file {passwords}"
    ) as broker:
        url = f"mqtts://gateway:hunter2@127.0.0.1:{broker.port}"
        mqtt, influxdb = (
            {"url": url, "ca_file": str(certificate)},
            {"url": f"http://u:hunter2@127.0.0.1:{free_port()}"},
        )
        with Daemon(tmp_path / "daemon", mqtt=mqtt, influxdb=influxdb, model="none") as daemon:
            publish(mqtt, signal(10))
            wait_for(lambda: daemon.metric("messages_total") == 118 and daemon.metric("problems_total"))
            shown = [get(daemon.url + path)[1] for path in ("/", "/healthz", "/metrics", "/api/sensors")]
            assert daemon.stop() == 0
        assert "hunter2" not in "".join([*shown, daemon.log.read_text()])
        for wrong, cause in (
            ({"url": url}, "certificate verify failed"),
            ({**mqtt, "password": "x"}, "mqtt.password"),
        ):
            result = command("check", "-c", Daemon(tmp_path / "wrong", mqtt=wrong, model="none").config)
            assert (result.returncode, cause in result.stdout) == (1, True)


def test_a_broker_without_version_5_gets_version_3(tmp_path):
    levels = []

    def old_broker(server):
        while 4 not in levels:
            with server.accept()[0] as connection:
                levels.append(connection.recv(1000).partition(b"MQTT")[2][0])
                connection.send(b"\x20\x02\x00\x01")  # unacceptable protocol version

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=old_broker, args=[server], daemon=True).start()
        mqtt = {"url": f"mqtt://127.0.0.1:{server.getsockname()[1]}"}
        result = command("check", "-c", Daemon(tmp_path, mqtt=mqtt, model="none").config)
    assert (levels, result.returncode) == ([5, 4], 1)


def test_check_tries_everything_and_exit_codes_tell_what_is_wrong(broker, influx, tmp_path):
    with Daemon(tmp_path, mqtt={"url": broker.url}, influxdb={"url": influx.url}) as daemon:
        result = command("check", "-c", daemon.config)
        assert [line.split()[:2] for line in result.stdout.splitlines()] == [
            ["ok", part] for part in ("config", "model", "state", "broker", "influxdb")
        ]
        assert (result.returncode, "no broker" in daemon.log.read_text()) == (0, False)
        result = command("run", "-c", daemon.config)
        assert (result.returncode, "another bearingwatch" in result.stderr) == (2, True)
    daemon.config.write_text("hopp: 512")
    result = command("run", "-c", daemon.config)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_the_demo_goes_from_healthy_to_the_right_alarm():
    result = command("demo", "--seconds", 30)
    changes = re.findall(r"^([\w-]+/[\w-]+): ([^:]+):", result.stdout, re.MULTILINE)
    assert result.returncode == 0
    assert [state for name, state in changes if name == "pump-1/drive-end"][-1] == "alarm (outer)"
    assert ("pump-1/drive-end", "healthy") in changes
    assert {state for name, state in changes if name != "pump-1/drive-end"} <= {"unknown", "healthy"}
