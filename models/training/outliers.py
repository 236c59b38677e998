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
from models.data.machines.whole import simulate
from models.networks.prepare import prepare
from models.training.bank import Bank

GROUP = 8  # signals made at once, which share a stretch or a fineness of colour
WINDOWS_A_MACHINE = 4  # simulating a machine costs much more than cutting another window from it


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
            (maker.coloured_noise, 2, -9),
            (maker.machines, 4, -9),
            (maker.disguised, 3, -8),
            (maker.stretched, 2, -8),
            (maker.recoloured, 2, -6),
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
        spectra = self._simulated()
        spectra[GROUP // 2 :] *= self._colour(2, 10)[GROUP // 2 :]
        return self._signals(spectra)

    def disguised(self) -> Tensor:
        """Simulated machines with roughly a class's spectrum, so that a resonance alone earns no label."""
        spectra = _with_spectrum_of(self._simulated(), self._own.crop(self._pick()))
        return self._signals(spectra * self._colour(2, 10))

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
        swapped = _with_spectrum_of(torch.fft.rfft(self._own.crop(first)), self._own.crop(second))
        return self._signals(swapped)[self._own.targets[first] != self._own.targets[second]]

    def _simulated(self) -> Tensor:
        """The spectra of GROUP windows, with every machine in both halves of the group."""
        rate_hz, count = self._card.sample_rate_hz, WINDOWS_A_MACHINE * self._card.segment
        machines = [simulate(self._rng, rate_hz, count).samples for _ in range(GROUP // WINDOWS_A_MACHINE)]
        windows = torch.cat(torch.from_numpy(np.stack(machines)).split(self._card.segment, 1))
        spectra: Tensor = torch.fft.rfft(windows - windows.mean(1, keepdim=True))
        return spectra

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


def _with_spectrum_of(spectra: Tensor, windows: Tensor) -> Tensor:
    """`spectra` with their own lines and impacts, under the broad shape of the spectra of `windows`."""
    return spectra * (_smoothed_power(torch.fft.rfft(windows)) / _smoothed_power(spectra)).sqrt()


def _smoothed_power(spectra: Tensor) -> Tensor:
    return torch.avg_pool1d(spectra.abs().square(), 41, 1, 20) + 1e-6
