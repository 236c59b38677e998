"""Runs the two networks on a capture's spectra."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from scipy.special import expit

from models.base.arrays import Samples
from models.scorer.families import ELEMENTS, Families, find_families
from models.scorer.network import CLASSES, DAMAGE, OWN, class_odds, scores
from models.scorer.sight import Sight
from models.scorer.speeds import Speed, describe_speeds, propose_speeds
from models.signal.envelope import Spectra, envelope_spectra

SHIPPED = Path(__file__).parent / "weights"
SPEED_FILE, FAMILY_FILE = "speeds.safetensors", "families.safetensors"

MOST_TURNS = 150  # in one search; over more, the speed drifts by more than a bin
HIGHEST_ORDER = 13.0  # of nearly all bearings' races
REACH = 5.5  # times the highest order, so that five harmonics are seen
LEAST_REACH = 16  # orders
STATED_ERROR = 0.02  # how far off a speed may be when none of the shaft's own lines say so
LIKELY_ERROR = 0.095  # and when they do; a stated speed 8% too low puts the true one 8.7% above it
SUPPORTED = 0.5  # the probability that it takes to believe a speed further off
RIVAL = 0.15  # and that at which a second speed can't be ruled out
SAME_SPEED = 0.3  # bins

Weights = Mapping[str, Samples]  # each holds several networks, whose answers are averaged


class Scored(NamedTuple):
    families: Families
    probabilities: dict[str, float]  # by class
    votes: Samples  # (family,) the log of the odds that each adds to its element's damage
    own: Samples  # (family,) the probability that it is its element's, be that damaged or sound


@cache
def shipped(file: str) -> Weights:
    return safetensors.numpy.load_file(SHIPPED / file)


def top_order(orders: Mapping[str, float]) -> float:
    return max(3, *orders.values()) if orders else HIGHEST_ORDER


def spectra_of(samples: Samples, rate_hz: float, stated_hz: float, orders: Mapping[str, float]) -> Spectra:
    """The samples must be finite, not constant, and span several turns of at least 16 samples."""
    top = top_order(orders)
    samples = samples[: int(MOST_TURNS / stated_hz * rate_hz)]
    return envelope_spectra(samples, rate_hz, stated_hz, top, max(REACH * top, LEAST_REACH) * stated_hz)


def find_speeds(
    weights: Weights, sight: Sight, stated_hz: float, measured: bool, orders: Mapping[str, float]
) -> list[Speed]:
    """The likeliest speed, and after it any rival. A speed far from the stated one has that as its rival."""
    hz = propose_speeds(sight, stated_hz)
    choice, right = scores_of(weights, describe_speeds(sight, hz, measured, orders)).T
    odds = np.exp(choice - choice.max(0))
    chance, confidence = (odds / odds.sum(0)).mean(1), expit(right).mean(1)
    same, error = abs(hz - hz[:, None]) < SAME_SPEED * sight.bin_hz, abs(hz / stated_hz - 1)
    believed = (error <= STATED_ERROR) | ((error <= LIKELY_ERROR) & (same @ chance >= SUPPORTED))
    weight = (same @ chance + chance) / 2  # speeds that are nearly the same add to each other's chance
    best = int((weight * believed).argmax())
    rows, others = [best], weight * ~same[best]
    if error[best] > STATED_ERROR:
        rows.append(0)
    elif others.max() >= RIVAL:
        rows.append(int(others.argmax()))
    return [Speed(float(hz[row]), stated_hz, measured, float(confidence[row])) for row in rows]


def score_families(weights: Weights, sight: Sight, speed: Speed, orders: Mapping[str, float]) -> Scored:
    families = find_families(sight, speed, orders)
    each = scores_of(weights, families.features)
    found = probabilities_of(each, families.kind[:, None] == np.arange(len(ELEMENTS)))
    by_class = dict(zip(CLASSES, found, strict=True))
    return Scored(families, by_class, each[..., DAMAGE].mean(0), expit(each[..., OWN]).mean(0))


def scores_of(weights: Weights, rows: Samples) -> Samples:
    """(network, row, output), for one capture's rows."""
    each: Samples = scores(np, weights, rows, np.float32(1))
    return each


def probabilities_of(family_scores: Samples, kinds: NDArray[np.bool_]) -> list[float]:
    """Of each of CLASSES."""
    odds = class_odds(np, family_scores, kinds)
    found: list[float] = (odds / (1 + odds.sum(1, keepdims=True))).mean(0).tolist()
    return [1 - sum(found), *found]
