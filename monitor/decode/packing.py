"""Packed samples inside a document: as base64, as hex, or as a list of bytes.

Hex is also valid base64, and bytes are also valid samples. So either is refused until the config says which.
"""

import base64
import re
from typing import Any

import numpy as np
import simdjson

from models.base.arrays import Samples
from monitor.config.formats import Layout
from monitor.decode.documents import to_samples
from monitor.decode.message import BadMessage

# Random base64 keeps to 12 such characters once in 8 million times.
# But it writes zeros as AAAA, so capitals count only with a digit among them.
_HEX = re.compile(rb"[0-9a-f]{12,}|(?=[A-F]*\d)[0-9A-F]{12,}")


def to_packed(node: Any, layout: Layout) -> Any:
    """The bytes that a node stands for; or the node, if its samples are not packed."""
    encoding = getattr(layout, "encoding", None)
    kind = node.get("type") if isinstance(node, dict | simdjson.Object) else None
    if isinstance(kind, str) and kind == "Buffer":  # as Node.js writes bytes
        node, encoding = node.get("data"), "bytes"
    if isinstance(node, str) and layout.dtype:
        return _from_text(node, encoding)
    if encoding != "bytes" or isinstance(node, bytes):
        return node
    if not _are_bytes(values := to_samples(node)):
        raise BadMessage("bad_samples", "its list of bytes holds other than whole numbers from 0 to 255")
    return values.astype(np.uint8).tobytes()


def check_not_bytes(samples: Samples, layout: Layout) -> None:
    """Refuses a list that `dtype` would give another meaning."""
    if layout.dtype is None or len(samples) < 2:
        return
    alike_up_to = 0 if layout.header_bytes else {"uint8": 255, "int8": 127}.get(layout.dtype, 0)
    if samples.max() > alike_up_to and _are_bytes(samples):
        raise BadMessage(
            "bad_samples",
            f"its numbers may be the bytes of {layout.dtype} samples; set format.encoding to bytes, "
            "or leave out format.dtype if they are the samples",
        )


def _are_bytes(values: Samples) -> bool:
    return np.array_equal(values, values.astype(np.uint8))


def _from_text(text: str, encoding: str | None) -> bytes:
    letters = text.encode(errors="replace").translate(None, b" \t\r\n")
    if encoding is None and _HEX.fullmatch(letters):
        raise BadMessage("bad_samples", "its samples look like hex; set format.encoding to hex, or to base64")
    try:
        if encoding == "hex":
            return bytes.fromhex(text.removeprefix("0x"))
        return base64.b64decode(letters, validate=True)
    except ValueError:
        raise BadMessage(
            "bad_samples",
            f"its samples are text, but not {'hex' if encoding == 'hex' else 'base64'}; "
            "check format.encoding, or leave out format.dtype for separated numbers",
        ) from None
