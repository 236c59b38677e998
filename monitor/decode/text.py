"""Samples as separated text, such as `0.1,0.2`, or a line of `x y z` for each moment.

Text that could be read in two ways is refused: columns that the config does not name would weave several
axes into one signal, and a decimal comma would make two samples of each.
"""

import io

import numpy as np

from models.base.arrays import Samples
from monitor.decode.message import MAX_SAMPLES, BadMessage

_AROUND = " \t\n\0\ufeff[],;"
_FAILED_READINGS = ("ovf", "null")  # besides nan and inf, which NumPy reads by itself


def read_numbers(text: str, width: int = 1, decimal_comma: bool = False) -> Samples:
    """One row, one column, or rows of `width` numbers, flat. Rows end at a line's end or a semicolon."""
    text = text.replace("\r", "\n").strip(_AROUND)
    if decimal_comma:
        text = text.replace(",", ".")
    if "\n" not in text:
        text = text.replace(";", "\n")
    separator = next((mark for mark in ";," if mark in text), None)
    if separator:
        text = text.replace(f"{separator}\n", "\n")
    for word in _FAILED_READINGS:
        text = text.replace(word, "nan")
    if not text.strip():
        raise BadMessage("no_samples", "its text holds no numbers")
    if text.count(separator or "\n") > MAX_SAMPLES * width:
        raise BadMessage("too_large", f"it has over {MAX_SAMPLES:,} samples")
    try:
        table = np.loadtxt(io.StringIO(text), np.float32, comments=None, delimiter=separator, ndmin=2)
    except ValueError as error:
        cause = str(error).partition("; use `usecols`")[0]
        raise BadMessage(
            "bad_samples",
            f"its text is not separated numbers ({cause:.160}); set format.dtype for base64, or "
            "format.decimal_comma for numbers such as 0,5",
        ) from None
    rows, columns = table.shape
    if rows > 1 and columns not in (1, width):
        raise BadMessage(
            "bad_samples",
            f"its text has rows of {columns} numbers; name each column in format.axes, or set "
            "format.decimal_comma if its commas are decimal",
        )
    return table.ravel()
