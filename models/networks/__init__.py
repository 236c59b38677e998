"""Architectures and front ends.

Every network takes prepared windows (n, segment). `features(x)` gives (n, width), `head(features)` gives
logits, and `forward` is both.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import nn

from models.base.errors import InputError
from models.networks.comparators import COMPARATORS, comparator
from models.networks.imaging import efficientnet
from models.networks.mcfcnn import MCFCNN

# Each is called with the number of classes, and the card's options as keywords.
ONE_DIMENSIONAL: dict[str, Callable[..., nn.Module]] = {
    "mcfcnn": MCFCNN,
    "mfcnn": partial(MCFCNN, attention=False),
    "cfcnn": partial(MCFCNN, multi_scale=False),
    "qcnn": partial(MCFCNN, multi_scale=False, attention=False),
    "wdcnn": partial(MCFCNN, multi_scale=False, attention=False, quadratic=False),
}
ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    **ONE_DIMENSIONAL,
    "attention-efficientnet": efficientnet,
    "efficientnet": partial(efficientnet, attention=False),
    **{name: partial(comparator, name) for name in COMPARATORS},
}


def build(architecture: str, classes: int, options: Mapping[str, Any]) -> nn.Module:
    """A network with fresh weights."""
    if architecture not in ARCHITECTURES:
        raise InputError(f"architecture {architecture!r} is not one of {', '.join(ARCHITECTURES)}")
    try:
        return ARCHITECTURES[architecture](classes, **options)
    except (TypeError, ValueError) as error:
        raise InputError(f"options {dict(options)} don't suit {architecture}: {error}") from error
