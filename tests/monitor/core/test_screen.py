import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.data.simulator import Machine, Simulator
from tests.judging import Bursts, alone

RUNNING, LATER = Simulator(Machine(), 12000).block(48000).reshape(2, -1)
NOISE = np.random.default_rng(0).standard_normal(24000)
HUM = np.sin(2 * np.pi * 50.05 * np.arange(24000) / 12000)
SENSOR = {"rpm": 1797, "bearing_type": "6205"}
CASES = {
    "running": (RUNNING + 1, "healthy"),
    "a few clipped peaks": (RUNNING.clip(*np.quantile(RUNNING, [0.005, 0.995])), "healthy"),
    "coarse steps": (np.round(RUNNING + 1, 2), "healthy"),
    "hum on a running machine": (RUNNING + 0.1 * HUM, "healthy"),
    "faint but striking": (Simulator(Machine(), 12000).block(24000, "outer", 3) / 100, "alarm"),
    "noise floor under gravity": (1 + 0.002 * NOISE, "stopped"),
    "last steps of a coarse sensor": (np.round(1 + 0.004 * NOISE, 2), "stopped"),
    "a noisy sensor's floor": (0.05 * NOISE, "unknown"),
    "hum": (0.07 * HUM + 0.002 * NOISE, "unknown"),
    "flat": (np.ones(24000), "sensor_fault"),
    "flat in part": (np.concatenate([RUNNING[:8000], np.zeros(16000)]), "sensor_fault"),
    "clipped": (RUNNING.clip(-0.05, 0.05), "sensor_fault"),
    "a stuck buffer": (np.resize(RUNNING[:1000], 24000), "sensor_fault"),
    "one NaN": (np.append(RUNNING, np.nan), "sensor_fault"),
    "one infinity": (np.append(RUNNING, -np.inf), "sensor_fault"),
}


@pytest.mark.parametrize("case", CASES)
def test_with_no_history(case):
    samples, state = CASES[case]
    assert alone(samples, **SENSOR).state == state


def test_a_clean_test_tone_is_no_fault_of_the_sensor():
    assert alone(np.tile(np.sin(np.arange(480) * np.pi / 240), 50)).state == "alarm"  # 44 mm/s


def test_a_signal_of_unknown_unit_is_not_judged_by_its_level():
    assert alone(1e-5 * RUNNING, unit=None, **SENSOR).state == "healthy"


@pytest.mark.parametrize(
    ("before", "after", "rpm", "unit", "state"),
    [
        (RUNNING, 0.02 * NOISE, None, "g", "stopped"),
        (1000 * RUNNING, 20 * NOISE, None, "counts", "stopped"),
        (5 * RUNNING, LATER, None, "g", "unknown"),
        (5 * RUNNING, LATER, None, "counts", "unknown"),
        (5 * RUNNING, LATER, 0, "g", "stopped"),
        (RUNNING, LATER, 0, "g", "healthy"),
        (RUNNING + 0.02 * HUM, 0.02 * HUM + 0.001 * NOISE, None, "g", "stopped"),
        (RUNNING, 0.02 * HUM + 0.001 * NOISE, None, "g", "sensor_fault"),
    ],
    ids=[
        "noisy sensor",
        "counts",
        "a twin, or a repair",
        "the same, with no unit",
        "shaken by a neighbour",
        "dead tachometer",
        "the usual hum",
        "new hum",
    ],
)
def test_against_the_running_level(before, after, rpm, unit, state):
    rig = Bursts({**SENSOR, "unit": unit})
    rig.burst(before.astype(np.float32))
    rig.burst(after.astype(np.float32), rpm=rpm)
    assert rig.health.state == state


def test_a_stop_that_the_measured_speed_contradicts_says_so():
    result = alone(0.002 * NOISE, measured_rpm=1480)
    assert result.state == "stopped"
    assert "although the measured speed is 1480 rpm" in result.reason


@pytest.mark.filterwarnings("error")
@given(
    shape=st.sampled_from(["spike", "ramp", "square", "burst", *CASES]),
    count=st.integers(1, 24000) | st.just(24000),
    scale=st.sampled_from([1e-30, 1e-12, 1, 1e12, 1e30]),
    rate_hz=st.sampled_from([10, 50, 800, 3200, 12000, 1e6]),
    rpm=st.sampled_from([None, 0, 0.5, 30, 600, 1797, 6000, 1e5]),
    orders=st.sampled_from([None, {"cage": 0.11}, {"ball": 1.1}, {"inner": 99}, Machine().orders]),
)
def test_any_capture_gets_a_reason_and_finite_indicators(shape, count, scale, rate_hz, rpm, orders):
    at = np.arange(24000.0)
    shapes = {
        "spike": (at == 99) + 1e-5 * NOISE,
        "ramp": at,
        "square": at // 50 % 2,
        "burst": NOISE * np.exp(-at / 4e3),
    }
    samples = (scale * (shapes[shape] if shape in shapes else CASES[shape][0]).astype(float))[::-1][:count]
    sensor = {"rpm": 1797, "orders": orders, "machine_class": "group1-rigid"}
    rig = Bursts(sensor)
    rig.burst(RUNNING)
    rig.burst(samples.astype(np.float32), rate=rate_hz, rpm=rpm, then_s=0)
    for result in alone(samples, rate_hz, "g", rpm, **sensor), rig.health:
        assert all(type(value) is float and math.isfinite(value) for value in result.indicators.values())
        assert result.reason
