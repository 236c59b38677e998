"""The native message, as JSON and in its binary form. docs/sensors.md is the contract."""

import struct

import msgspec
import numpy as np
import simdjson

from models.base.arrays import Samples
from monitor.decode.compression import inflate
from monitor.decode.documents import parse, to_samples
from monitor.decode.message import BadMessage, Message, to_message
from monitor.domain.signal import Piece

_MAGIC, _VERSION = b"BW", 1
# magic, version, sample type, flags, bytes of axis, bytes of burst; rate, time, index, rpm, scale, total
_HEADER = struct.Struct("<2sBBBBBx dqQffI")
_HAS_TIME, _HAS_INDEX, _HAS_RPM = 1, 2, 4
_SAMPLE_TYPES = (np.dtype("<f4"), np.dtype("<i2"))
_KEYS = frozenset(("rate", "time", "index", "rpm", "axis", "burst", "total"))
_EXACT_EXPONENTS = (-14, 6)  # within these, the powers of ten that round a sample are exact as floats


def decode_native(payload: bytes) -> Message:
    if payload.startswith(_MAGIC):
        return _decode_binary(payload)
    if not payload.startswith(b"{") and (payload := inflate(payload)).startswith(_MAGIC):
        return _decode_binary(payload)
    document = parse(payload)
    samples = document.get("samples") if isinstance(document, simdjson.Object) else None
    if not isinstance(samples, (simdjson.Array, str)):
        raise BadMessage("no_samples", "it has no list `samples`; give other payloads a `format`")
    message = to_message({key: document[key] for key in _KEYS.intersection(document)})
    message.signals = {"": to_samples(samples)}
    return message


def _decode_binary(payload: bytes) -> Message:
    if len(payload) < _HEADER.size:
        raise BadMessage("malformed", f"its {len(payload)} bytes are fewer than the header's {_HEADER.size}")
    header = _HEADER.unpack_from(payload)
    _, version, sample_type, flags, axis_bytes, burst_bytes, rate, time_ns, index, rpm, scale, total = header
    if version != _VERSION:
        raise BadMessage("malformed", f"it is binary version {version}, and only {_VERSION} is known")
    burst_at = _HEADER.size + axis_bytes
    try:
        fields = {
            "rate": rate or None,
            "time_ns": time_ns if flags & _HAS_TIME else None,
            "index": index if flags & _HAS_INDEX else None,
            "rpm": rpm if flags & _HAS_RPM else None,
            "scale": scale,
            "axis": payload[_HEADER.size : burst_at].decode(),
            "burst": payload[burst_at : burst_at + burst_bytes].decode() or None,
            "total": total or None,
        }
        samples = np.frombuffer(payload, _SAMPLE_TYPES[sample_type], -1, burst_at + burst_bytes)
    except (ValueError, IndexError):
        raise BadMessage("malformed", "its length, sample type or names don't fit its header") from None
    message = to_message(fields)
    message.signals = {"": samples.astype(np.float32)}
    return message


def encode_json(piece: Piece, axis: str = "", burst: str = "", total: int = 0) -> bytes:
    fields = {
        "time": None if piece.time_ns is None else piece.time_ns / 1e9,
        "rate": piece.rate_hz,
        "index": piece.index,
        "rpm": piece.rpm,
        "axis": axis or None,
        "burst": burst or None,
        "total": total or None,
        "samples": short_decimals(piece.samples),
    }
    present = {key: value for key, value in fields.items() if value is not None}
    return msgspec.json.encode(present, enc_hook=float)  # the hook is for NumPy's scalars


@np.errstate(all="ignore")
def short_decimals(samples: Samples) -> list[float]:
    """Floats that read back as the same float32, and print in at most 9 digits instead of 17."""
    exact = samples.astype(np.float32, copy=False)
    values = exact.astype(np.float64)
    first_digit = np.clip(np.floor(np.log10(abs(values))), *_EXACT_EXPONENTS)
    scale, shortest = 10 ** (8 - first_digit), values
    for _digits in (9, 8, 7):  # 9 always suffice; at 7, trailing zeros take care of anything shorter
        rounded = np.rint(values * scale) / scale
        shortest = np.where(rounded.astype(np.float32) == exact, rounded, shortest)
        scale /= 10
    decimals: list[float] = shortest.tolist()
    return decimals


def encode_binary(piece: Piece, axis: str = "", burst: str = "", total: int = 0) -> bytes:
    time_ns, index, rpm = piece.time_ns, piece.index, piece.rpm
    flags = (
        _HAS_TIME * (time_ns is not None) | _HAS_INDEX * (index is not None) | _HAS_RPM * (rpm is not None)
    )
    names = axis.encode(), burst.encode()
    numbers = piece.rate_hz, time_ns or 0, index or 0, rpm or 0, 1, total
    header = _HEADER.pack(_MAGIC, _VERSION, 0, flags, *map(len, names), *numbers)
    return b"".join((header, *names, piece.samples.astype(_SAMPLE_TYPES[0], copy=False).tobytes()))
