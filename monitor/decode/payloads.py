"""Payloads that a config describes: documents with any paths, separated text, and raw binary."""

from collections.abc import Mapping
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np

from models.base.arrays import Samples
from monitor.config.formats import BinaryFormat, ByteOrder, DocumentFormat, Layout, TextFormat, by_axis
from monitor.decode.compact import parse_cbor, parse_msgpack
from monitor.decode.compression import inflate
from monitor.decode.documents import parse, to_float32, to_samples
from monitor.decode.message import MAX_MESSAGE_BYTES, BadMessage, Message, rate_from, speed, to_message
from monitor.decode.packing import check_not_bytes, to_packed
from monitor.decode.paths import Document, number
from monitor.decode.quantities import quantity, unit_of
from monitor.decode.signatures import other_format

_PARSERS = {"json": parse, "msgpack": parse_msgpack, "cbor": parse_cbor}
_MAY_BE_MISSING = ("rpm", "parts", "keep", "skip")  # any other path that finds nothing may be mistyped


def decode_document(format: DocumentFormat, from_topic: Mapping[str, str], payload: bytes) -> Message:
    varying = [*by_axis(format.samples).values(), format.time or "", format.index or ""]
    document = Document(_PARSERS[format.type](inflate(payload)), format.where, varying)
    nodes = {axis: document.find(path) for axis, path in by_axis(format.samples).items()}
    nodes = {axis: node for axis, node in nodes.items() if node is not None}  # an axis may be switched off
    if not nodes:
        raise BadMessage("no_samples", f"it has nothing at {', '.join(by_axis(format.samples).values())}")
    document.require(format.require)
    return _fill(_describe({**from_topic, **_fields(document, format.places())}, format), nodes, format)


def decode_text(format: TextFormat, from_topic: Mapping[str, str], payload: bytes) -> Message:
    payload = inflate(payload)
    try:
        return _fill(_describe({**from_topic}, format), {"": payload.decode(errors="replace")}, format)
    except BadMessage as error:
        raise other_format(payload, "numbers as text") or error from None


def decode_binary(format: BinaryFormat, from_topic: Mapping[str, str], payload: bytes) -> Message:
    if format.header_bytes:  # otherwise it is unpacked with its samples, once a burst's parts are joined
        payload = inflate(payload)
    if len(payload) <= format.header_bytes:
        raise BadMessage(
            "no_samples", f"it has {len(payload)} bytes, and the header takes {format.header_bytes}"
        )
    fields = {
        name: np.frombuffer(payload, number_type(field.dtype, format.byte_order), 1, field.offset).item()
        for name, field in format.places().items()
    }
    return _fill(_describe({**from_topic, **fields}, format), {"": payload}, format)


def decode_closing(layout: Layout, from_topic: Mapping[str, str], payload: bytes) -> Message:
    assert layout.closing
    parser = _PARSERS[layout.type] if isinstance(layout, DocumentFormat) else parse
    document = Document(parser(inflate(payload)))
    document.require(layout.closing.require)
    return _describe({**from_topic, **_fields(document, layout.closing.places())}, layout)


def decode_speed(path: str, payload: bytes) -> float | None:
    """A bare number, or JSON with one at `path`."""
    root = parse(inflate(payload))
    stated = root if isinstance(root, int | float | str) else Document(root).find(path)
    if unit_of(stated) == "hz":
        raise BadMessage(
            "bad_field", "it is in Hz, which may be a drive's output and not the shaft's; send rpm"
        )
    rpm = number(quantity("rpm", stated))
    if type(rpm) not in (int, float):
        raise BadMessage("bad_field", f"it is no number, and has none at {path}; set rpm_field")
    return speed(float(rpm))


def finish_burst(burst: Message, layout: Layout) -> None:
    """Does what had to wait until the pieces were joined, since they may split a sample or a row."""
    if burst.packed:
        burst.signals = _separate(_unpack(burst.packed, layout, MAX_MESSAGE_BYTES), layout)
    elif layout.axes and burst.signals.keys() == {""}:
        burst.signals = _separate(burst.signals[""], layout)
    if layout.closing and layout.closing.skip:
        burst.signals = {axis: _own_rows(samples, burst) for axis, samples in burst.signals.items()}


@cache
def number_type(name: str, byte_order: ByteOrder) -> np.dtype[Any]:
    return np.dtype(name).newbyteorder(byte_order)


def to_array(packed: bytes, dtype: np.dtype[Any], width: int = 1) -> Samples:
    if len(packed) % dtype.itemsize:
        raise BadMessage("bad_samples", f"{len(packed)} bytes are no whole number of {dtype.name} samples")
    return to_float32(np.frombuffer(packed, dtype), width)


def _fields(document: Document, places: Mapping[str, str]) -> dict[str, Any]:
    fields = {}
    for name, path in places.items():
        value = document.first(path)
        if value is None and name not in _MAY_BE_MISSING:
            raise BadMessage("bad_field", f"it has no {name} at {path}")
        if isinstance(value, datetime):  # a timestamp of MessagePack
            value = value.isoformat()
        if name == "interval" and unit_of(value):  # its own unit goes before interval_unit
            fields["rate"] = rate_from(quantity(name, value), "s")
        else:
            fields[name] = number(quantity(name, value)) if name in ("rate", "rpm", "scale") else value
    return fields


def _describe(fields: dict[str, Any], layout: Layout) -> Message:
    """A message with no samples yet."""
    if "interval" in fields:
        fields["rate"] = rate_from(fields.pop("interval"), layout.interval_unit)
    message = to_message(fields, layout.time_unit)
    if not layout.all_axes:
        return message
    width = len(layout.axes)
    if message.burst is not None:  # its pieces stay interleaved, so both must count the values of all axes
        for name in {"index", "total"}.difference(layout.all_axes):
            if (rows := getattr(message, name)) is not None:
                fields[name] = rows * width
        return to_message(fields, layout.time_unit)  # the larger numbers must be within the limits too
    if message.index is not None:
        if message.index % width:
            raise BadMessage("bad_field", f"its index {message.index} lies inside a row of {width} axes")
        message.index //= width
    return message


def _fill(message: Message, nodes: Mapping[str, Any], layout: Layout) -> Message:
    """Adds the samples, which each axis holds as numbers, text or packed bytes."""
    width = len(layout.axes) or 1
    for axis, node in nodes.items():
        node = to_packed(node, layout)
        if isinstance(node, bytes):
            packed = node[layout.header_bytes :]
            if message.part is not None and not axis:
                message.packed = packed
                continue
            samples = _unpack(packed, layout, MAX_MESSAGE_BYTES // len(nodes))
        else:
            samples = to_samples(node, width, layout.decimal_comma)
            if not isinstance(node, np.ndarray):  # a typed array of CBOR says what it holds
                check_not_bytes(samples, layout)
        stays_interleaved = layout.all_axes and message.burst is not None
        message.signals |= {axis: samples} if axis or stays_interleaved else _separate(samples, layout)
    return message


def _unpack(packed: bytes, layout: Layout, limit_bytes: int) -> Samples:
    if layout.dtype is None:
        raise BadMessage("bad_samples", "its samples are packed into bytes; set format.dtype")
    dtype = number_type(layout.dtype, layout.byte_order)
    return to_array(inflate(packed, limit_bytes), dtype, len(layout.axes) or 1)


def _separate(samples: Samples, layout: Layout) -> dict[str, Samples]:
    axes = layout.axes or [""]
    if len(samples) % len(axes):
        raise BadMessage("bad_samples", f"{len(samples)} samples can't be shared among {len(axes)} axes")
    return {
        axis: np.ascontiguousarray(samples[at :: len(axes)])
        for at, axis in enumerate(axes)
        if axis is not None
    }


def _own_rows(samples: Samples, burst: Message) -> Samples:
    """Leaves out another sensor's rows. The stated total proves that the right number is left."""
    if len(samples) != burst.total and burst.keep and burst.skip:
        samples = samples[np.arange(len(samples)) % (burst.keep + burst.skip) < burst.keep]
    if len(samples) != burst.total:
        raise BadMessage(
            "bad_burst", f"it has {len(samples)} rows, not the {burst.total} stated; check keep and skip"
        )
    return samples
