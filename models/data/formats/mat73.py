"""MATLAB's files of version 7.3, which are HDF5."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from models.data.contents import Contents
from models.data.formats.variables import collect_matlab


def read(path: Path) -> Contents:
    with h5py.File(path, "r", locking=False) as file:
        return collect_matlab(_value(file), path)


def _value(node: Any) -> Any:
    """A struct as a dict, a cell as a list, and the rest as arrays. None for what holds no samples."""
    if isinstance(node, h5py.Group):
        # Names that start with # are MATLAB's own. A link could lead to another file.
        names = [name for name in node if isinstance(node.get(name, getlink=True), h5py.HardLink)]
        fields = {name: node[name] for name in names if not name.startswith("#")}
        if "MATLAB_sparse" in node.attrs:
            return None
        values = {name: _value(member) for name, member in fields.items()}
        # An array of structs is stored by field: each is a list that has no class of its own.
        if fields and all(
            isinstance(values[name], list) and "MATLAB_class" not in fields[name].attrs for name in fields
        ):
            return [dict(zip(values, each, strict=True)) for each in zip(*values.values(), strict=True)]
        return values
    kind = node.attrs.get("MATLAB_class")
    if {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs} or kind == b"logical":
        return None
    if node.external or node.is_virtual:
        return None
    array = np.asarray(node[()]).T  # MATLAB stores its dimensions in reverse
    if h5py.check_ref_dtype(node.dtype):
        return [_value(node.file[reference]) for reference in array.flat]
    if kind == b"char":
        return array.astype("<u2").tobytes().decode("utf-16-le", "replace")
    return None if array.dtype.names else array  # the fields would be a complex number's parts
