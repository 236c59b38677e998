"""The network that scores speeds, and the one that scores families: the same shape, with other weights.

Each candidate is embedded alone, and then scored beside the strongest features of all the others. The
arithmetic suits both torch, which trains it, and NumPy, in which the daemon runs it.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

from models.scorer.families import ELEMENTS

Array = Any  # NumPy's or torch's

CLASSES = ("none", *ELEMENTS, "foreign")
# A family's scores: it shows damage, other impacts, or its element's own lines.
DAMAGE, FOREIGN, OWN = range(3)
ABSENT = 1e4  # taken from the score of a row that is only padding


def shapes(features: int, width: int, outputs: int) -> dict[str, tuple[int, int]]:
    """Of each layer's weights. Each has a bias too."""
    square = width, width
    return {
        "first": (features, width),
        "embed": square,
        "alone": square,
        "beside": square,
        "out": (width, outputs),
    }


def scores(library: ModuleType, weights: Mapping[str, Array], rows: Array, present: Array) -> Array:
    """(..., row, feature) to (..., row, output). `present` is (..., row, 1), and 0 for padding."""

    def layer(name: str, x: Array) -> Array:
        return x @ weights[name] + weights[f"{name}_bias"]

    each = layer("embed", layer("first", rows).clip(0)).clip(0) * present
    strongest = library.amax(each, -2)[..., None, :]
    return layer("out", (layer("alone", each) + layer("beside", strongest)).clip(0)) - ABSENT * (1 - present)


def class_odds(library: ModuleType, family_scores: Array, kinds: Array) -> Array:
    """(..., class): the odds of each later class against "none". `kinds` is (..., row, element)."""
    odds = library.exp(family_scores.clip(max=20))
    damage = (odds[..., DAMAGE, None] * kinds).sum(-2)
    return library.concatenate([damage, odds[..., FOREIGN, None].sum(-2)], -1)
