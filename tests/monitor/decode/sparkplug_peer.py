"""Writes sparkplug_vectors.json with pysparkplug, an encoder independent of our decoder.

pysparkplug needs paho-mqtt 1, so run this in an environment of its own, after `pip install pysparkplug`.
"""

import json
from pathlib import Path

from pysparkplug import DataType, DBirth, DData, Metric, NBirth, NCmd

NOW_MS = 1767225600000


def metric(name, datatype, value, alias=None, at_ms=NOW_MS):
    return Metric(timestamp=at_ms, name=name, datatype=datatype, value=value, alias=alias)


def birth(seq, datatype, aliases):
    return DBirth(
        NOW_MS,
        seq,
        (
            metric("Vibration/Waveform", datatype, [9, 9], aliases[0]),
            metric("Vibration/Rate", DataType.UINT32, 25600, aliases[1]),
            metric("Speed", DataType.INT16, -1797, aliases[2]),
            metric("Note", DataType.STRING, "unrelated", 99),
        ),
    ).encode()


def data(seq, *metrics, types=False):
    return DData(NOW_MS + 5, seq, metrics).encode(include_dtypes=types)


def floats(seq, values):
    return data(seq, metric(None, DataType.FLOAT_ARRAY, values, 1, NOW_MS + seq))


vectors = {
    "node_birth": NBirth(NOW_MS, 0, (metric("bdSeq", DataType.INT64, 0),)).encode(),
    "birth_1": birth(1, DataType.FLOAT_ARRAY, (1, 2, 3)),
    "floats_2": floats(2, [0.5, -1.25, 3.0]),
    "floats_3": floats(3, [1.0, 2.0]),
    "floats_4": floats(4, [4.0]),
    "floats_255": floats(255, [1.0]),
    "floats_0": floats(0, [2.0]),
    "rate_3": data(3, metric(None, DataType.UINT32, 12800, 2)),
    "note_3": data(3, metric(None, DataType.STRING, "other", 99)),
    "null_2": floats(2, None),
    "integer_birth_1": birth(1, DataType.INT16_ARRAY, (3, 1, 2)),
    "integers_2": data(2, metric(None, DataType.INT16_ARRAY, [-32768, 258, 32767], 3)),
    "named_7": data(
        7,
        metric("Vibration/Waveform", DataType.DOUBLE_ARRAY, [0.25, 0.5]),
        metric("Vibration/Rate", DataType.FLOAT, 6400.0),
        types=True,
    ),
    "rebirth": NCmd(
        NOW_MS + 5, (metric("Node Control/Rebirth", DataType.BOOLEAN, True, None, NOW_MS + 5),)
    ).encode(include_dtypes=True),
}
text = json.dumps({name: payload.hex() for name, payload in vectors.items()}, indent=1)
Path(__file__).with_name("sparkplug_vectors.json").write_text(text + "\n")
