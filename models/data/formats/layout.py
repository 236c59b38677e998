"""The layout of delimited text: the separator and the marks that make numbers of the rows in its middle."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from models.base.errors import InputError
from models.data.contents import MAX_CHANNELS
from models.data.formats.cells import grouping_marks, to_number

Row = list[str]

_SEPARATORS = ";\t|, "
_PROBED_ROWS = 400
_PROBED_CHARACTERS = 2**18
_MAX_SENSORS, _MIN_TURNS = 16, 8  # within the probed rows
_TURNS_SHARE = 0.1  # of those rows; a status changes far less often
_COMMA_NUMBERS = re.compile(r"(\s*+[-+−]?\d++(,\d++)?([eE][-+]?\d++)?(?!\S))*+")
_THOUSANDS_POINT = re.compile(r"(?<![\d:.])[1-9]\d{0,2}\.\d{3}\b")  # and not the fraction of a time
_ARROW = " -> "  # after the time that Arduino's serial monitor puts before each line


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    numeric: list[int]  # the columns that hold numbers, dates or times
    moments: list[int]  # those of them that hold dates or times
    grouping: list[str]  # for each numeric column, the marks that part thousands
    has_fractions: bool
    turns: dict[int, list[str]]  # columns in which a few values take turns, as sensors' names would

    def cells(self, line: str) -> Row:
        return _cells(line, self.separator)

    def for_numpy(self, text: str) -> str | None:
        """The text with decimal points. None if it is blank, or NumPy would misread it."""
        marks = "".join(self.grouping)
        if text.isspace() or _ARROW in text.partition("\n")[0]:
            return None
        if "." in marks and "." in text and (not self.moments or _THOUSANDS_POINT.search(text)):
            return None
        return text.replace(",", ".") if self.separator != "," and "," not in marks else text


def layout_of(text: str, separator: str | None) -> Layout | None:
    """None if no column holds numbers."""
    lines = _middle(text)
    separator = separator or _separator(lines)
    rows = [_cells(line, separator) for line in lines]
    if any(len(row) > MAX_CHANNELS for row in rows):
        raise InputError(f"it has over {MAX_CHANNELS} columns; save one row per sample")
    columns = list(zip_longest(*rows, fillvalue=""))
    grouping = grouping_marks(columns)
    # A note at the end may be wider than the samples, and have a number in it.
    filled = [at for at, cells in enumerate(columns) if sum(map(bool, cells)) > len(rows) // 100]
    numeric = [at for at in filled if _is_numeric(columns[at], grouping[at])]
    if not numeric:
        return None
    moments = [
        at for at in numeric if 2 * sum(":" in cell for cell in columns[at]) > sum(map(bool, columns[at]))
    ]
    fractions = any(re.search("[.,]", cell) for at in numeric for cell in columns[at])
    turns = {at: few for at in filled if (few := _taking_turns(columns[at]))}
    marks = [grouping[at] for at in numeric]
    return Layout(separator, filled[-1] + 1, numeric, moments, marks, fractions, turns)


def _taking_turns(cells: Sequence[str]) -> list[str]:
    counts, changes = Counter(cells), sum(one != other for one, other in pairwise(cells))
    common = [cell for cell, count in counts.items() if cell and count > _MIN_TURNS]
    alternate = len(counts) <= _MAX_SENSORS and len(common) > 1 and changes > _TURNS_SHARE * len(cells)
    return sorted(common) if alternate else []


def _middle(text: str) -> list[str]:
    blank = _SEPARATORS + '"\n'
    end = len(text)
    if end <= _PROBED_CHARACTERS or not text[-_PROBED_CHARACTERS // 4 :].strip(blank):
        end = len(text.rstrip(blank))  # a sheet may end in a great many empty rows
    if end <= _PROBED_CHARACTERS:
        lines = [line for line in text[: end + 1].split("\n") if line.strip(blank)]
        return lines[len(lines) // 2 :][:_PROBED_ROWS]
    lines = text[end // 2 : end // 2 + _PROBED_CHARACTERS].split("\n")
    return [line for line in lines[1:-1] or lines if line.strip(blank)][:_PROBED_ROWS]


def _separator(lines: list[str]) -> str:
    bare = [re.sub(r'"[^"]*"', "0", line.rpartition(_ARROW)[2]).strip(" ") for line in lines]
    numbers = [line for line in bare if _COMMA_NUMBERS.fullmatch(line)]
    # Commas within numbers give themselves away: no whole number is written -0 or 012.
    decimal_commas = 2 * len(numbers) > len(bare) and re.search(r"-0,|,0\d", "\n".join(numbers))
    candidates = _SEPARATORS.replace(",", "") if decimal_commas else _SEPARATORS
    return next((mark for mark in candidates if 2 * sum(mark in line for line in bare) > len(bare)), ";")


def _cells(line: str, separator: str) -> Row:
    line = line.replace(_ARROW, separator)
    if '"' not in line:
        return line.split() if separator == " " else [cell.strip() for cell in line.split(separator)]
    line = line.strip() if separator == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _is_numeric(cells: Sequence[str], grouping: str) -> bool:
    numbers = [to_number(cell, grouping) is not None for cell in cells if cell]
    return len(numbers) <= 2 * sum(numbers)
