"""The rows above a table's samples: where they end, and which names they give to its columns."""

import re
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

from models.base.errors import InputError
from models.base.units import g_per_unit
from models.data import headings
from models.data.formats.cells import MISSING, is_comment, to_number
from models.data.formats.layout import Layout, Row
from models.data.formats.settings import rate_in
from models.data.headings import spelled, words

_MAX_ROWS = 10_000
_MAX_NAME, _MAX_HEADING_ROW = 200, 10_000  # characters
_MARKS = "#%;/*! "  # with which loggers start a line that holds no samples
_TAG = re.compile(r"(head(er|ing)s?|hdr|col(umn)?s|fields|labels|names|legend|format)\b\W*", re.IGNORECASE)
_DATE = re.compile(r"\d{4}([-./]\d\d?){2}|(\d\d?[-./]){2}\d{4}|(\d\d[-./]){2}\d\d")
_FAILED_NUMBER = re.compile(
    r"(\W?[-+]\d|\S{0,2}\d*[.,]\S?\d|\d+\.)\S*( \S+)?|\d\d\S?\d+|#[A-Z/0]+[!?]|#{3,}|err(or)?|ovf|over\w*",
    re.IGNORECASE,
)


class Head(NamedTuple):
    rows: list[Row]  # without the empty ones
    lines: int
    characters: int


def read_head(lines: Iterable[str], layout: Layout) -> Head:
    rows: list[Row] = []
    starts = [(0, 0)]  # the line and character after each row
    characters, opened = 0, ""
    for number, line in enumerate(lines, 1):
        characters += len(line) + 1
        if '"' in line and opened:  # a quoted heading has a line break in it
            del rows[-1], starts[-1]
            line = f"{opened} {line}"
        opened = (
            line if line.count('"') % 2 and len(line) < _MAX_HEADING_ROW and any(layout.cells(line)) else ""
        )
        if not any(row := layout.cells(line)):
            continue
        numbers, others = _sorted_cells(row, layout)
        is_whole = len(row) > layout.numeric[-1] or (rows and len(rows[-1]) > layout.numeric[-1] > 0)
        if numbers and not others and is_whole and not is_comment(row[0]) and not _is_count(row, layout):
            break
        rows.append(row)
        starts.append((number, characters))
        if len(rows) > _MAX_ROWS:
            raise InputError(f"its first {_MAX_ROWS:,} rows are not samples; remove them")
    while rows and _is_damaged(rows, layout):
        del rows[-1], starts[-1]
    return Head(rows, *starts[-1])


def names_in(head: Head, layout: Layout) -> list[str]:
    """A name for each column, with the unit from a row below it. Empty where it has none."""
    width, numeric = layout.width, layout.numeric
    worded = [row for row in head.rows if _could_be_heading(row, layout)]
    rows = [_aligned(row, width, layout.separator == " ") for row in worded]
    rows = [row for row in rows if 2 * sum(any(row[at : at + 1]) for at in numeric) > len(numeric)] or [
        row for row in rows if len(row) > numeric[-1]
    ]
    names = rows[-1][:width] if rows else []
    units = [cell for cell in names if cell and _is_unit(cell)]
    if len(rows) > 1 and units and 2 * len(units) >= sum(map(bool, names)):
        pairs = zip_longest(rows[-2], (unit.strip("[]()-") for unit in names), fillvalue="")
        names = [f"{name} ({unit})" if unit else name for name, unit in pairs]
    elif width == 1:  # any title could be the heading, but one with a unit is
        names = next((row for row in reversed(rows) if g_per_unit(headings.unit_in(row[0]))), names)
    return [name[:_MAX_NAME] for name in names + [""] * width][:width]


def _sorted_cells(row: Row, layout: Layout) -> tuple[list[int], list[str]]:
    """Of the columns that should hold numbers: those that do, and the words in the others."""
    cells = {at: row[at] for at in layout.numeric if at < len(row)}
    numbers = [
        at for at, marks in zip(cells, layout.grouping, strict=False) if to_number(row[at], marks) is not None
    ]
    return numbers, [cell for at, cell in cells.items() if at not in numbers and cell.lower() not in MISSING]


def _is_count(row: Row, layout: Layout) -> bool:
    """Whether the row is 0, 1, 2...: the heading that pandas gives to unnamed columns."""
    cells = [cell for cell in row if cell]
    return len(row) > 1 and cells == [*map(str, range(len(cells)))] and (layout.has_fractions or not row[0])


def _is_damaged(rows: list[Row], layout: Layout) -> bool:
    """Whether the last row is one of samples with a bad cell, rather than a title."""
    row = rows[-1]
    numbers, others = _sorted_cells(row, layout)
    if not others or len(row) <= layout.numeric[-1] or is_comment(row[0]) or rate_in(rows[-1:]):
        return False
    if all(_FAILED_NUMBER.fullmatch(cell) and not _DATE.fullmatch(cell) for cell in others):
        return True
    # A setting, such as "gain,2", has one number, and that comes after its name.
    if len(numbers) < 2 and numbers != layout.numeric[:1]:
        return False
    return not all(row[at].isdecimal() for at in numbers) or any(
        len(above) >= len(row) for above in rows[-2:-1]
    )


def _could_be_heading(row: Row, layout: Layout) -> bool:
    """Its cells are words; or it numbers the channels, as in "time,1,2,3"."""
    numbers, _ = _sorted_cells(row, layout)
    numbered = len(numbers) > 1 and [row[at] for at in numbers] == [str(at + 1) for at in range(len(numbers))]
    return (not numbers or numbered) and any(char.isalpha() for char in "".join(row))


def _is_unit(cell: str) -> bool:
    unit = spelled(cell)
    known = g_per_unit(unit) or headings.seconds_per_unit(unit) or headings.is_volts(unit)
    return bool(known or re.fullmatch(r"\[.*\]|\(.*\)|-|m?m/s|hz|rpm|counts?|.?C", cell, re.IGNORECASE))


def _is_prose(text: str) -> bool:
    """Whether only spaces part its words, and none of them names a time or an axis."""
    keys = [words(word) for word in text.split()]
    named = any(headings.TIME.match(key) or headings.ACCELERATION.match(key) for key in keys)
    return not named and not re.search("[,;\t]", text)


def _aligned(row: Row, width: int, spaced: bool) -> Row:
    """A row of headings without its tag, so that each stands over its column."""
    if spaced and len(row) > width:  # a unit, as in "x (g)", was split from its name
        row = [cell.replace("\t", " ") for cell in re.split(r"\t(?![(\[])", "\t".join(row))]
    bare = " ".join(row).lstrip(_MARKS)
    if width > 1 and (rate_in([[bare]]) if spaced else len(row) == 1 and _is_prose(bare)):
        return []  # a title that happens to have as many words as there are columns
    if width > 1 and (spaced or len(row) == 1):  # the names may be parted by another mark than the numbers
        row = next((cells for mark in (",", ";", "\t", None) if len(cells := bare.split(mark)) == width), row)
        row = [cell.strip() for cell in row]
    first = row[0].lstrip(_MARKS)
    filled = max((at for at, cell in enumerate(row, 1) if cell), default=0)
    if filled > width and row[0]:
        is_column = headings.TIME.match(words(first)) or headings.ACCELERATION.match(words(first))
        is_tag = first != row[0] or first.endswith(":") or _TAG.match(first)
        if (is_tag or headings.TIME.match(words(row[1]))) and not is_column:
            return _aligned(row[1:], width, spaced)
    if spaced and filled > width > 1:
        return []  # names with spaces in them can't be matched to their columns
    if ":" in first and (tag := _TAG.match(first)):
        first = first[tag.end() :]
    return [first, *row[1:]]
