"""National Instruments' TDMS files. The library applies the scaling that they hold."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager

from models.data.contents import MAX_HELD_BYTES, SPECTRUM, Column, Contents, Numbers, Stored
from models.data.formats.cells import to_number
from models.data.headings import FREQUENCY, rounded_rate, seconds_per_unit, spelled, stated_rate, words

log_manager.set_level(logging.ERROR)  # its warnings are of a file that is cut short, which we report


def read(path: Path) -> Contents:
    file = TdmsFile.read(path) if path.stat().st_size <= MAX_HELD_BYTES else TdmsFile.open(path)
    groups = [group for group in file.groups() if group.channels()]
    columns = [
        _column(channel, group.name * (len(groups) > 1), {**file.properties, **group.properties})
        for group in groups
        for channel in group.channels()
    ]
    return Contents(columns, cut_short=file.file_status.incomplete_final_segment)


def _column(channel: Any, group: str, inherited: dict[str, Any]) -> Column:
    properties = {**inherited, **channel.properties}
    kind = channel.dtype.kind
    column = Column(channel.name, Stored(len(channel) * (kind in "iufM"), partial(_rows, channel)), group)
    unit = properties.get("unit_string") or properties.get("NI_UnitDescription") or properties.get("Unit", "")
    column.unit = "s" if kind == "M" else str(unit)
    across = [str(properties.get(key, "")) for key in ("wf_xunit_string", "wf_xname")]
    if any(FREQUENCY.match(words(each)) for each in across):
        column.flaw = SPECTRUM
    increment = properties.get("wf_increment", 1)
    if increment > 0 and increment != 1:  # LabVIEW writes 1 for a waveform that has no timing
        column.rate_hz = rounded_rate(1 / increment / (seconds_per_unit(spelled(across[0])) or 1))
    else:
        # Settings are as often written as text as they are as numbers.
        rates = (
            stated_rate(key, to_number(str(value), "") or 0) for key, value in reversed(properties.items())
        )
        column.rate_hz = next(filter(None, rates), None)
    return column


def _rows(channel: Any, start: int, stop: int) -> Numbers:
    if start == stop:
        return np.zeros(0)
    values = channel.read_data(start, stop - start)
    return np.asarray(
        (values - np.datetime64(0, "s")) / np.timedelta64(1, "s") if values.dtype.kind == "M" else values
    )
