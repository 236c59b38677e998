"""gzip, MessagePack, CBOR and separated text."""

import base64
import bz2
import gzip
import json
import lzma
import struct
import zlib
from datetime import UTC, datetime

import cbor2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.source import Source
from monitor.decode import compact
from monitor.decode.intake import Intake
from monitor.decode.message import MAX_MESSAGE_BYTES, MAX_OBJECTS, BadMessage
from monitor.decode.native import encode_binary, encode_json
from monitor.domain.signal import Piece

ENCODERS = {"msgpack": msgspec.msgpack.encode, "cbor": cbor2.dumps}
NUMBERS = st.floats(-1e6, 1e6, width=32)
SAMPLES = st.lists(NUMBERS | st.integers(-(2**24), 2**24), min_size=1, max_size=40)
NATIVE = {"rate": 100, "samples": [1, 2]}
TEXT = json.dumps(NATIVE).encode()


def pieces(payload, type="native", **format):
    intake = Intake([Source(unit="g", rate_hz=100, format={"type": type, **format})])
    return {sensor.axis: piece for sensor, _, piece in intake.receive("vibration/m/b", payload, 0)}


def signals(payload, type="native", **format):
    return {axis: piece.samples.tolist() for axis, piece in pieces(payload, type, **format).items()}


def refusal(payload, type="native", **format):
    with pytest.raises(BadMessage) as caught:
        pieces(payload, type, **format)
    return f"{caught.value.reason}: {caught.value}"


@given(SAMPLES, st.integers(0, 200), st.integers(0, 3))
def test_gzip_changes_nothing_in_any_format_however_it_is_split_or_padded(samples, split, padding):
    array = np.array(samples, np.float32)
    for payload, format in [
        (encode_json(Piece(array, 100)), {}),
        (encode_binary(Piece(array, 100)), {}),
        (json.dumps(samples).encode(), {"type": "json", "samples": "."}),
        *((encode(samples), {"type": type, "samples": "."}) for type, encode in ENCODERS.items()),
        (" ".join(map(str, samples)).encode(), {"type": "text"}),
        (array.tobytes(), {"type": "binary", "dtype": "float32"}),
        (b"head" + array.tobytes(), {"type": "binary", "dtype": "float32", "header_bytes": 4}),
    ]:
        packed = gzip.compress(payload[:split]) + gzip.compress(payload[split:]) + bytes(padding)
        assert signals(packed, **format) == {"": samples}


def test_gzip_may_be_inside_base64_or_spread_over_parts():
    packed = gzip.compress(struct.pack("<3h", 1, -2, 3))
    document = json.dumps({"v": base64.b64encode(packed).decode()}).encode()
    assert signals(document, "json", samples="v", dtype="int16") == {"": [1, -2, 3]}
    format = {
        "type": "binary",
        "dtype": "int16",
        "closing": {"topic": "{machine}/{bearing}/{burst}", "parts": "n"},
    }
    intake = Intake(
        [Source(topic="{machine}/{bearing}/{burst}/{part}", unit="g", rate_hz=100, format=format)]
    )
    assert intake.receive("m/b/7/0", packed[:15], 0) == intake.receive("m/b/7/1", packed[15:], 0) == []
    assert intake.receive("m/b/7", b'{"n": 2}', 0)[0][2].samples.tolist() == [1, -2, 3]


def test_samples_that_only_start_like_gzip_are_samples():
    counts = [0x8B1F - 2**16, 8, 900, -77, 1234, 5]
    assert signals(struct.pack("<6h", *counts), "binary", dtype="int16") == {"": counts}


def test_the_limit_on_size_applies_after_unpacking():
    padded = TEXT.ljust(MAX_MESSAGE_BYTES)
    assert signals(gzip.compress(padded, 1)) == {"": [1, 2]}
    assert "too_large: its gzip data unpacks to over" in refusal(gzip.compress(padded + b" ", 1))
    half = base64.b64encode(gzip.compress(bytes(MAX_MESSAGE_BYTES // 2 + 8), 1)).decode()
    axes = {"samples": {"x": "v", "y": "v"}, "dtype": "float64"}
    assert "too_large" in refusal(json.dumps({"v": half}).encode(), "json", **axes)


@pytest.mark.parametrize(
    ("payload", "format", "complaint"),
    [
        (gzip.compress(TEXT)[:-3], {}, "gzip data is cut short"),
        (gzip.compress(TEXT)[:-8] + b"\1" * 8, {}, "gzip data is damaged"),
        (gzip.compress(TEXT) + b"trailer", {}, "gzip data is damaged"),
        (gzip.compress(gzip.compress(TEXT)), {}, "looks like gzip"),
        (zlib.compress(TEXT), {}, "looks like zlib"),
        (bz2.compress(TEXT), {}, "looks like bzip2"),
        (lzma.compress(TEXT), {"type": "binary", "dtype": "int8"}, "looks like xz"),
        (b"\x28\xb5\x2f\xfd\0\0", {"type": "text"}, "looks like Zstandard"),
        (msgspec.msgpack.encode(NATIVE), {}, "not JSON, and looks like MessagePack; set format.type"),
        (msgspec.msgpack.encode(NATIVE), {"type": "cbor", "samples": "samples"}, "looks like MessagePack"),
        (msgspec.msgpack.encode(NATIVE), {"type": "text"}, "looks like MessagePack"),
        (cbor2.dumps(NATIVE), {}, "looks like CBOR"),
        (cbor2.dumps(NATIVE), {"type": "msgpack", "samples": "samples"}, "looks like CBOR"),
        (cbor2.dumps([1]) * 2, {"type": "cbor", "samples": "."}, "not CBOR"),
        (TEXT, {"type": "msgpack", "samples": "samples"}, "not MessagePack, and looks like JSON"),
        (TEXT, {"type": "text"}, "looks like JSON"),
        (TEXT.decode().encode("utf-16"), {}, "looks like UTF-16"),
        (b"<?xml version='1.0'?>", {}, "looks like XML"),
        (b"-0.1,0.2", {}, "looks like numbers as text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_name(payload, format, complaint):
    assert (found := refusal(payload, **format)).startswith("malformed") and complaint in found


@pytest.mark.parametrize("type", ENCODERS)
@given(SAMPLES)
def test_compact_documents_take_the_same_paths_as_json(type, samples):
    samples = [*samples, -1]  # beside a dtype, a list that could be bytes is refused
    document = {
        "head": {"fs": 3200, "at": datetime(2026, 1, 1, tzinfo=UTC)},
        "list": samples,
        "rows": [{"x": sample} for sample in samples],
        "numbered": dict(enumerate(samples, 1)),
        7: np.array(samples, ">f4").tobytes(),
    }
    paths = {"a": "list", "b": "rows.*.x", "c": "numbered.*", "d": "7"}
    layout = {"samples": paths, "rate": "head.fs", "time": "head.at", "dtype": "float32", "byte_order": "big"}
    found = pieces(ENCODERS[type](document), type, **layout)
    assert {axis: (p.samples.tolist(), p.rate_hz, p.time_ns) for axis, p in found.items()} == dict.fromkeys(
        paths, (samples, 3200, 1767225600 * 10**9)
    )


@pytest.mark.parametrize(
    ("tag", "dtype"),
    [(65, ">u2"), (72, "i1"), (73, ">i2"), (77, "<i2"), (81, ">f4"), (84, "<f2"), (86, "<f8")],
)
def test_a_typed_array_of_cbor_needs_no_dtype(tag, dtype):
    document = {"v": cbor2.CBORTag(tag, np.array([1, 100], dtype).tobytes()), "odd": cbor2.CBORTag(35, "(")}
    assert signals(cbor2.dumps(cbor2.CBORTag(55799, document)), "cbor", samples="v") == {"": [1, 100]}


def count(node):
    """Its items, and how many of them are objects."""
    inner = [*node, *node.values()] if isinstance(node, dict) else node if isinstance(node, list) else []
    return sum(map(count, inner), np.array([1, isinstance(node, dict | list | str | bytes)]))


@pytest.mark.parametrize("type", ENCODERS)
@given(
    st.recursive(
        st.none()
        | st.floats()
        | st.builds(lambda bits, sign: sign * 2**bits, st.integers(0, 62), st.sampled_from([1, -1]))
        | st.builds(
            lambda one, n: one * n, st.sampled_from(["a", b"\x90"]), st.sampled_from([0, 23, 31, 300, 70000])
        ),
        lambda inner: st.lists(inner, max_size=30) | st.dictionaries(st.text(max_size=3), inner, max_size=20),
    )
)
def test_the_limits_on_items_and_objects_are_exact(type, document):
    document = [document, 1]
    items, objects = count(document)
    payload = ENCODERS[type](document)
    for max_items, max_objects in (items, objects), (items - 1, objects), (items, objects - 1):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(compact, "MAX_SAMPLES", max_items)
            patch.setattr(compact, "MAX_OBJECTS", max_objects)
            if (max_items, max_objects) == (items, objects):
                assert signals(payload, type, samples="1") == {"": [1]}
            else:
                assert "too_large" in refusal(payload, type, samples="1")


@pytest.mark.parametrize(("type", "nest"), [("msgpack", b"\x91"), ("cbor", b"\x81")])
def test_compact_documents_past_a_limit_are_refused(type, nest):
    assert "too_large" in refusal(ENCODERS[type]([[]] * MAX_OBJECTS), type, samples=".")
    assert "too_deep" in refusal(nest * 100_000 + b"\0", type, samples=".")


@given(
    st.integers(1, 3).flatmap(lambda n: st.lists(st.lists(NUMBERS, min_size=n, max_size=n), min_size=1)),
    st.sampled_from([",", ", ", ";", " ", "\t"]),
    st.sampled_from(["\n", "\r\n", ";", None]),
    st.sampled_from(["{}", "{}\r\n", "[{}]", "\ufeff{}", "{},\0"]),
    st.booleans(),
)
def test_separated_text_gives_its_numbers_bare_or_inside_json(rows, separator, row_end, around, comma):
    comma &= "," not in separator
    text = (row_end or separator).join(separator.join(map(repr, row)) for row in rows)
    text = around.format(text.replace(".", ",") if comma else text)
    layout = {"axes": [*"xyz"[: len(rows[0])]], "decimal_comma": comma}
    expected = dict(zip(layout["axes"], np.transpose(rows).tolist(), strict=True))
    assert signals(text.encode(), "text", **layout) == expected
    assert signals(json.dumps({"v": text}).encode(), "json", samples="v", **layout) == expected


def test_other_ways_to_write_numbers_as_text():
    assert signals(b'{"rate": 100, "samples": "1,2"}') == {"": [1, 2]}
    assert signals(b'[{"x": "1"}, {"x": "2.5"}]', "json", samples="*.x") == {"": [1, 2.5]}
    assert signals(b"10,1,2,\n20,3,4,\n", "text", axes=[None, "x", "y"]) == {"x": [1, 3], "y": [2, 4]}
    np.testing.assert_array_equal(signals(b"1,nan,ovf,-inf,2", "text")[""], [1, np.nan, np.nan, np.nan, 2])
    assert "bad_samples" in refusal(b'["1", "", "2"]', "json", samples=".")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"1,2,3\n4,5,6", "rows of 3 numbers; name each column"),
        (b"1 2 3;4 5 6", "rows of 3 numbers"),
        (b"0,12;0,34", "decimal_comma"),
        (b"0,12\n0,34", "decimal_comma"),
        (b"0,12 0,34", "decimal_comma"),
        (b"1,,2", "not separated numbers"),
        (b"1,2\n3", "not separated numbers"),
        (b"accel\n1\n2", "accel"),
        (b" \r\n", "no_samples"),
    ],
)
def test_text_that_could_be_misread_is_refused(text, complaint):
    assert complaint in refusal(text, "text")


def int16(node, **format):
    return signals(json.dumps({"v": node}).encode(), "json", samples="v", dtype="int16", **format)[""]


@given(st.lists(st.integers(-(2**15), 2**15 - 1), max_size=40))
def test_packed_samples_are_read_rightly_or_refused_by_name_however_they_are_written(counts):
    counts = [*counts, 1, -2, 3]
    packed = np.array(counts, "<i2").tobytes()
    assert int16(counts) == int16({"type": "Buffer", "data": [*packed]}) == counts
    assert int16(base64.b64encode(packed).decode(), encoding="base64") == counts
    for node, encoding in ([*packed], "bytes"), (packed.hex(), "hex"), (packed.hex(" ").upper(), "hex"):
        assert int16(node, encoding=encoding) == counts
        with pytest.raises(BadMessage, match=f"set format.encoding to {encoding}"):
            int16(node)
    with pytest.raises(BadMessage, match="looks like zlib"):
        int16(base64.b64encode(zlib.compress(packed)).decode())
    assert "looks like zlib" in refusal(zlib.compress(packed), "binary", dtype="int16")


def test_what_only_resembles_hex_or_zlib_is_read_as_samples():
    assert int16("A" * 16) == [0] * 6
    assert signals(struct.pack("<4h", 0x0178, 3, -5, 9), "binary", dtype="int16") == {"": [0x0178, 3, -5, 9]}


@pytest.mark.parametrize("node", [[1, 256], [1, -1], [1, 0.5], [1, None]])
def test_a_list_of_bytes_holds_nothing_else(node):
    with pytest.raises(BadMessage, match="0 to 255"):
        int16(node, encoding="bytes")


def test_a_map_whose_type_is_an_array_is_no_buffer():
    document = {"v": {"type": cbor2.CBORTag(64, b"ab")}}
    assert "bad_samples" in refusal(cbor2.dumps(document), "cbor", samples="v")
