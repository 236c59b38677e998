"""Payloads that a config describes: JSON with any paths, and raw binary."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from models.base.arrays import Samples
from monitor.config.formats import BinaryFormat, ByteOrder, JsonFormat, Layout, by_axis
from monitor.decode.documents import find, number, parse, split_path, to_samples
from monitor.decode.message import BadMessage, Message, speed, to_message


def decode_json(format: JsonFormat, from_topic: Mapping[str, str], payload: bytes) -> Message:
    document = parse(payload)
    nodes = {axis: find(document, split_path(path)) for axis, path in by_axis(format.samples).items()}
    nodes = {axis: node for axis, node in nodes.items() if node is not None}  # an axis may be switched off
    if not nodes:
        raise BadMessage("no_samples", f"it has nothing at {', '.join(by_axis(format.samples).values())}")
    for path, wanted in format.require.items():
        value = find(document, split_path(path))
        if number(str(value).lower() if isinstance(value, bool) else value) != number(wanted):
            raise BadMessage("unwanted", f"its {path} is {value!s:.40}, and `require` asks for {wanted}")
    message = to_message({**from_topic, **_fields(document, format.places())}, format.time_unit)
    for axis, node in nodes.items():
        if not isinstance(node, str):
            message.signals |= _separate(to_samples(node, len(format.axes) or 1), format.axes or [axis])
        elif message.part is not None and not axis:
            message.packed = _from_base64(node, format)
        else:
            message.signals |= unpack(_from_base64(node, format), format, axis)
    return message


def decode_binary(format: BinaryFormat, from_topic: Mapping[str, str], payload: bytes) -> Message:
    if len(payload) <= format.header_bytes:
        raise BadMessage(
            "no_samples", f"it has {len(payload)} bytes, and the header takes {format.header_bytes}"
        )
    fields = {
        name: np.frombuffer(payload, number_type(field.dtype, format.byte_order), 1, field.offset).item()
        for name, field in format.places().items()
    }
    message = to_message({**from_topic, **fields}, format.time_unit)
    if message.part is None:
        message.signals = unpack(payload[format.header_bytes :], format)
    else:
        message.packed = payload[format.header_bytes :]
    return message


def decode_closing(layout: Layout, from_topic: Mapping[str, str], payload: bytes) -> Message:
    assert layout.closing
    return to_message({**from_topic, **_fields(parse(payload), layout.closing.places())}, layout.time_unit)


def decode_speed(path: str, payload: bytes) -> float | None:
    """A bare number, or JSON with one at `path`."""
    document = parse(payload)
    rpm = number(document if isinstance(document, int | float | str) else find(document, split_path(path)))
    if type(rpm) not in (int, float):
        raise BadMessage("bad_field", f"it is no number, and has none at {path}; set rpm_field")
    return speed(float(rpm))


def number_type(name: str, byte_order: ByteOrder) -> np.dtype[Any]:
    return np.dtype(name).newbyteorder(byte_order)


def to_array(packed: bytes, dtype: np.dtype[Any]) -> Samples:
    if len(packed) % dtype.itemsize:
        raise BadMessage("bad_samples", f"{len(packed)} bytes are no whole number of {dtype.name} samples")
    return np.frombuffer(packed, dtype).astype(np.float32)


def unpack(packed: bytes, layout: Layout, axis: str = "") -> dict[str, Samples]:
    if layout.dtype is None:
        raise BadMessage("bad_samples", "its samples are text; if that is base64, set format.dtype")
    return _separate(to_array(packed, number_type(layout.dtype, layout.byte_order)), layout.axes or [axis])


def _separate(samples: Samples, axes: list[str]) -> dict[str, Samples]:
    if len(samples) % len(axes):
        raise BadMessage("bad_samples", f"{len(samples)} samples can't be shared among {len(axes)} axes")
    return {axis: np.ascontiguousarray(samples[at :: len(axes)]) for at, axis in enumerate(axes)}


def _from_base64(text: str, layout: Layout) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)[layout.header_bytes :]
    except ValueError:
        raise BadMessage("bad_samples", "its samples are text, but not base64") from None


def _fields(document: Any, places: Mapping[str, str]) -> dict[str, Any]:
    """A missing path is an error, since it may be mistyped; only `rpm` and `parts` may come and go."""
    fields = {}
    for name, path in places.items():
        value = find(document, split_path(path))
        if value is None and name not in ("rpm", "parts"):
            raise BadMessage("bad_field", f"it has no {name} at {path}")
        fields[name] = number(value) if name in ("rate", "rpm", "scale") else value
    return fields
