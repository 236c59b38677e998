import base64
import json
import time

import pytest

from monitor.config.outputs import InfluxConfig, NotifyConfig, StorageConfig
from monitor.domain.events import AlertChange, Prediction
from monitor.domain.names import SensorId
from monitor.sinks import influx as influx_module
from monitor.sinks.delivery import Delivery, Undelivered
from monitor.sinks.influx import Influx
from monitor.sinks.notify import Webhook, topic_of, webhook_line
from monitor.sinks.points import line_of
from monitor.store.database import Store
from monitor.store.outbox import Queue
from tests.servers import Stub, wait_for

LINES = [f"m,n={number} value=1.0 {time.time_ns()}\n".encode() for number in range(20)]


def alert(machine, bearing="de", reason="why"):
    return AlertChange(SensorId(machine, bearing), time.time_ns(), "bearing", "alarm", "outer", reason)


def test_odd_names_come_back_as_they_were(influx):
    names = ["pump 1", "a,b=c", 'say "hi"', "it's", "насос", "泵/二", " edge ", "#1"]
    events = [Prediction(SensorId(name, "de"), 10**18, name, 1.0, "m", "d", 1, 0) for name in names]
    events.append(alert("pump", reason='line one\nline "two" \\'))
    lines = "".join(line_of(event, "gateway") + "\n" for event in events).encode()
    assert Influx(InfluxConfig(url=influx.url)).send(lines) == []
    rows = influx.query("SELECT * FROM bearing_prediction")
    assert sorted((row["machine"], row["label"]) for row in rows) == sorted(zip(names, names, strict=True))
    assert influx.query("SELECT * FROM bearing_alert")[0]["reason"] == 'line one line "two" \\'


def test_bad_and_expired_lines_never_block_the_rest(influx, tmp_path):
    influx.query("ALTER RETENTION POLICY autogen ON bearings DURATION 1d SHARD DURATION 1h")
    send = Influx(InfluxConfig(url=influx.url), tmp_path / "rejected").send
    conflict = b'm value="text"\n'
    assert [notice.reason for notice in send(b"".join([*LINES[:7], conflict, *LINES[7:15]]))] == [
        "line_rejected"
    ]
    [notice] = send(b"m value=1.0 1000\n" * 3 + b"".join(LINES[15:]))
    assert (notice.reason, notice.count) == ("beyond_retention", 3)
    assert influx.query("SELECT count(value) FROM m")[0]["count"] == 20
    assert (tmp_path / "rejected").read_bytes() == conflict


def test_a_missing_database_fails_the_check_and_is_created_by_a_write(influx):
    influx.query("DROP DATABASE bearings")
    database = Influx(InfluxConfig(url=influx.url))
    with pytest.raises(Undelivered, match="404"):
        database.probe()
    database.send(LINES[0])
    database.probe()
    assert len(influx.query("SELECT * FROM m")) == 1


@pytest.mark.parametrize("status", [400, 422])
def test_versions_2_and_3_take_the_token_and_all_but_the_bad_line(status):
    def answer(request):
        assert request.path == "/write?db=bearings&precision=ns"
        if not base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).endswith(b":secret"):
            return (401,)
        return (413,) if len(request.body) > 200 else (status, "{}") if b"bad" in request.body else (204,)

    with Stub(answer) as server:
        notices = Influx(InfluxConfig(url=server.url, token="secret")).send(
            b"".join([*LINES[:3], b"bad\n", *LINES[3:]])
        )
    assert b"".join(server.accepted) == b"".join(LINES)
    assert len(notices) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        (401, "bad token secret"),
        (404,),
        (429,),
        (503,),
        (200, "a login page"),
        (400, "<html>HTTPS only"),
        "hang",
    ],
    ids=str,
)
def test_a_refusal_keeps_the_data(tmp_path, monkeypatch, refusal):
    monkeypatch.setattr(influx_module, "TIMEOUT_S", 0.5)
    store = Store(tmp_path, StorageConfig())
    store.outbox.add(Queue.ROUTINE, ["m value=1"])
    with Stub(lambda request: (time.sleep(0.8), (500,))[1] if refusal == "hang" else refusal) as server:
        send = Influx(InfluxConfig(url=server.url, token="secret")).send
        delivery = Delivery("influxdb", store.outbox, [Queue.ROUTINE], send)
        [notice] = wait_for(lambda: delivery.pump(0))
        assert "secret" not in notice.detail
        server.answer, server.accepted = lambda request: (204,), []
        wait_for(lambda: (delivery.pump(1), not store.outbox.waiting_bytes(Queue.ROUTINE))[1])
    assert (server.accepted, delivery.problem) == ([b"m value=1\n"], "")


def test_retry_after_is_honoured(tmp_path):
    store = Store(tmp_path, StorageConfig())
    store.outbox.add(Queue.ROUTINE, ["m value=1"])
    with Stub(lambda request: (429, "", [("Retry-After", "30")])) as server:
        delivery = Delivery(
            "influxdb", store.outbox, [Queue.ROUTINE], Influx(InfluxConfig(url=server.url)).send
        )
        wait_for(lambda: delivery.pump(0))
        assert [(delivery.pump(now_s), delivery.busy)[1] for now_s in (29, 30)] == [False, True]


def test_the_webhook_gets_each_machine_once_even_when_it_fails_midway():
    alerts = [alert("pump"), alert("<!fan>"), alert("pump", "nde")]
    lines = "".join(webhook_line(each) + "\n" for each in alerts).encode()
    with Stub(lambda request: (500 if b"fan" in request.body else 200,)) as server:
        webhook = Webhook(NotifyConfig(webhook=f"{server.url}/secret"), "gateway")
        with pytest.raises(Undelivered, match=r"\d answers 500"):
            webhook.send(lines)
        server.answer = lambda request: (200,)
        webhook.send(lines)
    pump, fan = map(json.loads, server.accepted)
    assert [each["bearing"] for each in pump["alerts"]] == ["de", "nde"]
    assert fan["text"] == "ALARM &lt;!fan&gt;/de: why"


def test_a_name_is_one_topic_level():
    assert topic_of("plant", "state", *SensorId("a/b", "#1+")) == "plant/state/a%2Fb/%231%2B"
