"""Tells the user what a payload that can't be read seems to be. Nothing is decoded on such a guess."""

import re

from monitor.decode.message import BadMessage

_SEND_GZIP = "send it uncompressed, or as gzip"
# These are long enough that packed samples don't start with them by chance.
ARCHIVES = {
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"\x04\x22\x4d\x18": "LZ4",
    b"\xfd7zXZ\x00": "xz",
    b"PK\x03\x04": "a ZIP archive",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
}
ZLIB = rb"\x78[\x01\x5e\x9c\xda]"
_GUESSES = (
    *((re.escape(start), name, _SEND_GZIP) for start, name in ARCHIVES.items()),
    (ZLIB, "zlib", _SEND_GZIP),
    (rb"\x1f\x8b", "gzip", "compress it only once"),
    (rb"\xff\xfe|\xfe\xff", "UTF-16 text", "send UTF-8"),
    (rb'\s*\{\s*"', "JSON", "set format.type to json"),
    (rb"\s*<[?\w]", "XML", "send one of the formats in docs/sensors.md"),
    # Each of these two is a map whose first key is text.
    (rb"([\x81-\x8f]|\xde..)[\xa1-\xbf\xd9]", "MessagePack", "set format.type to msgpack"),
    (rb"\xd9\xd9\xf7|[\xa1-\xb7\xbf][\x61-\x78]", "CBOR", "set format.type to cbor"),
    (rb"\s*[-+]?[\d.]+([eE][-+]?\d+)?[,;\s]+[-+]?[\d.]", "numbers as text", "set format.type to text"),
)
_LOOKED_AT_BYTES = 64


def malformed(payload: bytes, expected: str) -> BadMessage:
    unknown = BadMessage("malformed", f"it is not {expected}; it starts {payload[:24]!r}")
    return other_format(payload, expected) or unknown


def other_format(payload: bytes, expected: str) -> BadMessage | None:
    for start, name, fix in _GUESSES:
        if name != expected and re.match(start, payload[:_LOOKED_AT_BYTES], re.DOTALL):
            return BadMessage("malformed", f"it is not {expected}, and looks like {name}; {fix}")
    return None
