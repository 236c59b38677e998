import base64
import io
import json
import socket
import time
from contextlib import ExitStack

import numpy as np
import pytest
from matplotlib.figure import Figure
from pydantic import ValidationError
from scipy.io import loadmat
from urllib3 import request

from monitor.config.geometry import orders_from_catalogue
from monitor.config.outputs import HttpConfig
from monitor.domain.events import Waveform
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.web import charts, trends
from monitor.web import site as routes
from tests.servers import get

JSON = {"Content-Type": "application/json"}
READS = ["", "bearing?machine=m&bearing=b", "api/sensors", "metrics", "static/page.js"]
HOUR_NS = 3600 * 10**9


def post(web, headers=JSON, **order):
    body = json.dumps({"action": "acknowledge", "target": ["m"], **order}).encode()
    return get(f"{web.url}/api/actions", data=body, headers=headers)


@pytest.mark.parametrize("listen", ["0.0.0.0:8750", "[::]:8750", "192.0.2.1:8750", "localhost.example:8750"])
def test_config_beyond_loopback_needs_a_token(listen):
    for token in None, "":
        with pytest.raises(ValidationError, match="token"):
            HttpConfig(listen=listen, token=token)
    assert HttpConfig(listen=listen, token="secret").token


def test_token_guards_all_but_healthz(site):
    web = site(token="sécret")
    web.add("m", "b")
    basic = {"Authorization": "Basic " + base64.b64encode("ana:sécret".encode()).decode()}
    for path in READS:
        for wrong in "", "Bearer ", "Bearer guess", "Basic !", "Digest a=b":
            assert get(f"{web.url}/{path}", headers={"Authorization": wrong})[0] == 401
        assert get(f"{web.url}/{path}", headers={**basic, "Host": "gateway.example"})[0] == 200
    assert post(web)[0] == 401
    assert post(web, JSON | basic)[0] == 200
    assert [action.by for action in web.done] == ["ana"]
    assert get(f"{web.url}/healthz") == (200, "ok\n")
    web.status.faults = ["can't reach mqtt://broker.example"]
    assert get(f"{web.url}/healthz") == (503, "unhealthy\n")


def test_bearer_token_serves_prometheus(site):
    status, text = get(f"{site(token='secret').url}/metrics", headers={"Authorization": "Bearer secret"})
    assert status == 200 and "bearingwatch_sensors" in text


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.example:80", "localhost.example", "[", "a@"])
def test_without_a_token_another_name_for_loopback_is_refused(site, host):
    web = site()
    web.add("m", "b")
    assert {get(f"{web.url}/{path}", headers={"Host": host})[0] for path in READS} <= {400, 403}
    assert post(web, JSON | {"Host": host})[0] in (400, 403) and not web.done
    assert {get(web.url, headers={"Host": own})[0] for own in ("localhost:9000", "[::1]:8750")} == {200}


@pytest.mark.parametrize(
    "headers",
    [
        JSON | {"Origin": "http://other.example"},
        JSON | {"Origin": "http://127.0.0.1:1"},
        JSON | {"Origin": "null"},
        JSON | {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
    ],
)
def test_another_site_changes_nothing(site, headers):
    web = site()
    web.add("m", "b")
    assert post(web, headers)[0] in (403, 415) and not web.done
    assert post(web, JSON | {"Origin": web.url})[0] == 200 and web.done


@pytest.mark.parametrize(
    ("order", "code", "words"),
    [
        ({"action": "delete"}, 400, "action"),
        ({"target": []}, 400, "target"),
        ({"target": ["m", "other"]}, 404, "m/other"),
        ({"hours": 0}, 400, "hours"),
        ({"hours": 1e9}, 400, "hours"),
        ({"note": "x" * 1001}, 400, "note"),
        ({"notes": ""}, 400, "notes"),
        ({"note": "x" * 40_000}, 413, ""),
    ],
)
def test_bad_order_is_refused_by_name(site, order, code, words):
    web = site()
    web.add("m", "b")
    status, text = post(web, **order)
    assert status == code and words in text and not web.done


def test_order_reaches_only_the_named_sensors_that_it_can_change(site):
    web = site()
    axes = [web.add("m", "b", axis) for axis in "xy"]
    web.add("m", "seen", acknowledged=True), web.add("m", "sound", state="healthy", alert="none")
    web.add("m2", "b")
    assert json.loads(post(web)[1]) == {"changed": ["m/b/x", "m/b/y"]}
    web.done.clear()
    post(web, action="shelve", target=["m", "b", "y"], hours=2)
    assert [(each.sensor, each.until_ns - each.time_ns) for each in web.done] == [(axes[1], 2 * HOUR_NS)]


def test_fleet_is_worst_first_and_a_long_one_is_searched(site, monkeypatch):
    web = site()
    (
        web.add("a", "sound", state="healthy", alert="none"),
        web.add("b", "silent", state="no_data", alert="none"),
    )
    web.add("c", "seen", acknowledged=True), web.add("d", "halted", state="stopped")
    listed = json.loads(get(f"{web.url}/api/sensors")[1])["sensors"]
    assert [sensor["bearing"] for sensor in listed] == ["halted", "seen", "silent", "sound"]
    monkeypatch.setattr(routes, "MAX_ROWS", 2)
    page = get(web.url)[1]
    assert "open alarm" in page and "worst 2 of 4" in page and "a/sound" not in page
    assert "a/sound" in get(f"{web.url}/?q=SOUND")[1]


@pytest.mark.parametrize("rpm", [None, 0, 1480])
@pytest.mark.parametrize(
    "samples", [np.zeros(9000), np.full(9000, np.nan), np.arange(3), np.sin(np.arange(9000))]
)
def test_any_kept_signal_is_drawn_and_downloaded(site, samples, rpm):
    web = site()
    web.status.setups = lambda sensor: Setup(orders_from_catalogue("6205"))
    web.store.archive.add(Waveform(web.add("m", "b"), Capture(samples.astype("f4"), 6400.5, 0, rpm), 7))
    web.store.commit([], durable=False)
    for chart in "waveform", "spectrum":
        assert get(f"{web.url}/charts/{chart}.svg?machine=m&bearing=b&alert=7")[0] == 200
    saved = loadmat(io.BytesIO(request("GET", f"{web.url}/waveform.mat?machine=m&bearing=b&alert=7").data))
    np.testing.assert_array_equal(saved["samples"].ravel(), samples.astype("f4"))
    assert saved["rate_hz"] == 6400.5


@pytest.mark.parametrize("path", ["waveform.mat", "charts/spectrum.svg", "charts/rms_g.svg", "charts/x.svg"])
def test_what_is_not_kept_is_not_found(site, path):
    web = site()
    web.add("m", "b")
    for query in "machine=m&bearing=b", f"machine=m&bearing=b&alert={10**30}&span=x", "machine=other":
        assert get(f"{web.url}/{path}?{query}")[0] == 404


def test_trend_opens_on_the_span_that_has_something_to_show():
    minutes = [(100 * HOUR_NS + step * 10**10, {}) for step in range(90)]
    hourly = [(hour * HOUR_NS, {}) for hour in range(100)]
    assert trends.select(minutes, None) == ("recent", minutes)
    assert trends.select(hourly[:3], None) == ("month", hourly[:3])
    assert trends.select(hourly + minutes, None) == ("month", hourly + minutes)
    assert trends.select(hourly + minutes, "recent") == ("recent", minutes)


@pytest.mark.parametrize("count", [1, 720])
def test_trend_is_drawn_with_its_limits(count):
    values = {"rms_g": 0.1, "rms_limit_g": 0.2, "velocity_mm_s": 1.0}
    points = [(hour * HOUR_NS, values) for hour in range(count)]
    heights = {}
    for name, trend in trends.available(points).items():
        charts.draw_trend(axes := Figure().subplots(), trend, points, Setup(machine_class="group2-rigid"))
        heights[name] = [line.get_ydata()[-1] for line in axes.lines]
        assert axes.get_ylim()[1] > max(heights[name])
    assert heights == {"rms_g": [0.1, 0.2], "velocity": [1.0, 2.8, 4.5]}


def test_trend_draws_no_line_over_a_silence():
    points = [(hour * HOUR_NS, {"rms_g": 1.0}) for hour in (0, 1, 2, 50, 51)]
    charts.draw_trend(axes := Figure().subplots(), trends.TRENDS["rms_g"], points, Setup())
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), [1, 1, 1, np.nan, 1, 1])


def test_a_crowd_of_idle_connections_makes_room_for_a_request(site, monkeypatch):
    monkeypatch.setattr("monitor.web.server.IDLE_S", 600)  # so that no time-out comes to the rescue
    web = site()
    with ExitStack() as stack:
        for number in range(300):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", web.port)))
            connection.sendall(b"GET / HT" * (number % 2))
        assert get(f"{web.url}/healthz")[0] == 200


def test_idle_connections_hold_up_nobody_and_shutdown_frees_the_port(site):
    web = site()
    idle = [socket.create_connection(("127.0.0.1", web.port)) for _ in range(20)]
    assert get(f"{web.url}/healthz")[0] == 200
    web.status.moved_s = time.monotonic() - 100
    assert "the pipeline has stalled" in get(web.url)[1]
    web.server.shutdown()
    assert [connection.recv(1) for connection in idle] == [b""] * 20
    assert get(f"{site(listen=f'127.0.0.1:{web.port}').url}/healthz")[0] == 200
