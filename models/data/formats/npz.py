"""NumPy's archives of named arrays."""

from pathlib import Path

from numpy.lib.npyio import NpzFile

from models.data.contents import Contents
from models.data.formats.variables import collect


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        return collect(dict(NpzFile(file, allow_pickle=False)))
