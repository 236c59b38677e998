"""JSON, read lazily so that a list of numbers goes to an array without becoming Python objects."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import simdjson

from models.base.arrays import Samples
from monitor.decode.message import MAX_SAMPLES, BadMessage

# Rows and failed readings become Python objects, of a few hundred bytes each.
MAX_OBJECTS = 2**19

# Not JSON, but what Python, C and Arduino print for a failed reading.
_NOT_FINITE = re.compile(rb"(?<=[\[,:\s])[-+]?(?:nan|inf(?:inity)?|ovf)(?=[\s,\]}])", re.IGNORECASE)
_NUMBER_WITH_UNIT = re.compile(r"\s*([-+]?\d{1,20}(?:\.\d{1,20})?) ?(?:hz|rpm|g|%)?\s*", re.IGNORECASE)
_SPELLED = {None, "NaN", "Infinity", "-Infinity", "nan", "inf", "-inf"}


def parse(payload: bytes) -> Any:
    """The document. The parser refuses nesting deeper than 1,024."""
    if len(payload) > MAX_OBJECTS and payload.count(b"[") + payload.count(b"{") > MAX_OBJECTS:
        raise BadMessage("too_large", f"it has over {MAX_OBJECTS:,} lists and objects")
    try:
        return simdjson.Parser().parse(payload)
    except (ValueError, RuntimeError):
        mended, failed_readings = _NOT_FINITE.subn(b"null", payload, MAX_OBJECTS + 1)
    if failed_readings > MAX_OBJECTS:
        raise BadMessage("too_large", f"it has over {MAX_OBJECTS:,} failed readings")
    try:
        return simdjson.Parser().parse(mended.rstrip(b"\0"))  # C publishers often send the closing NUL too
    except (ValueError, RuntimeError) as error:
        if "DEPTH_ERROR" in str(error):
            raise BadMessage("too_deep", "its JSON is nested more than 1,024 deep") from None
        raise BadMessage("malformed", f"it is not JSON; it starts {payload[:24]!r}") from None


def split_path(path: str) -> list[str]:
    """a.b.0, or /a/b/0 where keys hold dots. A lone dot is the whole document."""
    return path[1:].split("/") if path.startswith("/") else [key for key in path.split(".") if key]


def find(node: Any, keys: Sequence[str]) -> Any:
    """The value at a path, or None. A * gives a value from each row of a list or numbered object."""
    for at, key in enumerate(keys):
        if key == "*":
            values = [find(row, keys[at + 1 :]) for row in _rows(node)]
            return values if any(value is not None for value in values) else None
        if isinstance(node, dict | simdjson.Object):
            node = node.get(key)
        elif isinstance(node, list | simdjson.Array) and key.isdecimal() and int(key) < len(node):
            node = node[int(key)]
        else:
            return None
    return node


def _rows(node: Any) -> list[Any]:
    if not isinstance(node, list | dict | simdjson.Array | simdjson.Object):
        return []
    if len(node) > MAX_OBJECTS:
        raise BadMessage("too_large", f"it has over {MAX_OBJECTS:,} rows")
    if isinstance(node, list | simdjson.Array):
        return node if isinstance(node, list) else node.as_list()
    rows = node if isinstance(node, dict) else node.as_dict()
    first = 0 if "0" in rows else 1
    try:
        return [rows[str(number)] for number in range(first, first + len(rows))]
    except KeyError as error:
        raise BadMessage(
            "bad_samples", f"its rows are not numbered in sequence: {error} is missing"
        ) from None


def number(value: Any) -> Any:
    """Text such as "3200Hz" or "100.00%" as a number; anything else as it is."""
    match = _NUMBER_WITH_UNIT.fullmatch(value) if isinstance(value, str) else None
    return float(match[1]) if match else value


def to_samples(node: Any, width: int = 1) -> Samples:
    """A number, a list of numbers, or a list of rows of `width` numbers, flat. Null becomes NaN."""
    if isinstance(node, simdjson.Array):
        if len(node) > MAX_SAMPLES * width:
            raise BadMessage("too_large", f"it has over {MAX_SAMPLES:,} samples")
        try:
            values = np.frombuffer(node.as_buffer(of_type="d"))
        except TypeError:
            values = None
        # The buffer is flat whatever the nesting, which would weave several axes into one signal.
        if values is not None and len(values) == len(node):
            return values.astype(np.float32)
        node = node.as_list()
    items = node if isinstance(node, list) else [node]
    if width > 1 and all(isinstance(row, list) and len(row) == width for row in items):
        items = [item for row in items for item in row]
    if not all(
        type(item) in (int, float) or (isinstance(item, str | None) and item in _SPELLED) for item in items
    ):
        raise BadMessage("bad_samples", "its samples are not a plain list of numbers")
    return np.array(items, dtype=np.float32)
