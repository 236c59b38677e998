"""What a recording's file holds, whatever its format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.base.errors import InputError

MAX_CHANNELS = 1024
MAX_HELD_BYTES = 2**26  # the samples of a larger file stay on disk, where its format allows
BLOCK_SAMPLES = 2**20  # of a channel that stays on disk, no more than this is read at once

SPECTRUM = "it holds a spectrum, in which impacts can't be seen; export the time waveform"

Numbers = NDArray[Any]  # one-dimensional, of integers or floats


@dataclass(frozen=True)
class Stored:
    """Numbers that stay on disk until they are sliced."""

    length: int
    read: Callable[[int, int], Numbers]  # from a start, up to a stop

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, rows: slice) -> Numbers:
        return self.read(*rows.indices(self.length)[:2])


@dataclass
class Column:
    """A signal, or something that is kept beside one, such as its time."""

    name: str  # a heading or a variable's name; empty if the file gives none
    values: Numbers | Stored
    group: str = ""  # the struct, sheet or group that holds it
    unit: str = ""  # as the file spells it, apart from the name
    shared_unit: str = ""  # one that the file states for all its signals, and so not for a time beside them
    rate_hz: float | None = None  # as the file states it
    times_s: NDArray[np.float64] | None = None  # in formats that give each signal its own time
    g_per_value: float | None = None  # a calibration that the file holds
    flaw: str = ""  # why it can't serve as a signal, and the fix
    restarts: list[int] = field(default_factory=list)  # rows before which the logger wrote a heading or note
    label: str = ""  # what users call it; unique in the file


@dataclass
class Contents:
    columns: list[Column]  # in the file's order
    rpm: float | None = None
    aliases: dict[str, str] = field(default_factory=dict)  # short names for labels; the first is the default
    is_table: bool = False  # the columns of a group share their rows, even if their lengths differ
    cut_short: bool = False

    def __post_init__(self) -> None:
        if len(self.columns) > MAX_CHANNELS:
            raise InputError(f"it has over {MAX_CHANNELS} channels; save fewer")
        labels = [
            f"{column.group}.{column.name or at}".lstrip(".") for at, column in enumerate(self.columns, 1)
        ]
        for at, (column, label) in enumerate(zip(self.columns, labels, strict=True), 1):
            label = label if labels.count(label) == 1 else f"{at} {label}"
            column.label = "".join(char if char.isprintable() else " " for char in label)
