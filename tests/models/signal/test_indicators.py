import numpy as np
import pytest
from scipy import stats
from scipy.signal import periodogram

from models.signal.tones import Spectrum
from tests.judging import alone


def sine(velocity_mm_s, hz=50.3, rate_hz=12000, seconds=2):
    peak_g = 2**0.5 * velocity_mm_s * 2 * np.pi * hz / 9806.65
    return 1 + peak_g * np.sin(2 * np.pi * hz * np.arange(int(seconds * rate_hz)) / rate_hz)


def test_indicators_match_their_definitions():
    samples = 1 + np.random.default_rng(0).laplace(0, 0.1, 24000)
    indicators = alone(samples).indicators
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
    assert alone(sine(3, hz)).indicators["velocity_mm_s"] == pytest.approx(3, rel=0.01)


def test_the_velocity_band_reaches_down_to_2_hz_for_slow_shafts():
    samples = sine(30, hz=5)
    velocities = [alone(samples, rpm=rpm).indicators["velocity_mm_s"] for rpm in (300, 1500)]
    assert velocities == pytest.approx([30, 0], abs=0.5)


def test_tones_are_found_between_bins_with_their_rms_and_without_the_mains():
    noise = np.random.default_rng(0).normal(0, 0.01, 24000)
    samples = sine(3, 24.67) + sine(1, 123.3) + sine(9, 50.05) + noise
    spectrum = Spectrum.of((samples - samples.mean()).astype(np.float32), 12000)
    g_per_mm_s = 2 * np.pi / 9806.65
    expected = [(24.67, 3 * 24.67 * g_per_mm_s), (123.3, 123.3 * g_per_mm_s)]
    assert np.array(spectrum.tones()) == pytest.approx(np.array(expected), rel=0.02)  # three bins hold 98%
    assert spectrum.hums()[0] == (50, pytest.approx(9 * 50.05 * g_per_mm_s, rel=0.02))


@pytest.mark.parametrize("count", [128, 8 * 125, 24_000, 1 << 18])
def test_the_spectrum_is_that_of_a_plain_transform(count):
    samples = np.random.default_rng(0).standard_normal(count).astype(np.float32)
    _, expected = periodogram(samples, 1, "hann", detrend=False)
    assert Spectrum.of(samples, 1).power[1:] * count == pytest.approx(expected[1:-1], rel=1e-2, abs=1e-3)
