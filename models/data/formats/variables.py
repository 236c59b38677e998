"""Turns the named arrays of a MAT or NumPy file into columns."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.base.errors import InputError
from models.data import cwru
from models.data.contents import MAX_CHANNELS, Column, Contents
from models.data.headings import stated_rate

Place = tuple[str, ...]  # the names of the structs around a variable, and then its own


def collect(variables: dict[str, Any]) -> Contents:
    """Arrays become columns. Scalars with telling names give the rate, speed and unit."""
    arrays = dict(_flatten((), variables))
    scalars = {place: array.item() for place, array in arrays.items() if array.size == 1}
    numbers = {place: float(value) for place, value in scalars.items() if isinstance(value, int | float)}
    texts = {place: value for place, value in scalars.items() if isinstance(value, str)}
    rates = {place[:-1]: hz for place in reversed(numbers) if (hz := stated_rate(place[-1], numbers[place]))}
    units, names = (
        {place[:-1]: text for place, text in texts.items() if place[-1].lower() in keys}
        for keys in (("unit", "units"), ("name",))
    )

    columns: list[Column] = []
    for place, array in arrays.items():
        if array.dtype.kind not in "iuf" or array.size < 2 or len(columns) > MAX_CHANNELS:
            continue
        # The nearest struct that states a setting decides. A rate may also be in a struct of its own.
        around = [place[:depth] for depth in reversed(range(len(place)))]
        rate_hz = next((rates[each] for each in around if each in rates), next(iter(rates.values()), None))
        unit = next((units[each] for each in around if each in units), "")
        # In a list of channels, each has a field for its name and one for its data.
        is_listed = len(place) > 2 and place[-2].isdecimal() and place[:-1] in names
        for column in _split(names[place[:-1]] if is_listed else place[-1], array):
            column.group, column.rate_hz, column.shared_unit = ".".join(place[:-1]), rate_hz, unit
            columns.append(column)
    rpm = next((value for place, value in numbers.items() if place[-1].lower() == "rpm"), None)
    return Contents(columns, rpm)


def collect_matlab(variables: dict[str, Any], path: Path) -> Contents:
    """As `collect`, with what the files of two public data sets don't state."""
    contents = collect(variables)
    columns = {column.label: column for column in contents.columns}
    if not columns:
        raise InputError("it holds no signal; save a table or timeseries as plain arrays of real numbers")
    if found := cwru.identify(columns, path):
        record, prefix = found
        sensors = {end: f"{prefix}_{end}_time" for end in ("DE", "FE", "BA")}
        contents.aliases = {end: label for end, label in sensors.items() if label in columns}
        contents.rpm = float(np.squeeze(variables.get(f"{prefix}RPM", record.rpm)))
        for column in contents.columns:
            column.rate_hz, column.unit = column.rate_hz or record.rate_hz, "g"
    elif "bearing.gs" in columns and "rate" in variables["bearing"]:  # MFPT, whose `rate` is the shaft's
        contents.rpm = 60 * float(np.squeeze(variables["bearing"]["rate"]))
        contents.aliases, columns["bearing.gs"].unit = {"gs": "bearing.gs"}, "g"
    return contents


def _flatten(place: Place, value: Any) -> Iterator[tuple[Place, NDArray[Any]]]:
    """Every array within structs, cells and records."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        value = dict(enumerate(value if isinstance(value, list) else value.flat, 1))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten((*filter(None, place), str(key)), member)
    else:
        yield place, np.squeeze(value)


def _split(name: str, array: NDArray[Any]) -> list[Column]:
    """A vector, or the channels along a matrix's shorter side."""
    if array.ndim == 1:
        return [Column(name, array)]
    if array.ndim > 2 or min(array.shape) > MAX_CHANNELS:
        flaw = f"{name or 'its array'} has shape {array.shape}; save one column per channel"
        return [Column(name, np.zeros(max(array.shape), np.int8), flaw=flaw)]
    channels = array.T if array.shape[0] >= array.shape[1] else array
    return [Column(name and f"{name}:{number}", values) for number, values in enumerate(channels, 1)]
