"""What a card gets after training: its spectra, its temperature and its threshold.

They come from the training and validation parts and from simulated signals, never from the test part.
"""

from collections.abc import Sequence

import msgspec
import numpy as np
import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from models.base.card import BANDS, MOST_SPECTRA, Card
from models.data.dataset import Signal
from models.data.machines.whole import simulate
from models.networks import ONE_DIMENSIONAL
from models.networks.prepare import spectrum_of
from models.runtime.decide import decide
from models.runtime.spectra import encoded, fits
from models.training.bank import at_model_rate
from models.training.lessons import HEALTHY_SPEEDS
from models.training.scoring import seeded_noise

ALL_SPECTRA = 256  # of all classes together, which keeps a card with many classes small
MOST_WINDOWS = 1000  # of a long signal, for its spectrum; that gives each bin to 3%
GOOD_FIT = 3.0  # the class's spectrum is then 20 times as likely as one without lines
MARKED_DOWN = 0.1  # at most, of the validation windows in their own class; few by enough to lose the label
# Training puts the border with outliers at zero. The 1-D networks see few lines and doubt their own classes
# in noise, so their threshold may lie lower, and the spectra do more of the refusing. See docs/models.md.
LOWEST_1D_THRESHOLD = -2.5
NOISE_LABELLED = 0.03  # at most, of windows of white noise
MACHINES_LABELLED = 0.01  # at most, of simulated machines in noise; one real rig can get several times that


def with_spectra(card: Card, training: Sequence[Signal], windows: Tensor, targets: Tensor) -> Card:
    """With the spectra of `training`, and a least fit that most of the raw validation `windows` reach."""
    if card.bins <= BANDS:
        return card
    spectra = tuple(
        _spectra([signal for signal in training if signal.label == label], condition == "healthy", card)
        for label, condition in zip(card.labels, card.conditions, strict=True)
    )
    card = msgspec.structs.replace(card, spectra=spectra)
    own = fits(spectrum_of(windows, card), card)[torch.arange(len(targets)), targets]
    least_fit = own.clamp(max=GOOD_FIT).quantile(MARKED_DOWN).item()  # lower for classes with no steady lines
    return msgspec.structs.replace(card, least_fit=round(least_fit, 2))


def _spectra(signals: Sequence[Signal], healthy: bool, card: Card) -> tuple[bytes, ...]:
    """One for each signal. If those are too many, neighbours in the list are averaged.

    A healthy class gets one more, with its lines smeared over the margin of speed that training gives it.
    """
    powers = []
    for signal in signals:
        samples = at_model_rate(signal, card)
        windows = samples.unfold(0, card.segment, max(card.segment // 4, len(samples) // MOST_WINDOWS))
        power = spectrum_of(windows, card)[:, : card.bins].abs().square().mean(0)
        power[0] = 0
        powers.append((power / power.sum()).nan_to_num(0))
    count = min(len(signals), MOST_SPECTRA - healthy, max(1, ALL_SPECTRA // len(card.labels)))
    means = [group.mean(0) for group in torch.stack(powers).tensor_split(count)]
    if healthy:
        speeds = torch.linspace(min(HEALTHY_SPEEDS), max(HEALTHY_SPEEDS), card.bins)[:, None]
        sources = (torch.arange(card.bins) / speeds).round().long().clamp(max=card.bins - 1)
        means.append(torch.stack(means).mean(0)[sources].mean(0))
    return tuple(map(encoded, means))


def strangers(card: Card, count: int, snr_db: float, seed: int) -> tuple[Tensor, Tensor]:
    """Raw windows for `with_threshold`: white noise, and machines in noise that training never drew."""
    rng = np.random.default_rng(seed)
    machines = torch.from_numpy(
        np.stack([simulate(rng, card.sample_rate_hz, card.segment).samples for _ in range(count)])
    )
    noise = seeded_noise(torch.zeros_like(machines), 0, seed)
    return noise, machines / machines.std(1, keepdim=True) + noise * 10 ** (-snr_db / 20)


def with_threshold(card: Card, noise_logits: Tensor, machine_logits: Tensor) -> Card:
    """With the lowest threshold at which few enough of the `strangers` get a label."""

    def labelled(logits: Tensor) -> float:
        return float(decide(logits.numpy(), np.ones(len(logits), bool), card).known.mean())

    lowest = LOWEST_1D_THRESHOLD if card.architecture in ONE_DIMENSIONAL else 0.0
    for known_above in np.arange(lowest, 20, 0.25).tolist():
        card = msgspec.structs.replace(card, known_above=known_above)
        if labelled(noise_logits) <= NOISE_LABELLED and labelled(machine_logits) <= MACHINES_LABELLED:
            break
    return card


def calibrated(card: Card, logits: Tensor, targets: Tensor) -> Card:
    """With the temperature that best fits validation windows (Guo et al., ICML 2017).

    No one window can weigh more than a confident error. Confidences are never sharpened by much, as a small
    validation set without errors would ask.
    """

    def loss(temperature: float) -> float:
        right = (logits / temperature).softmax(1)[torch.arange(len(targets)), targets]
        return -(right + 1e-4).log().mean().item()

    temperature = minimize_scalar(loss, bounds=(0.8, 10), method="bounded").x
    return msgspec.structs.replace(card, temperature=round(float(temperature), 3))
