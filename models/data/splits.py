"""Ways to divide a data set into training, validation and test signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.base.card import Card
from models.base.errors import InputError
from models.data.dataset import Dataset, Signal

TRAINING_END, VALIDATION_END = 0.6, 0.75  # shares of a recording
CROPS_PER_CLASS = 1000  # as in the MCFCNN paper, which divides them 50/25/25


class Split(NamedTuple):
    fold: str  # what is held out, where a protocol has several folds
    training: list[Signal]
    validation: list[Signal]
    test: list[Signal]
    other_sensors: list[Signal]  # from the training time only


def by_time(dataset: Dataset, card: Card) -> Split:
    """The first 60% of each recording trains, the next 15% validates and the last 25% tests."""
    parts = _cut(dataset.signals, card)
    for label in dataset.labels:
        if not all(any(signal.label == label for signal in part) for part in parts):
            seconds = 7 * card.segment / card.sample_rate_hz
            raise InputError(
                f"class {label} has too little signal to train, validate and test on; "
                f"give it a recording of {seconds:.2g} s or more, or three shorter ones"
            )
    return Split("", parts[0], parts[1], parts[2], _cut(dataset.other_sensors, card)[0])


def overlapping(dataset: Dataset, card: Card, seed: int) -> Iterator[Split]:
    """The MCFCNN paper's protocol: random crops, divided at random, so test samples also train."""
    rng = np.random.default_rng(seed)
    training, validation, test = [], [], []
    for label in dataset.labels:
        signals = [signal for signal in usable(dataset.signals, card) if signal.label == label]
        crops = []
        for index in range(CROPS_PER_CLASS):
            signal = signals[index % len(signals)]
            span = window_span(signal, card)
            start = rng.integers(len(signal.samples) - span + 1)
            crops.append(replace(signal, samples=signal.samples[start : start + span]))
        training += crops[: len(crops) // 2]
        validation += crops[len(crops) // 2 : len(crops) * 3 // 4]
        test += crops[len(crops) * 3 // 4 :]
    yield Split("", training, validation, test, [])


def across_loads(dataset: Dataset, card: Card, seed: int) -> Iterator[Split]:
    """Each load in turn is tested on and never trained on."""
    loads = {signal.load_hp for signal in dataset.signals}
    if len(loads) < 2:
        raise InputError("--protocol loads needs CWRU's records at two or more loads")
    split = by_time(dataset, card)
    for load_hp in sorted(loads, key=str):
        yield _holding_out(split, f"{load_hp} HP", lambda signal: f"{signal.load_hp} HP")


def across_bearings(dataset: Dataset, card: Card, seed: int) -> Iterator[Split]:
    """Each fault size in turn is held out, and with it whole bearings. The labels are the elements.

    CWRU has one healthy bearing, so that class is still divided by time.
    """
    if dataset.signals[0].load_hp is None:
        raise InputError("--protocol bearings needs CWRU's records, whose fault sizes tell bearings apart")
    split = by_time(dataset, card)
    for size in sorted({_size(signal) for signal in dataset.signals} - {""}):
        fold, *parts = _holding_out(split, size, _size)
        yield Split(fold, *([replace(one, label=element_of(one.label)) for one in part] for part in parts))


PROTOCOLS: dict[str, Callable[[Dataset, Card, int], Iterator[Split]]] = {
    "time": lambda dataset, card, seed: iter([by_time(dataset, card)]),
    "overlapping": overlapping,
    "loads": across_loads,
    "bearings": across_bearings,
}


def element_of(label: str) -> str:
    return label.partition("_")[0]


def usable(signals: Sequence[Signal], card: Card) -> list[Signal]:
    """Without the pieces that hold no window, unless those are all that their recording has."""
    fits = [len(signal.samples) >= card.span(signal.rate_hz) for signal in signals]
    served = {signal.name for signal, fit in zip(signals, fits, strict=True) if fit}
    return [
        signal
        for signal, fit in zip(signals, fits, strict=True)
        if fit or not (signal.is_piece and signal.name in served)
    ]


def window_span(signal: Signal, card: Card) -> int:
    """The samples of `signal` in one window. Refuses a signal that has fewer."""
    span = max(card.span(signal.rate_hz), 2)
    if len(signal.samples) < span:
        raise InputError(
            f"{signal.name}: {len(signal.samples)} samples are fewer than one window of {span} "
            f"at {signal.rate_hz:g} Hz; record for longer or remove the file"
        )
    return span


def _size(signal: Signal) -> str:
    return signal.label.partition("_")[2]


def _holding_out(split: Split, fold: str, group: Callable[[Signal], str]) -> Split:
    """Only group `fold` is tested on, and it has no other part. Signals of no group stay everywhere."""
    training, validation, others = (
        [signal for signal in part if group(signal) != fold]
        for part in (split.training, split.validation, split.other_sensors)
    )
    return Split(fold, training, validation, [one for one in split.test if group(one) in (fold, "")], others)


def _cut(signals: Sequence[Signal], card: Card) -> list[list[Signal]]:
    """Recordings too short for a window in each part go whole, in their order, in the same shares."""
    parts: list[list[Signal]] = [[], [], []]
    short: dict[str, list[Signal]] = {}
    for signal in usable(signals, card):
        pieces = np.split(
            signal.samples, [int(edge * len(signal.samples)) for edge in (TRAINING_END, VALIDATION_END)]
        )
        if min(map(len, pieces)) < window_span(signal, card):
            short.setdefault(signal.label, []).append(signal)
            continue
        for part, piece in zip(parts, pieces, strict=True):
            part.append(replace(signal, samples=piece))
    for whole in short.values():
        first = max(1, int(TRAINING_END * len(whole)))
        second = max(first + 1, int(VALIDATION_END * len(whole)))
        for part, share in zip(parts, (whole[:first], whole[first:second], whole[second:]), strict=True):
            part += share
    return parts
