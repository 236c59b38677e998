"""One channel of a recording in MAT, NPY, NPZ, WAV or delimited text, with its rate."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.base.arrays import Samples
from models.base.errors import InputError
from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ, UNITS, g_per_unit
from models.data.contents import Column, Contents
from models.data.delimited import read_delimited
from models.data.variables import read_mat, read_numpy, read_wav

MAX_FILE_BYTES = 2**31
BLOCK_SAMPLES = 2**20

_READERS = {".mat": read_mat, ".npy": read_numpy, ".npz": read_numpy, ".wav": read_wav}
_TIME = re.compile(
    r"((?-i:t)|ts|(date|elapsed)?[ _]?time[ _]?(stamp)?|zeit|temps|sec(ond)?s?|millis|micros)(\b|_)", re.I
)
_SPEED = re.compile(r"(\b|_)rpm\b", re.I)
_UNIT = re.compile(r"[(\[]([^()\[\]]+)[)\]]\s*$|[_ ]([^_ ()\[\]]+)$")
_SECONDS_PER_UNIT = {
    "s": 1.0,
    "sec": 1.0,
    "ms": 1e-3,
    "millis": 1e-3,
    "us": 1e-6,
    "µs": 1e-6,
    "micros": 1e-6,
    "ns": 1e-9,
}


@dataclass(frozen=True)
class Recording:
    samples: Samples  # one-dimensional, not empty; NaN where the file lacks a value
    rate_hz: float
    rpm: float | None
    unit: str | None  # "g", to which every known unit is converted, or None
    channel: str
    left_out: str = ""  # what the reader could not use, such as "3 gaps of 0.12 s in all", for the verdict

    def blocks(self) -> Iterator[tuple[int, Samples]]:
        """Successive blocks, each with its first sample's position in time. A jump in it is a gap."""
        for start in range(0, len(self.samples), BLOCK_SAMPLES):
            yield start, self.samples[start : start + BLOCK_SAMPLES]


def read_recording(
    path: Path | str, rate_hz: float | None = None, channel: str | int | None = None, unit: str | None = None
) -> Recording:
    """Reads one channel. What the caller states overrides the file; what neither states is refused.

    `channel` is a variable's name, a column's heading or its number from 1; in CWRU files also DE (the
    default), FE or BA. Raises InputError, naming the file.
    """
    path = Path(path)
    if unit is not None and g_per_unit(unit) is None:
        raise InputError(f"--unit: {unit!r} is not a unit of acceleration; use one of {UNITS}")
    try:
        return _recording(path, _read(path), rate_hz, None if channel is None else str(channel), unit)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error


def _read(path: Path) -> Contents:
    try:
        size = path.stat().st_size
        if not size and path.is_file():
            raise ValueError("it is empty")
        if size > MAX_FILE_BYTES:
            raise ValueError(f"it is over {MAX_FILE_BYTES >> 30} GiB; split it")
        return _READERS.get(path.suffix.lower(), read_delimited)(path)
    except Exception as error:  # on a damaged file, the libraries raise a dozen kinds
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", None) or error
        raise ValueError(f"can't be read: {cause}") from error


def _recording(
    path: Path, contents: Contents, rate_hz: float | None, channel: str | None, unit: str | None
) -> Recording:
    columns = {name: column for name, column in contents.columns.items() if len(column)}
    alone = len(contents.columns) == 1
    clocks = [n for n, column in columns.items() if (_TIME.match(n) or not alone) and _is_clock(n, column)]
    speeds = [n for n in columns if _SPEED.search(n) and not alone]
    name = _choose(contents, [name for name in columns if name not in clocks + speeds], channel)
    if name in contents.flaws:
        raise ValueError(f"{contents.flaws[name]}; correct or remove it")

    clock_rates = [
        _clock_rate(clock, columns[clock]) for clock in clocks if len(columns[clock]) == len(columns[name])
    ]
    stated_hz = contents.rate_hz or next(filter(None, clock_rates), None)
    if rate_hz is None:
        rate_hz = stated_hz
    elif stated_hz and abs(rate_hz / stated_hz - 1) > 0.01:
        logging.getLogger(__name__).warning(
            "%s is at %g Hz, but is read at %g Hz as asked", path, stated_hz, rate_hz
        )
    if rate_hz is None:
        raise ValueError("its sample rate is unknown; give it with --rate HZ")
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise ValueError(
            f"a rate of {rate_hz:g} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz; check --rate"
        )

    scale = g_per_unit(unit or contents.unit or _unit_in(name))
    with np.errstate(over="ignore", invalid="ignore"):
        samples = np.multiply(columns[name], scale or 1.0, dtype=np.float32)
    samples[np.isinf(samples)] = np.nan
    rpm = contents.rpm or (float(np.nanmedian(columns[speeds[0]])) if speeds else 0.0)
    return Recording(samples, float(rate_hz), rpm if 0 < rpm < np.inf else None, "g" if scale else None, name)


def _choose(contents: Contents, signals: list[str], channel: str | None) -> str:
    if not signals:
        raise ValueError("it holds no signal in plain numbers, such as -1234.5")
    names = list(contents.columns)
    if channel is None:
        found = list(contents.aliases.values())[:1] or signals
    elif channel in signals:
        found = [channel]
    elif channel.isdecimal():
        found = [name for name in signals if names.index(name) + 1 == int(channel)]
    else:
        wanted = channel.strip().casefold()
        found = [name for alias, name in contents.aliases.items() if alias.casefold() == wanted] or [
            name for name in signals if wanted in _short_names(name.casefold())
        ]
    if len(found) == 1:
        return found[0]
    if channel in names and not len(contents.columns[channel]):
        raise ValueError(f"column {channel} holds no plain numbers; export them as -1234.5")
    choices = ", ".join([*contents.aliases] or signals[:12]) + (", ..." if len(signals) > 12 else "")
    problem = (
        f"it has {len(signals)} channels" if channel is None else f"{channel!r} is not one of its channels"
    )
    raise ValueError(f"{problem}; choose with --channel, by name or by column number from 1: {choices}")


def _short_names(name: str) -> set[str]:
    """A name whole, without its unit, and without the struct that holds it."""
    return {name, re.split(r"\s*[(\[]", name)[0], name.rpartition(".")[2]}


def _unit_in(name: str) -> str:
    """The unit in a heading such as "x (m/s²)" or "x_g". A file in Windows-1252 loses its ² and µ."""
    match = _UNIT.search(re.sub("^\ufffd|(?<=[(\\[_ ])\ufffd", "u", name).replace("\ufffd", "2"))
    return (match[1] or match[2] if match else name).strip().lower()


def _is_clock(name: str, column: Column) -> bool:
    """Whether a column counts time or rows. No vibration only ever rises."""
    before, after = column[:-1], column[1:]
    if len(column) > 1 and _TIME.match(name):
        return bool(np.mean(after < before) < 0.1)
    return bool(len(column) > 8 and np.mean(after > before) > 0.5 and not (after < before).any())


def _clock_rate(name: str, column: Column) -> float | None:
    """A time column's rate, if its unit is clear. A gap is refused: a splice looks like an impact."""
    rows = np.flatnonzero(np.isfinite(column))
    if len(rows) < 2 or column[rows[0]] == column[rows[-1]]:
        return None
    times = column[rows].astype(np.float64) - column[rows[0]]
    steps = np.diff(times) / np.diff(rows)
    rounded = np.convolve(steps == 0, [1, 1, 1])[1:-1] > 0  # coarse stamps repeat, and then leap
    jumps = np.flatnonzero((steps < 0) | ((steps > 2.5 * abs(np.median(steps) or steps.mean())) & ~rounded))
    if len(jumps):
        before, after = column[rows[jumps[0] : jumps[0] + 2]]
        raise ValueError(f"column {name} jumps from {before} to {after}; split the file at that gap")
    seconds = _SECONDS_PER_UNIT.get(_unit_in(name))
    rate_hz = 1 / (np.polyfit(rows, times, 1)[0] * (seconds or 1.0))
    # With no unit named, a step this long could as well be in milliseconds, or count rows.
    return float(f"{rate_hz:.5g}") if seconds or rate_hz > 150 else None
