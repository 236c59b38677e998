import numpy as np
import pytest
from scipy import stats

from monitor.domain.opinions import Level
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.examiner import examine_alone


def sine(velocity_mm_s, hz=50.3, rate_hz=12000, seconds=2):
    peak_g = 2**0.5 * velocity_mm_s * 2 * np.pi * hz / 9806.65
    samples = 1 + peak_g * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate_hz)) / rate_hz)
    return Capture(samples.astype(np.float32), rate_hz, 0)


def test_indicators_match_their_definitions():
    samples = 1 + np.random.default_rng(0).laplace(0, 0.1, 24000)
    indicators = examine_alone(Capture(samples.astype(np.float32), 12000, 0), Setup()).indicators
    peak = np.abs(samples - samples.mean()).max()
    expected = {
        "rms_g": samples.std(),
        "peak_g": peak,
        "crest": peak / samples.std(),
        "kurtosis": stats.kurtosis(samples, fisher=False),
    }
    assert {field: indicators[field] for field in expected} == pytest.approx(expected, rel=1e-4)  # float32
    # White noise has 3/4 of its power above an eighth of the rate; a median of 8 blocks scatters by 2%.
    assert indicators["envelope_g"] == pytest.approx(samples.std() * 0.75**0.5, rel=0.04)


@pytest.mark.parametrize("hz", [12.3, 50.3, 900])
def test_velocity_of_a_tone(hz):
    assert examine_alone(sine(3, hz), Setup()).indicators["velocity_mm_s"] == pytest.approx(3, rel=0.01)


def test_the_velocity_band_reaches_down_to_2_hz_for_slow_shafts():
    capture = sine(30, hz=5)
    velocities = [
        examine_alone(capture, Setup(nominal_rpm=rpm)).indicators["velocity_mm_s"] for rpm in (300, 1500)
    ]
    assert velocities == pytest.approx([30, 0], abs=0.5)


@pytest.mark.parametrize(
    ("velocity", "zone", "level"),
    [(1, "A", Level.HEALTHY), (2, "B", Level.HEALTHY), (3, "C", Level.WARNING), (5, "D", Level.ALARM)],
)
def test_zones(velocity, zone, level):
    (finding,) = examine_alone(sine(velocity), Setup(machine_class="group2-rigid")).findings
    assert (finding.level, finding.element) == (level, None)
    assert f"zone {zone} " in finding.reason


@pytest.mark.parametrize(
    ("capture", "setup"),
    [
        (sine(9), {"unit_known": False}),
        (sine(9, rate_hz=1600), {}),
        (sine(9, seconds=0.1), {}),
        (sine(9), {"nominal_rpm": 60}),
    ],
    ids=["no unit", "low rate", "short", "slow shaft"],
)
def test_no_zone_outside_the_standard(capture, setup):
    assert not examine_alone(capture, Setup(machine_class="group2-rigid", **setup)).findings
