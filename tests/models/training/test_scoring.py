import numpy as np
import pytest
import torch
from sklearn.metrics import precision_score, recall_score

from models.base.card import load_card
from models.runtime.classifier import Predictions
from models.training.bank import Bank, add_noise
from models.training.calibration import calibrated, with_threshold
from models.training.scoring import score

CARD = load_card("mcfcnn")


def test_scores_agree_with_scikit_learn_and_unknown_is_wrong():
    rng = np.random.default_rng(0)
    truth, known = rng.integers(10, size=500), rng.random(500) < 0.8
    best = np.where(rng.random(500) < 0.6, truth, rng.integers(10, size=500))
    found = score(Predictions(np.eye(10)[best] * 0.9 + 0.01, known), torch.tensor(truth), CARD, None)
    said, options = np.where(known, best, -1), {"labels": range(10), "average": "macro"}
    assert found.accuracy == (said == truth).mean()
    assert found.precision == pytest.approx(precision_score(truth, said, **options))
    assert found.recall == pytest.approx(recall_score(truth, said, **options))
    assert found.type_accuracy == (known & ((best + 2) // 3 == (truth + 2) // 3)).mean()
    assert found.calibration_error == pytest.approx(0.91 - (best == truth)[known].mean())


def test_calibration_finds_by_how_much_logits_are_too_sure():
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 10)
    targets = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert calibrated(CARD, 3 * logits, targets).temperature == pytest.approx(3, rel=0.06)


@pytest.mark.parametrize(("noise", "machines", "threshold"), [(-3, -3, -2.5), (4, 1, 4), (1, 3, 3)])
def test_the_threshold_rises_until_noise_and_machines_go_unlabelled(noise, machines, threshold):
    logits = (torch.linspace(top - 4, top, 1000)[:, None].repeat(1, 10) for top in (noise, machines))
    assert with_threshold(CARD, *logits).known_above == threshold


def test_noise_has_the_stated_power_whatever_the_unit():
    torch.manual_seed(0)
    windows, _ = Bank([500 * torch.randn(50_000)], [0], 2048).spread(20)
    noise = add_noise(windows, -6) - windows
    assert 10 * torch.log10(windows.var() / noise.var()) == pytest.approx(-6, abs=0.15)


def test_no_window_spans_two_signals():
    bank = Bank(
        [torch.linspace(1, 2, 70), -torch.linspace(1, 2, 64), torch.linspace(1, 2, 99)], [0, 1, 0], 64
    )
    targets = torch.arange(400) % 2
    for windows, classes in (bank.crop(bank.pick(targets)), targets), bank.spread(33):
        assert ((windows < 0) == (classes[:, None] == 1)).all()


def test_separate_windows_share_no_samples_and_leave_none_out():
    ramp = torch.arange(1.0, 201)
    windows, targets = Bank([ramp[:127], -ramp[:64], 1000 + ramp[:192], -ramp[:64]], [0, 1, 0, 1], 64).spread(
        None
    )
    assert targets.tolist() == [0, 1, 0, 0, 0]
    assert len(windows.unique()) == windows.numel()
