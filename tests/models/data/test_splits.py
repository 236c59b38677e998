import numpy as np
import pytest

from models.base.card import load_card
from models.base.errors import InputError
from models.data.cwru import LABELS
from models.data.dataset import CWRU, Dataset, Signal, read_dataset
from models.data.splits import PROTOCOLS, by_time

CARD = load_card("mcfcnn")


def numbered(lengths, loads=(None,), labels=LABELS):
    """Every sample's value is its own, so that any leak shows."""
    signals, start = [], 0
    for label in labels:
        for load_hp in loads:
            for length in lengths:
                samples = np.arange(start, start := start + length, dtype=np.float32)
                signals.append(Signal(f"{label}-{length}", label, samples, 12000, load_hp))
    return Dataset(labels, signals, CWRU)


def values(signals):
    return np.concatenate([signal.samples for signal in signals])


def test_time_split_keeps_the_last_quarter_for_testing():
    split = by_time(numbered([20000], labels=("a",)), CARD)
    assert [(part[0].samples[0], part[0].samples[-1]) for part in split[1:4]] == [
        (0, 11999),
        (12000, 14999),
        (15000, 19999),
    ]


@pytest.mark.parametrize(("files", "shares"), [(3, [1, 1, 1]), (4, [2, 1, 1]), (20, [12, 3, 5])])
def test_short_recordings_are_divided_whole(files, shares):
    assert [len(part) for part in by_time(numbered([2048] * files, labels=("a",)), CARD)[1:4]] == shares


@pytest.mark.parametrize(("lengths", "cause"), [([20000, 2047], "a-2047"), ([4096, 4096], "class a")])
def test_too_little_signal_is_refused_by_name(lengths, cause):
    with pytest.raises(InputError, match=cause):
        by_time(numbered(lengths, labels=("a",)), CARD)


@pytest.mark.parametrize(
    ("protocol", "folds"), [("time", 1), ("loads", 2), ("bearings", 3), ("overlapping", 1)]
)
def test_only_the_papers_protocol_tests_on_samples_that_it_trains_on(protocol, folds):
    splits = list(PROTOCOLS[protocol](numbered([14000], loads=(0, 1)), CARD, 0))
    assert len(splits) == folds
    for split in splits:
        seen = np.isin(values(split.test), values(split.training + split.validation), kind="sort").any()
        assert seen == (protocol == "overlapping")


def test_held_out_loads_and_bearings_have_no_part_in_training():
    dataset = numbered([14000], loads=(0, 1))
    for protocol, group in ("loads", lambda one: one.load_hp), ("bearings", lambda one: one.name):
        for split in PROTOCOLS[protocol](dataset, CARD, 0):
            shared = {*map(group, split.test)} & {*map(group, split.training + split.validation)}
            assert shared <= {"healthy-14000"}
    assert {signal.label for signal in split.test} == {"healthy", "ball", "inner", "outer"}


def test_cwru_has_every_class_at_every_load_and_its_true_rate(data):
    signals = read_dataset(data / "cwru").signals
    assert len({(signal.label, signal.load_hp) for signal in signals}) == len(signals) == 40
    assert all(signal.rate_hz == (48000 if signal.label == "healthy" else 12000) for signal in signals)
