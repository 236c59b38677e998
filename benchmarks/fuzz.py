"""Feeds each decoder damaged messages under a memory cap. Anything but a piece or BadMessage is a failure.

python benchmarks/fuzz.py [--inputs 1000000] [--seed 0] [DECODER...]
python benchmarks/fuzz.py --large    # instead, the costliest messages that we can build
"""

import argparse
import base64
import gzip
import json
import multiprocessing
import random
import re
import resource
import struct
import time
import warnings
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import cbor2
import msgspec
import numpy as np

from monitor.config.loading import load_config
from monitor.config.source import Source
from monitor.decode.intake import Intake
from monitor.decode.message import MAX_MESSAGE_BYTES, MAX_OBJECTS, MAX_SAMPLES, BadMessage
from monitor.decode.native import encode_binary, encode_json
from monitor.domain.signal import Piece

ROOT = Path(__file__).parents[1]
MEMORY_CAP_BYTES = 2**30  # of address space
TOKEN = re.compile(rb'"[^"]*"|[-\d.e]+')
ODD_VALUES = rb"""
    null true NaN -Infinity 0 -1 1 2 3 0.5 1e38 1e39 1e308 1e999 5e-324 4194304 9223372036854775808
    123456789012345678901234567890 "" "nan" "1e999" "\u0000" "\ud800" "a/b" "\u00b2" "AAAA" "12Hz"
    "9999-12-31T23:59:59-23:59" "0001-01-01T00:00+01:00"
    [] {} [[]] [[1],[2,3]] [null,1] ["a",{}] {"1":1} {"0":{"x":[]}}
""".split()
ODD_BYTES = (
    b"\0\0\0\0",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\x80\x7f",
    b"\x80" * 10,
    b"[" * 1100,
    *(bytes([first]) for first in b"\x90\x91\x81\xa1\xc0\xc1\xc4\xd4\xdd\x9f\xbf\xc2\xd8\xf7\xff,;\n "),
)
ODD_LEVELS = (
    "",
    "0",
    "1",
    "2",
    "-1",
    "1e9",
    "9" * 30,
    "a b",
    "\\",
    "\n",
    "軸",
    "x/y",
    "x" * 300,
    "NBIRTH",
    "DDEATH",
)


def decoders():
    """By name: the entries, and good messages to start from."""

    def example(name):
        return load_config(ROOT / f"examples/{name}.yaml").sensors

    def native(encode):
        pieces = [Piece(np.arange(4, dtype=np.float32) / 3, 12000.0, 10**18, at, 1797.0) for at in (0, 4, 8)]
        payloads = [encode(pieces[0]), *(encode(piece, "x", "7", 12) for piece in pieces)]
        return [("vibration/m/b", payload) for payload in payloads]

    def as_json(topic, *documents):
        return [(topic, json.dumps(document).encode()) for document in documents]

    paths = {"rate": "m.fs", "time": "m.t", "index": "m.i", "rpm": "r.0", "scale": "k", "bearing": "id"}
    fields = {"m": {"fs": "6400Hz", "t": "2026-01-01T00:00:00Z", "i": 1}, "r": [990], "k": 2, "id": "b"}
    packed = {"type": "json", "samples": "v", "dtype": "int16", "axes": ["x", "y"]}
    parts = {"burst": "b", "part": "n", "parts": "of"}
    text = base64.b64encode(bytes(range(12))).decode()
    header = {
        name: {"offset": 8 * at, "dtype": "float64"}
        for at, name in enumerate(["rate", "time", "rpm", "scale"])
    }
    header |= {
        name: {"offset": 32 + at, "dtype": "int8"} for at, name in enumerate(["burst", "total", "index"])
    }
    binary = {"type": "binary", "dtype": "float32", "axes": ["x", "y"], "header_bytes": 35, **header}
    rows = {str(row): {"x": 0.1, "y": -0.2, "z": 1} for row in (1, 2, 3)}
    mixed = [{"name": name, "t": 1e9, "x": "0.5", "n": 1} for name in ("acc", "gyro", "acc")]
    by_row = {"type": "json", "samples": {"x": "r.*.x"}, "interval": "dt", "time": "r.*.t"}
    offsets = {"burst": "b", "index": "i", "total": "of", "all_axes": ["index"]}
    woven = {"CHUNK_COUNT": 2, "SENSOR_TYPE": 3, "N_ACC_PER_READ": 1, "N_MAG_PER_READ": 1}
    woven |= {f"ACCELEROMETER_{key}": n for key, n in (("SAMPLE_SIZE", 2), ("RANGE", 8))}
    woven["ACCELEROMETER_CALIBRATED_SAMPLINGRATE"] = 876

    def compact(type, encode, *special):
        stamped = fields | {"m": fields["m"] | {"t": datetime(2026, 1, 1, tzinfo=UTC)}}
        values = [[1.5, -2], [300, None]], bytes(range(12)), "1,2", *special
        by_number = {"type": type, "samples": {"x": "1.*.x"}, "require": {"0": [1, None]}}
        return (
            [
                Source(unit="g", format=packed | paths | {"type": type}),
                Source(topic="rows/{machine}/{bearing}", unit="g", rate_hz=100, format=by_number),
            ],
            [("vibration/m/b", encode(stamped | {"v": value})) for value in values]
            + [("rows/m/b", encode({0: 1, 1: {1: {"x": 1, "name": "a"}, 2: {"x": 0.5, "name": "a"}}}))],
        )

    both_native = native(encode_json) + native(encode_binary)
    vectors = json.loads((ROOT / "tests/monitor/decode/sparkplug_vectors.json").read_text())
    kinds = {name: "DBIRTH" if "birth" in name else "DDATA" for name in vectors}
    return {
        "native-json": ([Source()], native(encode_json)),
        "native-binary": ([Source()], native(encode_binary)),
        "json-paths": (
            [Source(unit="mg", format=packed | paths), *example("ncd")],
            as_json("vibration/m/b", fields | {"v": [[1, 2], [3, 4]]}, fields | {"v": text})
            + as_json("ncd/m", {"mac_address": "0:1", "odr": 3200, "fft_confidence": "100%", "data": rows}),
        ),
        "json-parts": (
            [Source(unit="g", rate_hz=100, format=packed | parts)],
            as_json(
                "vibration/m/b", *({"b": 1, "n": n, "of": 2, "v": v} for n in (0, 1) for v in (text, [1, 2]))
            ),
        ),
        "json-encoded": (
            [
                Source(
                    topic=f"{how}/{{machine}}/{{bearing}}",
                    unit="g",
                    format=packed | paths | {"encoding": how},
                )
                for how in ("hex", "bytes")
            ],
            as_json("hex/m/b", fields | {"v": bytes(range(12)).hex()})
            + as_json("bytes/m/b", fields | {"v": [*range(12)]}),
        ),
        "binary": (
            [Source(unit="g", format=binary)],
            [
                ("vibration/m/b", struct.pack("<4d3b4f", 100, 1e9, 990, 1, 1, 4, at, 1, 2, 3, 4))
                for at in (0, 2)
            ],
        ),
        "binary-parts": (
            example("sensemore"),
            [(f"prod/device/d/measure/1/chunk/{part}", bytes(range(9))) for part in (0, 1)]
            + as_json(
                "prod/gateway/g/device/d/measure/1/done",
                {"STAT": {"CHUNK_COUNT": 2, "CALIBRATED_SAMPLINGRATE": 876}},
            ),
        ),
        "binary-woven": (
            example("sensemore"),
            [(f"lake/device/d/measure/1/chunk/{part}", bytes(range(9))) for part in (0, 1)]
            + as_json("lake/gateway/g/device/d/measure/1/done", {"STAT": woven}),
        ),
        "json-rows": (
            [
                Source(unit="g", format=by_row | {"where": {"name": "acc", "n": [1, None]}}),
                Source(topic="all/{machine}/{bearing}", unit="g", format=by_row),
            ],
            as_json("vibration/m/b", {"dt": 0.001, "r": mixed})
            + as_json("all/m/b", {"dt": 0.001, "r": mixed[::2]}),
        ),
        "json-offsets": (
            [Source(unit="g", rate_hz=100, format=packed | offsets)],
            as_json("vibration/m/b", *({"b": 1, "i": at, "of": 3, "v": [1, 2, 3]} for at in (0, 3))),
        ),
        "gzip": ([Source()], [(topic, gzip.compress(payload, mtime=0)) for topic, payload in both_native]),
        "msgpack": compact("msgpack", msgspec.msgpack.encode),
        "cbor": compact("cbor", cbor2.dumps, cbor2.CBORTag(85, bytes(16)), [cbor2.CBORTag(2, b"\1"), 1]),
        "text": (
            [Source(unit="g", rate_hz=100, format={"type": "text", "axes": [None, "x"]})],
            [("vibration/m/b", text) for text in (b"1,-0.5\r\n2,nan\r\n", b"[1;2e-3;3;4]", b"1 2\t3 ovf")],
        ),
        "sparkplug": (
            example("sparkplug"),
            [(f"spBv1.0/plant/{kinds[name]}/m/b", bytes.fromhex(text)) for name, text in vectors.items()],
        ),
        "speed": (
            [Source(rpm_topic="drive/{machine}")],
            as_json("drive/m", 1480.5, {"rpm": "990 rpm"}) + native(encode_json)[:1],
        ),
    }


def damage(topic, payload, rng):
    if payload.startswith(b"\x1f\x8b") and rng.random() < 0.3:  # its checksum would stop most damage early
        topic, payload = damage(topic, gzip.decompress(payload), rng)
        return topic, gzip.compress(payload, mtime=0)
    for _ in range(rng.choice((1, 1, 1, 2, 4))):
        at, kind = rng.randrange(len(payload) + 1), rng.randrange(9)
        if kind < 3 and (token := TOKEN.search(payload, at)):
            payload = payload[: token.start()] + rng.choice(ODD_VALUES) + payload[token.end() :]
        elif kind < 4:
            payload = payload[:at] + rng.randbytes(1) + payload[at + 1 :]
        elif kind == 4:
            payload = payload[:at] + (odd := rng.choice(ODD_BYTES)) + payload[at + len(odd) :]
        elif kind == 5:
            payload = payload[:at] + payload[rng.randrange(len(payload) + 1) :]  # cuts or repeats a stretch
        elif kind == 6:
            payload = payload[:at] + rng.randbytes(rng.randrange(9))
        else:
            levels = topic.split("/")
            levels[rng.randrange(1, len(levels))] = rng.choice((*ODD_LEVELS, str(rng.randrange(10**5))))
            topic = "/".join(levels)
    return topic, payload


def fuzz(sources, messages, inputs, seed):
    """Counts the outcomes of `inputs` damaged messages, sent among good ones, with a restart now and then."""
    rng, outcomes, saved = random.Random(seed), Counter(), {}
    intake = Intake(sources)
    while (count := outcomes.total()) < inputs:
        good = rng.choice(messages)
        topic, payload = good if rng.random() < 0.1 else damage(*good, rng)
        outcome = "taken"
        try:
            for _, _, piece in intake.receive(topic, payload, count / 100):
                assert piece.samples.dtype == np.float32 and len(piece.samples) and 10 <= piece.rate_hz <= 1e6
                assert not np.isinf(piece.samples).any() and 0 <= (piece.rpm or 0) <= 1e6
        except BadMessage as error:
            outcome = error.reason
        except Exception as error:
            error.add_note(f"on {topic!r}: {payload!r}")
            raise
        if (topic, payload) == good:
            continue
        outcomes[outcome] += 1
        if count % 1000 == 999:
            intake.expire(count / 100)
            intake.outgoing()
            for key, value in intake.unsaved().items():
                saved.pop(key, None) if value is None else saved.update({key: value})
            if count % 250_000 == 999:
                intake = Intake(sources, saved)
    return outcomes


def large_messages():
    """By name: the format, and a function that builds the payload."""
    most = MAX_MESSAGE_BYTES - 16

    def document(type, samples=".", **keys):
        return {"type": type, "samples": samples, **keys}

    def repeated(head, item, count=None):
        count = count or most // len(item)
        return lambda: head + count.to_bytes(4) + item * count

    def listed(item, count=None):
        return lambda: b"[%b%b]" % ((item + b",") * ((count or most // (len(item) + 1)) - 1), item)

    xyz = {"axes": ["x", "y", "z"]}
    rows = {axis: f"*.{axis}" for axis in "xyz"}
    return {
        "gzip of 1 GiB": ({"type": "native"}, lambda: gzip.compress(bytes(2**25)) * 32),
        "gzip members": ({"type": "native"}, lambda: gzip.compress(b"") * (most // 20)),
        "gzip of int8": ({"type": "binary", "dtype": "int8"}, lambda: gzip.compress(bytes(most))),
        "JSON numbers": (document("json", **xyz), listed(b"0")),
        "JSON rows": (document("json", rows), listed(b'{"x":1.5,"y":1.5,"z":1.5}', MAX_OBJECTS - 1)),
        "JSON texts": (document("json"), listed(b'"10"')),
        "MessagePack lists": (document("msgpack"), repeated(b"\xdd", b"\x90")),
        "MessagePack maps": (document("msgpack"), repeated(b"\xdd", b"\x81\0" * 255 + b"\0", 2040)),
        "MessagePack numbers": (document("msgpack"), repeated(b"\xdd", b"\xe0")),
        "MessagePack at the limit": (document("msgpack"), repeated(b"\xdd", b"\xe0", MAX_SAMPLES - 1)),
        "CBOR maps": (document("cbor"), repeated(b"\x9a", b"\xa0")),
        "CBOR tags": (document("cbor"), repeated(b"\x9a", b"\xd8\x55\x40", MAX_OBJECTS // 2 - 1)),
        "CBOR at the limit": (document("cbor"), repeated(b"\x9a", b"\xf9\x3c\0", MAX_SAMPLES - 1)),
        "text, commas": ({"type": "text", **xyz}, lambda: b"0," * (most // 2)),
        "text, spaces": ({"type": "text"}, lambda: b"0 " * (most // 2)),
        "text, lines": ({"type": "text", **xyz}, lambda: b"0\n" * (most // 2)),
        "text, one word": ({"type": "text"}, lambda: b"\xff" * most),
    }


def take_large(name):
    format, build = large_messages()[name]
    intake, payload = Intake([Source(unit="g", rate_hz=10**5, format=format)]), build()
    outcome, began_s = "taken", time.process_time()
    try:
        intake.receive("vibration/m/b", payload, 0)
    except BadMessage as error:
        outcome = error.reason
    print(f"{name}: {outcome}, {time.process_time() - began_s:.2f} s, peak {peak_mb()} MB", flush=True)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="DECODER")
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--large", action="store_true")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    warnings.simplefilter("error")
    if options.large:
        with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:  # each has its own peak
            pool.map(take_large, large_messages(), chunksize=1)
        return
    for name, (sources, messages) in decoders().items():
        if name in options.names or not options.names:
            began_s = time.process_time()
            outcomes = fuzz(sources, messages, options.inputs, options.seed)
            spent_s = time.process_time() - began_s
            print(f"{name}: {outcomes.total():,} inputs, {spent_s:.0f} s, peak {peak_mb()} MB so far")
            print(
                "  " + ", ".join(f"{outcome} {count:,}" for outcome, count in outcomes.most_common()),
                flush=True,
            )


if __name__ == "__main__":
    main()
