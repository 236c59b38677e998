"""Grafana itself can't run here, so its files are checked against its types, and their queries are run."""

import json
import re
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from models.base.card import Card
from models.networks import build
from models.networks.saved import save_model
from monitor.cli.tools.remote import Remote
from monitor.domain.events import AlertChange
from monitor.sinks.points import SEVERITY, line_of
from monitor.witnesses.evidence.finding import WARNING_DEPTH
from monitor.witnesses.evidence.witness import ALARM_DEPTH
from tests.plant import SENSOR, send
from tests.servers import Daemon, Mosquitto, get, wait_for

GRAFANA = Path(__file__).parents[2] / "deploy/grafana"
SCHEMA = Path(__file__).parent / "schema"
BOARDS = {path.stem: json.loads(path.read_text()) for path in GRAFANA.glob("dashboards/*.json")}
PANELS = {panel["title"]: panel for board in BOARDS.values() for panel in board["panels"]}
[GROUP] = yaml.safe_load((GRAFANA / "alerting/bearingwatch.yaml").read_text())["groups"]
RULES = {rule["title"]: rule for rule in GROUP["rules"]}
ODD = "o'hara\" .*$ (1)"  # a machine's name, which must stay a name


@pytest.fixture(scope="module")
def ask(influxd, tmp_path_factory):
    """Runs a query as Grafana would, `later_s` from now, on what a daemon wrote."""
    folder = tmp_path_factory.mktemp("grafana")
    influxd.query("CREATE DATABASE grafana")
    # Its labels are reported but raise nothing, so the expected alerts don't depend on any weights.
    words = {"labels": ("a", "b"), "conditions": ("unrated", "unrated")}
    card = Card(
        name="plain", architecture="mcfcnn", sample_rate_hz=12000, segment=2048, band_hz=4800, **words
    )
    save_model(folder / "model", card, build("mcfcnn", 2, {}).eval())
    config = {"influxdb": {"url": influxd.url, "bucket": "grafana"}, "model": "model", "no_data_after_s": 600}
    sensors = [
        {**SENSOR, "topic": "vibration/{machine}/silent", "bearing": "silent", "no_data_after_s": 1},
        {"topic": "vibration/{machine}/unnamed", "bearing": "unnamed", "rpm": SENSOR["rpm"]},
        SENSOR,
    ]
    with (
        Mosquitto(folder / "broker") as broker,
        Daemon(folder, mqtt={"url": broker.url}, sensors=sensors, **config) as daemon,
    ):
        send(broker, f"{ODD}/worn", 1260, ago_s=20)  # long enough for history to have limits
        send(broker, f"{ODD}/worn", 20, "outer")
        send(broker, "fan/old", 10, "inner", ago_s=86400)
        send(broker, "fan/shelved", 10, "inner")
        send(broker, "fan/unnamed", 10, "outer", severity=20)
        for name in "sound", "silent", "removed":
            send(broker, f"fan/{name}", 10)
        remote = Remote(None, daemon.url)
        settled = {"silent": "no_data", "removed": "healthy"}.items()
        wait_for(
            lambda: settled <= {s["bearing"]: s["state"] for s in remote.status(None)["sensors"]}.items()
        )
        remote.act("acknowledge", (ODD,), "ana", note="seen")
        remote.act("shelve", ("fan", "shelved"), "ana")
        remote.act("forget", ("fan", "removed"), "ana")
        broker.kill()
        wait_for(lambda: influxd.query("SELECT * FROM bearing_alert WHERE kind = 'broker'", "grafana"))
        assert daemon.stop() == 0

    def ask(query, later_s=0, machine=ODD, bearing="worn", database="grafana"):
        query = query.replace("$timeFilter", "time >= now() - 15m AND time <= now()")
        query = query.replace("$__interval", "20s").replace("now()", str(time.time_ns() + later_s * 10**9))
        for name, value in ("machine", machine), ("bearing", bearing):
            query = query.replace(f"${{{name}:regex}}", re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value))
        return influxd.query(query, database)

    return ask


def query_of(title):
    [target] = PANELS[title]["targets"]
    return target["query"]


def type_errors(board, folder):
    source = folder / "check.ts"
    source.write_text(f'import type {{ Board }} from "{SCHEMA}/board";\nconst board: Board = {board};')
    tsc = [SCHEMA / "node_modules/.bin/tsc", "--noEmit", "--strict", "--skipLibCheck", source]
    return subprocess.run(tsc, capture_output=True, text=True, cwd=folder).stdout


@pytest.mark.skipif(not (SCHEMA / "node_modules").exists(), reason="`make test` installs Grafana's types")
@pytest.mark.parametrize("name", BOARDS)
def test_dashboard_fits_grafanas_schema(name, tmp_path):
    board = json.dumps(BOARDS[name], indent=1)
    assert type_errors(board, tmp_path) == ""
    assert "gridPosition" in type_errors(board.replace("gridPos", "gridPosition"), tmp_path)
    assert "fixd" in type_errors(board.replace('"fixed"', '"fixd"'), tmp_path)


def test_everything_uses_the_provisioned_data_source():
    [source] = yaml.safe_load((GRAFANA / "datasources/bearingwatch.yaml").read_text())["datasources"]
    used = {panel["datasource"]["uid"] for panel in PANELS.values()}
    assert used | {rule["data"][0]["datasourceUid"] for rule in RULES.values()} == {source["uid"]}


def test_words_and_limits_are_the_daemons():
    words = {str(rank): state.replace("_", " ") for state, rank in SEVERITY.items()}
    tables = [PANELS[title]["fieldConfig"]["overrides"][0] for title in ("Now", "Bearings, worst first")]
    mappings = [table["properties"][0]["value"] for table in tables]
    for [mapping] in [*mappings, PANELS["State"]["fieldConfig"]["defaults"]["mappings"]]:
        assert {rank: shown["text"][2:] for rank, shown in mapping["options"].items()} == words
    steps = PANELS["Defect evidence, depth"]["fieldConfig"]["defaults"]["thresholds"]["steps"]
    assert [step["value"] for step in steps[1:]] == [WARNING_DEPTH, ALARM_DEPTH]


def conditions(rows):
    # Grafana takes a column's type from its first row, so a table must have no holes.
    assert all(None not in row.values() for row in rows)
    return {row["bearing"]: list(SEVERITY)[int(row["condition"])] for row in rows}


def test_fleet_ranks_every_bearing_and_shows_a_day_old_alarm(ask):
    alerts = {"worn": "alarm", "old": "alarm", "shelved": "alarm", "unnamed": "warning", "silent": "no_data"}
    query = query_of("Bearings, worst first")
    assert conditions(ask(query)) == alerts | {"sound": "healthy"}
    assert conditions(ask(query, later_s=86400)) == alerts | {"sound": "no_data"}


def test_bearing_view_is_never_green_in_silence(ask):
    [row] = ask(query_of("Now"))
    assert (row["machine"], row["condition"], row["element"], row["acknowledged"]) == (ODD, 6, "outer", True)
    later = {"later_s": 600, "machine": "fan", "bearing": "sound"}
    assert conditions(ask(query_of("Now"), **later)) == {"sound": "no_data"}
    states = [row["max"] for row in ask(query_of("State"), **later)]
    assert SEVERITY["healthy"] in states or SEVERITY["unknown"] in states
    assert states[-25:] == [None] * 25


SERIES = {
    "State": {"max"},
    "Classifier's label": {"last"},
    "Classifier's confidence": {"confidence"},
    "Defect evidence, depth": {f"max_evidence_{element}" for element in ("inner", "outer", "ball", "cage")},
    "Velocity, mm/s RMS": {"velocity"},
    "RMS and its limit": {"max_rms_g", "max_rms_limit_g"},
    "Envelope level and its limit": {"max_envelope_g", "max_envelope_limit_g"},
    "Kurtosis and its limit": {"max_kurtosis", "max_kurtosis_limit"},
}


@pytest.mark.parametrize("title", [title for title, panel in PANELS.items() if panel["type"] != "table"])
def test_chart_gets_its_series(ask, title):
    filled = {name for row in ask(query_of(title)) for name, value in row.items() if value is not None}
    assert filled == SERIES[title] | {"time", "axis"}
    assert ask(query_of(title), machine=".*") == []


def test_alerts_and_actions_are_listed_and_annotated(ask):
    latest = {(row["bearing"], row["kind"], row["state"]) for row in ask(query_of("Latest alerts"))}
    assert latest >= {("worn", "bearing", "alarm"), ("silent", "sensor", "warning")}
    alerts, actions = (ask(each["target"]["query"]) for each in BOARDS["bearing"]["annotations"]["list"])
    assert alerts[-1]["title"] == "alarm" and "outer-race line" in alerts[-1]["text"]
    assert [(row["title"], row["text"]) for row in actions] == [("acknowledge", "seen")]


def test_variables_list_the_names(ask):
    machines, bearings = (ask(each["query"]) for each in BOARDS["bearing"]["templating"]["list"])
    assert [row["value"] for row in machines] == ["fan", ODD]
    assert [row["value"] for row in bearings] == ["worn"]


def firing(ask, title, **when):
    rows = ask(RULES[title]["data"][0]["model"]["query"], **when)
    return {row.get("bearing", "") for row in rows if row.get("count", row.get("count_count")) > 0}


@pytest.mark.parametrize("later_s", [0, 86400])
def test_rules_fire_for_open_alerts_that_are_not_shelved(ask, later_s):
    assert {title: firing(ask, title, later_s=later_s) for title in RULES} == {
        "Bearing alarm": {"worn", "old"},
        "Bearing warning": {"unnamed"},
        "Sensor silent or broken": {"silent"},
        "Broker unreachable": {""},
        "No reports from bearingwatch": {""} if later_s else set(),
    }


def test_broker_rule_resolves(ask, influx):
    changes = [
        AlertChange(None, time.time_ns(), "broker", state, None, "") for state in ("warning", "cleared")
    ]
    for change, expected in zip(changes, ({""}, set()), strict=True):
        get(f"{influx.url}/write?db=bearings", data=line_of(change, "gateway").encode())
        assert firing(ask, "Broker unreachable", database="bearings") == expected
    # With no row at all, the rule would keep its last state.
    assert len(ask(RULES["Broker unreachable"]["data"][0]["model"]["query"], database="bearings")) == 1


def test_no_query_asks_more_than_influxdb_3_core_gives():
    """It refuses about three days, and has mode() only from 3.9."""
    text = "".join(path.read_text() for path in GRAFANA.rglob("*.*"))
    assert set(re.findall(r"now\(\) - (\w+)", text)) == {"3m", "2d"}
    assert {rule["data"][0]["relativeTimeRange"]["from"] for rule in RULES.values()} == {2 * 86400}
    assert all(re.fullmatch(r"now-1?\d[mh]|now-24h", board["time"]["from"]) for board in BOARDS.values())
    assert "mode(" not in text
