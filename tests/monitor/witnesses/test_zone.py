import numpy as np
import pytest

from tests.judging import alone


def sine(velocity_mm_s, rate_hz=12000, seconds=2):
    peak_g = 2**0.5 * velocity_mm_s * 2 * np.pi * 41 / 9806.65
    return 1 + peak_g * np.sin(2 * np.pi * 41 * np.arange(int(seconds * rate_hz)) / rate_hz)


@pytest.mark.parametrize(
    ("machine_class", "velocity", "zone", "state"),
    [
        ("group2-rigid", 3, "C", "warning"),
        ("group2-rigid", 5, "D", "alarm"),
        (None, 8, "C", "warning"),
        (None, 12, "D", "alarm"),
    ],
)
def test_zones(machine_class, velocity, zone, state):
    result = alone(sine(velocity), machine_class=machine_class)
    assert (result.state, result.element) == (state, None)
    assert f"zone {zone} " in result.reason


@pytest.mark.parametrize(("machine_class", "velocity"), [("group2-rigid", 2), (None, 7)])
def test_a_good_zone_does_not_show_a_bearing_to_be_healthy(machine_class, velocity):
    result = alone(sine(velocity), machine_class=machine_class)
    assert (result.state, "zone" in result.unchecked) == ("unknown", False)


@pytest.mark.parametrize("keys", [{"unit": None}, {"rpm": 60}], ids=["no unit", "slow shaft"])
def test_no_zone_outside_the_standard(keys):
    result = alone(sine(19), **keys)
    assert (result.state, "zone" in result.unchecked) == ("unknown", True)


@pytest.mark.parametrize(("rate_hz", "seconds"), [(1600, 2), (12000, 0.1)])
def test_part_of_the_band_can_raise_but_counts_as_unchecked(rate_hz, seconds):
    result = alone(sine(19, rate_hz, seconds), rate_hz)
    assert (result.state, "zone" in result.unchecked, "velocity_mm_s" in result.indicators) == (
        "alarm",
        True,
        False,
    )
    assert "velocity is at least" in result.reason
