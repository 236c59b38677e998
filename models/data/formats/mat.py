"""MATLAB's files up to version 7.2."""

from pathlib import Path

from scipy.io import loadmat, matlab

from models.data.contents import Contents
from models.data.formats.variables import collect_matlab


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        variables = loadmat(file, simplify_cells=True)
    # SciPy's own entries, and objects such as tables, hold numbers that are no samples.
    plain = {
        name: value
        for name, value in variables.items()
        if not name.startswith("__") and name != "None" and not isinstance(value, matlab.MatlabOpaque)
    }
    return collect_matlab(plain, path)
