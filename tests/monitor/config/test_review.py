import math
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from monitor.config.geometry import CATALOGUE, orders_from_dimensions
from monitor.config.review import review
from monitor.config.schema import Config
from tests.servers import Daemon

ELEMENTS = ("inner", "outer", "ball", "cage")


def problems(*entries):
    return review(Config(sensors=list(entries)))


def with_orders(*orders):
    given = {element: order for element, order in zip(ELEMENTS, orders, strict=False) if order}
    return problems({"machine": "pump", "orders": given})


def sparkplug(bearing, metric):
    format = {"type": "sparkplug", "samples": metric, "rate": "r"}
    return {"topic": "spBv1.0/g/NDATA/{machine}", "bearing": bearing, "unit": "g", "format": format}


def text(topic):
    names = {"machine": "m", "bearing": "de"}
    return {"topic": topic, **names, "unit": "g", "rate_hz": 100, "format": {"type": "text"}}


@pytest.mark.parametrize(
    ("entries", "complaint"),
    [
        (
            [{}, {"topic": "vibration/pump/de"}],
            "never used, since sensors[0] (vibration/{machine}/{bearing})",
        ),
        ([{}, {"rpm": 990}], "never used"),
        ([text("a/#"), {"topic": "a/{machine}/{bearing}"}], "never used"),
        ([{"topic": "{machine}/s{bearing}"}, {"topic": "{machine}/s-{bearing}"}], "never used"),
        ([sparkplug("de", "a"), sparkplug("nde", "a")], "never used"),
        ([{"topic": "x/{machine}/{bearing}", "rpm_topic": "d/{machine}"}, text("d/1")], "read as speeds"),
        ([text("a"), text("b")], "sensors[0] also names m/de"),
    ],
)
def test_an_entry_that_will_get_no_messages_is_named(entries, complaint):
    [problem] = problems(*entries)
    assert problem.startswith("sensors[1] (") and complaint in problem


@pytest.mark.parametrize(
    "entries",
    [
        [{"topic": "vibration/pump/{bearing}"}, {}],
        [{"topic": "{machine}/s-{bearing}"}, {"topic": "{machine}/{bearing}"}],
        [{"rpm_topic": "vibration/{machine}/speed"}],
        [sparkplug("de", "a"), sparkplug("nde", "b")],
        [{"topic": topic, "machine": "m", "bearing": "de"} for topic in "xy"],  # messages may name the axis
    ],
)
def test_entries_that_share_topics_on_purpose_pass(entries):
    assert problems(*entries) == []


@pytest.mark.parametrize(
    "orders",
    [
        (4.946, 3.054, 3.993, 0.382),
        (4.755, 3.245, 5.109, 0.406),
        (5.4, 3.6, 4.7, 0.4),  # rounded
        (5.36, 3.55, 4.66, 0.394),  # each 1% low
        (5.415, 3.585, 4.714, 0.602),  # the outer race turns
        (9, 9, 7.3, 0.5),  # a thrust bearing
        (None, 3.585, 2.357),  # too little to tell
        *(tuple(orders_from_dimensions(*size).given().values()) for size in CATALOGUE.values()),
    ],
)
def test_possible_orders_pass(orders):
    assert with_orders(*orders) == []


@given(st.integers(6, 40), st.floats(0.45, 1), st.floats(0, 45), st.sampled_from([2, 3, 4]))
def test_any_real_bearing_passes_but_not_with_its_races_swapped_or_bsf(elements, fill, angle_deg, decimals):
    size = (elements, fill * math.sin(math.pi / elements), 1, angle_deg)
    inner, outer, ball, cage = (round(x, decimals) for x in orders_from_dimensions(*size).given().values())
    assert with_orders(inner, outer, ball, cage) == []
    with pytest.raises(ValidationError, match="swap them"):
        with_orders(outer, inner, ball, cage)
    if ball > 2 and size[1] > 0.07:  # with smaller elements, the races' orders say too little
        assert "twice BSF" in "".join(with_orders(inner, outer, ball / 2, cage))


@pytest.mark.parametrize(
    ("orders", "complaint"),
    [
        ((5.415, 3.585, 2.357, 0.398), "looks like BSF; give twice BSF, 4.714"),
        ((None, None, 2.357, 0.398), "looks like BSF"),
        ((5.415, 3.585, 9.428), "about 4.71"),
        ((5.415, 3.855), "add up to 9.27"),
        ((7.5, 1.5), "to fit in a ring"),
        ((5.415, 3.585, 4.714, 0.298), "make it 0.398"),
    ],
)
def test_orders_that_contradict_each_other_are_named(orders, complaint):
    [problem] = with_orders(*orders)
    assert problem.startswith("sensors[0] (pump): ") and complaint in problem


def test_both_rows_counted_in_the_dimensions():
    [problem] = problems({"dimensions": {"elements": 32, "element_diameter": 8.4, "pitch_diameter": 71.5}})
    assert "count one row" in problem


def test_check_fails_on_what_run_only_logs(tmp_path, broker):
    sensors = [{}, {"topic": "vibration/pump/de"}]
    with Daemon(tmp_path / "daemon", mqtt={"url": broker.url}, model="none", sensors=sensors) as daemon:
        assert "never used" in daemon.log.read_text()
    command = [sys.executable, "-m", "monitor", "check", "-c", daemon.config]
    checked = subprocess.run(command, capture_output=True, text=True)
    [failure] = (line for line in checked.stdout.splitlines() if line.startswith("FAIL"))
    assert checked.returncode == 1 and "sensors[1] (vibration/pump/de): it is never used" in failure


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ({"rpm": 1.480}, "write 1480"),
        ({"rpm": 3.55}, "write 3550"),
        ({"rate_hz": 25.6}, "write 25600"),
        ({"topic": "vibration/*/{bearing}"}, "topic has a *"),
        ({"rpm_topic": "drives/*/speed"}, "rpm_topic has a *"),
        ({"topic": "vibration/{machine}/{bearing} "}, "ends with a space"),
    ],
)
def test_a_likely_slip_of_the_pen_is_named(entry, complaint):
    [problem] = problems(entry)
    assert complaint in problem


@pytest.mark.parametrize(
    "entry",
    [{"rpm": 1.5}, {"rpm": 2}, {"rpm": 24.67}, {"rate_hz": 100}, {"topic": "a*/b c/{machine}/{bearing}"}],
)
def test_what_is_unusual_but_may_be_meant_passes(entry):
    assert problems(entry) == []
