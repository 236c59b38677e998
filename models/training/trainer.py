"""From a recipe and a split to a calibrated network and its card."""

import hashlib
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch
from torch import Tensor, nn

from models.base.card import Card, load_card
from models.base.errors import InputError
from models.data.splits import Split
from models.networks import build
from models.networks.imaging import ImageNetwork
from models.networks.mcfcnn import MCFCNN
from models.networks.prepare import prepare
from models.networks.saved import load_model
from models.training.bank import Bank
from models.training.calibration import calibrated, strangers, with_spectra, with_threshold
from models.training.factored import Factored
from models.training.lessons import FixedLessons, FreshLessons, Lessons
from models.training.loop import fit
from models.training.recipe import Recipe
from models.training.results import Point
from models.training.scoring import marked_logits, noisy_windows, seeded_noise

RANK = 2


class Trained(NamedTuple):
    card: Card
    network: nn.Module  # plain, on the CPU, in eval mode
    curve: list[Point]
    cpu_s: float


def pick_device(name: str) -> torch.device:
    if name not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device {name}: use auto, cpu or cuda")
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch sees no NVIDIA GPU here; use auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def checkpoint_file(folder: Path, recipe: Recipe, card: Card, split: Split) -> Path:
    """Named for all that decides the weights, so that only the same run resumes from it."""
    digest = hashlib.sha256(msgspec.json.encode([recipe, card]))
    for signal in split.training:
        digest.update(f"{signal.label} {signal.rate_hz}".encode() + signal.samples.tobytes())
    return folder / f"checkpoint-{digest.hexdigest()[:12]}.pt"


def train_network(
    recipe: Recipe, card: Card, split: Split, device: torch.device, title: str, checkpoint: Path | None = None
) -> Trained:
    """Never looks at `split.test`. Only our recipe teaches a network to abstain."""
    started = time.process_time()
    torch.manual_seed(recipe.seed)
    network = _starting_network(recipe, card)
    lessons: Lessons
    if recipe.per_class:
        lessons = FixedLessons(split, card, recipe.batch, recipe.per_class, recipe.snr_db)
        snrs_db = [recipe.snr_db]
    else:
        assert recipe.snr_db is not None
        lessons = FreshLessons(split, card, recipe.batch, recipe.steps, recipe.snr_db)
        snrs_db = [recipe.snr_db + 5, recipe.snr_db + 1, recipe.snr_db + 11, None]
    trainee = network
    if isinstance(network, MCFCNN):
        trainee = Factored(network, None if recipe.per_class else RANK)
        if recipe.name == "ours":
            trainee.equaliser_db = nn.Parameter(_starting_equaliser(recipe, card))
            if not recipe.start_from:
                trainee.start_as_filter_bank(_centres(Bank.of(split.training, card), card))

    bank = Bank.of(split.validation, card)
    # Validation is sized by the run, so that it never takes more than a small part of it.
    per_class = min(max(recipe.steps * recipe.batch // 1000 // len(card.labels), 4), 100)
    watched = noisy_windows(bank, card, per_class, snrs_db[0], recipe.seed)
    curve = fit(trainee, lessons, recipe, watched, device, checkpoint, title)
    if isinstance(trainee, Factored):
        trainee.finish()
        if trainee.equaliser_db is not None:
            gains_db = tuple(round(gain, 2) for gain in trainee.equaliser_db.clamp(-100, 100).tolist())
            card = msgspec.structs.replace(card, equaliser_db=gains_db)
    clean, targets = bank.spread(3 * per_class)
    windows = torch.cat([seeded_noise(clean, snr_db, seed) for seed, snr_db in enumerate(snrs_db)])
    targets = targets.repeat(len(snrs_db))
    if recipe.name == "ours":
        card = with_spectra(card, split.training, windows, targets)
    card = calibrated(card, marked_logits(network, card, windows, device), targets)
    if recipe.name == "ours":
        assert snrs_db[0] is not None
        refused = strangers(card, 40 * per_class, snrs_db[0], recipe.seed)
        card = with_threshold(card, *(marked_logits(network, card, each, device) for each in refused))
    return Trained(card, network.cpu(), curve, time.process_time() - started)


def _starting_network(recipe: Recipe, card: Card) -> nn.Module:
    network = build(card.architecture, len(card.labels), card.options)
    if recipe.start_from:
        source = load_model(recipe.start_from)
        weights = source.network.state_dict()
        if source.card.labels != card.labels:  # the last layer's weight and bias belong to the old classes
            weights = {name: weights[name] for name in list(weights)[:-2]}
        network.load_state_dict(weights, strict=False)
    elif isinstance(network, ImageNetwork):
        network.load_imagenet(Path(recipe.imagenet) if recipe.imagenet else None)
    if isinstance(network, ImageNetwork):
        network.backbone.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _starting_equaliser(recipe: Recipe, card: Card) -> Tensor:
    gains_db = torch.tensor(load_card(recipe.start_from).equaliser_db if recipe.start_from else ())
    return nn.functional.pad(gains_db, (0, card.bins - len(gains_db)))


def _centres(bank: Bank, card: Card) -> Tensor:
    """16 frequencies in cycles a sample, closer together where the classes have more power."""
    amplitude = torch.fft.rfft(prepare(bank.spread(20)[0], card)).abs().square().mean(0).sqrt()
    shares = amplitude.cumsum(0) / amplitude.sum()
    return torch.searchsorted(shares, (torch.arange(16) + 0.5) / 16) / card.segment
