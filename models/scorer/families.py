"""Families of envelope lines that may be a defect's, and all that could speak for or against each.

A family is a frequency with its harmonics and sidebands. A few are proposed near each of the bearing's
orders, and a few anywhere else, so that the network knows what else is shaking the machine.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.base.arrays import Samples
from models.scorer.sight import Points, Sight, depths, heights, nearness
from models.scorer.speeds import Speed
from models.signal.envelope import PAD, PLAIN_VIEWS
from models.signal.lines import NOISE_PEAK, Hertz, best_apart, is_mains, off_multiple

ELEMENTS = ("inner", "outer", "ball", "cage")
OTHER, SHAFT = 4, 5  # further kinds of family, numbered after the elements
SLIP = 0.025  # how far from its calculated order a line is sought
STATED_SLIP = 0.015  # and how much further around the stated speed, which may be a little off
OTHER_ORDERS = 0.12, 14.0  # from a belt to the race of a large roller bearing
PER_ELEMENT, OTHERS = 3, 4  # sharp families that are proposed
MOST_FAMILIES = (PER_ELEMENT + 1) * len(ELEMENTS) + OTHERS + 1
USUAL_CAGE = 0.4

HARMONICS = np.arange(1, 13)
JUDGED = 5  # harmonics that count towards a family's depth
COMB = HARMONICS[:JUDGED] ** -0.5
FUNDAMENTAL_SHARE = 1 / 6  # of a family's power, at least; stronger harmonics would be another family's lines
SMEAR = np.linspace(-0.012, 0.012, 9)  # where a smeared line is sampled, as shares of its frequency
SMEAR_BINS = 4  # or this far either side, if that is more
SMEAR_CENTRES = np.array([0.985, 1, 1.015])

# Where a family is looked at, as multiples of (its own frequency, the shaft's, the cage's).
_SIDES = (-2, -1, 1, 2)
PROBES = np.array(
    [(harmonic, 0, 0) for harmonic in HARMONICS]
    + [(fraction, 0, 0) for fraction in (1 / 2, 3 / 2, 1 / 3, 2 / 3)]
    + [(0, harmonic, 0) for harmonic in (1, 2, 3)]
    + [(0, 0, harmonic) for harmonic in (1, 2, 3)]
    + [(harmonic, side, 0) for harmonic in (1, 2, 3) for side in _SIDES]
    + [(harmonic, 0, side) for harmonic in (1, 2) for side in _SIDES]
).T
# If a family is every m-th line of a slower series, that series has lines at these multiples of it.
_DIVISORS = np.arange(2, 37)[:, None]
SLOWER = np.array([0, 1, 1, 2, 2]) + np.array([1, -1, 1, -1, 1]) / _DIVISORS
SLOWER_GROUPS = np.array([0, 1, 2, 4, 7, 11, 18])  # the network sees the best divisor from each of these on


class Families(NamedTuple):
    """Each array has one row for each family."""

    kind: NDArray[np.intp]  # an index into ELEMENTS, or OTHER or SHAFT
    hz: Hertz
    smeared: NDArray[np.bool_]
    band: NDArray[np.intp]  # in which it is deepest
    depth: Samples  # of the modulation; about 1 when strikes carry half of the vibration's power
    # (family, 2): its greatest depth in the plain bands and in the whitened ones, against the steady noise
    # alone, so that other impacts don't dilute it.
    relief: Samples
    features: Samples


def find_families(sight: Sight, speed: Speed, orders: Mapping[str, float]) -> Families:
    kind, hz, smeared = _propose(sight, speed, orders)
    spectra, rows = sight.spectra, np.arange(len(hz))
    cage_hz = _cage_hz(kind, hz, speed, orders)
    points = sight.points(np.array([hz, np.full(len(hz), speed.hz), cage_hz]).T @ PROBES)
    sharp_depth, significance = sharp_depths(sight, points[:, :JUDGED])
    smear_depth, smear_height = _smears(sight, hz)
    depth = np.where(smeared, smear_depth, sharp_depth)
    clarity = np.where(smeared, smear_height, significance)
    deepest, clearest = (depth + 1e-3 * clarity).argmax(0), PLAIN_VIEWS + clarity[PLAIN_VIEWS:].argmax(0)
    bands = np.array([deepest, clearest])
    relief = np.maximum.reduceat(depth / spectra.calm[:, None], [0, PLAIN_VIEWS]).T
    depth = depth[deepest, rows]

    whole = np.maximum(np.rint(hz / speed.hz), 1) * speed.hz  # the shaft's nearest harmonic
    points = np.concatenate([points, sight.points(whole[:, None] * HARMONICS[:JUDGED])], 1)
    measures = np.array([depths(sharp_depth**2), significance / 4, depths(smear_depth**2), smear_height])
    blocks = [
        *_in_bands(sight, hz, points, bands, measures[:, bands, rows].transpose(1, 2, 0)),
        np.sort(significance, 0)[-3:].T / 4,
        depths(relief**2),
        _beside_the_shaft(sight, speed, hz, whole, bands[0]),
        heights(spectra.tones[points[:, :4]]),
        _in_context(sight, speed, orders, kind, hz, depth),
        np.eye(SHAFT + 1)[kind],
        smeared[:, None],
    ]
    return Families(kind, hz, smeared, deepest, depth, relief, np.concatenate(blocks, 1, dtype=np.float32))


def sharp_depths(sight: Sight, points: Points) -> tuple[Samples, Samples]:
    """The depth and the significance, each (band, family), of harmonics at `points` (family, harmonic)."""
    spectra = sight.spectra
    ratio = spectra.ratio[:, points]
    power = (ratio - 1) * spectra.floor[:, points] * (ratio > NOISE_PEAK)
    depth = np.sqrt(np.minimum(power.sum(2), power[..., 0] / FUNDAMENTAL_SHARE))
    return depth * spectra.weight[:, None], heights(ratio).sum(2)


def _propose(
    sight: Sight, speed: Speed, orders: Mapping[str, float]
) -> tuple[NDArray[np.intp], Hertz, NDArray[np.bool_]]:
    swells, bin_hz = sight.swells, sight.bin_hz
    hz = (swells.hz[:, None] / HARMONICS[:4]).ravel()
    hz = hz[
        (hz > OTHER_ORDERS[0] * speed.hz) & (hz < 1.2 * max(OTHER_ORDERS[1], *orders.values(), 0) * speed.hz)
    ]
    lines = swells(hz[:, None] * HARMONICS[:JUDGED])
    scores = lines @ COMB
    families = [(SHAFT, speed.hz, False)]
    for element, order in orders.items():
        kind = ELEMENTS.index(element)
        near = abs(hz / (order * speed.hz) - 1) < SLIP + 0.3 * bin_hz / (order * speed.hz)
        near |= abs(hz / (order * speed.stated_hz) - 1) < SLIP + STATED_SLIP
        families += [
            (kind, each, False) for each in best_apart(hz[near], scores[near], PER_ELEMENT, bin_hz / 3)
        ]
    if orders:
        centres = np.array(list(orders.values()))[:, None] * speed.hz * SMEAR_CENTRES
        best = _smears(sight, centres.ravel())[1].max(0).reshape(centres.shape).argmax(1)
        families += [(ELEMENTS.index(each), centres[row, best[row]], True) for row, each in enumerate(orders)]
    scores *= (lines[:, 0] > 0) & (off_multiple(hz, speed.hz) > bin_hz / 2)
    for _ in range(OTHERS):
        if not scores.any():
            break
        families.append((OTHER, other := hz[scores.argmax()], False))
        scores *= off_multiple(hz, other) > bin_hz
    kinds, frequencies, smeared = zip(*families, strict=True)
    return np.array(kinds), np.array(frequencies), np.array(smeared)


def _cage_hz(kind: NDArray[np.intp], hz: Hertz, speed: Speed, orders: Mapping[str, float]) -> Hertz:
    """The cage's rate, for each family. An outer race's line gives it exactly, with the slip."""
    cage = orders.get("cage", USUAL_CAGE)
    outer = orders.get("outer", 1)
    return np.where(kind == ELEMENTS.index("outer"), hz / outer, speed.hz) * cage


def _smears(sight: Sight, hz: Hertz) -> tuple[Samples, Samples]:
    """The depth and the height, each (band, family), of a broad hump. A median ignores sharp lines."""
    spectra = sight.spectra
    span_hz = np.maximum(hz, SMEAR_BINS * sight.bin_hz / SMEAR[-1])
    points = sight.points(hz[:, None] + span_hz[:, None] * SMEAR)
    middle = len(SMEAR) // 2
    ratio = np.sort(spectra.ratio[:, points])[..., middle] / np.float32(np.log(2))
    bins = 2 * SMEAR[-1] * span_hz / sight.bin_hz / 1.5  # independent ones, under a Hann window
    power = (ratio - 1) * (ratio > NOISE_PEAK / 2) * spectra.floor[:, points[:, middle]] * bins
    return np.sqrt(power) * spectra.weight[:, None], np.log(np.maximum(ratio, 1))


def _in_bands(sight: Sight, hz: Hertz, points: Points, bands: NDArray[np.intp], measures: Samples) -> Samples:
    """(view, family, feature): each family's lines in the two `bands` (view, family) that show it best."""
    spectra = sight.spectra
    start = bands[..., None] * spectra.ratio.shape[1]
    ratio, floor = spectra.ratio.take(start + points), spectra.floor.take(start + points)
    slower = heights(spectra.ratio.take(start[..., None] + sight.points(hz[:, None, None] * SLOWER)))
    first = int(PAD * OTHER_ORDERS[0] * hz[0] / sight.bin_hz) + 2 * PAD  # clear of the mean
    facts = np.array(
        [
            spectra.weight,
            spectra.tonal,
            np.arange(len(spectra.weight)) < PLAIN_VIEWS,
            np.log(spectra.variance + 0.1),
            np.log(spectra.calm),
            depths((spectra.ratio[:, first:] * spectra.floor[:, first:]).max(1)),
        ]
    ).T
    blocks = [
        heights(ratio),
        depths((ratio - NOISE_PEAK / 2) * floor),
        np.maximum.reduceat(slower.mean(3), SLOWER_GROUPS, 2),
        depths(floor[..., :1] * NOISE_PEAK),
        ratio[..., 1:JUDGED].astype(bool).mean(2, keepdims=True),  # the harmonics that the band can reach
        measures,
        facts[bands],
    ]
    return np.concatenate(blocks, 2, dtype=np.float32)


def _beside_the_shaft(sight: Sight, speed: Speed, hz: Hertz, whole: Hertz, band: NDArray[np.intp]) -> Hertz:
    """(family, feature): whether its lines stand higher than the shaft's harmonics right beside them.

    Many bearings have orders close to whole numbers, and in a short capture only the higher harmonics part.
    """
    sides = speed.hz * np.array([0, -1, 1])
    pair = np.array([hz, whole])[..., None, None] * HARMONICS[:8, None] + sides
    own, shafts = heights(sight.spectra.ratio[band[:, None, None], sight.points(pair)])
    apart = np.minimum(off_multiple(pair[0], speed.hz) / sight.bin_hz / 2, 1)
    share = apart.mean(1) + 0.05
    return np.concatenate([share[:, :1], (own * apart).mean(1) / share, (shafts * apart).mean(1) / share], 1)


def _in_context(
    sight: Sight, speed: Speed, orders: Mapping[str, float], kind: NDArray[np.intp], hz: Hertz, depth: Samples
) -> Hertz:
    """(family, feature): how well it fits its order, and whether the shaft or another family explains it."""
    bin_hz = sight.bin_hz
    order = np.array([*(orders.get(element, np.inf) for element in ELEMENTS), np.inf, np.inf])[kind]
    slip, stated_slip = hz / (order * speed.hz) - 1, hz / (order * speed.stated_hz) - 1
    off_shaft, off_stated = (
        np.where(hz > base / 1.5, off_multiple(hz, base), off_multiple(base, hz) * hz / base)
        for base in (speed.hz, speed.stated_hz)
    )
    strength, others = depths(depth**2), hz[:, None]
    distinct = abs(hz - others) > bin_hz
    harmonic_of = distinct & (hz > others) & (off_multiple(hz, others) < bin_hz / 2)
    sideband_of = distinct & (off_multiple(abs(hz - others), speed.hz) < bin_hz / 2)
    # A line with a pair of sidebands at neither the shaft's rate nor the cage's belongs to another shaft.
    spacings = hz[kind == OTHER][:, None]
    paired = np.minimum(sight.swells(abs(hz - spacings)), sight.swells(hz + spacings)) * (spacings < hz / 2)
    columns = [
        nearness(slip, 0.003),
        nearness(slip, 0.015),
        nearness(slip * hz, bin_hz / 2),
        nearness(stated_slip, 0.003),
        nearness(stated_slip, 0.015),
        nearness(off_shaft, bin_hz / 2),
        nearness(off_shaft / hz, 0.004),
        nearness(off_stated / hz, 0.004),
        is_mains(hz, bin_hz),
        is_mains(hz / 2, bin_hz),
        np.log(hz / speed.hz) / 2,
        strength,
        *((strength[:, None] * related).max(0) for related in (harmonic_of, sideband_of, distinct)),
        paired.max(0, initial=0) / 4,
    ]
    error = speed.hz / speed.stated_hz - 1
    shared = [
        speed.confidence,
        speed.measured,
        nearness(error, 0.01),
        np.log(speed.hz / bin_hz) - 4,
        len(orders) / 4,
    ]
    return np.concatenate([np.array(columns).T, np.tile(np.array(shared), (len(hz), 1))], 1)
