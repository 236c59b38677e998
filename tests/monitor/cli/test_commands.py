"""replay, record and listen, against a real broker."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from models.data.recordings import Recording, read_recording
from monitor.cli.tools.listen import listen
from monitor.cli.tools.player import play
from monitor.cli.tools.recorder import Recorder
from monitor.cli.tools.replay import feeds_of
from monitor.config.broker import MqttConfig
from monitor.config.schema import Config
from monitor.decode.native import decode_native, encode_json
from monitor.domain.names import SensorId
from monitor.domain.signal import Piece
from monitor.mqtt.link import Link
from tests.servers import Mosquitto, free_port, wait_for

SIGNAL = np.random.default_rng(0).standard_normal(12_000).astype(np.float32)


def start(*arguments):
    command = [sys.executable, "-m", "monitor", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def collect(link, count):
    def enough():
        for _ in range(count):
            link.poll(0)
        return len(link.inbox) >= count

    wait_for(enough)
    return [(message.topic, decode_native(message.payload)) for message in link.inbox]


def feeds(tmp_path, *names, **options):
    return feeds_of(
        [(tmp_path / name, [Recording(SIGNAL, 12_000, 1797, "g", "1")]) for name in names], **options
    )


def test_sensors_are_named_after_files_and_never_alike(tmp_path):
    topics = [
        feed.topic for feed in feeds(tmp_path, "a/1.mat", "b/1.mat", "x+y#.csv", "2004.02.12", sensors=5)
    ]
    assert topics == [f"vibration/replay/{name}" for name in ("1", "1-2", "x_y_", "2004.02.12", "1-3")]


def test_noise_has_the_asked_ratio_and_differs_between_sensors(tmp_path):
    first, second = (feed.read(12_000) - SIGNAL for feed in feeds(tmp_path, "a.npy", sensors=2, snr_db=-6))
    assert 10 * np.log10(SIGNAL.var() / first.var()) == pytest.approx(-6, abs=0.2)  # 3.5 standard errors
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.05


@pytest.mark.parametrize(("binary", "version"), [(False, "auto"), (True, "5")])
def test_a_loop_goes_on_in_index_and_time_and_ends_now(tmp_path, broker, binary, version):
    mqtt = MqttConfig(url=broker.url, version=version)
    with Link(mqtt, ["#"]) as listener:
        with Link(mqtt) as link:
            play(
                link,
                feeds(tmp_path, "a.npy", loop=True),
                Event(),
                speed=np.inf,
                seconds=2.5,
                message_samples=70,
                binary=binary,
            )
        messages = [message for _, message in collect(listener, 429)]
    assert np.array_equal(
        np.concatenate([message.signals[""] for message in messages]), np.resize(SIGNAL, 30_000)
    )
    assert [message.index for message in messages] == [*range(0, 30_000, 70)]
    assert np.diff([message.time_ns for message in messages]) == pytest.approx(70e9 / 12_000, abs=1000)
    assert messages[-1].time_ns < time.time_ns()


def test_publishing_outlasts_a_broker_restart(broker):
    with Link(MqttConfig(url=broker.url)) as link:
        broker.kill()
        link.publish("vibration/a/b", encode_json(Piece(SIGNAL[:4], 100)))
        broker.start()
        listener = Link(MqttConfig(url=broker.url), ["#"]).__enter__()
    assert [topic for topic, _ in collect(listener, 1)] == ["vibration/a/b"]


def test_refused_login_names_the_cause_but_not_the_password(tmp_path):
    with Mosquitto(tmp_path, "allow_anonymous false") as broker, pytest.raises(ConnectionError) as caught:
        Link(MqttConfig(url=broker.url.replace("//", "//me:hunter2@"))).__enter__()
    assert "user name and password" in str(caught.value) and "hunter2" not in str(caught.value)


def test_replay_without_a_broker_fails_with_one_line(tmp_path):
    np.save(tmp_path / "a.npy", SIGNAL)
    process = start(
        "replay",
        tmp_path / "a.npy",
        "--rate",
        12_000,
        "--unit",
        "g",
        "--broker",
        f"mqtt://127.0.0.1:{free_port()}",
    )
    [line] = process.communicate()[1].splitlines()
    assert (process.returncode, "can't reach the broker" in line) == (1, True)


def test_what_is_replayed_is_recorded_exactly(tmp_path, broker):
    np.save(tmp_path / "pump.npy", SIGNAL)
    (tmp_path / "config.yaml").write_text(f"mqtt: {{url: '{broker.url}'}}")
    config = "-c", tmp_path / "config.yaml"
    record = start("record", "outer", *config, "--out", tmp_path, "--sensor", "replay/pump", "--seconds", 0)
    try:
        assert "recording" in record.stderr.readline()
        replay = start(
            "replay", tmp_path / "pump.npy", *config, "--rate", 25_600.5, "--rpm", 990, "--sensors", 2
        )
        assert replay.wait() == 0
    finally:
        record.send_signal(signal.SIGINT)
    assert record.wait() == 0
    [recording] = map(read_recording, (tmp_path / "outer").iterdir())
    assert np.array_equal(recording.samples, SIGNAL)
    assert (recording.rate_hz, recording.rpm, recording.unit) == (25_600.5, 990, "g")


def test_a_file_never_spans_a_gap_or_nan_and_stays_in_its_folder(tmp_path):
    recorder, sensor = Recorder(tmp_path), SensorId("..", "de")
    blocks = SIGNAL.reshape(4, -1)
    steps = [
        (blocks[0], False),
        (blocks[1], True),
        (blocks[2], False),
        (SIGNAL[:5] * np.nan, True),
        (blocks[3], True),
    ]
    for samples, joins in [*steps, (SIGNAL[:10], False)]:
        recorder.add(sensor, Piece(samples, 12_000), joins, unit_known=False)
    recorder.close()
    recordings = [read_recording(path) for path in sorted(tmp_path.iterdir())]
    assert [len(recording.samples) for recording in recordings] == [6000, 3000, 3000]
    assert (recorder.dropped, recordings[0].unit) == (15, None)


def test_listening_shows_rate_level_gaps_and_why_not(broker, capsys):
    config = Config(mqtt={"url": broker.url})
    tone = np.sin(np.arange(1000) * np.pi / 10) * 2**0.5

    def publish():
        wait_for(lambda: "listening" in capsys.readouterr().err)
        with Link(config.mqtt) as link:
            for index in (0, 1000, 3000):
                link.publish(
                    "vibration/pump/de",
                    json.dumps({"rate": 1000, "index": index, "samples": [*tone]}).encode(),
                )
            link.publish("vibration/pump/nde", b"\x1b[2Jhello")
            link.publish("vibration/pump/de/x", b"{}")
            link.publish("vibration/fan/de", b'{"rate": 100, "burst": 1, "total": 9, "samples": [1]}')

    with ThreadPoolExecutor() as pool:
        published = pool.submit(publish)
        assert listen(config, 2)
        published.result()
    report = capsys.readouterr().out
    assert "vibration/pump/de: 3 messages\n  pump/de: 3.00 s at 1000 Hz, 1 g rms" in report
    for phrase in ("1 gaps", "1 × malformed: it is not JSON", "1 × unknown_topic", "1 × incomplete_burst"):
        assert phrase in report
    assert "\x1b" not in report
