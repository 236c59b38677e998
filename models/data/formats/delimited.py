"""Recordings in delimited text, as loggers and spreadsheets write them.

The layout is worked out from the rows in the middle of the file, and NumPy then reads the rows in chunks.
Only a chunk that NumPy refuses is read cell by cell. Rows above the numbers are titles, headings and units.
Empty rows, and notes at the end, are passed over.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from models.base.errors import InputError
from models.data.contents import Column, Contents, Numbers
from models.data.formats.cells import MISSING, is_comment, to_number, to_seconds
from models.data.formats.head import Head, names_in, read_head
from models.data.formats.layout import Layout, Row, layout_of
from models.data.formats.settings import rate_in, unit_in
from models.data.headings import SENSOR_KEY, words

MAX_TEXT_BYTES = 2**28
MAX_CELLS = 2**26

_CHUNK_CHARACTERS = 2**16
_MAX_LINE = 2**20
_NOT_TABLES = {"{}": "JSON", "[]": "JSON", "<>": "XML or HTML"}


class NoTable(InputError):
    def __str__(self) -> str:
        return "it has no column of plain numbers, such as -1234.5"


def read(path: Path) -> Contents:
    text = read_text(path)
    kind = _NOT_TABLES.get(text[:100].lstrip()[:1] + text[-100:].rstrip()[-1:])
    if kind and not re.match(r"\s*\[[^\W\d]", text):  # that is a section's name, such as [Header]
        raise InputError(f"it is {kind}; save the samples as CSV, with one row for each")
    return Contents(read_table(text), is_table=True)


def read_text(path: Path) -> str:
    size = path.stat().st_size
    too_long = InputError(f"it is over {MAX_TEXT_BYTES >> 20} MiB; split it, or save it as NPY or WAV")
    if size > MAX_TEXT_BYTES:
        raise too_long
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(None if size else MAX_TEXT_BYTES + 1)  # a pipe has no size
    if len(text) > MAX_TEXT_BYTES:
        raise too_long
    text = text.rstrip("\0\x1a")  # a logger that loses power leaves the rest of its file empty
    if "\0" in text or not text:
        raise InputError("it is binary, or not UTF-8; save it as CSV UTF-8, or use WAV, UFF or MAT")
    return text


def read_table(text: str, separator: str | None = None, bare: bool = False) -> list[Column]:
    """The columns of a table. One that holds no numbers is empty. A `bare` table has only rows of samples."""
    if not (layout := layout_of(text, separator)):
        raise NoTable
    lines = (line for chunk in _chunks(text, 0) for line in chunk.split("\n"))
    head = Head([], 0, 0) if bare else read_head(lines, layout)
    body, line = _Body(layout, head.rows), head.lines + 1
    for chunk in _chunks(text, head.characters):
        line += body.add(chunk, line)
    names, rate_hz, unit = names_in(head, layout), rate_in(head.rows), unit_in(head.rows)
    for at, values in layout.turns.items():
        if at not in layout.numeric or SENSOR_KEY.fullmatch(words(names[at])):
            raise InputError(
                f"its rows take turns between {', '.join(values)[:80]} in column {names[at] or at + 1}; "
                "give each a column or a file of its own"
            )
    columns = [
        Column(name, np.zeros(0), rate_hz=rate_hz, shared_unit=unit, restarts=body.restarts) for name in names
    ]
    for place, at in enumerate(layout.numeric):
        column = columns[at]
        column.values, column.flaw = body.column(place)
        if at in layout.moments:
            column.unit = "s"
    return columns


def without_blank_end(values: Numbers) -> Numbers:
    """Columns of a sheet may differ in length."""
    if not np.isnan(values[-1:]).any():
        return values
    present = ~np.isnan(values)
    return values[: len(values) - int(np.argmax(present[::-1])) if present.any() else 0]


def _chunks(text: str, start: int) -> Iterator[str]:
    """Whole lines, without the last line break."""
    while start < len(text):
        end = text.find("\n", start + _CHUNK_CHARACTERS)
        end = len(text) if end < 0 else end
        if end - start > _MAX_LINE:
            raise InputError(f"it has a line of over {_MAX_LINE >> 20} MiB; save one row per sample")
        yield text[start:end]
        start = end + 1


class _Body:
    """Gathers the rows of samples."""

    def __init__(self, layout: Layout, head: list[Row]) -> None:
        self.restarts: list[int] = []
        self._layout = layout
        self._head = {tuple(row) for row in head}
        self._chunks: list[NDArray[np.float64]] = []  # each of shape (rows, numeric columns)
        self._rows = 0
        self._complete = 0  # rows up to the last that has only numbers; the rest are notes
        self._flaws: dict[int, tuple[int, str]] = {}  # a column's first bad cell: its row, and the complaint

    def add(self, chunk: str, first_line: int) -> int:
        """Returns the number of lines in the chunk."""
        plain = self._layout.for_numpy(chunk)
        lines = (plain or chunk).split("\n")
        if (self._rows + len(lines)) * len(self._layout.numeric) > MAX_CELLS:
            raise InputError(f"it has over {MAX_CELLS:,} numbers; split it, or save it as NPY or WAV")
        if plain and (values := self._by_numpy(lines)) is not None:
            self._complete = self._rows + len(values)
        else:
            values = self._by_cell(chunk.split("\n"), first_line)
        self._chunks.append(values)
        self._rows += len(values)
        return len(lines)

    def column(self, place: int) -> tuple[Numbers, str]:
        values = np.concatenate([np.zeros(0), *(chunk[:, place] for chunk in self._chunks)])
        row, complaint = self._flaws.get(place, (self._complete, ""))
        return without_blank_end(values[: self._complete]), complaint if row < self._complete else ""

    def _by_numpy(self, lines: list[str]) -> NDArray[np.float64] | None:
        layout = self._layout
        try:
            values = np.loadtxt(
                lines,
                delimiter=None if layout.separator == " " else layout.separator,
                comments=None,
                usecols=layout.numeric,
                converters=dict.fromkeys(layout.moments, to_seconds),
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        # A stray quote swallows rows. Empty lines are counted only if some are missing, to save time.
        return values if len(values) == len(lines) or len(values) == len(lines) - lines.count("") else None

    def _by_cell(self, lines: list[str], first_line: int) -> NDArray[np.float64]:
        layout, rows, numbers = self._layout, list[Row](), []
        for number, row in enumerate(map(layout.cells, lines), first_line):
            if any(row) and (tuple(row) in self._head or is_comment(row[0])):
                self.restarts.append(self._rows + len(rows))
            elif any(row):
                rows.append(row + [""] * (layout.width - len(row)))
                numbers.append(number)
        values = np.empty((len(rows), len(layout.numeric)))
        wordy = np.zeros(len(rows), bool)
        for place, (at, marks) in enumerate(zip(layout.numeric, layout.grouping, strict=True)):
            found = [to_number(row[at], marks) if row[at] else None for row in rows]
            values[:, place] = np.array(found, np.float64)
            for index in np.flatnonzero(np.isnan(values[:, place])).tolist():
                if found[index] is None and (cell := rows[index][at]).lower() not in MISSING:
                    wordy[index] = True
                    complaint = f"line {numbers[index]} holds {cell[:40]!r}, which is not a number"
                    self._flaws.setdefault(place, (self._rows + index, f"{complaint}; correct or remove it"))
        if len(plain := np.flatnonzero(~wordy & ~np.isnan(values).all(1))):
            self._complete = self._rows + int(plain[-1]) + 1
        return values
