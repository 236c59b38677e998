"""LabVIEW measurement files: delimited text in segments, each of which may have a header of its own."""

import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from models.base.errors import InputError
from models.data.contents import SPECTRUM, Column, Contents
from models.data.formats.cells import to_number
from models.data.formats.delimited import read_table, read_text, without_blank_end
from models.data.headings import FREQUENCY, rounded_rate, words

_SPECIAL = re.compile(r"\*\*\*Start_Special\*\*\*(?:(?!\*\*\*Start_).)*?\*\*\*End_Special\*\*\*", re.DOTALL)
_HEADER_LINES = re.compile(r"((?:\n(?!NaN|Inf)[A-Z*].*)+)")
_DELTA_ROUNDING_S = 0.5e-6  # Delta_X may be written with only six decimals


class Segment(NamedTuple):
    header: dict[str, list[str]]  # by tag; each list has a cell for every column of the rows
    rows: int

    def cell(self, tag: str, column: int) -> str:
        cells = self.header.get(tag, [])
        return cells[column].strip() if column < len(cells) else ""

    def number(self, tag: str, column: int) -> float:
        return to_number(self.cell(tag, column), "") or 0.0


def read(path: Path) -> Contents:
    text = _SPECIAL.sub("", read_text(path))
    separator = "," if re.search(r"^Separator.Comma", text[:1000], re.MULTILINE) else "\t"
    segments, bodies, header = [], [], dict[str, list[str]]()
    parts = _HEADER_LINES.split(text)[1:]
    for lines, body in zip(parts[::2], parts[1::2], strict=True):
        header = header | {line.split(separator)[0]: line.split(separator) for line in lines.split("\n")}
        rows = [row for row in body.split("\n") if row.strip("\t, ")]
        if rows:
            segments.append(Segment(header, len(rows)))
            bodies.append("\n".join(rows))
    if not segments:
        raise InputError("it holds no samples")
    names = segments[0].header.get("X_Value", [])
    if any(segment.header.get("X_Value", []) != names for segment in segments):
        raise InputError("its segments have different channels; save each measurement to a file of its own")

    table = read_table("\n".join(bodies), separator, bare=True)
    names = (names + [""] * len(table))[: len(table)]
    channels, across = [], table[0]
    for at, (column, name) in enumerate(zip(table[1:], names[1:], strict=True), 1):
        if name == "X_Value":
            across = column
        elif name != "Comment":
            column.name = name
            channels.append(_placed(column, across, at, segments))
    return Contents(channels)


def _placed(column: Column, across: Column, at: int, segments: list[Segment]) -> Column:
    """The channel with its unit and its times. `at` is its place among the file's columns."""
    first = segments[0]
    column.unit = first.cell("Y_Unit_Label", at)
    if FREQUENCY.match(words(first.cell("X_Dimension", at))):
        column.flaw = SPECTRUM
    delta_s = first.number("Delta_X", at)
    if any(abs(each.number("Delta_X", at) - delta_s) > delta_s / 1000 for each in segments):
        column.flaw = "its segments have different rates; save each measurement to a file of its own"
    timed = delta_s > 0 and delta_s != 1  # LabVIEW writes 1 for a signal that has no timing
    column.rate_hz = rounded_rate(1 / delta_s) if timed else None
    values, stamps = column.values[:], across.values[:].astype(np.float64)
    has_stamps = len(stamps) >= len(values) > 0
    if len(segments) == 1:
        column.times_s = stamps[: len(values)] if has_stamps else None
        return column

    # A channel with fewer samples than the others leaves its cells empty at the end of each segment.
    edges = np.cumsum([0, *(segment.rows for segment in segments)])
    parts = [without_blank_end(values[start:stop]) for start, stop in pairwise(edges)]
    sizes = np.array([len(part) for part in parts])
    column.values = np.concatenate(parts)
    starts_s = np.array([segment.number("X0", at) for segment in segments])
    if not np.diff(starts_s).any():
        starts_s = np.array([segment.number("Time", at) for segment in segments])
    if timed and np.diff(starts_s).any():
        measured_s = float(np.median(np.diff(starts_s) / sizes[:-1].clip(1)))
        delta_s = measured_s if abs(measured_s - delta_s) <= _DELTA_ROUNDING_S else delta_s
        column.rate_hz = rounded_rate(1 / delta_s)
        column.times_s = np.concatenate(
            [t + delta_s * np.arange(n) for t, n in zip(starts_s, sizes, strict=True)]
        )
    elif has_stamps:
        column.times_s = np.concatenate([stamps[row : row + n] for row, n in zip(edges, sizes, strict=False)])
    else:
        column.restarts = np.cumsum(sizes).tolist()
    return column
