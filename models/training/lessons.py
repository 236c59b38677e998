"""What a network is shown at each step. All randomness comes from torch's global generator."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from scipy.ndimage import uniform_filter1d
from torch import Tensor, nn
from torch.nn import functional

from models.base.card import Card
from models.data.dataset import Signal
from models.data.splits import Split
from models.networks.prepare import prepare
from models.training.bank import Bank, add_noise, at_model_rate
from models.training.outliers import make_outliers

OUTLIER_SHARE = 0.33
MAX_OUTLIERS = 10_000  # of each kind; 80 MB at the usual segment
# Of the windows, classes and outliers alike. Most mistakes are made in heavy noise, so most go there.
HEAVY_SHARE, CLEAN_SHARE = 0.6, 0.2
MIXED_SHARE = 0.15
HEALTHY_SPEEDS = (0.96, 0.98, 1.02)


class Lessons(nn.Module):
    """A module, so that checkpoints hold its state."""

    def loss(self, network: nn.Module, step: int, device: torch.device) -> Tensor:
        raise NotImplementedError


class FixedLessons(Lessons):
    """The papers' way: one set of windows, with noise added once, shuffled every epoch."""

    order: Tensor

    def __init__(self, split: Split, card: Card, batch: int, per_class: int, snr_db: float | None) -> None:
        super().__init__()
        windows, self._targets = Bank.of(split.training, card).spread(per_class)
        self._windows = prepare(add_noise(windows, snr_db), card)
        self._batch = min(batch, len(windows))
        self.register_buffer("order", torch.arange(len(windows)))

    def loss(self, network: nn.Module, step: int, device: torch.device) -> Tensor:
        start = step % (len(self.order) // self._batch) * self._batch
        if start == 0:
            self.order = torch.randperm(len(self.order))
        chosen = self.order[start : start + self._batch]
        logits = network(self._windows[chosen].to(device)).float()
        return functional.cross_entropy(logits, self._targets[chosen].to(device))


class FreshLessons(Lessons):
    """Ours: new crops and new noise at every step, with outliers whose class has a fixed logit of zero.

    Classes that still give a high loss are drawn more often and weigh less in proportion, which spends the
    steps where they help and leaves the expected gradient as it was.
    """

    difficulty: Tensor

    def __init__(self, split: Split, card: Card, batch: int, steps: int, snr_db: float) -> None:
        super().__init__()
        self._card, self._batch, self._snr_db = card, batch, snr_db
        classes = len(card.labels)
        versions = [version for signal in split.training for version in _versions(signal, card)]
        signals = [at_model_rate(version, card) for version in versions]
        targets = [card.labels.index(version.label) for version in versions]
        kinds = make_outliers(
            Bank(signals, targets, card.segment),
            [at_model_rate(signal, card) for signal in split.other_sensors],
            card,
            min(max(steps * batch // 100, 64), MAX_OUTLIERS),
        )
        for target, kind in enumerate(kinds, classes):
            signals += kind.signals
            targets += [target] * len(kind.signals)
        self._bank = Bank(signals, targets, card.segment)
        shares = torch.tensor([kind.share for kind in kinds])
        self._shares = torch.cat(
            [torch.full((classes,), (1 - OUTLIER_SHARE) / classes), OUTLIER_SHARE * shares / shares.sum()]
        )
        self._lowest_db = torch.tensor([snr_db] * classes + [max(k.lowest_snr_db, snr_db) for k in kinds])
        self.register_buffer("difficulty", torch.ones(len(self._shares)))

    def loss(self, network: nn.Module, step: int, device: torch.device) -> Tensor:
        odds = self._shares * (self.difficulty + 0.1 * self.difficulty.mean() + 1e-6).sqrt()
        odds /= odds.sum()
        drawn = torch.multinomial(odds, self._batch, replacement=True)
        logits = network(self.windows(drawn).to(device)).float()
        targets = drawn.clamp(max=len(self._card.labels)).to(device)
        losses = functional.cross_entropy(functional.pad(logits, (0, 1)), targets, reduction="none")
        self.difficulty.index_add_(0, drawn, 0.002 * (losses.detach().cpu() - self.difficulty[drawn]))
        return (losses * (self._shares / odds)[drawn].to(device)).mean()

    def windows(self, drawn: Tensor) -> Tensor:
        """A prepared window for each of `drawn`: the classes, and after them the kinds of outlier."""
        own = drawn < len(self._card.labels)
        noise, place, mixed, angle, sign = torch.rand(5, len(drawn))
        lowest_db = self._lowest_db[drawn]
        heavy = noise < HEAVY_SHARE
        clean = noise > 1 - CLEAN_SHARE
        snr_db = torch.where(heavy, lowest_db + 7 * place, torch.lerp(lowest_db, torch.tensor(15.0), place))
        snr_db = torch.where(clean, 15 + 45 * place, snr_db)
        # Two moments of one signal, added, make a new example with the same spectrum.
        angle = (angle * torch.pi / 2 * (own & heavy & (mixed < MIXED_SHARE)))[:, None]
        signals = self._bank.pick(drawn)
        windows = self._bank.crop(signals) * angle.cos() + self._bank.crop(signals) * angle.sin()
        windows *= torch.where(sign < 0.5, -1, 1)[:, None]  # a sensor may be mounted either way up
        return prepare(add_noise(windows, snr_db[:, None]), self._card)


def _versions(signal: Signal, card: Card) -> Iterator[Signal]:
    """The signal, and other ways in which it may reach the model and must keep its label."""
    speeds = HEALTHY_SPEEDS if card.conditions[card.labels.index(signal.label)] == "healthy" else ()
    for speed in (1, *speeds):  # a false alarm is the worst error, so health gets a margin of speed
        yield replace(signal, rate_hz=signal.rate_hz * speed)
    ratio = signal.rate_hz / card.sample_rate_hz
    if ratio > 1:  # resampled with no anti-alias filter, or by averaging neighbouring samples
        times = np.arange(0, len(signal.samples), ratio)
        for width in sorted({1, round(ratio)}):
            averaged = uniform_filter1d(signal.samples, width)
            aliased = np.interp(times, np.arange(len(averaged)), averaged).astype(np.float32)
            yield replace(signal, samples=aliased, rate_hz=card.sample_rate_hz)
