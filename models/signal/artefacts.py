"""Marks that a sensor or its firmware leaves on the samples, and that no machine makes."""

import numpy as np

from models.base.arrays import Samples

GLANCE = 1024  # samples that are looked at first, to spare a sound capture the full test
COARSE_STEPS = 5  # a signal with no more distinct values shows little but the converter's rounding
CLIPPED_SHARE = 0.05
REPEATED_SHARE = 0.1
FEWEST_REPEATS = 20.0  # fewer may be chance
LARGE_STEP = 3.5  # times the converter's smallest
LOOP_PROBE = 48  # samples; so many don't recur by chance
SHORTEST_LOOP = 32


def is_coarse(samples: Samples) -> bool:
    return len(set(samples[:64].tolist())) <= COARSE_STEPS and len(np.unique(samples)) <= COARSE_STEPS


def clipped_share(samples: Samples, low: float, high: float) -> float:
    """The share of samples at the capture's extremes, if that is clipping; otherwise 0."""
    at_rail = (samples == low) | (samples == high)
    share = np.count_nonzero(at_rail) / len(samples)
    if share < CLIPPED_SHARE:
        return 0
    # A clean tone also returns to its extremes, but never stays there.
    return share if (at_rail[1:] & (samples[1:] == samples[:-1])).mean() > share / 50 else 0


def repeated_share(samples: Samples) -> float:
    """The share of samples that repeat the one before, if a sensor was read twice for them; otherwise 0.

    Rounding makes equal neighbours too. But right after a large step, it makes about half as many of them
    as it makes steps of one unit, whereas repeated readings make far more.
    """
    glance = samples[:GLANCE]
    if np.count_nonzero(glance[1:] == glance[:-1]) < REPEATED_SHARE * len(glance):
        return 0
    steps = np.abs(np.diff(samples))
    unit = steps[steps > 0].min()
    following = steps[1:][steps[:-1] > LARGE_STEP * unit]
    still = int(np.count_nonzero(following == 0))
    one_unit = int(np.count_nonzero(following < 1.5 * unit)) - still
    if still < max(REPEATED_SHARE * len(following), 3.0 * one_unit, FEWEST_REPEATS):
        return 0
    return np.count_nonzero(steps == 0) / len(steps)


def loop_length(samples: Samples, longest: int) -> int:
    """After how many samples the signal starts again exactly, if within `longest`; otherwise 0."""
    head = samples[: min(longest, len(samples) // 2) + LOOP_PROBE]
    if len(head) < SHORTEST_LOOP + LOOP_PROBE:
        return 0
    data, size = head.tobytes(), head.itemsize
    length = data.find(data[: LOOP_PROBE * size], SHORTEST_LOOP * size) // size
    return length if length > 0 and np.array_equal(samples[length:], samples[:-length]) else 0
