"""The unit is checked by systemd's own tools, and the daemon is run as the unit would run it."""

import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from paho.mqtt import MQTTException, publish

from monitor.cli.tools.remote import Remote
from monitor.config.broker import MqttConfig
from monitor.config.loading import load_config
from monitor.mqtt.client import make_client
from tests.plant import SENSOR, send
from tests.servers import Daemon, Mosquitto, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
UNIT = (DEPLOY / "systemd/bearingwatch.service").read_text()


@pytest.mark.parametrize("gpu", [False, True])
def test_unit_is_valid_and_hardened(gpu, tmp_path):
    unit = tmp_path / "bearingwatch.service"
    unit.write_text(UNIT.replace("/opt/bearingwatch/current", sys.prefix))
    if gpu:
        (tmp_path / "bearingwatch.service.d").mkdir()
        shutil.copy(DEPLOY / "systemd/gpu.conf", tmp_path / "bearingwatch.service.d")
        driver = tmp_path / "bearingwatch-gpu.service"
        driver.write_text((DEPLOY / "systemd" / driver.name).read_text().replace("nvidia-modprobe", "true"))
        subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", driver], check=True)
        assert f"Wants={driver.name}\nAfter={driver.name}\n" in (DEPLOY / "systemd/gpu.conf").read_text()
    for check in ["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=30"]:
        done = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert ("Service has no access to hardware devices" in done.stdout) != gpu


def test_ready_watchdog_and_reload_on_a_notify_socket(broker, tmp_path, monkeypatch):
    manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    manager.bind(str(tmp_path / "notify"))
    manager.settimeout(30)
    monkeypatch.setenv("NOTIFY_SOCKET", manager.getsockname())

    def next_news():
        return wait_for(lambda: manager.recv(999).decode().replace("WATCHDOG=1", "")).splitlines()[0]

    def reload(text):
        daemon.config.write_text(text)
        command = re.search("^ExecReload=(.*)", UNIT, re.MULTILINE)[1]
        subprocess.run(command, shell=True, check=True, env={"MAINPID": str(daemon.process.pid)})
        assert (next_news(), next_news()) == ("RELOADING=1", "READY=1")

    def alerts():
        return {each["machine"]: each["alert"] for each in Remote(None, daemon.url).status(None)["sensors"]}

    with manager, Daemon(tmp_path, mqtt={"url": broker.url}, model="none", sensors=[SENSOR]) as daemon:
        assert [manager.recv(999) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        send(broker, "pump/de", 8, "outer")
        wait_for(lambda: alerts() == {"pump": "alarm"})

        added = {**SENSOR, "topic": "vibration/line-2/{machine}/{bearing}"}
        reload(yaml.safe_dump({**daemon.settings, "sensors": [SENSOR, added]}))
        reload("sensors: [")
        assert daemon.metric("config_ok") == 0
        wait_for(daemon.ready)
        send(broker, "line-2/fan/de", 8)
        wait_for(lambda: alerts() == {"pump": "alarm", "fan": "none"})

        daemon.process.send_signal(signal.SIGTERM)
        assert next_news() == "STOPPING=1"
        assert daemon.process.wait(30) == 0


def test_installed_config_reads_the_units_credentials(tmp_path, monkeypatch):
    for name in re.findall(r"^LoadCredential=(\w+):", UNIT, re.MULTILINE):
        assert name in (DEPLOY / "install.sh").read_text()
        (tmp_path / name).write_text(f"https://{name}\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    installed = DEPLOY / "systemd/config.yaml"
    assert load_config(installed).http.token is None

    (tmp_path / "all.yaml").write_text(re.sub(r"# (?= *\w+:)", "", installed.read_text()))
    config = load_config(tmp_path / "all.yaml")
    secrets = config.mqtt.password, config.influxdb.token, config.http.token, config.notify.webhook
    assert len({secret.get_secret_value() for secret in (*secrets, *config.notify.urls)}) == 5


def test_compose_gives_the_daemon_what_its_config_reads(monkeypatch):
    services = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]
    for name in services["bearingwatch"]["environment"]:
        monkeypatch.setenv(name, "secret")
    config = load_config(DEPLOY / "compose/config.yaml")
    grafana = services["grafana"]["environment"]
    assert config.influxdb.url.get_secret_value() == grafana["INFLUXDB_URL"]
    assert config.influxdb.bucket == grafana["INFLUXDB_BUCKET"]
    mounts = [volume.split(":")[0] for service in services.values() for volume in service["volumes"]]
    assert all((DEPLOY / "compose" / path).exists() for path in mounts if path.startswith("."))


def test_mosquitto_needs_a_login_and_keeps_a_backlog_over_its_restart(tmp_path):
    passwords, login = tmp_path / "passwords", {"username": "plant", "password": "secret"}
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, *login.values()], check=True)
    settings = (DEPLOY / "mosquitto.conf").read_text().replace("listener 1883", "")
    settings = settings.replace("/etc/mosquitto/passwords", str(passwords))
    received = []

    debian = f"persistence true\npersistence_location {tmp_path}/\n"  # what its own file sets before ours
    with Mosquitto(tmp_path, debian + settings) as broker:
        with pytest.raises(MQTTException):
            publish.single("signal", "0", 1, hostname="127.0.0.1", port=broker.port)
        client = make_client(MqttConfig(url=broker.url, **login), "daemon", durable=True)
        client.on_subscribe = lambda *_: client.disconnect()
        client.on_message = lambda _client, _data, message: received.append(int(message.payload))
        client.reconnect()
        client.subscribe("signal", 1)
        client.loop_forever()

        backlog = [("signal", str(number), number % 500 == 499, False) for number in range(3000)]
        publish.multiple(backlog, "127.0.0.1", broker.port, auth=login)
        broker.stop()
        broker.start()
        client.reconnect()
        client.loop_start()
        wait_for(lambda: len(received) >= 3000, 10)
        client.disconnect()
    assert sorted(received) == list(range(3000))
