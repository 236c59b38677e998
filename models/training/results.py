"""What an evaluation found. `Results` is written as JSON; reports are drawn from it and from `Exhibit`s."""

from typing import Literal, NamedTuple

import msgspec
from torch import Tensor, nn

from models.base.card import Card


class Score(msgspec.Struct, frozen=True):
    """One network on one set of windows. Shares run from 0 to 1, and `unknown` counts as wrong."""

    snr_db: float | None  # None is no added noise
    accuracy: float
    precision: float  # the mean over classes, like recall
    recall: float
    type_accuracy: float  # the right condition (healthy, inner, ...), whatever the size
    unknown: float
    forced_accuracy: float  # had the model not been allowed to abstain
    calibration_error: float  # over the known windows, in 15 bins of confidence
    confusion: list[list[int]]  # a row per true label; a column per label and a last one for unknown


class Point(msgspec.Struct, frozen=True):
    step: int
    training_loss: float
    validation_loss: float
    validation_accuracy: float


class Run(msgspec.Struct, frozen=True):
    """One network, trained (or loaded: then `curve` is empty) and scored."""

    variant: str
    seed: int
    fold: str  # what was held out, such as "2 HP"; empty where the protocol has one fold
    steps: int
    cpu_s: float
    curve: list[Point]
    scores: list[Score]  # the papers' recipes train a network for each SNR, and so have one score a run


class Spread(msgspec.Struct, frozen=True):
    mean: float
    deviation: float  # standard, over seeds and folds; 0 for a single run


class Row(msgspec.Struct, frozen=True):
    variant: str
    snr_db: float | None
    runs: int
    accuracy: Spread
    precision: Spread
    recall: Spread
    type_accuracy: Spread
    unknown: Spread
    forced_accuracy: Spread
    calibration_error: Spread


class Foreign(msgspec.Struct, frozen=True):
    """How often a model gave any label, rather than unknown, to recordings of something else."""

    variant: str
    source: str
    windows: int
    labelled: float


class Results(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    data: str
    protocol: str
    recipe: str
    labels: tuple[str, ...]
    summary: list[Row]
    runs: list[Run]
    foreign: list[Foreign]


class Exhibit(NamedTuple):
    """A variant's first network at its noisiest SNR, with test windows to draw pictures from."""

    variant: str
    card: Card
    network: nn.Module  # the plain network: float32, on the CPU, in eval mode
    snr_db: float | None
    windows: Tensor  # (n, segment), prepared, with noise at `snr_db`; about 300, as many of each label
    targets: Tensor  # (n,), indexes into card.labels


def snr_name(snr_db: float | None) -> str:
    return "clean" if snr_db is None else f"{snr_db:g} dB"
