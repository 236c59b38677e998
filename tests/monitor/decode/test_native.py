import json
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.source import Source
from monitor.decode.intake import Intake
from monitor.decode.message import MAX_MESSAGE_BYTES, BadMessage
from monitor.decode.native import encode_binary, encode_json
from monitor.domain.names import SensorId
from monitor.domain.signal import Piece

TOPIC = "vibration/pump/de"


def decode(payload, **source):
    payload = json.dumps(payload).encode() if isinstance(payload, dict) else payload
    [(_, _, piece)] = Intake([Source(**source)]).receive(TOPIC, payload, 0)
    return piece


@pytest.mark.parametrize("encode", [encode_json, encode_binary])
@given(
    samples=st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=50),
    time_ms=st.none() | st.integers(0, 2 * 10**12),
    index=st.none() | st.integers(0, 2**53),
    rpm=st.sampled_from([None, 0.0, 1796.5]),
    axis=st.sampled_from(["", "x", "轴"]),
)
def test_both_forms_carry_the_same(encode, samples, time_ms, index, rpm, axis):
    sent = Piece(np.array(samples, np.float32), 25600.5, time_ms and time_ms * 10**6, index, rpm)
    [(sensor, _, piece)] = Intake([Source()]).receive(TOPIC, encode(sent, axis), 0)
    assert sensor == SensorId("pump", "de", axis)
    assert (piece.samples.tolist(), piece.samples.dtype) == (samples, np.float32)
    assert (piece.rate_hz, piece.index, piece.rpm) == (25600.5, index, rpm)
    assert (
        piece.time_ns is None if time_ms is None else abs(piece.time_ns - sent.time_ns) < 500
    )  # a double's step


def test_json_is_written_without_spare_digits():
    samples = np.array([0.012, -3.4, 0, 1 / 3, 1.2345e-7, 123456.7, np.nan], np.float32)
    assert encode_json(Piece(samples, np.float64(100))) == (
        b'{"rate":100.0,"samples":[0.012,-3.4,0.0,0.33333334,1.2345e-7,123456.7,null]}'
    )


def test_binary_layout_is_the_documented_one():
    header = b"BW\x01\x01\x03\x00\x00\x00" + struct.pack("<dqQffI", 3200, 5 * 10**9, 7, 0, 0.5, 0)
    piece = decode(header + struct.pack("<2h", -2, 6))
    assert (piece.samples.tolist(), piece.rate_hz, piece.time_ns, piece.index) == (
        [-1, 3],
        3200,
        5 * 10**9,
        7,
    )


@pytest.mark.parametrize(
    "time",
    [
        1767225600.5,
        "1767225600.5",
        1767225600500,
        1767225600500000000,
        "2026-01-01T00:00:00.5Z",
        "2026-01-01T01:00:00.500+01:00",
    ],
)
def test_ways_to_write_a_time(time):
    assert decode({"time": time, "rate": 100, "samples": [1]}).time_ns == 1767225600_500_000_000


@pytest.mark.parametrize("word", ["NaN", "nan", "-Infinity", "inf", "null", '"NaN"', "1e39"])
def test_failed_readings_become_nan(word):
    samples = decode(b'{"rate": 100, "samples": [1, %s, 2]}' % word.encode()).samples
    np.testing.assert_array_equal(samples, [1, np.nan, 2])


def test_binary_infinity_becomes_nan():
    assert np.isnan(decode(encode_binary(Piece(np.array([np.inf], np.float32), 100))).samples).all()


def test_loose_but_clear_messages_are_taken():
    piece = decode(b'\xef\xbb\xbf{"rate": "100", "index": 4.0, "rpm": NaN, "temp": [1], "samples": [1]}\0')
    assert (piece.rate_hz, piece.index, piece.rpm) == (100, 4, None)


def test_rate_and_unit_may_come_from_the_config():
    piece = decode({"samples": [9.80665]}, rate_hz=500, unit="m/s²", bursts=True)
    assert (piece.samples.tolist(), piece.rate_hz, piece.whole_burst) == (pytest.approx([1]), 500, True)


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"", "malformed"),
        (b"\xff\xfe", "malformed"),
        (b"BW\x01", "malformed"),
        (b"BW\x02" + bytes(45), "malformed"),
        (encode_binary(Piece(np.ones(2, np.float32), 100))[:-1], "malformed"),
        (b"[1, 2]", "no_samples"),
        (b"[" * 5000 + b"]" * 5000, "too_deep"),
        (b"[" + b"[]," * 2**19 + b"0]", "too_large"),
        (b" " * (MAX_MESSAGE_BYTES + 1), "too_large"),
        ({"rate": 100, "samples": []}, "no_samples"),
        ({"rate": 100, "samples": [[1, 2, 3], [4, 5, 6]]}, "bad_samples"),
        ({"rate": 100, "samples": [1, "2"]}, "bad_samples"),
        ({"rate": 100, "samples": [True]}, "bad_samples"),
        ({"samples": [1]}, "bad_field"),
        ({"rate": 0, "samples": [1]}, "bad_field"),
        ({"rate": 1e9, "samples": [1]}, "bad_field"),
        ({"rate": 100, "index": -1, "samples": [1]}, "bad_field"),
        ({"rate": 100, "time": "noon", "samples": [1]}, "bad_field"),
        ({"rate": 100, "time": 1e300, "samples": [1]}, "bad_field"),
        ({"rate": 100, "burst": 1, "samples": [1]}, "bad_field"),
        ({"rate": 100, "burst": 1, "total": 10**9, "samples": [1]}, "bad_field"),
        ({"rate": 100, "axis": "a\nb", "samples": [1]}, "bad_name"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_bad_messages_say_why(payload, reason):
    with pytest.raises(BadMessage) as caught:
        decode(payload)
    assert caught.value.reason == reason
