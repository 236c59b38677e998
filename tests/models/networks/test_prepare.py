import msgspec
import numpy as np
import pytest
import torch

from models.base.card import load_card
from models.networks.prepare import prepare
from models.runtime.decide import decide

CARD = msgspec.structs.replace(load_card("mcfcnn"), equaliser_db=())


def tones(rate_hz, *frequencies_hz):
    time_s = np.arange(CARD.span(rate_hz)) / rate_hz
    return torch.tensor(sum(np.sin(2 * np.pi * hz * time_s) for hz in frequencies_hz)).float()[None]


@pytest.mark.parametrize("rate_hz", [3200, 12000, 20480, 25600, 44100, 48000, 48828, 51200])
def test_a_tone_keeps_its_frequency_at_any_sensor_rate(rate_hz):
    prepared = prepare(1000 + 3 * tones(rate_hz, 750), CARD)
    assert prepared.shape == (1, CARD.segment)
    assert prepared.square().mean() == pytest.approx(1, abs=1e-4)
    # A span is a whole number of samples, so the two drift apart by up to one of the sensor's samples.
    drift = 2 * np.pi * 750 / rate_hz
    assert (prepared * tones(12000, 750) * 2**0.5).mean() > np.sin(drift) / drift - 0.01


def test_what_lies_above_the_band_is_removed():
    both, lower = prepare(tones(48000, 750, 5250, 9000), CARD), prepare(tones(48000, 750), CARD)
    torch.testing.assert_close(both, lower, atol=1e-4, rtol=0)


@pytest.mark.parametrize("rate_hz", [12000, 48000, 51200])
def test_an_equaliser_sharpens_lines_and_then_weighs_them(rate_hz):
    gains_db = [0.0] * CARD.bins
    gains_db[256] = 20.0  # 1,500 Hz
    card = msgspec.structs.replace(CARD, equaliser_db=tuple(gains_db))
    spectrum = torch.fft.rfft(prepare(4 * tones(rate_hz, 750) + tones(rate_hz, 1500), card)[0]).abs()
    assert spectrum[256] / spectrum[128] == pytest.approx(10 / 4**1.5, rel=0.01)


@pytest.mark.parametrize("unit", [1e-6, 2.0**30])
def test_the_unit_changes_nothing(unit):
    card, window = load_card("mcfcnn"), tones(12000, 750, 3100)
    torch.testing.assert_close(prepare(unit * window, card), prepare(window, card), atol=1e-3, rtol=0)


@pytest.mark.parametrize("rate_hz", [12000, 51200])
def test_dead_rows_become_zeros_and_spare_the_others(rate_hz):
    card = load_card("mcfcnn")
    windows = tones(rate_hz, 750).repeat(4, 1)
    windows[0], windows[1, 7], windows[2, 0] = 0.1, torch.nan, torch.inf
    before = windows.clone()
    prepared = prepare(windows, card)
    assert not prepared[:3].any()
    torch.testing.assert_close(prepared[3:], prepare(windows[3:], card))
    torch.testing.assert_close(windows, before, equal_nan=True)


def test_only_live_finite_windows_above_the_threshold_are_known():
    logits = np.full((4, len(CARD.labels)), CARD.known_above - 5, np.float32)
    logits[1:, 2] = CARD.known_above + 5
    logits[3, 0] = np.nan
    probabilities, known = decide(logits, np.array([True, True, False, True]), CARD)
    assert known.tolist() == [False, True, False, False]
    np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-6)
    assert probabilities[1, 2] / probabilities[1, 0] == pytest.approx(np.exp(10 / CARD.temperature), rel=1e-4)


def test_only_a_sure_class_gets_leeway():
    card = msgspec.structs.replace(CARD, known_above=0.0, leeway=2.0, temperature=1.0)
    logits = np.full((3, len(card.labels)), -20, np.float32)
    logits[:, :2] = [[-1, -20], [-1, -3], [-3, -20]]
    assert decide(logits, np.ones(3, bool), card).known.tolist() == [True, False, False]
