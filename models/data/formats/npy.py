"""NumPy's files of one array."""

from functools import partial
from pathlib import Path

import numpy as np

from models.data.contents import Contents, Numbers, Stored
from models.data.formats.variables import collect


def read(path: Path) -> Contents:
    contents = _mapped(path)
    for at, column in enumerate(contents.columns):
        column.values = Stored(len(column.values), partial(_rows, path, at))
    return contents


def _mapped(path: Path) -> Contents:
    return collect({"": np.lib.format.open_memmap(path, "r")})


def _rows(path: Path, column: int, start: int, stop: int) -> Numbers:
    """The file is mapped afresh, as the pages of a lasting map would add up in the process's memory."""
    return np.array(_mapped(path).columns[column].values[start:stop])
