import base64
import json
import struct
from pathlib import Path

import numpy as np
import pytest

from monitor.config.loading import load_config
from monitor.config.source import Source
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage

EXAMPLES = Path(__file__).parents[3] / "examples"


def example(name, saved=None):
    return Intake(load_config(EXAMPLES / f"{name}.yaml").sensors, saved)


def configured(format, **source):
    return Intake([Source(**{"unit": "g", "rate_hz": 100, "format": {"type": "json", **format}, **source})])


def send(intake, payload, topic="vibration/m/b"):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return {str(sensor): piece for sensor, _, piece in intake.receive(topic, payload, 0)}


def signals(pieces):
    return {name: piece.samples.tolist() for name, piece in pieces.items()}


@pytest.mark.parametrize(
    ("format", "payload", "expected"),
    [
        ({"samples": "a.0.b"}, {"a": [{"b": [1, 2]}]}, {"m/b": [1, 2]}),
        ({"samples": "/a.b/c"}, {"a.b": {"c": [1, 2]}}, {"m/b": [1, 2]}),
        ({"samples": "."}, [1, 2], {"m/b": [1, 2]}),
        ({"samples": "."}, 3, {"m/b": [3]}),
        ({"samples": {"x": "x", "y": "y"}}, {"x": [1], "y": [2]}, {"m/b/x": [1], "m/b/y": [2]}),
        ({"samples": {"y": "*.1"}}, [[1, 2], [3, 4]], {"m/b/y": [2, 4]}),
        ({"samples": ".", "axes": ["x", "y"]}, [[1, 2], [3, 4]], {"m/b/x": [1, 3], "m/b/y": [2, 4]}),
        ({"samples": ".", "axes": ["x", "y"]}, [1, 2, 3, 4], {"m/b/x": [1, 3], "m/b/y": [2, 4]}),
        ({"samples": "v", "axis": "a", "scale": "range"}, {"v": [1], "a": 2, "range": "8g"}, {"m/b/2": [8]}),
        (
            {"samples": "v", "require": {"ok": "true", "kind": "raw"}},
            {"v": 1, "ok": True, "kind": "raw"},
            {"m/b": [1]},
        ),
        (
            {"samples": "v", "dtype": "int16", "byte_order": "big", "header_bytes": 1},
            {"v": base64.b64encode(b"\x07\x01\x00\xff\xfe").decode()},
            {"m/b": [256, -2]},
        ),
    ],
)
def test_json_shapes(format, payload, expected):
    assert signals(send(configured(format), payload)) == expected


@pytest.mark.parametrize(
    ("format", "payload", "complaint"),
    [
        ({"samples": "a.b"}, {"a": 1}, "nothing at a.b"),
        ({"samples": "v", "rate": "fs"}, {"v": [1]}, "no rate at fs"),
        ({"samples": "v", "rate": "fs"}, {"v": [1], "fs": "25.6kHz"}, "rate"),
        ({"samples": "v"}, {"v": "AAAA"}, "set format.dtype"),
        ({"samples": "v", "dtype": "int16"}, {"v": "1,2,3"}, "not base64"),
        ({"samples": "v", "dtype": "int16"}, {"v": "AAAA"}, "no whole number"),
        ({"samples": ".", "axes": ["x", "y"]}, [1, 2, 3], "among 2 axes"),
        ({"samples": ".", "axes": ["x", "y"]}, [[1, 2, 3], [4, 5, 6]], "plain list"),
        ({"samples": "*"}, {"1": 1, "3": 2}, "'2' is missing"),
    ],
)
def test_json_that_does_not_fit_says_why(format, payload, complaint):
    with pytest.raises(BadMessage, match=complaint):
        send(configured(format), payload)


@pytest.mark.parametrize(
    ("source", "value", "known"),
    [({"unit": "mg"}, 0.5, True), ({"unit": "counts"}, 500, False), ({"unit": "mg", "scale": 4}, 2, True)],
)
def test_units(source, value, known):
    [(_, source, piece)] = configured({"samples": "."}, **source).receive("vibration/m/b", b"[500]", 0)
    assert (piece.samples[0], source.unit_known) == (pytest.approx(value), known)


def test_binary_header_gives_rate_time_and_speed():
    places = {"rate": (0, "uint16"), "time": (2, "uint32"), "rpm": (6, "float32")}
    header = {name: {"offset": offset, "dtype": dtype} for name, (offset, dtype) in places.items()}
    layout = {
        "type": "binary",
        "dtype": "float32",
        "byte_order": "big",
        "header_bytes": 12,
        "time_unit": "ms",
    }
    piece = send(configured(layout | header), struct.pack(">HIf2x2f", 6400, 1500, 990.5, 1, 2))["m/b"]
    assert (piece.samples.tolist(), piece.rate_hz, piece.time_ns, piece.rpm) == (
        [1, 2],
        6400,
        15 * 10**8,
        990.5,
    )


def test_numbered_json_parts_with_the_count_in_one_of_them():
    intake = configured({"samples": "v", "burst": "id", "part": "n", "parts": "count"})
    assert send(intake, {"id": 7, "n": 2, "v": [3]}) == {}
    assert signals(send(intake, {"id": 7, "n": 1, "count": 2, "v": [1, 2]})) == {"m/b": [1, 2, 3]}


def test_ncd_example_sorts_rows_by_number_and_refuses_spliced_bursts():
    data = {key: {"x": int(key), "z": 1} for key in sorted(map(str, range(1, 13)))}
    burst = {"mac_address": "00:13:a2", "odr": "3200Hz", "fft_confidence": "100.00%", "data": data}
    pieces = send(example("ncd"), burst, "ncd/pump")
    assert signals(pieces) == {"pump/00:13:a2/x": [*range(1, 13)], "pump/00:13:a2/z": [1] * 12}
    assert all(piece.whole_burst and piece.rate_hz == 3200 for piece in pieces.values())
    with pytest.raises(BadMessage, match=r"fft_confidence is 98\.00%"):
        send(example("ncd"), burst | {"fft_confidence": "98.00%"}, "ncd/pump")


@pytest.mark.parametrize("order", [(2, 1, 0, "done"), ("done", 0, 2, 1), (1, 0, "done", 2)])
def test_sensemore_example_joins_chunks_that_split_a_sample(order):
    counts = np.arange(-12, 12, dtype="<i2").reshape(8, 3) * 2048
    chunks = {2: counts.tobytes()[:17], 1: counts.tobytes()[17:34], 0: counts.tobytes()[34:]}
    saved = {}
    for step in order:
        intake = example("sensemore", saved)
        if step == "done":
            done = {"STAT": {"CALIBRATED_SAMPLINGRATE": 13458, "CHUNK_COUNT": 3}}
            pieces = send(intake, done, "prod/gateway/G1/device/CA:B8/measure/77/done")
        else:
            pieces = send(intake, chunks[step], f"prod/device/CA:B8/measure/77/chunk/{step}")
        saved |= intake.unsaved()
        assert bool(pieces) == (step == order[-1])
    assert signals(pieces) == {
        f"sensemore/CA:B8/{axis}": [*range(at - 12, 12, 3)] for at, axis in enumerate("xyz")
    }
    assert {piece.rate_hz for piece in pieces.values()} == {13458}


def test_esp32_example():
    intake = example("esp32")
    piece = send(intake, struct.pack("<I6h", 512, 1, 2, 256, 4, 5, -256), "esp32/fan/de")["fan/de/z"]
    assert (piece.samples.tolist(), piece.index, piece.rate_hz) == (
        pytest.approx([0.9984, -0.9984]),
        512,
        3200,
    )
    assert signals(send(intake, {"x": 0, "y": 0.5, "z": 1, "ts": 9}, "esp32-json/fan/nde"))["fan/nde/y"] == [
        0.5
    ]
