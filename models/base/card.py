"""A model's card: its input contract, labels and provenance. Light to import, for config checks.

A model is a folder holding `card.json` and the safetensors file that the card names by digest.
"""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from models.base.errors import InputError

SHIPPED = Path(__file__).parents[1] / "weights"
CARD_FILE = "card.json"
MAX_CARD_BYTES = 1 << 22
MOST_SPECTRA = 8  # of a class; every one adds to the time that a window takes
BANDS = 12  # in which a window's own spectrum is taken as level; 400 Hz each at 12 kHz, wider than any line

# "fault" is a fault of no named element. "unrated" is a class that says nothing about health either way.
Condition = Literal["healthy", "inner", "outer", "ball", "cage", "fault", "unrated"]
Label = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f]{1,64}\Z")]
Decibels = Annotated[float, Meta(ge=-100, le=100)]
Hertz = Annotated[float, Meta(ge=10, le=1e6)]


class Provenance(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    source: str
    licence: str


class Card(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    name: Label
    architecture: str
    options: dict[str, Any] = {}
    sample_rate_hz: Hertz
    segment: Annotated[int, Meta(ge=64, le=65536)]  # samples in a window, at `sample_rate_hz`
    band_hz: Hertz  # everything above is removed, whatever the sensor's rate
    normalisation: Literal["rms"] = "rms"
    # A learned gain for each FFT bin of a window from 0 Hz, applied after `prepare.sharpened`; or neither.
    equaliser_db: tuple[Decibels, ...] = ()
    labels: Annotated[tuple[Label, ...], Meta(min_length=2, max_length=1000)]
    conditions: tuple[Condition, ...]  # what each label means for alerts, in the order of `labels`
    temperature: Annotated[float, Meta(ge=0.01, le=100)] = 1.0  # logits are divided by it
    known_above: float | None = None  # the model abstains unless its top logit is above; None never abstains
    leeway: Annotated[float, Meta(ge=0, le=10)] = 0.0  # how far below it a window of a sure class may be
    # For each label, spectra that a noisy window must fit; see `runtime/spectra.py`. Without any, all fit.
    spectra: tuple[Annotated[tuple[bytes, ...], Meta(max_length=MOST_SPECTRA)], ...] = ()
    least_fit: Annotated[float, Meta(ge=-1e6, le=1e6)] = 0.0  # a class that fits worse is marked down
    data: Provenance = Provenance("not stated", "not stated")
    recipe: dict[str, Any] = {}
    scores: dict[str, Any] = {}
    digest: Annotated[str, Meta(pattern=r"^[0-9a-f]{12}\Z")] = "0" * 12  # of the weights; set on saving

    def __post_init__(self) -> None:
        if len(set(self.labels)) != len(self.labels) or "unknown" in self.labels:
            raise ValueError("labels must differ from each other and from 'unknown'")
        if len(self.conditions) != len(self.labels):
            raise ValueError("there must be one condition for each label")
        if self.equaliser_db and len(self.equaliser_db) != self.bins:
            raise ValueError(f"equaliser_db must have {self.bins} values, or none")
        if self.spectra and len(self.spectra) != len(self.labels):
            raise ValueError("spectra must have one list for each label, or none")
        if any(not BANDS < len(one) == self.bins for own in self.spectra for one in own):
            raise ValueError(f"each of the spectra must have {self.bins} bytes, and more than {BANDS}")
        if self.band_hz > self.sample_rate_hz / 2:
            raise ValueError("band_hz must not pass half of sample_rate_hz")

    @property
    def weights_file(self) -> str:
        return f"{self.digest}.safetensors"

    @property
    def bins(self) -> int:
        """How many FFT bins of a window lie in the band."""
        return int(self.band_hz * self.segment / self.sample_rate_hz) + 1

    def span(self, rate_hz: float) -> int:
        """How many samples of a sensor at `rate_hz` make one window."""
        return int(self.segment * rate_hz / self.sample_rate_hz)


def model_folder(name_or_path: str | Path) -> Path:
    """The folder of a shipped model, or of a user's, given as the folder or as a file in it."""
    shipped = sorted(card.parent.name for card in SHIPPED.glob(f"*/{CARD_FILE}"))
    if name_or_path in shipped:
        return SHIPPED / name_or_path
    path = Path(name_or_path).expanduser()
    folder = path.parent if path.name == CARD_FILE or path.suffix == ".safetensors" else path
    if not (path.exists() and (folder / CARD_FILE).is_file()):
        raise InputError(
            f"model {name_or_path}: not a model; use {', '.join(shipped)} or a folder made by `train`"
        )
    return folder


def load_card(name_or_path: str | Path) -> Card:
    try:
        folder = model_folder(name_or_path)
        with (folder / CARD_FILE).open("rb") as file:
            card = msgspec.json.decode(file.read(MAX_CARD_BYTES), type=Card)
    except (OSError, ValueError, RuntimeError, msgspec.MsgspecError) as error:
        raise InputError(
            f"model {name_or_path}: bad {CARD_FILE} ({error}); copy or train the model again"
        ) from error
    if not (folder / card.weights_file).is_file():
        raise InputError(f"model {name_or_path}: {card.weights_file} is missing; copy the whole folder")
    return card
