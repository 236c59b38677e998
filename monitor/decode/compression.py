"""gzip, which shows by its first bytes, unpacked no further than the limit on a message's size."""

import re
import zlib

from monitor.decode.message import MAX_MESSAGE_BYTES, MAX_PARTS, BadMessage
from monitor.decode.signatures import ARCHIVES, ZLIB, malformed

# All that RFC 1952 fixes in the ten bytes of the header, so that packed samples aren't taken for it.
_GZIP = rb"\x1f\x8b\x08[\x00-\x1f].{4}[\x00\x02\x04][\x00-\x13\xff]"
_COMPRESSED = re.compile(b"|".join([_GZIP, ZLIB, *map(re.escape, ARCHIVES)]), re.DOTALL)
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_STEP_BYTES = 2**14  # zlib copies the input that it has not used, so it is given little at a time


def inflate(payload: bytes, limit_bytes: int = MAX_MESSAGE_BYTES) -> bytes:
    """The payload unpacked, or as it is if it isn't compressed. Several gzip members are joined."""
    if not _COMPRESSED.match(payload):
        return payload
    if re.match(ZLIB, payload) and not _is_zlib(payload, limit_bytes):
        return payload
    if not payload.startswith(b"\x1f\x8b"):
        raise malformed(payload, "gzip or uncompressed")
    unpacked, at, end = bytearray(), 0, len(payload.rstrip(b"\0"))  # senders may pad it with zeros
    for _ in range(MAX_PARTS):
        member = zlib.decompressobj(_GZIP_WINDOW)
        while not member.eof:
            if not (step := payload[at : at + _STEP_BYTES]):
                raise BadMessage("malformed", "its gzip data is cut short")
            try:
                unpacked += member.decompress(step, limit_bytes + 1 - len(unpacked))
            except zlib.error as error:
                raise BadMessage("malformed", f"its gzip data is damaged ({error})") from None
            if len(unpacked) > limit_bytes:
                raise BadMessage(
                    "too_large", f"its gzip data unpacks to over {limit_bytes:,} bytes; send smaller pieces"
                )
            at += len(step) - len(member.unused_data)
        if at >= end:
            return bytes(unpacked)
    raise BadMessage("too_large", f"its gzip data has over {MAX_PARTS:,} members")


def _is_zlib(payload: bytes, limit_bytes: int) -> bool:
    """Samples may start as zlib does, but they don't go on to a right checksum, or unpack past the limit."""
    stream = zlib.decompressobj()
    try:
        return len(stream.decompress(payload, limit_bytes + 1)) > limit_bytes or stream.eof
    except zlib.error:
        return False
