"""Both shipped models abstain on rigs that they never saw. With `-s`, this prints the table in the docs."""

import csv
import functools

import numpy as np
import pytest

from models.base.card import load_card
from models.data.dataset import Signal, read_foreign
from models.runtime.load import load_classifier
from models.training.bank import Bank
from models.training.scoring import seeded_noise

WINDOWS = 1000  # spread over a rig's signals; a small rig's overlap, each with noise of its own
classifier_named = functools.cache(load_classifier)


def signals_of(data, rig):
    """Every channel of every recording, as (samples, rate in Hz)."""
    if rig in ("hit", "mfpt"):
        return [
            (one.samples, one.rate_hz) for one in read_foreign(data / rig, 51200 if rig == "hit" else None)
        ]
    if rig == "ims":
        return [(one, 20480) for one in np.load(data / "ims/set2.npz")["milli_g"].reshape(-1, 20480)]
    if rig == "femto":  # a snapshot is shorter than a window, so two in a row are joined
        lives = [np.load(path)["centi_g"] for path in sorted((data / rig).glob("*.npz"))]
        return [(life[at : at + 2].ravel(), 25600) for life in lives for at in range(0, len(life) - 1, 2)]
    with (data / "more-records.csv").open() as file:
        rates_hz = {row["file"]: float(row["rate_hz"]) for row in csv.DictReader(file)}
    return [
        (channel, rate_hz)
        for name, rate_hz in rates_hz.items()
        if name.startswith(rig)
        for channel in np.atleast_2d(np.load(data / name).T)
    ]


@pytest.fixture(scope="module", params=["hit", "mfpt", "ims", "adi", "femto", "paderborn", "gearbox"])
def windows(request, data):
    card = load_card("mcfcnn")  # both models take the same windows
    signals = [
        Signal("", "healthy", np.float32(one), rate_hz) for one, rate_hz in signals_of(data, request.param)
    ]
    return Bank.of(signals, card).spread(WINDOWS)[0]


@pytest.mark.parametrize("model", ["mcfcnn", "attention-efficientnet"])
def test_at_most_one_window_in_twenty_gets_any_label(request, windows, model):
    classifier = classifier_named(model, "cpu")
    labelled = {
        snr_db: float(classifier.classify(seeded_noise(windows, snr_db, 0).numpy()).known.mean())
        for snr_db in (None, 0, -6, -10)
    }
    print(request.node.callspec.id, labelled)
    assert max(labelled[None], labelled[0], labelled[-6]) <= 0.05
