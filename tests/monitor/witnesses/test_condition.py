import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.data.simulator import Machine, Simulator
from monitor.domain.setup import Orders, Setup
from monitor.domain.signal import Capture
from monitor.witnesses.examiner import Examiner, examine_alone

RUNNING = Simulator(Machine(), 12000).block(24000)
NOISE = np.random.default_rng(0).standard_normal(24000)
CASES = {
    "running": (RUNNING + 1, "running"),
    "a few clipped peaks": (RUNNING.clip(*np.quantile(RUNNING, [0.005, 0.995])), "running"),
    "coarse steps": (np.round(RUNNING + 1, 2), "running"),
    "a clean tone": (np.sin(np.arange(24000) * np.pi / 6), "running"),
    "faint but striking": (Simulator(Machine(), 12000).block(24000, "outer", 3) / 100, "running"),
    "noise floor under gravity": (1 + 0.002 * NOISE, "stopped"),
    "last steps of a coarse sensor": (np.round(1 + 0.004 * NOISE, 2), "stopped"),
    "flat": (np.ones(24000), "sensor_fault"),
    "flat in part": (np.concatenate([RUNNING[:8000], np.zeros(16000)]), "sensor_fault"),
    "clipped": (RUNNING.clip(-0.05, 0.05), "sensor_fault"),
    "one NaN": (np.append(RUNNING, np.nan), "sensor_fault"),
    "one infinity": (np.append(RUNNING, -np.inf), "sensor_fault"),
}


def capture(samples, rpm=None):
    return Capture(samples.astype(np.float32), 12000, 0, rpm)


@pytest.mark.parametrize("case", CASES)
def test_condition_with_no_history(case):
    samples, condition = CASES[case]
    assert examine_alone(capture(samples), Setup()).condition == condition


def test_a_signal_of_unknown_unit_is_not_judged_by_its_level():
    assert examine_alone(capture(1e-5 * RUNNING), Setup(unit_known=False)).condition == "running"


@pytest.mark.parametrize(
    ("before", "after", "rpm", "unit_known", "condition"),
    [
        (RUNNING, 0.02 * NOISE, None, True, "stopped"),
        (1000 * RUNNING, 20 * NOISE, None, False, "stopped"),
        (10 * RUNNING, RUNNING, None, True, "running"),
        (10 * RUNNING, RUNNING, None, False, "running"),
        (10 * RUNNING, RUNNING, 0, True, "stopped"),
        (RUNNING, RUNNING, 0, True, "running"),
    ],
    ids=[
        "noisy sensor",
        "counts",
        "repaired",
        "repaired, no unit",
        "shaken by a neighbour",
        "dead tachometer",
    ],
)
def test_condition_against_the_running_level(before, after, rpm, unit_known, condition):
    examiner = Examiner(Setup(unit_known=unit_known))
    examiner.examine(capture(before))
    assert examiner.examine(capture(after, rpm)).condition == condition


@pytest.mark.filterwarnings("error")
@given(
    shape=st.sampled_from(["spike", "ramp", "square", "burst", *CASES]),
    count=st.integers(0, 24000) | st.just(24000),
    scale=st.sampled_from([1e-30, 1e-12, 1, 1e12, 1e30]),
    rate_hz=st.sampled_from([1, 50, 800, 3200, 12000, 1e6]),
    rpm=st.sampled_from([None, 0, 0.5, 30, 600, 1797, 6000, 1e5]),
    orders=st.sampled_from(
        [None, Orders(cage=0.11), Orders(ball=1.1), Orders(inner=99), Orders(**Machine().orders)]
    ),
)
def test_any_capture_gets_finite_indicators(shape, count, scale, rate_hz, rpm, orders):
    at = np.arange(24000.0)
    shapes = {
        "spike": (at == 99) + 1e-5 * NOISE,
        "ramp": at,
        "square": at // 50 % 2,
        "burst": NOISE * np.exp(-at / 4e3),
    }
    samples = (shapes[shape] if shape in shapes else CASES[shape][0]).astype(float)[::-1][:count]
    one = Capture((scale * samples).astype(np.float32), rate_hz, 0, rpm)
    setup = Setup(orders, 1797, machine_class="group1-rigid")
    for examination in (examine_alone(one, setup), Examiner(setup).examine(one)):
        assert all(type(value) is float and math.isfinite(value) for value in examination.indicators.values())
        assert examination.findings or examination.reason
