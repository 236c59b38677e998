"""All that shakes a sensor besides its own bearing.

Each function adds one source to a scene. It returns the orders at which it modulates the vibration, where a
person would call that unexplained: so not the mains', nor the shaft's own unless it strikes.
"""

from collections.abc import Callable

from models.base.arrays import Samples
from models.data.machines.bearings import DAMAGED, defect, draw_orders
from models.data.machines.scene import Cycles, Scene


def shaft(scene: Scene) -> list[float]:
    """Unbalance and misalignment."""
    dice = scene.dice
    _harmonics(scene, 1, dice.spread(0.01, 3), dice.whole(1, 8))
    return []


def looseness(scene: Scene) -> list[float]:
    """Also a rub, or a cracked tooth on this shaft: one or more blows at fixed angles."""
    dice = scene.dice
    order = dice.one_of((1, 1, 1, 1, 2, 1 / 2, 1 / 3))
    jitter, scatter = dice.spread(1e-5, 1e-4), dice.between(0, 0.6)
    force = scene.strikes(order * scene.turns, jitter, scatter)
    for _ in range(dice.whole(0, 3)):
        force += dice.spread(0.2, 1) * scene.strikes(order * scene.turns, jitter, scatter)
    _strike(scene, force, 4 * order, dice.spread(0.15, 4))
    _harmonics(scene, order, dice.spread(0.02, 1), dice.whole(2, 8))
    return [order]


def vanes(scene: Scene) -> list[float]:
    """Also a coupling's jaws, or a compressor's lobes."""
    dice = scene.dice
    order = dice.one_of((2, 3, 3, 3, 4, 4, 5, 5, 6, 7, 8, 9, 11, 12))
    uneven = scene.swell(scene.turns, dice.spread(0.02, 0.8) * dice.chance(0.6), 2)
    _modulate(scene, order * scene.turns, order, dice.spread(0.2, 3), uneven)
    _harmonics(scene, order, dice.spread(0.02, 2), 2)
    return []


def gears(scene: Scene) -> list[float]:
    """A mesh that both of its shafts modulate, at times with a cracked tooth on the other one."""
    dice = scene.dice
    teeth = dice.whole(13, 90)
    mate = teeth / max(round(teeth / (dice.spread(0.15, 1) if dice.chance(0.7) else dice.spread(1, 6))), 11)
    gain = scene.swell(scene.turns, dice.spread(0.02, 0.5), 3)
    gain *= scene.swell(mate * scene.turns, dice.spread(0.02, 0.5), dice.whole(1, 5))
    for harmonic in range(1, dice.whole(2, 4)):
        scene.tone(harmonic * teeth, dice.spread(0.1, 3), gain)
    if dice.chance(0.4):
        scene.ring(scene.hiss() * gain, scene.some_housing(own=0.5), dice.spread(0.3, 3))
    if dice.chance(0.45):
        force = scene.strikes(mate * scene.turns, 0, dice.between(0, 0.3))
        _strike(scene, force, 4 * mate, dice.spread(0.15, 4))
    _harmonics(scene, mate, dice.spread(0.01, 0.5), 2)
    return [mate]


def belt(scene: Scene) -> list[float]:
    """A worn spot passes two pulleys, and the other pulley has lines of its own."""
    dice = scene.dice
    order = dice.spread(0.12, 0.7)
    gain = scene.swell(2 * order * scene.turns, dice.between(0, 0.8))
    _modulate(scene, order * scene.turns, 2 * order, dice.spread(0.2, 2), gain)
    _harmonics(scene, order, dice.spread(0.01, 0.5), 4)
    _harmonics(scene, dice.spread(0.4, 2.5), dice.spread(0.02, 1), 3)
    return [order]


def drive(scene: Scene) -> list[float]:
    """A motor's magnetic pull pulses at twice its supply's frequency, just above a multiple of the speed."""
    dice = scene.dice
    pull = dice.one_of((2, 4, 4, 4, 6, 8)) * (1 + dice.spread(0.002, 0.05) * dice.chance(0.85))
    order = pull * dice.one_of((1, 1, 1, 3))
    gain = scene.swell(order * scene.turns, dice.spread(0.1, 1), dice.whole(1, 3))
    if dice.chance(0.5):
        scene.ring(scene.hiss() * gain, scene.some_housing(own=0.5), dice.spread(0.3, 3))
    for _ in range(dice.whole(1, 3)):  # the inverter's switching, and the rotor's slots
        carrier = scene.wave(dice.between(0.05, 0.45) * scene.rate_hz * scene.seconds)
        scene.add(carrier * gain, dice.spread(0.1, 3))
    _harmonics(scene, pull / 2, dice.spread(0.01, 0.5), 2)
    return [order]


def mains(scene: Scene) -> list[float]:
    dice = scene.dice
    mains_hz = dice.one_of((50, 60)) * dice.between(0.999, 1.001)
    for harmonic in range(1, dice.whole(2, 4)):
        scene.add(scene.wave(harmonic * mains_hz * scene.seconds), dice.spread(0.01, 1))
    if dice.chance(0.5):
        hz = mains_hz * dice.one_of((1, 2, 2, 2, 6))
        _modulate(scene, hz * scene.seconds, hz / scene.shaft_hz, dice.spread(0.2, 3))
    return []


def interference(scene: Scene) -> list[float]:
    """Pulses at a fixed rate, from electronics or from another machine."""
    dice = scene.dice
    order = dice.spread(0.7, 8)
    hz, gain = order * scene.shaft_hz, scene.swell(scene.turns, 0)
    if dice.chance(0.4):  # it beats with the mains, or comes in unequal pairs
        gain = scene.swell(dice.one_of((100, 120, hz / 2)) * scene.seconds, dice.between(0.1, 0.9), 2)
    _modulate(scene, hz * scene.seconds, order, dice.spread(0.2, 4), gain)
    return [order]


def neighbour(scene: Scene) -> list[float]:
    """Another machine's shaft, often at nearly the same speed."""
    dice = scene.dice
    order = dice.between(0.85, 1.15) if dice.chance(0.3) else dice.spread(0.3, 3)
    _harmonics(scene, order, dice.spread(0.01, 0.5), dice.whole(1, 4))
    return []


def other_bearing(scene: Scene) -> list[float]:
    dice = scene.dice
    speed = 1 if dice.chance(0.5) else dice.spread(0.3, 2)
    orders = {element: speed * order for element, order in draw_orders(dice).items()}
    element = dice.one_of(("outer", "outer", "inner", "ball"))
    defect(scene, orders, element, dice.spread(DAMAGED[0] / 2, 4))
    return [orders[element]]


def knocks(scene: Scene) -> list[float]:
    """From a few blows in a capture to the crackle of cavitation."""
    dice = scene.dice
    force = scene.knocks(dice.spread(0.02, 30), dice.between(0.2, 1))
    _strike(scene, force, 4, dice.spread(0.1, 2.5))
    return []


# How likely a machine is to have each.
SOURCES: dict[Callable[[Scene], list[float]], float] = {
    shaft: 0.85,
    looseness: 0.12,
    vanes: 0.2,
    gears: 0.25,
    belt: 0.1,
    drive: 0.2,
    mains: 0.3,
    interference: 0.17,
    neighbour: 0.15,
    other_bearing: 0.04,
    knocks: 0.2,
}


def _harmonics(scene: Scene, order: float, level: float, count: int) -> None:
    for harmonic in range(1, count + 1):
        scene.tone(harmonic * order, level * scene.dice.spread(0.05, 1) ** (harmonic > 1) / harmonic**0.5)


def _strike(scene: Scene, force: Samples, order: float, level: float) -> None:
    dice = scene.dice
    scene.ring(scene.rough(force, order) if dice.chance(0.6) else force, scene.some_housing(own=0.5), level)


def _modulate(scene: Scene, cycles: Cycles, order: float, level: float, gain: Samples | float = 1.0) -> None:
    """Noise that pulses once a cycle, smoothly or sharply."""
    dice = scene.dice
    if dice.chance(0.5):
        _strike(scene, scene.strikes(cycles, 0, dice.between(0, 0.4)) * gain, order, level)
    else:
        swell = scene.swell(cycles, dice.between(0.2, 1), dice.whole(1, 4))
        scene.ring(scene.hiss() * swell * gain, scene.some_housing(own=0.5), level)
