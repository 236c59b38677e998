"""A capture of a random machine through a random sensor, with the truth about it."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from models.base.arrays import Samples
from models.data.machines import bearings
from models.data.machines.bearings import Orders
from models.data.machines.others import SOURCES
from models.data.machines.scene import Dice, Scene

RATES_HZ = (2000, 2560, 3200, 4000, 6400, 8000, 10000, 12000, 12000, 12800, 20000, 25600, 25600, 48000, 64000)
# Long captures cost the most time, so only a few machines get one.
MOST_SAMPLES = (24_000,) * 6 + (60_000,) * 3 + (200_000,)
SAMPLES_PER_STRIKE = 6  # at least; a slower sensor is not searched
# Half are sound. Among the rest, races fail most often.
DAMAGE = (None,) * 20 + ("inner",) * 7 + ("outer",) * 7 + ("ball",) * 5 + ("cage",)
MISLEADING = 0.05  # of race defects have their speed misstated so that their lines fit another order


class Simulated(NamedTuple):
    samples: Samples
    rate_hz: float
    shaft_hz: float  # the true mean speed
    stated_hz: float  # what the user or a tachometer says
    measured: bool  # by a tachometer
    stated_orders: Orders  # may be wrong, incomplete or empty
    orders: Orders  # the true ones
    damage: str | None  # the element
    shown: set[str]  # the elements that make lines, be they damaged or not
    foreign: list[float]  # the orders of other impacts and swells


def simulate(
    rng: np.random.Generator, rate_hz: float | None = None, count: int | None = None, seed: int | None = None
) -> Simulated:
    """The same `seed` gives another capture of the same machine."""
    dice = Dice(int(rng.integers(1 << 62)) if seed is None else seed)
    nominal = bearings.draw_orders(dice)
    orders = bearings.with_slip(dice, nominal)
    rate_hz = rate_hz or float(dice.one_of(RATES_HZ))
    shaft_hz = min(dice.spread(8, 62), rate_hz / SAMPLES_PER_STRIKE / nominal["outer"])
    turns = dice.spread(8, 30) if dice.chance(0.25) else dice.between(30, 150)
    most = max(dice.one_of(MOST_SAMPLES), min(turns, 20) / shaft_hz * rate_hz)
    count = count or fft.prev_fast_len(int(min(turns / shaft_hz * rate_hz, most)), real=True)
    scene = Scene(dice, rng, rate_hz, count, shaft_hz)

    damage = dice.one_of(DAMAGE)
    gain = bearings.rolling_noise(scene, orders)
    shown = {race for race in ("inner", "outer") if dice.chance(0.55)}
    for race in sorted(shown):
        bearings.faint_lines(scene, orders, race, gain, dice.between(1, 1.8) if damage == "ball" else 1)
    if dice.chance(0.12):
        bearings.faint_rattle(scene, orders)
        shown.add("ball")
    if damage:
        low, high = bearings.DAMAGED
        bearings.defect(scene, orders, damage, dice.spread(low, high if dice.chance(0.7) else 1.2))
        shown.add(damage)
    foreign = [order for source, odds in SOURCES.items() if dice.chance(odds) for order in source(scene)]

    measured = dice.chance(0.3)
    stated_hz = shaft_hz * misstatement(dice, measured)
    if damage in ("inner", "outer") and dice.chance(MISLEADING):
        mistaken_for = dice.one_of([order for element, order in nominal.items() if element != damage])
        ratio = dice.one_of((1, 1, 2)) * orders[damage] / mistaken_for
        stated_hz = shaft_hz * ratio if 0.45 < ratio < 2.2 else shaft_hz * dice.one_of((0.5, 2))
    stated = stated_hz, measured, _stated_orders(dice, nominal)
    return Simulated(_sensed(scene), rate_hz, shaft_hz, *stated, orders, damage, shown, foreign)


def _sensed(scene: Scene) -> Samples:
    """A cheap sensor is noisy and coarse, and has less bandwidth than its rate suggests."""
    dice = scene.dice
    samples = scene.heard(scene.rate_hz * (dice.between(0.12, 0.5) if dice.chance(0.4) else 1))
    samples += np.float32(dice.spread(0.01, 1.2)) * scene.hiss()
    rms = samples.std()
    if dice.chance(0.1):
        step = rms * np.float32(dice.spread(0.05, 1))
        samples = np.rint(samples / step) * step
    if dice.chance(0.04):
        limit = rms * np.float32(dice.between(2.5, 5))
        samples = samples.clip(-limit, limit)
    return samples


def misstatement(dice: Dice, measured: bool) -> float:
    """The stated speed over the true one. A few are far off, as when they belong to another shaft."""
    if dice.chance(0.03):
        return dice.spread(0.6, 1.6)
    if dice.chance(0.03 if measured else 0.3):
        return dice.between(0.905, 1.095)
    scatter = dice.one_of((0.0005, 0.0005, 0.002, 0.008) if measured else (0.001, 0.003, 0.008, 0.012))
    return 1 + scatter * float(dice.rng.standard_normal())


def _stated_orders(dice: Dice, nominal: Orders) -> Orders:
    if dice.chance(0.06):
        return {}
    if dice.chance(0.04):
        return bearings.draw_orders(dice)
    if dice.chance(0.04):
        return {element: order for element, order in nominal.items() if dice.chance(0.6)}
    return nominal
