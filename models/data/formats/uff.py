"""Universal files: the time waveforms among their data sets of type 58, in text or binary."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyuff

from models.base.errors import InputError
from models.data.contents import SPECTRUM, Column, Contents
from models.data.headings import rounded_rate, seconds_per_unit, spelled

_FUNCTION, _UNITS = 58, 164  # types of data set
_GENERAL, _TIME_RESPONSE = 0, 1  # types of function
_ACCELERATION, _FREQUENCY = 12, 18  # types of quantity
_DIRECTIONS = {1: "+X", 2: "+Y", 3: "+Z", -1: "-X", -2: "-Y", -3: "-Z"}
_BY_LENGTHS_PER_METRE = {1: "m/s2", 39: "in/s2", 1000: "mm/s2"}


def read(path: Path) -> Contents:
    with path.open("rb") as tail:
        tail.seek(max(path.stat().st_size - 256, 0))
        # The library would pass over a last data set that has no end, and with it a channel.
        if not re.search(rb"    -1[\s\0\x1a]*$", tail.read()):
            raise EOFError("its last data set has no end")
    file = pyuff.UFF(str(path))
    types = list(file.get_set_types())
    if not types:
        raise InputError(
            "no data set is marked by a line of just '    -1'; remove any spaces after that mark"
        )
    if not all(types):
        raise ValueError("a data set has no type")
    lengths_per_metre = round(file.read_sets(types.index(_UNITS))["length"]) if _UNITS in types else 0
    functions = [file.read_sets(at) for at, kind in enumerate(types) if kind == _FUNCTION]
    if not functions:
        raise InputError("it has no data set 58; export the time waveform as UFF58")
    return Contents([_column(each, _BY_LENGTHS_PER_METRE.get(lengths_per_metre, "")) for each in functions])


def _column(function: dict[str, Any], system_unit: str) -> Column:
    title, point, unit, across = (
        "" if function[key].upper() == "NONE" else function[key]
        for key in ("id1", "rsp_ent_name", "ordinate_axis_units_lab", "abscissa_axis_units_lab")
    )
    place = f"{point or function['rsp_node'] or ''} {_DIRECTIONS.get(function['rsp_dir'], '')}".strip()
    count = function["num_pts"]
    if len(function["data"]) < count:
        raise EOFError(f"a data set has {len(function['data'])} of its {count} values")
    name = f"{title} ({place})" if title and place else title or place
    column = Column(name, function["data"][:count].real)  # the last line may be filled up with zeros
    column.unit = unit or (system_unit if function["ordinate_spec_data_type"] == _ACCELERATION else "")
    if (
        function["func_type"] not in (_GENERAL, _TIME_RESPONSE)
        or function["abscissa_spec_data_type"] == _FREQUENCY
        or spelled(across) == "hz"
        or np.iscomplexobj(function["data"])
    ):
        column.flaw = SPECTRUM
    seconds = seconds_per_unit(spelled(across)) or 1.0
    if not function["abscissa_spacing"]:
        column.times_s = function["x"][:count] * seconds
    elif function["abscissa_inc"] > 0:
        column.rate_hz = rounded_rate(1 / function["abscissa_inc"] / seconds)
    return column
