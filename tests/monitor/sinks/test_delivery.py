"""Delivery to InfluxDB: 1.6 for real, and the other versions as stand-ins that answer in their words."""

import base64
import time
from urllib.parse import urlencode

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from monitor.config.outputs import InfluxConfig
from monitor.domain.events import Action, AlertChange, Health, Prediction
from monitor.domain.names import SensorId
from monitor.sinks.influx import Influx
from monitor.sinks.points import line_of
from monitor.sinks.policy import Undelivered, attempt
from monitor.store.outbox import Queue
from tests.servers import InfluxDB, Stub, get

NOW_NS = time.time_ns()
LINES = [f"m,n={number} value=1.0 {NOW_NS}" for number in range(20)]
PUMP = SensorId("pump", "de")
ALARM = AlertChange(PUMP, NOW_NS, "bearing", "alarm", "outer", "why")
BAD_NAME = 400, '{"error":"invalid character in database name: must be ASCII"}'


def as_sent(lines):
    return [f"{line}\n".encode() for line in lines]


def queue(running, lines):
    running.store.outbox.add(Queue.ROUTINE, lines)
    running.commit()


def test_odd_names_come_back_as_they_were(influx):
    names = ["pump 1", "a,b=c", 'say "hi"', "it's", "насос", "泵/二", " edge ", "#1"]
    events = [Prediction(SensorId(name, "de"), 10**18, name, 1.0, "m", "d", 1, 0) for name in names]
    events.append(AlertChange(PUMP, NOW_NS, "bearing", "alarm", "outer", 'line one\nline "two" \\'))
    assert Influx(InfluxConfig(url=influx.url)).send(as_sent(line_of(each, "g") for each in events)) == []
    rows = influx.query("SELECT * FROM bearing_prediction")
    assert sorted((row["machine"], row["label"]) for row in rows) == sorted(zip(names, names, strict=True))
    assert influx.query("SELECT * FROM bearing_alert")[0]["reason"] == 'line one line "two" \\'


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(st.sampled_from('a \\",=\n\r\t#é\u2028'), max_size=12), st.floats())
def test_any_text_and_number_come_back(influx, text, number):
    indicators = {"rms_g": np.float64(number), "kurtosis": 3}
    health = Health(
        PUMP, time_ns := time.time_ns(), "alarm", None, text, "alarm", False, True, 0, "", "", indicators
    )
    Influx(InfluxConfig(url=influx.url)).send(as_sent([line_of(health, "g")]))
    [row] = influx.query(f"SELECT * FROM bearing_health WHERE time = {time_ns}")
    assert row["reason"] == " ".join(text.splitlines())
    assert (None if row.get("rms_g") is None else float(row["rms_g"])) == (
        number if np.isfinite(number) else None
    )
    types = {row["fieldKey"]: row["fieldType"] for row in influx.query("SHOW FIELD KEYS")}
    assert [types[key] for key in ("kurtosis", "severity", "shelved")] == ["float", "integer", "boolean"]


def test_bad_and_expired_lines_never_block_the_rest(influx, gateway, tmp_path):
    influx.query("ALTER RETENTION POLICY autogen ON bearings DURATION 1d SHARD DURATION 1h")
    running = gateway(influxdb={"url": influx.url})
    # A field's type is fixed only within a shard, so this line must have the others' time to conflict.
    conflict = f'm value="text" {NOW_NS}'
    for lines in [*LINES[:7], conflict, *LINES[7:15]], ["m value=1.0 1000"] * 3 + LINES[15:]:
        queue(running, lines)
        running.drain()
    assert running.status.counts == {("problems", "line_rejected"): 1, ("problems", "beyond_retention"): 3}
    assert influx.query("SELECT count(value) FROM m")[0]["count"] == 20
    assert (tmp_path / "rejected.lp").read_text() == f"{conflict}\n"
    assert "influxdb: 4 not delivered" in running.troubles()

    running = gateway()
    assert "rejected.lp" in running.troubles()
    assert running.dispatch.gauges()["set_aside_bytes"] == len(conflict) + 1
    (tmp_path / "rejected.lp").unlink()
    assert running.troubles() == ""


def test_the_check_passes_a_missing_database_that_a_write_creates(influx):
    influx.query("DROP DATABASE bearings")
    database = Influx(InfluxConfig(url=influx.url))
    assert "`run` will create it" in database.probe()
    assert "bearings" not in str(influx.query("SHOW DATABASES"))
    database.send_test()
    assert "can be written to" in database.probe()
    assert len(influx.query("SELECT * FROM bearingwatch_test")) == 1


def test_the_check_fails_a_database_that_would_take_no_line(influx):
    with pytest.raises(Undelivered, match=r"correct influxdb\.bucket"):
        Influx(InfluxConfig(url=influx.url, bucket="no/such")).probe()
    influx.query("DROP RETENTION POLICY autogen ON bearings")
    with pytest.raises(Undelivered, match="retention policy not found"):
        Influx(InfluxConfig(url=influx.url)).probe()
    with Stub(lambda request: BAD_NAME) as server, pytest.raises(Undelivered, match="database name"):
        Influx(InfluxConfig(url=server.url)).probe()
    with Stub(lambda request: (400, "incoming write was empty")) as server:
        assert "can be written to" in Influx(InfluxConfig(url=server.url)).probe()


def test_the_check_knows_what_a_login_may_do(tmp_path):
    with InfluxDB(tmp_path, "auth-enabled = true") as server:
        setup = (
            "CREATE DATABASE bearings; CREATE USER reader WITH PASSWORD 'x'; GRANT READ ON bearings TO reader"
        )
        for statement in "CREATE USER boss WITH PASSWORD 'pâté' WITH ALL PRIVILEGES", setup:
            query = urlencode({"q": statement, "u": "boss", "p": "pâté"})
            assert get(f"{server.url}/query?{query}", data=b"")[0] == 200

        def probe(username, password, bucket):
            return Influx(
                InfluxConfig(url=server.url, username=username, password=password, bucket=bucket)
            ).probe()

        assert "will create it" in probe("boss", "pâté", "new")
        for *login, cause in (
            ("reader", "x", "new", "404"),
            ("reader", "x", "bearings", "403"),
            ("boss", "no", "new", "401"),
        ):
            with pytest.raises(Undelivered, match=f"answers {cause}"):
                probe(*login)


@pytest.mark.parametrize(
    "refusal",
    [
        (400, '{"code":"invalid","message":"unable to parse \'bad\': missing fields"}'),
        (
            422,
            '{"message":"failure writing points to database: partial write: field type conflict dropped=1"}',
        ),
        (400, '{"error":"line protocol parsing error","data":{"line_number":1}}'),
        (400, "{}"),
    ],
    ids=["2 syntax", "2 type", "3", "other words"],
)
def test_versions_2_and_3_take_the_token_and_all_but_the_bad_line(refusal):
    def answer(request):
        assert request.path == "/write?db=bearings&precision=ns"
        if not base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).endswith(b":secret"):
            return (401,)
        return (413,) if len(request.body) > 200 else refusal if b"bad" in request.body else (204,)

    with Stub(answer) as server:
        send = Influx(InfluxConfig(url=server.url, token="secret")).send
        outcome = attempt(send, as_sent([*LINES[:3], "bad", *LINES[3:]]))
    assert b"".join(server.accepted) == b"".join(as_sent(LINES))
    assert ([line for line, _ in outcome.rejected], outcome.failure) == ([b"bad\n"], None)


def test_version_3_0_gets_the_token_by_itself():
    logins = []

    def answer(request):
        logins.append(request.headers["Authorization"])
        return (204,) if logins[-1] == "Token secret" else (400, "Authorization header was malformed")

    with Stub(answer) as server:
        database = Influx(InfluxConfig(url=server.url, token="secret"))
        assert database.send(as_sent(LINES)) == database.send(as_sent(LINES)) == []
    assert [login.split()[0] for login in logins] == ["Basic", "Token", "Token"]


@pytest.mark.parametrize("window", ["", " and 20 points outside write window (-1h0m0s to 0s)"])
def test_expired_lines_take_one_request_in_the_newer_words(window):
    count, requests = 500 + 20 * bool(window), []
    text = (
        '{"message":"failure writing points to database: partial write: dropped 500 points outside retention '
        f"policy of duration 1h0m0s{window} - oldest point m,n={'x' * 400} at 2020-01-01T00:00:00Z dropped "
        f'because it violates a Retention Policy Lower Bound dropped={count} for database: 1"}}'
    )
    with Stub(lambda request: (requests.append(request), (422, text))[1]) as server:
        outcome = attempt(Influx(InfluxConfig(url=server.url)).send, as_sent(LINES * 30))
    assert [(notice.reason, notice.count) for notice in outcome.notices] == [("beyond_retention", count)]
    assert (len(requests), outcome.settled, outcome.rejected) == (1, 600, [])


@pytest.mark.parametrize(
    "refusal",
    [
        BAD_NAME,
        (422, '{"error":"Adding a new database would exceed limit of 5 databases"}'),
        (400, "<html>HTTPS only"),
        (401, "bad token secret"),
        (404,),
        (413,),
        (429,),
        (503,),
        (200, "a login page"),
        "hang",
    ],
    ids=str,
)
def test_a_refusal_that_blames_no_line_keeps_the_data(gateway, tmp_path, monkeypatch, refusal):
    if refusal == "hang":
        monkeypatch.setattr("monitor.sinks.http.TIMEOUT_S", 0.3)
    with Stub(lambda request: (time.sleep(0.6), (500,))[1] if refusal == "hang" else refusal) as server:
        running = gateway(influxdb={"url": server.url, "token": "secret"})
        running.commit(ALARM)
        queue(running, LINES)
        running.run_until(lambda: running.counted("influxdb_failed") >= 3)
        assert running.troubles().startswith("influxdb: ") and "secret" not in running.troubles()
        assert running.dispatch.gauges()["failing_destinations"] == 1
        server.answer, server.accepted = lambda request: (204,), []
        running.drain()
    assert set(b"".join(server.accepted).decode().splitlines()) == {*LINES, line_of(ALARM, "")}
    assert (running.troubles(), (tmp_path / "rejected.lp").exists()) == ("", False)


def test_retry_after_is_honoured(gateway):
    with Stub(lambda request: (429, "", [("Retry-After", "30")])) as server:
        running = gateway(influxdb={"url": server.url})
        queue(running, LINES)
        running.run_until(lambda: running.counted("influxdb_failed"), step_s=0)
        assert [(running.dispatch.pump(now_s), running.dispatch.busy)[1] for now_s in (29, 30)] == [
            False,
            True,
        ]


def test_a_line_is_set_aside_once_though_its_batch_fails_later(gateway, tmp_path):
    def answer(request):
        if b"bad" in request.body:
            return 400, "unable to parse 'bad'"
        return (503,) if b"n=19" in request.body and running.counted("influxdb_failed") < 3 else (204,)

    with Stub(answer) as server:
        running = gateway(influxdb={"url": server.url})
        queue(running, ["bad", *LINES])
        running.drain()
    assert b"".join(server.accepted) == b"".join(as_sent(LINES))
    assert (tmp_path / "rejected.lp").read_text() == "bad\n"


def test_what_is_set_aside_counts_towards_the_outboxs_limit(gateway, tmp_path):
    with Stub(lambda request: (400, "field type conflict")) as server:
        running = gateway(influxdb={"url": server.url}, storage={"outbox_mb": 0.01})
        queue(running, LINES)
        running.drain()
    assert (running.counted("line_rejected"), "no room for it" in running.troubles()) == (20, True)
    for number in range(10_000):
        running.store.outbox.add(Queue.ROUTINE, [str(number % 10)])
    running.commit()
    kept = (tmp_path / "rejected.lp").stat().st_size
    assert 0 < kept <= 10_000 / 64
    assert 9_990 < kept + running.store.outbox.total_bytes <= 10_000
    assert f"routine points: {running.counted('outbox_full')} not delivered" in running.troubles()


def test_with_no_database_no_line_is_stored_and_old_ones_wait_for_one(gateway, influx):
    gateway(influxdb={"url": influx.url}).commit(ALARM)
    running = gateway()
    waiting = running.store.outbox.total_bytes
    running.commit(Prediction(PUMP, NOW_NS, "normal", 1.0, "m", "d", 1, 0), Action(PUMP, NOW_NS, "reset"))
    running.dispatch.finish()
    assert running.store.outbox.total_bytes == waiting > 0
    gateway(influxdb={"url": influx.url}).drain()
    assert [row["name"] for row in influx.query("SHOW MEASUREMENTS")] == ["bearing_alert"]
