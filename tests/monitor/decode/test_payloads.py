import base64
import json
import struct
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
        ({"samples": "v", "rate": "fs"}, {"v": [1], "fs": "3200 rpm"}, "rate is in 'rpm'"),
        ({"samples": "v", "rpm": "n"}, {"v": [1], "n": "80%"}, "rpm is in '%'"),
        ({"samples": "v", "scale": "s"}, {"v": [1], "s": "0.488mg"}, "scale is in 'mg'"),
        ({"samples": "v", "interval": "dt"}, {"v": [1], "dt": "100Hz"}, "interval is in 'Hz'"),
        ({"samples": "."}, [[1, 2], [3, 4]], "name each column in format.axes"),
        ({"samples": ".", "axes": ["x", "y"]}, [[1, 2, 3], [4, 5, 6]], "x: PATH.0"),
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


@pytest.mark.parametrize(
    ("interval", "unit"), [(0.0003125, "s"), ("0.3125", "ms"), (312.5, "us"), (312_500, "ns")]
)
def test_an_interval_stands_for_the_rate(interval, unit):
    intake = configured({"samples": "v", "interval": "dt", "interval_unit": unit}, rate_hz=None)
    assert send(intake, {"v": [1], "dt": interval})["m/b"].rate_hz == 3200


def test_an_interval_in_a_binary_header():
    header = {
        "type": "binary",
        "dtype": "int8",
        "header_bytes": 4,
        "interval": {"offset": 0, "dtype": "float32"},
    }
    assert send(configured(header), struct.pack("<fb", 1 / 3200, 1))["m/b"].rate_hz == 3200


@pytest.mark.parametrize("interval", [0, -1, 312.5, "soon", [1], True])
def test_an_impossible_interval_is_refused(interval):
    with pytest.raises(BadMessage, match="interval"):
        send(configured({"samples": "v", "interval": "dt"}), {"v": [1], "dt": interval})


@given(st.lists(st.sampled_from(["accelerometer", "gyroscope", "location"]), min_size=4))
def test_where_keeps_one_sensors_rows_and_without_it_a_mixture_is_refused(names):
    rows = [{"name": name, "time": at, "values": {"x": at}} for at, name in enumerate(names)]
    format = {"samples": {"x": "payload.*.values.x"}, "time": "payload.*.time"}
    chosen = configured({**format, "where": {"name": "accelerometer"}})
    if own := [at for at, name in enumerate(names) if name == "accelerometer"]:
        piece = send(chosen, {"payload": rows})["m/b/x"]
        assert (piece.samples.tolist(), piece.time_ns) == (own, own[0] * 10**9)
    else:
        with pytest.raises(BadMessage, match="none of its rows"):
            send(chosen, {"payload": rows})
    if len(set(names)) > 1:
        with pytest.raises(BadMessage, match=r"rows differ in name .*format\.where"):
            send(configured(format), {"payload": rows})


def test_where_may_pick_the_one_row_that_holds_a_waveform():
    channels = [{"id": 1, "fs": 10, "data": [20, 21]}, {"id": 2, "fs": 800, "data": [1, 2, 3]}]
    piece = send(configured({"samples": "*.data", "rate": "*.fs", "where": {"id": "2"}}), channels)["m/b"]
    assert (piece.samples.tolist(), piece.rate_hz) == ([1, 2, 3], 800)


INTERLEAVED = {"samples": "v", "axes": ["x", "y", "z"], "index": "at"}


@given(st.sets(st.integers(1, 11)), st.sampled_from([["index"], ["index", "total"]]), st.data())
def test_offsets_that_count_all_axes_may_split_a_bursts_rows(cuts, all_axes, data):
    intake = configured({**INTERLEAVED, "burst": "id", "total": "of", "all_axes": all_axes})
    total = 12 if "total" in all_axes else 4
    for start, end in data.draw(st.permutations([*pairwise([0, *sorted(cuts), 12])])):
        pieces = send(intake, {"id": 1, "of": total, "at": start, "v": [*range(start, end)]})
    assert signals(pieces) == {f"m/b/{axis}": [*range(at, 12, 3)] for at, axis in enumerate("xyz")}


def test_the_limit_on_a_burst_counts_all_axes_when_its_offsets_do():
    intake = configured({**INTERLEAVED, "burst": "id", "total": "of", "all_axes": ["index"]})
    with pytest.raises(BadMessage, match="total"):
        send(intake, {"id": 1, "of": 2**22, "at": 0, "v": [1, 2, 3]})


def test_a_streams_offset_may_count_all_axes():
    intake = configured({**INTERLEAVED, "all_axes": ["index"]})
    assert send(intake, {"at": 300, "v": [1, 2, 3]})["m/b/y"].index == 100
    with pytest.raises(BadMessage, match="inside a row"):
        send(intake, {"at": 301, "v": [1, 2, 3]})


def test_offsets_that_seem_to_count_all_axes_name_the_key():
    intake = configured({**INTERLEAVED, "burst": "id", "total": "of"})
    send(intake, {"id": 1, "of": 2, "at": 0, "v": [1, 2, 3]})
    with pytest.raises(BadMessage, match="all_axes"):
        send(intake, {"id": 1, "of": 2, "at": 3, "v": [4, 5, 6]})


def sensemore_burst(root, rows, **stat):
    """The closing message comes first, and a restart follows it."""
    intake = example("sensemore")
    stat = {"CHUNK_COUNT": 1, "CALIBRATED_SAMPLINGRATE": 800, **stat}
    stat |= {"ACCELEROMETER_CALIBRATED_SAMPLINGRATE": 800, "ACCELEROMETER_RANGE": 8}
    send(intake, {"STAT": stat}, f"{root}/gateway/G/device/D/measure/1/done")
    chunk = np.repeat(np.array(rows, "<i2") * 4096, 3).tobytes()
    pieces = send(example("sensemore", intake.unsaved()), chunk, f"{root}/device/D/measure/1/chunk/0")
    return signals(pieces)["sensemore/D/z"]


def test_sensemore_magnetometer_rows_are_never_read_as_acceleration():
    rows = [1, 2, -7, 3, 4, -7, 5]
    woven = {"SENSOR_TYPE": 3, "ACCELEROMETER_SAMPLE_SIZE": 5, "N_ACC_PER_READ": 2, "N_MAG_PER_READ": 1}
    assert sensemore_burst("lake", rows, **woven) == [1, 2, 3, 4, 5]
    assert sensemore_burst("lake", [1, 2, 3], SENSOR_TYPE=1, ACCELEROMETER_SAMPLE_SIZE=3) == [1, 2, 3]
    for root, change, complaint in [
        ("lake", {"N_MAG_PER_READ": None}, "7 rows, not the 5"),
        ("lake", {"SENSOR_TYPE": 2}, "SENSOR_TYPE is 2"),
        ("prod", {}, "SENSOR_TYPE is 3"),
    ]:
        with pytest.raises(BadMessage, match=complaint):
            sensemore_burst(root, rows, **woven | change)


def test_packed_parts_that_differ_in_scale_are_refused_for_that():
    intake = configured(
        {"samples": "v", "dtype": "int8", "burst": "id", "part": "n", "parts": "of", "scale": "s"}
    )
    send(intake, {"id": 1, "n": 0, "of": 2, "s": 1, "v": "AQ=="})
    with pytest.raises(BadMessage, match="differ in scale"):
        send(intake, {"id": 1, "n": 1, "of": 2, "s": 2, "v": "AQ=="})


def rows_with(key, values, **format):
    rows = [{"name": "acc", key: value, "x": at % 2} for at, value in enumerate(values)]
    return send(configured({"samples": "*.x", **format}), rows)["m/b"].samples


@given(
    st.sampled_from(["Axis", "sensor_id", "sensorType", "ch", "id", "Messstelle"]),
    st.sampled_from([["x", "y", "z"], ["DE", "NDE"], [1, 2], ["0", "1", "2"], [4711, 17]]),
    st.integers(1, 50),
    st.integers(8, 20),
    st.sampled_from([{}, {"name": "acc"}]),
)
def test_rows_that_take_turns_are_refused_under_any_key_until_where_chooses(key, kinds, run, turns, where):
    values = [kind for kind in kinds for _ in range(run)] * turns
    with pytest.raises(BadMessage, match=f"rows differ in {key} "):
        rows_with(key, values, where=where)
    assert len(rows_with(key, values, where={key: kinds[0]})) == run * turns
    assert len(rows_with(key, values, where={key: kinds})) == len(values)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("src", ["a"] * 500 + ["b"] * 500),
        ("src", [*"aababbbaabab"]),
        ("id", [1] * 50 + [2] * 50),
        ("ch", [0, 1, 2, 3] * 9),
        ("tags", [{"axis": "x"}, {"axis": "y"}] * 2),
    ],
)
def test_other_mixtures_of_rows_are_refused(key, values):
    with pytest.raises(BadMessage, match=f"rows differ in {key}"):
        rows_with(key, values)


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("id", range(100)),
        ("id", [at % 256 for at in range(1000)]),
        ("id", [70] * 20 + [71] * 20),
        ("n", [0, 1, 2, 3] * 20),
        ("seq", [0, 1] * 20),
        ("at", [1767225600] * 50 + [1767225601] * 50),
        ("at", ["2026-01-01T00:00:00Z"] * 50 + ["2026-01-01T00:00:01Z"] * 50),
        ("sensorTime", [5] * 50 + [6] * 50),
        ("quality", [192, 0] * 20),
        ("health", ["good", "stale"] * 20),
        ("clipped", [True, False] * 20),
        ("mode", ["idle"] * 30 + ["run"] * 70),
        ("y", [0, 1, 1, 0, -1, 0, 0, 1] * 20),
    ],
)
def test_counters_times_flags_and_readings_are_no_mixture(key, values):
    assert len(rows_with(key, values)) == len(values)


@pytest.mark.parametrize(
    ("name", "texts", "expected"),
    [
        ("rate", ["12.8kHz", "12.8 kS/s", "12800 Hz", "1.28e4", "1.28e4Hz", " 12800 "], (12800, None)),
        ("interval", ["78.125us", "78.125 \u00b5s", "7.8125e-5 s", "0.078125", "7.8125e-2"], (12800, None)),
        ("rpm", ["24.67 Hz", "1480.2rpm", "1480.2 1/min", "1480.2"], (100, 1480.2)),
    ],
)
def test_a_unit_in_text_is_converted(name, texts, expected):
    intake = configured({"samples": "v", name: "n", "interval_unit": "ms"})
    for text in texts:
        piece = send(intake, {"v": [1], "n": text})["m/b"]
        assert (piece.rate_hz, piece.rpm) == expected


def test_a_drives_frequency_is_not_taken_for_the_shafts_speed():
    intake = configured({"samples": "."}, rpm_topic="drive")
    send(intake, {"rpm": "1480 RPM"}, "drive")
    with pytest.raises(BadMessage, match="send rpm"):
        send(intake, {"rpm": "50 Hz"}, "drive")
    assert send(intake, [1])["m/b"].rpm == 1480
