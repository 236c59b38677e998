"""Marks a class down when a noisy window's spectrum is not that class's spectrum plus white noise.

Noise buries most of what makes a machine foreign, and a network may then go by one resonance. So the card
holds spectra of each class's training signals, with every line in them, and a window must fit one of those
better than it fits a spectrum without lines. This needs no example of the foreign machine.
"""

import functools
import math

import torch
from torch import Tensor
from torch.nn import functional

from models.base.card import BANDS, Card

STEP_DB = 0.5  # a stored spectrum has a byte for each bin, in these steps below its highest bin
SIGNAL_SHARES = (0.12, 0.2, 0.35, 0.65)  # of a window's power, that are tried: about -10 to +2 dB
BLUR_BINS = 25  # 150 Hz at 12 kHz, which wipes out lines and keeps resonances
# A window is noisy if its quietest band has this share of the mean power, as it has below about 3 dB. Cleaner
# windows are left to the network, which tells machines apart there and bears a change of speed better.
NOISY = 0.2


def encoded(power: Tensor) -> bytes:
    """A power spectrum, (bins,), as the card holds it."""
    steps = -10 * (power / power.max()).log10() / STEP_DB
    return bytes(steps.nan_to_num(0).clamp(max=255).round().int().tolist())


def fits(spectrum: Tensor, card: Card) -> Tensor:
    """How well each row of `spectrum_of` fits each class, (n, labels). Infinite where that is not checked.

    It is the logarithm of a ratio of Whittle's likelihoods, in which each bin's power is exponential about
    its expected value: the class's best spectrum in noise, over two rivals with equal weight. One is the
    window's own spectrum, level within each band. The other is the best of the classes' spectra, blurred.
    """
    found = torch.full((len(spectrum), len(card.labels)), math.inf, device=spectrum.device)
    if not any(card.spectra):
        return found
    owners, inverses = _expected(card.spectra, spectrum.device)
    bins = len(inverses)
    part = spectrum[:, 1 : bins + 1]
    power = functional.pad((part.real * part.real).addcmul_(part.imag, part.imag), (0, bins - part.shape[1]))
    bands = power.view(len(power), BANDS, -1).mean(2)
    noisy = bands.amin(1) > NOISY * bands.mean(1)
    if spectrum.is_cpu and not noisy.any():  # as in most batches; a GPU would have to wait for the answer
        return found
    misfits = (power @ inverses).view(len(power), -1, len(SIGNAL_SHARES)).amin(2).log()
    sharp, blurred = misfits.tensor_split([len(owners)], 1)
    each = bins * ((bands.log().mean(1, keepdim=True) + blurred.amin(1, keepdim=True)) / 2 - sharp)
    found.scatter_reduce_(1, owners.expand_as(each), each, "amax", include_self=False)
    return torch.where(noisy[:, None], found, math.inf)


def markdowns(spectrum: Tensor, card: Card) -> Tensor:
    """What to take off each logit, (n, labels): by how much the fit falls short of the card's `least_fit`."""
    return (card.least_fit - fits(spectrum, card)).clamp_(min=0)


@functools.lru_cache(maxsize=64)
@torch.inference_mode(False)
def _expected(spectra: tuple[tuple[bytes, ...], ...], device: torch.device) -> tuple[Tensor, Tensor]:
    """The class of each spectrum, and 1 / (bins × expected power) as (bins, spectra × shares).

    A blurred spectrum for each class follows the card's own.
    Each expected spectrum has a geometric mean of 1, so that the likelihoods take one matrix product.
    """
    owners = [index for index, own in enumerate(spectra) for _ in own]
    steps = torch.tensor([list(one) for own in spectra for one in own])[:, 1:]
    power = 10 ** (-STEP_DB * steps[:, None, : steps.shape[1] // BANDS * BANDS] / 10)
    means = torch.stack([own.mean(0) for own in power.split([len(own) for own in spectra if own])])
    power = torch.cat([power, torch.avg_pool1d(means, BLUR_BINS, 1, BLUR_BINS // 2, count_include_pad=False)])
    shares = torch.tensor(SIGNAL_SHARES)[:, None]
    expected = (shares * power / power.mean(2, keepdim=True) + 1 - shares).flatten(0, 1)
    inverses = expected.log().mean(1, keepdim=True).exp() / expected / expected.shape[1]
    return torch.tensor(owners, device=device), inverses.T.contiguous().to(device)
