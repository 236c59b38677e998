"""Whether a capture comes from a working sensor on a turning machine."""

import numpy as np

from models.base.arrays import Samples
from models.signal.indicators import MIN_SAMPLES, Indicators, measure
from monitor.domain.opinions import Examination
from monitor.domain.setup import STANDSTILL_RPM

CLIPPED_SHARE = 0.05
FLAT_SAMPLES = 16  # fewer may be equal by chance
FLOOR_G = 0.005  # a turning machine shakes more than this; a good sensor's own noise is less
NOISIEST_FLOOR_G = 0.04  # that of a cheap MEMS sensor at its full bandwidth
DITHER_STEPS = 5  # a signal with no more distinct values is only the converter's noise
LARGEST_VALUE = 1e15  # no unit makes vibration this large, or as small as its inverse

Running = tuple[float, bool]  # a sensor's learned RMS, and whether that vibration is white


def screen(
    samples: Samples, rate_hz: float, rpm: float | None, unit_known: bool, running: Running | None
) -> Indicators | Examination:
    """The indicators of a capture that witnesses may judge; otherwise why not. `rpm` may be nominal."""
    too_few = Examination("running", f"{len(samples)} samples are too few; it takes {MIN_SAMPLES}", (), {})
    if len(samples) < FLAT_SAMPLES:
        return too_few
    low, high = float(samples.min()), float(samples.max())
    if not -LARGEST_VALUE < low <= high < LARGEST_VALUE:
        return Examination("sensor_fault", "the signal holds non-finite or impossibly large values", (), {})
    if high - low < 1 / LARGEST_VALUE:
        return Examination("sensor_fault", f"the signal is flat at {low:.4g}", (), {})
    if len(samples) < MIN_SAMPLES:
        return too_few
    now = measure(samples, rate_hz, high - low)
    if now.has_flat_block and not _is_dither(samples):
        return Examination("sensor_fault", "the signal is flat for part of the capture", (), {})
    if reason := _why_stopped(samples, now, rpm, unit_known, running):
        return Examination("stopped", reason, (), now.fields(unit_known))
    if share := _clipped_share(samples, low, high):
        reason = f"{share:.0%} of the samples are clipped; widen the sensor's range"
        return Examination("sensor_fault", reason, (), now.fields(unit_known))
    return now


def could_be_floor(rms: float, unit_known: bool) -> bool:
    return not unit_known or rms < NOISIEST_FLOOR_G


def _why_stopped(
    samples: Samples, now: Indicators, rpm: float | None, unit_known: bool, running: Running | None
) -> str | None:
    rms = now.typical_rms
    if running and rms > running[0] / 2:
        return None  # even at a speed of zero, which is also what a failed tachometer reads
    if rpm is not None and rpm < STANDSTILL_RPM:
        return "the measured speed is zero"
    if not could_be_floor(rms, unit_known):
        return None
    # With no unit to go by, it takes more to tell a stop from a loud fault that has gone.
    if running and (rms < running[0] / (5 if unit_known else 15) or (now.white and not running[1])):
        return f"vibration is at {100 * rms / running[0]:.2g}% of its running level"
    if _is_dither(samples):
        return "the signal is only the converter's last few steps"
    slow = 1 if now.white or not rpm else min(rpm / 600, 1)  # a slow shaft is quiet, but not featureless
    if unit_known and rms < FLOOR_G * slow and now.typical_kurtosis < 4:
        return f"vibration is {rms:.2g} g RMS, a sensor's noise floor"
    return None


def _is_dither(samples: Samples) -> bool:
    return all(len(np.unique(part)) <= DITHER_STEPS for part in (samples[:256], samples))


def _clipped_share(samples: Samples, low: float, high: float) -> float:
    """The share of samples at the capture's extremes, if that is clipping; otherwise 0."""
    at_rail = (samples == low) | (samples == high)
    share = np.count_nonzero(at_rail) / len(samples)
    if share < CLIPPED_SHARE:
        return 0
    # A clean tone also returns to its extremes, but never stays there.
    return share if (at_rail[1:] & (samples[1:] == samples[:-1])).mean() > share / 50 else 0
