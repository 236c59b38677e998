"""Labelled recordings to learn from: the CWRU ten-class task, or a folder for each class."""

import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from models.base.arrays import Samples
from models.base.card import Label, Provenance
from models.base.errors import InputError
from models.data import cwru
from models.data.formats.detect import SUFFIXES
from models.data.recordings import read_recording

CWRU = Provenance("Case Western Reserve University Bearing Data Center", "none stated")
CWRU_SENSORS = ("DE", "FE", "BA")
NOTES = ("readme", "license", "licence", "notes")


@dataclass(frozen=True)
class Signal:
    name: str
    label: str
    samples: Samples
    rate_hz: float
    load_hp: int | None = None
    is_piece: bool = False  # one of several between a recording's gaps, so it is passed over if too short


@dataclass(frozen=True)
class Dataset:
    labels: tuple[str, ...]
    signals: list[Signal]
    provenance: Provenance
    other_sensors: Sequence[Signal] = ()  # the same runs from other positions: examples of what to refuse


def read_dataset(
    folder: Path, rate_hz: float | None = None, channel: str | None = None, loads: Sequence[int] = ()
) -> Dataset:
    """CWRU if `folder` holds its numbered files, or else a class for each subfolder."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if any(_cwru_file(folder, record).exists() for record in cwru.TEN_CLASS):
        if rate_hz is not None:
            raise InputError("--rate: the rates of CWRU's records are known, and differ; leave it out")
        return _read_cwru(folder, (channel or "DE").upper(), loads or range(len(cwru.RPM_BY_LOAD)))
    if loads:
        raise InputError(f"--load picks among CWRU's records, and {folder} holds none")
    classes = sorted(path for path in folder.iterdir() if path.is_dir() and not path.name.startswith("."))
    if len(classes) < 2:
        raise InputError(
            f"{folder}: needs a subfolder of recordings for each of two or more classes, "
            "or the CWRU files that `bearingwatch download` fetches"
        )
    signals = [signal for path in classes for signal in _read_class(path, rate_hz, channel)]
    return Dataset(
        tuple(path.name for path in classes), signals, Provenance(folder.resolve().name, "not stated")
    )


def read_foreign(path: Path, rate_hz: float | None) -> list[Signal]:
    """A recording or a folder of them, labelled with `path`."""
    paths = _recordings_in(path) if path.is_dir() else [path]
    if not paths:
        raise InputError(f"{path}: holds no recordings")
    return [signal for one in paths for signal in _read_signals(one, str(path), rate_hz, None)]


def _recordings_in(folder: Path) -> list[Path]:
    """Files at any depth, apart from hidden ones, notes, and kinds that hold no recording."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and (path.suffix.lower() in SUFFIXES or not path.suffix[1:].isalpha())
        and path.stem.lower() not in NOTES
    )


def _read_signals(
    path: Path, label: str, rate_hz: float | None, channel: str | None, load_hp: int | None = None
) -> list[Signal]:
    """A signal for each unbroken piece, so that no window spans a gap."""
    recording = read_recording(path, rate_hz, channel)
    pieces = [samples for _, samples in recording.pieces()]
    if not all(np.isfinite(piece).all() for piece in pieces):
        raise InputError(f"{path}: some samples are missing or not finite; cut them out or remove the file")
    if all(piece.min() == piece.max() for piece in pieces):
        raise InputError(f"{path}: every sample is the same; remove the file or pick another --channel")
    if recording.left_out:
        logging.getLogger(__name__).warning("%s: left out %s", path, recording.left_out)
    return [Signal(str(path), label, piece, recording.rate_hz, load_hp, len(pieces) > 1) for piece in pieces]


def _read_class(folder: Path, rate_hz: float | None, channel: str | None) -> list[Signal]:
    try:
        msgspec.convert(folder.name, Label)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"{str(folder)!r}: a class's name is at most 64 printable characters") from error
    if folder.name == "unknown":
        raise InputError(f"{folder}: `unknown` is what a model says when it abstains; rename the class")
    paths = _recordings_in(folder)
    if not paths:
        raise InputError(f"{folder}: class {folder.name} is empty; add recordings or remove the folder")
    return [signal for path in paths for signal in _read_signals(path, folder.name, rate_hz, channel)]


def _cwru_file(folder: Path, record: cwru.Record) -> Path:
    return folder / f"{record.number}.mat"


def _read_cwru(folder: Path, sensor: str, loads: Sequence[int]) -> Dataset:
    if sensor not in CWRU_SENSORS[:2]:
        raise InputError(f"--channel {sensor}: CWRU has every class from DE and FE only")
    records = {(record.label, record.load_hp): record for record in cwru.TEN_CLASS}
    signals: list[Signal] = []
    others: list[Signal] = []
    for load_hp in loads:
        for label in cwru.LABELS:
            path = _cwru_file(folder, records[label, load_hp])
            if label == "healthy" and not path.exists():  # many copies lack the two at 2 and 3 HP
                path = _cwru_file(folder, records[label, load_hp % 2])
            if not path.exists():
                raise InputError(f"{path} is missing; fetch it with `bearingwatch download`, or use --load")
            signals += _read_signals(path, label, None, sensor, load_hp)
            for other in CWRU_SENSORS:
                if other != sensor:
                    with contextlib.suppress(InputError):  # not every record has every sensor
                        others += _read_signals(path, label, None, other, load_hp)
    source = f"{CWRU.source}: {sensor} sensor, {', '.join(map(str, loads))} HP"
    return Dataset(cwru.LABELS, signals, Provenance(source, CWRU.licence), others)
