"""What to train and how: everything that, with the data, decides the weights."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from models.base.card import Card, load_card
from models.base.errors import InputError
from models.data.conditions import conditions_of
from models.data.dataset import Dataset
from models.networks import ARCHITECTURES, ONE_DIMENSIONAL

RATE_HZ = 12_000.0
BAND = 0.4  # of the lowest rate: below it, every usual anti-alias filter is flat
SEGMENT = 2048
LOWEST_SNR_DB = -11.0
PAPER_EPOCHS = 30


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    name: Literal["ours", "paper"]
    architecture: str
    options: dict[str, Any]
    segment: int
    steps: int
    batch: int
    snr_db: float | None  # ours trains from here upwards; the papers' at this alone, and None adds no noise
    per_class: int | None  # the papers' fixed number of training windows
    seed: int
    start_from: str | None  # a model to go on from
    imagenet: str | None  # a folder with the ImageNet checkpoint

    @property
    def one_dimensional(self) -> bool:
        return self.architecture in ONE_DIMENSIONAL


def make_recipe(
    name: str,
    architecture: str,
    classes: int,
    *,
    options: dict[str, Any] | None = None,
    steps: int | None = None,
    batch: int | None = None,
    snr_db: float | None = None,
    seed: int = 0,
    start_from: str | None = None,
    imagenet: Path | None = None,
) -> Recipe:
    """Fills in what is left as None with the named recipe's value for that architecture."""
    if architecture not in ARCHITECTURES:
        raise InputError(f"--architecture {architecture}: use one of {', '.join(ARCHITECTURES)}")
    flat, options = architecture in ONE_DIMENSIONAL, options or {}
    if flat and (options or imagenet):
        raise InputError(f"--front-end, --image and --imagenet are for image networks, not {architecture}")
    segment, per_class = SEGMENT, None
    if name == "ours":
        batch = batch or (128 if flat else 32)
        steps = steps or (1000 if start_from else 6000 if flat else 2000)
        snr_db = LOWEST_SNR_DB if snr_db is None else snr_db
    elif name == "paper":
        if not flat:
            segment, options = 1000, {"front_end": "morlet", "image": [260, 260]} | options
        per_class = 500 if flat else 100  # half of each paper's windows
        batch = batch or (64 if flat else 4)
        steps = steps or PAPER_EPOCHS * max(1, classes * per_class // batch)
    else:
        raise InputError(f"--recipe {name}: use ours or paper")
    return Recipe(
        name="ours" if name == "ours" else "paper",
        architecture=architecture,
        options=options,
        segment=segment,
        steps=steps,
        batch=batch,
        snr_db=snr_db,
        per_class=per_class,
        seed=seed,
        start_from=start_from,
        imagenet=str(imagenet) if imagenet else None,
    )


def draft_card(
    name: str, recipe: Recipe, dataset: Dataset, conditions: dict[str, str], rate_hz: float | None = None
) -> Card:
    """The card before training. The band is one that every recording has, so that no class can stand out."""
    if recipe.start_from:  # its filters only mean the same at its own rate and segment
        source = load_card(recipe.start_from)
        if source.segment != recipe.segment:
            raise InputError(f"--from {recipe.start_from}: it was made by the other --recipe; use that one")
        rate_hz = rate_hz or source.sample_rate_hz
    lowest_hz = min(signal.rate_hz for signal in dataset.signals)
    rate_hz = rate_hz or min(RATE_HZ, lowest_hz)
    card = Card(
        name=name,
        architecture=recipe.architecture,
        options=recipe.options,
        sample_rate_hz=rate_hz,
        segment=recipe.segment,
        band_hz=BAND * min(rate_hz, lowest_hz),
        labels=dataset.labels,
        conditions=conditions_of(dataset.labels, conditions),
        data=dataset.provenance,
    )
    try:  # now, rather than when the trained model is first loaded
        return msgspec.json.decode(msgspec.json.encode(card), type=Card)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"model {name!r} can't be described: {error}") from error
