"""Simulated captures, as the scorer's two networks see them, with the right answers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.data.machines.scene import Dice
from models.data.machines.whole import Simulated, misstatement, simulate
from models.scorer.families import (
    ELEMENTS,
    JUDGED,
    MOST_FAMILIES,
    SLIP,
    Families,
    find_families,
    sharp_depths,
)
from models.scorer.network import CLASSES
from models.scorer.pool import Pool
from models.scorer.scorer import Weights, find_speeds, spectra_of, top_order
from models.scorer.sight import Sight
from models.scorer.speeds import MOST_SPEEDS, Speed, describe_speeds, propose_speeds
from models.signal.envelope import PLAIN_VIEWS

STATEMENTS = (True, False, False, False, False, False)  # whether each is a tachometer's
RIGHT_BINS, RIGHT_SHARE = 0.3, 0.002  # a speed is right within either
AS_GOOD_BINS = 0.05  # a speed that is this much further from the truth than the best is as good a choice
SAME_BINS, SAME_SHARE = 0.6, 0.003  # a family lies on a true line within either
NOTICED = 0.3  # the depth from which other impacts need an explanation; sound bearings' lines stay under it
SHOWS = 0.28  # the same for the relief of a defect's lines
# Of the plain and the whitened view. Sound races' waviness makes deep lines in the first.
VIEW_WORTH = 0.5, 1
WORTH = {"ball": 0.9, "cage": 0.6}  # sound bearings' lines are deeper at these orders than at the races'
POOLED = 0.02  # the share of lessons that are pooled over several captures
MOST_POOLED, POOLED_SAMPLES = 24, 25_000  # captures, and their length; more would only cost time


class Lesson(NamedTuple):
    """One capture's candidates, padded to a fixed number of rows; or many captures', stacked."""

    rows: NDArray[np.float16]  # (row, feature)
    present: NDArray[np.bool_]  # (row,)
    right: NDArray[np.bool_]  # (row,) the speed is right, or the family is its element's
    choices: NDArray[np.bool_]  # (row,) the speeds to choose; or (class,) the one true class
    kinds: NDArray[np.bool_]  # (row, element), for families


Teacher = Callable[[np.random.Generator], list[Lesson]]  # from one machine


def many(teach: Teacher, machines: int, rng: np.random.Generator) -> Lesson:
    lessons = [lesson for _ in range(machines) for lesson in teach(rng)]
    return Lesson(*map(np.stack, zip(*lessons, strict=True)))


def joined(parts: list[Lesson]) -> Lesson:
    return Lesson(*map(np.concatenate, zip(*parts, strict=True)))


def speed_lessons(rng: np.random.Generator) -> list[Lesson]:
    """The spectra are costly, so each machine's speed is stated several times."""
    machine, dice = simulate(rng), Dice(int(rng.integers(1 << 62)))
    sight, lessons = _sight(machine), []
    for measured in STATEMENTS:
        hz = propose_speeds(sight, machine.shaft_hz * misstatement(dice, measured))
        error_hz = abs(hz - machine.shaft_hz)
        right = error_hz < max(RIGHT_BINS * sight.bin_hz, RIGHT_SHARE * machine.shaft_hz)
        as_good = error_hz < error_hz.min() + AS_GOOD_BINS * sight.bin_hz
        choices = as_good if right.any() else np.arange(len(hz)) == 0
        rows = describe_speeds(sight, hz, measured, machine.stated_orders).astype(np.float16)
        columns = rows, np.ones(len(hz), bool), right, choices, np.zeros((len(hz), 0), bool)
        lessons.append(Lesson(*(_padded(column, MOST_SPEEDS + 1) for column in columns)))
    return lessons


def family_lessons(speed_weights: Weights, rng: np.random.Generator) -> list[Lesson]:
    """The speed is the one that the first network finds, so that the second learns how far to trust it."""
    seed = int(rng.integers(1 << 62))
    machine = simulate(rng, seed=seed)
    sight = _sight(machine)
    speed = _speed(speed_weights, sight, machine)
    if machine.stated_orders and len(machine.samples) < POOLED_SAMPLES and rng.random() < POOLED:
        sight = _pooled(speed_weights, sight, speed, machine, seed, rng)
    families = find_families(sight, speed, machine.stated_orders)
    rows, present, own, kinds = (
        _padded(column, MOST_FAMILIES)
        for column in (
            families.features.astype(np.float16),
            np.ones(len(families.hz), bool),
            _own(machine, families, sight.bin_hz),
            families.kind[:, None] == np.arange(len(ELEMENTS)),
        )
    )
    return [Lesson(rows, present, own, np.array(CLASSES) == _class_of(machine, families, sight), kinds)]


def _sight(machine: Simulated) -> Sight:
    return Sight(spectra_of(machine.samples, machine.rate_hz, machine.stated_hz, machine.stated_orders))


def _speed(weights: Weights, sight: Sight, machine: Simulated) -> Speed:
    return find_speeds(weights, sight, machine.stated_hz, machine.measured, machine.stated_orders)[0]


def _pooled(
    weights: Weights, first: Sight, speed: Speed, machine: Simulated, seed: int, rng: np.random.Generator
) -> Sight:
    pool = Pool(first.spectra, speed.hz, top_order(machine.stated_orders))
    for _ in range(rng.integers(4, MOST_POOLED)):
        sight = _sight(simulate(rng, seed=seed))
        pool.add(sight.spectra, _speed(weights, sight, machine).hz)
    return Sight(pool.spectra(first.spectra, speed.hz))


def _own(machine: Simulated, families: Families, bin_hz: float) -> NDArray[np.bool_]:
    own = np.zeros(len(families.hz), bool)
    for element in machine.shown:
        true_hz = machine.orders[element] * machine.shaft_hz
        sharp = abs(families.hz - true_hz) < max(SAME_BINS * bin_hz, SAME_SHARE * true_hz)
        smeared = (abs(families.hz / true_hz - 1) < SLIP) & (element == machine.damage)
        own |= (families.kind == ELEMENTS.index(element)) & np.where(families.smeared, smeared, sharp)
    return own & (families.depth > 0)


def _class_of(machine: Simulated, families: Families, sight: Sight) -> str:
    """What the capture shows. Damage counts only if its lines stand out more than sound bearings' mostly do.

    Damage that the stated speed and geometry put out of reach can only be seen as other impacts.
    """
    damage_relief, foreign_depth = _strengths(machine, families, sight)
    if machine.damage and damage_relief >= SHOWS:
        return machine.damage
    return "foreign" if foreign_depth >= NOTICED else "none"


def _strengths(machine: Simulated, families: Families, sight: Sight) -> tuple[float, float]:
    """How far the damage stands out, where it is sought, and how deep the deepest other impacts are."""

    def deepest(orders: list[float]) -> float:
        points = sight.points(np.outer(orders, np.arange(1, JUDGED + 1)) * machine.shaft_hz)
        worth = np.where(np.arange(len(sight.spectra.ratio)) < PLAIN_VIEWS, *VIEW_WORTH)
        return float((sharp_depths(sight, points)[0] * worth[:, None]).max(initial=0))

    if not (damage := machine.damage):
        return 0, deepest(machine.foreign)
    order, cage = machine.orders[damage], machine.orders["cage"]
    near = abs(families.hz / (order * machine.shaft_hz) - 1) < np.where(families.smeared, SLIP, SLIP / 3)
    if not (sought := near & (families.kind == ELEMENTS.index(damage))).any():
        return 0, deepest([*machine.foreign, order])
    swell = deepest([cage, 2 * cage]) / 2 if damage == "ball" else 0  # at times all that a ball shows
    return max(float((families.relief[sought] * VIEW_WORTH).max()), swell) * WORTH.get(damage, 1), deepest(
        machine.foreign
    )


def _padded(rows: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([rows, np.zeros((count - len(rows), *rows.shape[1:]), rows.dtype)])
