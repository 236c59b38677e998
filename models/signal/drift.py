"""Order tracking with no tachometer, for a speed that rises or falls steadily through a capture."""

import numpy as np
from scipy import fft

from models.base.arrays import Samples

MOST_SWEEP = 0.2  # the change in speed over a capture, as a share of its mean
MOST_TRIALS = 40  # each way
SHARP = 20  # a line this many times the median amplitude needs no straightening
GAIN = 2  # how much sharper a sweep must make the lines before it is believed


def find_sweep(envelope: Samples, turns: float, order: float) -> float:
    """The sweep that makes the envelope's lines up to about `order` sharpest; 0 for a steady speed.

    The envelope comes without its mean.
    """
    first, last = int(0.7 * turns), int(1.5 * order * turns)
    size = fft.next_fast_len(6 * last, real=True)
    spectrum = fft.rfft(envelope)[:last]
    steady = np.abs(spectrum[first:])
    if steady.max() > SHARP * np.median(steady):
        return 0.0
    slow = fft.irfft(spectrum, size)
    step = 2 / (order * turns)  # leaves a line within a bin of straight
    trials = min(int(MOST_SWEEP / step), MOST_TRIALS)
    sweeps = step * np.arange(-trials, trials + 1)
    lines = np.abs(fft.rfft(straighten(slow, sweeps[:, None]))[:, first:last])
    sharpness = np.square(np.square(lines)).sum(1)
    return float(sweeps[sharpness.argmax()]) if sharpness.max() > GAIN * sharpness[trials] else 0.0


def straighten(signal: Samples, sweep: float | np.ndarray) -> Samples:
    """Resamples at equal steps of shaft angle, by linear interpolation; one row for each row of `sweep`."""
    angle = np.linspace(0, 1, len(signal))
    start = 1 - sweep / 2
    time = 2 * angle / (start + np.sqrt(start**2 + 2 * sweep * angle))  # angle = start·t + sweep·t²/2
    return np.asarray(np.interp(time, angle, signal), np.float32)
