"""JSON, read lazily so that a list of numbers goes to an array without becoming Python objects."""

import re
from typing import Any

import numpy as np
import simdjson

from models.base.arrays import Samples
from monitor.decode.message import MAX_OBJECTS, MAX_SAMPLES, BadMessage
from monitor.decode.signatures import malformed
from monitor.decode.text import read_numbers

# Not JSON, but what Python, C and Arduino print for a failed reading.
_NOT_FINITE = re.compile(rb"(?<=[\[,:\s])[-+]?(?:nan|inf(?:inity)?|ovf)(?=[\s,\]}])", re.IGNORECASE)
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
        raise malformed(payload, "JSON") from None


def to_samples(node: Any, width: int = 1, decimal_comma: bool = False) -> Samples:
    """A number, a list of numbers or of rows of `width`, or such text, flat. Null becomes NaN."""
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
    elif isinstance(node, str):
        return read_numbers(node, width, decimal_comma)
    elif isinstance(node, np.ndarray):  # a typed array of CBOR
        return to_float32(node, width)
    items = node if isinstance(node, list) else [node]
    if width > 1 and all(isinstance(row, list) and len(row) == width for row in items):
        items = [item for row in items for item in row]
    types = {*map(type, items)}
    if list in types:
        raise BadMessage(
            "bad_samples",
            "its samples are nested lists, not a plain list; for a row per moment, name each column in "
            "format.axes; for a list per axis, leave axes out and write samples as {x: PATH.0, y: PATH.1}",
        )
    if types == {str}:
        samples = read_numbers("\n".join(items), width, decimal_comma)
        if len(samples) in (len(items), len(items) * width):  # else an empty text has left a hidden gap
            return samples
    if not types <= {int, float} and not all(
        type(item) in (int, float) or (isinstance(item, str | None) and item in _SPELLED) for item in items
    ):
        raise BadMessage("bad_samples", "its samples are not a plain list of numbers")
    return np.array(items, dtype=np.float32)


def to_float32(values: np.ndarray[Any, Any], width: int = 1) -> Samples:
    if len(values) > MAX_SAMPLES * width:
        raise BadMessage("too_large", f"it has over {MAX_SAMPLES:,} samples")
    return values.astype(np.float32)
