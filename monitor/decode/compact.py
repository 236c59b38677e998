"""MessagePack and CBOR, read into the lists and dicts that JSON would give.

One byte of either can stand for an object of over a hundred, and neither library limits how many it builds.
So a large payload's items are counted first. That takes only their sizes, and no knowledge of the nesting.
"""

import io
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.decode.message import MAX_OBJECTS, MAX_SAMPLES, BadMessage
from monitor.decode.signatures import malformed


class _Head(NamedTuple):
    """What an item's first byte says."""

    size: int  # in bytes, leaving out a container's items and a length that is stated separately
    is_object: bool = False  # rather than a number
    length_bytes: int = 0  # that follow, and state how much longer the item is


def parse_msgpack(payload: bytes) -> Any:
    _check_counts(payload, _MSGPACK_HEADS)
    try:
        return msgspec.msgpack.decode(payload)
    except RecursionError:
        raise BadMessage("too_deep", "its MessagePack is nested too deeply") from None
    except (ValueError, OverflowError):
        raise malformed(payload, "MessagePack") from None


def parse_cbor(payload: bytes) -> Any:
    import cbor2

    _check_counts(payload, _CBOR_HEADS)
    file = io.BytesIO(payload)
    try:
        document = cbor2.load(file, semantic_decoders=_Tags())
    except cbor2.CBORDecodeError as error:
        if "nesting depth" in str(error):
            raise BadMessage("too_deep", "its CBOR is nested too deeply") from None
        raise malformed(payload, "CBOR") from None
    if file.read(1):  # what follows the first item would be lost unseen
        raise malformed(payload, "CBOR")
    return document


def _check_counts(payload: bytes, heads: Sequence[_Head]) -> None:
    if len(payload) <= MAX_OBJECTS:
        return
    at = objects = 0
    for _ in range(MAX_SAMPLES):
        size, is_object, length_bytes = heads[payload[at]]
        if is_object:
            size += int.from_bytes(payload[at + 1 : at + 1 + length_bytes])
            if (objects := objects + 1) > MAX_OBJECTS:
                raise BadMessage("too_large", f"it has over {MAX_OBJECTS:,} lists, maps and strings")
        if (at := at + size) >= len(payload):
            return
    raise BadMessage("too_large", f"it has over {MAX_SAMPLES:,} items")


def _msgpack_head(first: int) -> _Head:
    if 0x80 <= first <= 0xBF:  # a short map, list or string
        return _Head(1 + max(0, first - 0xA0), True)
    for start, extra in ((0xC4, 0), (0xC7, 1), (0xD9, 0)):  # bytes; an extension, with its type; a string
        if start <= first < start + 3:
            length_bytes = 1 << first - start
            return _Head(1 + length_bytes + extra, True, length_bytes)
    if 0xCA <= first <= 0xD3:  # floats, then unsigned and signed integers
        return _Head(1 + (1 << first % 4))
    if 0xD4 <= first <= 0xD8:  # an extension of a fixed size
        return _Head(2 + (1 << first - 0xD4), True)
    if 0xDC <= first <= 0xDF:  # a long list or map
        return _Head(5 if first % 2 else 3, True)
    return _Head(1)


def _cbor_head(first: int) -> _Head:
    major, argument = divmod(first, 32)
    following = {24: 1, 25: 2, 26: 4, 27: 8}.get(argument, 0)
    if major in (2, 3):  # bytes and strings
        return _Head(1 + (argument if argument < 24 else following), True, following)
    return _Head(1 + following, major in (4, 5, 6))  # lists, maps and tags


_MSGPACK_HEADS = [_msgpack_head(first) for first in range(256)]
_CBOR_HEADS = [_cbor_head(first) for first in range(256)]

_TRANSPARENT_TAGS = (0, 1, 55799)  # a time as text, a time as a number, and the mark that says "this is CBOR"
_TYPED_ARRAY_TAGS = {  # of RFC 8746
    **dict(enumerate(["u1", ">u2", ">u4", ">u8", "u1", "<u2", "<u4", "<u8"], 64)),
    **dict(enumerate(["i1", ">i2", ">i4", ">i8"], 72)),
    **dict(enumerate(["<i2", "<i4", "<i8", ">f2", ">f4", ">f8"], 77)),
    **dict(enumerate(["<f2", "<f4", "<f8"], 84)),
}


class _Tags(dict[int, Callable[[Any, bool], Any]]):
    """Takes every tag from the library, which would compile patterns and do sums on numbers of any length."""

    def __missing__(self, tag: int) -> Callable[[Any, bool], Any]:
        return partial(_untag, tag)


def _untag(tag: int, value: Any, _immutable: bool) -> Any:
    if tag in _TYPED_ARRAY_TAGS:
        return np.frombuffer(value, _TYPED_ARRAY_TAGS[tag])
    return value if tag in _TRANSPARENT_TAGS else object()  # it is refused only if the config points at it
