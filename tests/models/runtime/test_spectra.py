import functools

import msgspec
import numpy as np
import pytest
import scipy.stats
import torch

from models.base.card import BANDS, Card
from models.data.dataset import Signal
from models.networks.prepare import spectrum_of
from models.networks.saved import Model
from models.runtime.engine import Engine
from models.runtime.spectra import BLUR_BINS, SIGNAL_SHARES, STEP_DB, fits, markdowns
from models.training.calibration import with_spectra

PLAIN = Card(
    name="lines",
    architecture="none",
    sample_rate_hz=12000,
    segment=2048,
    band_hz=4800,
    labels=("healthy", "outer"),
    conditions=("healthy", "outer"),
    known_above=0.0,
)


def windows_of(strike_hz, snr_db, count=200, rate_hz=12000):
    """Impacts that ring a resonance at 3 kHz, in noise of the same density at any rate."""
    rng, span = np.random.default_rng(round(strike_hz)), PLAIN.span(rate_hz)
    time_s = np.arange(count * span) / rate_hz
    lines_hz = strike_hz * np.arange(1, 4800 // strike_hz)
    samples = sum(np.cos(2 * np.pi * hz * time_s) / (1 + ((hz - 3000) / 300) ** 2) for hz in lines_hz)
    noise = rng.normal(0, 10 ** (-snr_db / 20) * (rate_hz / 12000) ** 0.5, len(samples))
    return torch.tensor(samples / samples.std() + noise).float().view(count, span)


@pytest.fixture(scope="module")
def card():
    training = [
        Signal("", label, windows_of(hz, 30, 20).flatten().numpy(), 12000)
        for label, hz in (("healthy", 450), ("outer", 107), ("outer", 105))
    ]
    return with_spectra(PLAIN, training, windows_of(107, -10), torch.ones(200, dtype=torch.long))


def labelled(card, windows):
    """The share that gets a label from a network that calls everything `outer`."""
    sure = torch.tensor([-9.0, 5.0])
    engine = Engine(Model(card, None, ""), "", lambda prepared: sure.expand(len(prepared), -1), 64)
    return engine.classify(windows.numpy()).known.mean()


def test_the_fit_is_the_ratio_of_likelihoods_that_scipy_gives(card):
    spectrum = spectrum_of(windows_of(105, -6, 1), card)
    power = spectrum[0, 1:817].abs().square().double().numpy()
    smooth = scipy.stats.expon.logpdf(power, scale=power.reshape(BANDS, -1).mean(1).repeat(68)).sum()
    powers = [
        np.array([10 ** (-STEP_DB * np.array(list(one[1:817])) / 10) for one in own]) for own in card.spectra
    ]
    blur = functools.partial(np.convolve, v=np.ones(BLUR_BINS), mode="same")

    def best(spectra):
        shapes = [share * one / one.mean() + 1 - share for one in spectra for share in SIGNAL_SHARES]
        return max(scipy.stats.expon.logpdf(power, scale=one * (power / one).mean()).sum() for one in shapes)

    blurred = best([blur(own.mean(0)) / blur(np.ones(816)) for own in powers])
    expected = best(powers[1]) - (smooth + blurred) / 2
    assert fits(spectrum, card)[0, 1] == pytest.approx(expected, abs=0.01)  # float32, over 816 bins


@pytest.mark.parametrize(("rate_hz", "unit"), [(12000, 1), (25600, 1e-4), (9600, 1e6)])
def test_in_noise_the_same_resonance_with_other_lines_loses_its_label(card, rate_hz, unit):
    assert labelled(card, unit * windows_of(105, -6, rate_hz=rate_hz)) == 1
    assert labelled(card, unit * windows_of(81, -6, rate_hz=rate_hz)) <= 0.02


def test_clean_windows_are_left_to_the_network(card):
    assert labelled(card, windows_of(81, 20)) == 1


@pytest.mark.parametrize(("speed", "kept"), [(1, True), (0.975, True), (1.012, True), (0.88, False)])
def test_a_healthy_class_has_a_margin_of_speed(card, speed, kept):
    marked_down = markdowns(spectrum_of(windows_of(450 * speed, -6), card), card)[:, 0]
    assert (marked_down.median() == 0) == kept


def test_a_card_saved_without_spectra_marks_nothing_down():
    saved = {
        key: value for key, value in msgspec.to_builtins(PLAIN).items() if key not in ("spectra", "least_fit")
    }
    assert labelled(msgspec.convert(saved, Card), windows_of(81, -6)) == 1


def test_a_dead_window_spoils_no_other(card):
    windows = windows_of(105, -6, 4)
    windows[0], windows[1, 7] = 0, np.nan
    assert labelled(card, windows) == 0.5


@pytest.mark.parametrize("spectra", [[[]], [[], [b"short"]], [[], [bytes(820)] * 9]])
def test_spectra_that_do_not_suit_the_card_are_refused(spectra):
    with pytest.raises(msgspec.ValidationError, match="spectra"):
        msgspec.convert(msgspec.to_builtins(PLAIN) | {"spectra": spectra}, Card)
