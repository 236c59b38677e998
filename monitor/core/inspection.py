"""What a capture's samples show by themselves: their indicators, and any fault of the sensor. All pure."""

from typing import Literal, NamedTuple

from models.signal.artefacts import clipped_share, is_coarse, loop_length, repeated_share
from models.signal.indicators import MIN_SAMPLES, Indicators, measure
from monitor.domain.setup import Setup
from monitor.domain.signal import Capture
from monitor.witnesses.likeness import NOISIEST_FLOOR_G
from monitor.witnesses.zone import band_low_hz

FLAT_SAMPLES = 16  # fewer may be equal by chance
LARGEST_VALUE = 1e15  # no unit makes vibration this large, or as small as its inverse
LONGEST_LOOP_S = 0.5  # a signal that starts again sooner is a stuck buffer; later, a replayed recording
NEARLY_ALL = 0.9  # of the power


class Screening(NamedTuple):
    """A `doubtful` capture may raise an alert, but it can't show health, clear an alert or teach."""

    outcome: Literal["running", "doubtful", "unknown", "stopped", "sensor_fault"]
    reason: str = ""  # with `running`, a stated value that the signal contradicts


class Inspection(NamedTuple):
    now: Indicators | None  # None if the samples can't be measured
    flaw: Screening | None = None
    coarse: bool = False


def inspect(capture: Capture, setup: Setup, earlier: Indicators | None = None) -> Inspection:
    samples = capture.samples
    too_few = Screening("unknown", f"{len(samples)} samples are too few; it takes {MIN_SAMPLES}")
    if len(samples) < FLAT_SAMPLES:
        return Inspection(None, too_few)
    low, high = float(samples.min()), float(samples.max())
    if not -LARGEST_VALUE < low <= high < LARGEST_VALUE:
        return _fault(None, "the signal holds non-finite or impossibly large values; check the sensor")
    if high - low < 1 / LARGEST_VALUE:
        return _fault(None, f"the signal is flat at {low:.4g}; check the sensor and its cable")
    if len(samples) < MIN_SAMPLES:
        return Inspection(None, too_few)
    now = measure(
        samples, capture.rate_hz, high - low, band_low_hz(capture.rpm or setup.nominal_rpm), earlier
    )
    if capture.flaw:
        return _fault(now, capture.flaw)
    if could_be_floor(now.rms, setup) and is_coarse(samples):
        return Inspection(now, coarse=True)
    if now.has_flat_block:
        return _fault(None, "the signal is flat for part of the capture; check the sensor and its cable")
    if share := clipped_share(samples, low, high):
        return _fault(now, f"{share:.0%} of the samples are clipped; widen the sensor's range")
    if share := repeated_share(samples):
        cause = (
            f"{share:.0%} of the samples repeat the one before, so the sensor is read faster than it measures"
        )
        return _fault(now, f"{cause}; send each sample once, at its true rate")
    # A test tone repeats exactly too, and is no stuck buffer.
    main_tones = *now.spectral.tones[:2], now.spectral.hums[0]
    tonal = sum(rms**2 for _, rms in main_tones) > NEARLY_ALL * now.rms**2
    if not tonal and (length := loop_length(samples, int(LONGEST_LOOP_S * capture.rate_hz))):
        return _fault(now, f"the same {length} samples come again and again; restart the sensor")
    return Inspection(now)


def could_be_floor(rms: float, setup: Setup) -> bool:
    return not setup.unit_known or rms < NOISIEST_FLOOR_G


def _fault(now: Indicators | None, reason: str) -> Inspection:
    return Inspection(now, Screening("sensor_fault", reason))
