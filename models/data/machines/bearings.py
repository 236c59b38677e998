"""A rolling bearing, sound or damaged (McFadden & Smith, J. Sound Vib. 96, 1984)."""

import numpy as np

from models.base.arrays import Samples
from models.data.machines.scene import Dice, Scene
from models.signal.kinematics import defect_orders

Orders = dict[str, float]

# Deep-groove ball bearings, with 7 to 10 balls, are by far the commonest.
ELEMENT_COUNTS = (7, 8, 8, 8, 8, 9, 9, 9, 10, 11, 12, 13, 14, 16, 18, 20, 24)
FAINT = 0.04, 0.27  # the level of a sound race's lines, which come from its roughness and from the load zone
WAVY = 0.05, 0.38  # the same for lines from waviness, which repeat exactly
DAMAGED = 0.35, 20.0


def draw_orders(dice: Dice) -> Orders:
    if dice.chance(0.2):  # most of the 63 series, whose orders lie close to 3, 4 and 5 times the speed
        return defect_orders(8, dice.between(0.225, 0.243))
    elements = dice.one_of(ELEMENT_COUNTS)
    return defect_orders(elements, min(dice.between(1.45, 2.2) / elements, 0.3))


def with_slip(dice: Dice, orders: Orders) -> Orders:
    """The true orders. The cage lags or leads, and makers' dimensions differ within one size."""
    slip = dice.one_of((0.002, 0.002, 0.005, 0.01))
    cage, spin = 1 + (slip * dice.rng.standard_normal(2)).clip(-0.02, 0.02)
    creep = 1 - dice.between(0, 0.01) * dice.chance(0.15)  # of a loose ring, or of a belt before the shaft
    return {
        "inner": creep * (orders["inner"] + orders["outer"] * (1 - cage)),
        "outer": creep * orders["outer"] * cage,
        "ball": orders["ball"] * spin,
        "cage": creep * orders["cage"] * cage,
    }


def rolling_noise(scene: Scene, orders: Orders) -> Samples:
    """Adds the noise of a sound bearing, and returns the gain with which the shaft swells it."""
    dice = scene.dice
    gain = scene.swell(scene.turns, dice.spread(0.01, 0.5) * dice.chance(0.7), dice.whole(1, 4))
    if dice.chance(0.3):  # as a coupling, a bent shaft or vanes do
        gain *= scene.swell(dice.one_of((2, 2, 3, 3, 4, 5, 6)) * scene.turns, dice.spread(0.03, 0.6), 2)
    noise = scene.hiss() * gain
    if dice.chance(0.25):  # the rolling elements differ a little in size
        noise *= scene.swell(orders["cage"] * scene.turns, dice.spread(0.02, 0.3), dice.whole(1, 3))
    if dice.chance(0.15):
        noise *= scene.moods(dice.between(0.05, 0.4))
    scene.ring(noise, scene.housing, 1)
    if dice.chance(0.22):  # the same surfaces meet again and again, which makes a thicket of tones
        order = dice.one_of((1, 1, 0.2, orders["cage"], orders["cage"]))
        scene.ring(scene.texture(order) * gain, scene.some_housing(own=0.6), dice.spread(0.5, 4))
    return gain


def faint_lines(scene: Scene, orders: Orders, element: str, gain: Samples, boost: float) -> None:
    """What a sound race shows. Debris from a damaged ball gives it a `boost`."""
    dice, order = scene.dice, orders[element]
    if dice.chance(0.25):  # the noise merely swells as each element passes
        swell = scene.swell(order * scene.turns, dice.between(0.04, 0.2), dice.whole(1, 2))
        scene.ring(scene.hiss() * swell * gain, scene.some_housing(own=0.5), dice.spread(0.3, 1))
        return
    wavy = dice.chance(0.5)
    force = scene.strikes(
        order * scene.turns, dice.spread(1e-5, 1e-3 if wavy else 5e-3), dice.between(0, 0.3)
    )
    if not wavy:
        force = scene.rough(force, order)
    if element == "inner" or dice.chance(0.3):
        force *= scene.zone(scene.turns)
    if dice.chance(0.3):
        force *= scene.swell(orders["cage"] * scene.turns, dice.spread(0.1, 0.6), dice.whole(1, 5))
    low, high = WAVY if wavy else FAINT
    scene.ring(force * gain, scene.housing, boost * dice.between(low, high))
    if dice.chance(0.5):
        for harmonic in range(1, dice.whole(2, 5)):
            scene.tone(harmonic * order, dice.spread(0.005, 0.3))


def faint_rattle(scene: Scene, orders: Orders) -> None:
    """What a sound rolling element shows, while it runs in or carries a speck of dirt."""
    dice = scene.dice
    force = scene.strikes(orders["ball"] * scene.turns, dice.spread(1e-3, 0.08), dice.between(0.1, 0.7))
    scene.ring(
        scene.rough(_as_ball(scene, force, orders), orders["ball"]), scene.housing, dice.between(0.1, 0.36)
    )


def defect(scene: Scene, orders: Orders, element: str, level: float) -> None:
    dice, order = scene.dice, orders[element]
    smeared = dice.chance(0.45 if element == "ball" else 0.08)
    jitter = dice.spread(0.02, 0.08) if smeared else dice.spread(1e-4, 0.015)
    if element == "cage":
        jitter = dice.spread(1e-3, 0.015)
    race = element in ("inner", "outer")
    strikers = round(orders["inner"] + orders["outer"]) * (race and dice.chance(0.6))
    force = scene.strikes(order * scene.turns, jitter, dice.spread(0.03, 0.7), strikers)
    if race and dice.chance(0.25):  # a long spall is struck on the way in and on the way out
        lag = int(dice.between(0.02, 0.3) * scene.rate_hz / (order * scene.shaft_hz))
        force += dice.spread(0.3, 2) * np.roll(force, lag)
    if element == "ball":
        force = _as_ball(scene, force, orders)
    elif element == "inner" and dice.chance(0.93):  # but for a purely axial load
        force *= scene.zone(dice.one_of((1, 1, 1, 1, 2)) * scene.turns, least=-0.85)
        if dice.chance(0.25):  # the load shifts as the elements pass
            force *= scene.swell(orders["outer"] * scene.turns, dice.between(0.1, 0.7))
        if dice.chance(0.5):  # and the path to the sensor changes as the defect goes round
            force *= scene.swell(scene.turns, dice.between(0.1, 0.8), 3)
    elif element == "outer" and dice.chance(0.35):  # unbalance or a loose fit turns the load
        force *= (
            scene.zone(scene.turns) if dice.chance(0.4) else scene.swell(scene.turns, dice.between(0, 0.7))
        )
    if race and dice.chance(0.2):  # the cage is a little out of true
        force *= scene.swell(orders["cage"] * scene.turns, dice.spread(0.05, 0.7), dice.whole(1, 4))
    if dice.chance(0.5):
        force = scene.rough(force, max(order, 6 if element == "cage" else 3))
    scene.ring(force, scene.some_housing(own=0.65), level)
    if element != "cage" and dice.chance(0.4):
        for harmonic in range(1, dice.whole(2, 5)):
            scene.tone(harmonic * order, level * dice.spread(0.005, 0.3))


def _as_ball(scene: Scene, force: Samples, orders: Orders) -> Samples:
    """The cage carries it through the load zone, and it strikes the two races by turns, or misses both."""
    dice = scene.dice
    if dice.chance(0.15):
        force = scene.knocks(orders["ball"] * dice.spread(0.2, 1), 0.7)
    if dice.chance(0.75):  # but for an axial load
        force *= scene.zone(dice.one_of((1, 1, 1, 1, 1, 2)) * orders["cage"] * scene.turns, least=-0.95)
    if dice.chance(0.6):
        force *= scene.swell(orders["ball"] / 2 * scene.turns, dice.between(0, 0.6))
    if dice.chance(0.7):
        force *= scene.moods(dice.between(0.3, 1.3))
    return force
