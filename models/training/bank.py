"""Signals at the model's rate, and windows cut from them."""

from collections.abc import Sequence

import numpy as np
import scipy.signal
import torch
from torch import Tensor

from models.base.card import Card
from models.data.dataset import Signal


def at_model_rate(signal: Signal, card: Card) -> Tensor:
    """Resampled as `prepare` would resample its windows, and never shorter than one."""
    samples = signal.samples - signal.samples.mean(dtype=np.float64)
    length = max(card.segment, round(len(samples) * card.sample_rate_hz / signal.rate_hz))
    if length != len(samples):
        samples = scipy.signal.resample(samples, length)
    return torch.from_numpy(samples).float()


def add_noise(windows: Tensor, snr_db: Tensor | float | None) -> Tensor:
    """White Gaussian noise on a bank's windows. The SNR is against the whole signal's power, which is 1."""
    return windows if snr_db is None else windows + torch.randn_like(windows) * 10 ** (-snr_db / 20)


class Bank:
    """Holds signals end to end, each scaled to a power of 1. `targets` numbers each signal's class."""

    def __init__(self, signals: Sequence[Tensor], targets: Sequence[int], segment: int) -> None:
        samples = torch.cat([(signal / signal.std()).nan_to_num_(0, 0, 0) for signal in signals])
        lengths = torch.tensor([len(signal) for signal in signals])
        self.targets = torch.tensor(targets)
        self._windows = samples.unfold(0, segment, 1)
        self._starts = lengths.cumsum(0) - lengths
        self._room = lengths - segment
        self._by_class = self.targets.argsort(stable=True)
        self._counts = self.targets.bincount()
        self._firsts = self._counts.cumsum(0) - self._counts

    @classmethod
    def of(cls, signals: Sequence[Signal], card: Card) -> "Bank":
        targets = [card.labels.index(signal.label) for signal in signals]
        return cls([at_model_rate(signal, card) for signal in signals], targets, card.segment)

    def pick(self, targets: Tensor) -> Tensor:
        """A random signal of each of the classes `targets`."""
        return self._by_class[
            self._firsts[targets] + torch.randint(1 << 62, targets.shape) % self._counts[targets]
        ]

    def crop(self, signals: Tensor) -> Tensor:
        """A random window of each of `signals`, (n, segment)."""
        offsets = torch.randint(1 << 62, signals.shape) % (self._room[signals] + 1)
        return self._windows[self._starts[signals] + offsets]

    def spread(self, per_class: int | None) -> tuple[Tensor, Tensor]:
        """Windows spaced evenly through every class's signals, and their targets.

        They overlap if the signals are short. None asks for as many as fit side by side, sharing no samples.
        """
        if per_class is None:
            offsets = torch.arange(0, int(self._room.max()) + 1, self._windows.shape[1])
            signals, places = (offsets <= self._room[:, None]).nonzero().T
            windows = self._windows[self._starts[signals] + offsets[places]]
            # A recording can be listed twice, as CWRU's healthy ones are when they stand in for other loads.
            once = np.sort(np.unique(windows.numpy(), axis=0, return_index=True)[1])
            return windows[once], self.targets[signals][once]
        targets = self._counts.nonzero().flatten().repeat(per_class)
        place = (torch.arange(len(targets)) // (len(targets) // per_class) + 0.5) / per_class
        place = place.double() * self._counts[targets]
        signals = self._by_class[self._firsts[targets] + place.long()]
        return self._windows[self._starts[signals] + (place.frac() * self._room[signals]).long()], targets
