"""WAV files. Their samples run from -1 to 1, and have a unit only if the file holds a calibration."""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from models.base.units import g_per_unit
from models.data.contents import BLOCK_SAMPLES, Column, Contents, Numbers, Stored

# Digiducer's CAL1 chunk, version 1: a serial number, each channel's 24-bit counts per m/s², and a date.
_DIGIDUCER = re.compile(rb"\b1\d{6}(\d{5})(\d{5})\d{6}\b")
_FULL_SCALE_COUNTS = 2**23
_UNSTATED_SIZE = 2**31 - 2**12  # programs that stream a WAV write about this size, or more, for "unknown"
_MAX_CHUNKS = 64


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        info = soundfile.info(file)
        chunks = dict(_chunks(file))
        file.seek(chunks.get(b"CAL1", (0, 0))[0])
        calibration = _DIGIDUCER.search(file.read(256)) if b"CAL1" in chunks else None

    @lru_cache(1)  # the channels of a short file are read one after another
    def frames(start: int, stop: int) -> Numbers:
        with path.open("rb") as file:
            return np.asarray(
                soundfile.read(file, start=start, stop=stop, dtype="float32", always_2d=True)[0]
            )

    def rows(channel: int, start: int, stop: int) -> Numbers:
        step = 8 * BLOCK_SAMPLES // info.channels
        parts = [frames(at, min(at + step, stop))[:, channel].copy() for at in range(start, stop, step)]
        return np.concatenate(parts) if parts else np.zeros(0, np.float32)

    columns = [
        Column("", Stored(info.frames, partial(rows, channel)), rate_hz=float(info.samplerate))
        for channel in range(info.channels)
    ]
    start, size = chunks.get(b"data", (0, 0))
    contents = Contents(columns, cut_short=path.stat().st_size < start + size and size < _UNSTATED_SIZE)
    if calibration:
        for column, counts in zip(columns, map(int, calibration.groups()), strict=False):
            column.g_per_value = _FULL_SCALE_COUNTS / counts * (g_per_unit("m/s2") or 0) if counts else None
        # Both channels are the one sensor. The second has twice the gain, and so clips first.
        contents.aliases = {column.label: column.label for column in columns}
    return contents


def _chunks(file: BinaryIO) -> Iterator[tuple[bytes, tuple[int, int]]]:
    """Each chunk's name, with the offset and size of its body."""
    file.seek(0)
    at, order = 12, ">" if file.read(4) == b"RIFX" else "<"
    for _ in range(_MAX_CHUNKS):
        file.seek(at)
        if len(header := file.read(8)) < 8:
            return
        name, size = struct.unpack(f"{order}4sI", header)
        yield name, (at + 8, size)
        at += 8 + size + size % 2
