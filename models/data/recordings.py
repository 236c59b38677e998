"""The channels of a recording's file, each in g where that is known, and placed in time."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models.base.arrays import Samples
from models.base.errors import InputError
from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ, UNITS, g_per_unit
from models.data.channels import Channels, listed, unit_of
from models.data.clock import Run
from models.data.contents import BLOCK_SAMPLES, Column, Numbers, Stored
from models.data.formats.detect import read_contents
from models.data.headings import is_other_unit, spelled
from models.data.timebase import time_base

UNKNOWN_GAP_S = 1  # what a break counts as when nothing tells its length: too long for anything to span it


@dataclass(frozen=True)
class Recording:
    source: Samples | Stored  # one-dimensional, not empty; NaN where the file lacks a value
    rate_hz: float
    rpm: float | None
    unit: str | None  # "g", to which every known unit is converted, or None
    channel: str
    left_out: str = ""  # what the reader could not use, such as "3 gaps of 0.12 s in all", for the verdict
    runs: Sequence[Run] = ()  # the unbroken parts of the source; by default it is all one

    def blocks(self, most: int = BLOCK_SAMPLES) -> Iterator[tuple[int, Samples]]:
        """Successive blocks, each with its first sample's position in time. A jump in it is a gap."""
        position = 0
        for start, stop, missing in self.runs or [Run(0, len(self.source))]:
            position += round(UNKNOWN_GAP_S * self.rate_hz) if missing is None else missing
            for first in range(start, stop, most):
                yield position + first - start, self.source[first : min(first + most, stop)]
            position += stop - start

    def pieces(self) -> list[tuple[int, Samples]]:
        """Each unbroken piece whole, with its position."""
        return list(self.blocks(len(self.source)))

    @property
    def samples(self) -> Samples:
        """All samples in memory, with any gaps closed up. Beware that a splice looks like an impact."""
        pieces = [samples for _, samples in self.pieces()]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)


def read_recordings(
    path: Path | str,
    rate_hz: float | None = None,
    channel: str | int | None = None,
    unit: str | None = None,
    scale: float | None = None,
) -> list[Recording]:
    """Reads `channel`, or else every axis of vibration. Raises InputError, naming the file.

    `channel` is a variable's name, a column's heading or its number from 1; in CWRU files also DE (the
    default), FE or BA. Each number is multiplied by `scale`, and is then in `unit`.
    """
    if unit not in (None, "counts") and g_per_unit(spelled(str(unit))) is None:
        raise InputError(f"--unit: {unit!r} is not a unit of acceleration; use one of {UNITS}, or counts")
    if scale is not None and not 0 < scale < np.inf:
        raise InputError(
            f"--scale: {scale:g} is not above 0; give what one step of the file's numbers is in g"
        )
    try:
        if rate_hz is not None and not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
            raise InputError(
                f"a rate of {rate_hz:g} Hz is outside {MIN_RATE_HZ} to {MAX_RATE_HZ:,} Hz; check --rate"
            )
        with np.errstate(all="ignore"):  # a damaged file holds any number
            return list(_read(Path(path), rate_hz, None if channel is None else str(channel), unit, scale))
    except InputError as error:
        # The message may quote the file, which must not steer the terminal.
        cause = "".join(char if char.isprintable() else " " for char in str(error))
        raise InputError(f"{path}: {cause}") from error


def read_recording(
    path: Path | str, rate_hz: float | None = None, channel: str | int | None = None, unit: str | None = None
) -> Recording:
    """As `read_recordings`, where only one channel will do."""
    first, *others = recordings = read_recordings(path, rate_hz, channel, unit)
    if others:
        raise InputError(
            f"{path}: it has {len(recordings)} channels; choose with --channel, by name or by column number "
            f"from 1: {listed([recording.channel for recording in recordings])}"
        )
    return first


def _read(
    path: Path, rate_hz: float | None, channel: str | None, unit: str | None, scale: float | None
) -> Iterator[Recording]:
    contents = read_contents(path)
    channels = Channels(contents)
    chosen, others = channels.choose(channel)
    for column in chosen:
        stamps = channels.stamps_of(column)
        if not (stamps or rate_hz or column.rate_hz) and channels.unread_times:
            raise InputError(
                f"column {channels.unread_times[0]} holds no plain numbers or times of day; "
                "export them as 0.125 or 08:00:00.125, or give the sample rate with --rate HZ"
            )
        base = time_base(column, stamps, rate_hz, str(path))
        if contents.cut_short:
            base.left_out.append("the end of the file, which is cut off")
        if others:
            base.left_out.append(f"{listed([other.label for other in others])}, not taken for vibration")
        if channel is None and channels.unread_axes:
            base.left_out.append(f"{listed(channels.unread_axes)}, with no plain numbers")
        gain = _g_per_value(path, column, unit, scale)
        source = _scaled(base.values, gain or 1.0)
        left_out = ", and ".join(base.left_out)
        yield Recording(
            source, base.rate_hz, channels.rpm, "g" if gain else None, column.label, left_out, base.runs
        )


def _g_per_value(path: Path, column: Column, unit: str | None, scale: float | None) -> float | None:
    if column.g_per_value and not scale:
        return column.g_per_value
    files_unit = unit_of(column)
    files, given = g_per_unit(files_unit), g_per_unit(spelled(unit or ""))
    if scale:
        return scale * ((given if unit else files) or 1.0)
    if unit and given != files and (files or is_other_unit(files_unit)):
        logging.getLogger(__name__).warning(
            "%s has %s in %s, but it is read in %s as asked", path, column.label, files_unit, unit
        )
    return given if unit else files


def _scaled(values: Numbers | Stored, gain: float) -> Samples | Stored:
    if isinstance(values, Stored):
        return Stored(len(values), lambda start, stop: _scaled(values[start:stop], gain)[:])
    with np.errstate(all="ignore"):
        samples = np.multiply(values, gain, dtype=np.float32)
    samples[np.isinf(samples)] = np.nan
    return samples
