"""Signals that a model must learn to refuse (outlier exposure: Hendrycks et al., ICLR 2019).

They are made from the simulator and from the training signals themselves, so every model can have them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.base.card import Card
from models.data.simulator import Simulator, random_machine
from models.networks.prepare import prepare
from models.training.bank import Bank

FAULTS = (None, None, "inner", "outer", "ball", "cage")
GROUP = 8  # signals made at once, which share a stretch or a fineness of colour


class Kind(NamedTuple):
    signals: list[Tensor]
    share: float  # among outliers
    # Under more noise than this the kind can't be told from the real classes, and would teach doubt of them.
    lowest_snr_db: float


def make_outliers(own: Bank, other_sensors: Sequence[Tensor], card: Card, count: int) -> list[Kind]:
    """About `count` signals of each kind, one window long, drawn with torch's global generator."""
    maker = _Maker(own, card)
    kinds = [
        Kind([signal for _ in range(0, count, GROUP) for signal in make()], share, lowest_snr_db)
        for make, share, lowest_snr_db in (
            (maker.coloured_noise, 3, -11),
            (maker.machines, 3, -11),
            (maker.stretched, 1.5, -6),
            (maker.recoloured, 2, -2),
            (maker.swapped, 1, 6),
        )
    ]
    kinds.append(Kind([torch.randn(count * card.segment)], 2, 0))
    if other_sensors:
        kinds.append(Kind(list(other_sensors), 2, -6))
    return kinds


class _Maker:
    def __init__(self, own: Bank, card: Card) -> None:
        self._own, self._card = own, card
        self._bins = card.segment // 2 + 1
        self._rng = np.random.default_rng(int(torch.randint(1 << 62, ())))

    def coloured_noise(self) -> Tensor:
        """From nearly white to strongly resonant; half with tones; some as a slower sensor would give it."""
        spectra = torch.randn(GROUP, self._bins, dtype=torch.cfloat) * self._colour(1, 16)
        spectra[0, self._rng.integers(self._bins // 16, self._bins * 3 // 4) :] = 0
        noise = self._signals(spectra)
        tones = int(self._rng.integers(1, 24))
        cycles = 0.5 * torch.rand(GROUP // 2, tones, 1) ** 2
        cycles[0, :, 0] = cycles[0, 0, 0] / tones * torch.arange(1, tones + 1)  # harmonics
        levels = torch.randn(GROUP // 2, tones, 1).exp() * (1.5 * torch.randn(GROUP // 2, 1, 1) - 2).exp()
        phases = cycles * torch.arange(self._card.segment) + torch.rand_like(cycles)
        noise[GROUP // 2 :] += (levels * (2 * torch.pi * phases).cos()).sum(1)
        return noise

    def machines(self) -> Tensor:
        """Simulated, sound or faulty, and half of them heard through another housing."""
        rng, card = self._rng, self._card
        blocks = [
            Simulator(random_machine(rng), card.sample_rate_hz, rng).block(
                card.segment, FAULTS[rng.integers(len(FAULTS))], rng.lognormal(0.5, 0.8)
            )
            for _ in range(GROUP)
        ]
        spectra = torch.fft.rfft(torch.from_numpy(np.stack(blocks)))
        spectra[GROUP // 2 :] *= self._colour(2, 10)[GROUP // 2 :]
        return self._signals(spectra)

    def stretched(self) -> Tensor:
        """The training signals with every resonance moved by 10% to an octave."""
        factor = (1.1 * 1.8 ** (self._rng.random() ** 2)) ** self._rng.choice([-1, 1])
        signals = self._pick()
        longer = torch.cat([self._own.crop(signals), self._own.crop(signals)], 1)
        return prepare(longer[:, : int(factor * self._card.segment)], self._card)

    def recoloured(self) -> Tensor:
        """The training signals as another position or housing would filter them."""
        return self._signals(torch.fft.rfft(self._own.crop(self._pick())) * self._colour(5, 14))

    def swapped(self) -> Tensor:
        """One class's impacts under another's spectrum: a bearing never seen, on the same machine."""
        first, second = self._pick(), self._pick()
        spectra = torch.fft.rfft(self._own.crop(first))
        wanted = torch.fft.rfft(self._own.crop(second))
        swapped = spectra * (_smoothed_power(wanted) / _smoothed_power(spectra)).sqrt()
        return self._signals(swapped)[self._own.targets[first] != self._own.targets[second]]

    def _pick(self) -> Tensor:
        return self._own.pick(torch.randint(len(self._card.labels), (GROUP,)))

    def _colour(self, least_db: float, most_db: float) -> Tensor:
        """Random smooth gains, (GROUP, bins), whose deviation lies between the two bounds."""
        knots = torch.randn(GROUP, 1, int(5 * 12 ** self._rng.random()))
        curves = functional.interpolate(knots, self._bins, mode="linear", align_corners=True)[:, 0]
        deviation_db = least_db * (most_db / least_db) ** torch.rand(GROUP, 1)
        gains: Tensor = 10 ** (curves / curves.std(1, keepdim=True) * deviation_db / 20)
        return gains

    def _signals(self, spectra: Tensor) -> Tensor:
        signals: Tensor = torch.fft.irfft(spectra, self._card.segment)
        return signals / signals.std(1, keepdim=True)


def _smoothed_power(spectra: Tensor) -> Tensor:
    return torch.avg_pool1d(spectra.abs().square(), 41, 1, 20) + 1e-6
