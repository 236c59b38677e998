"""Sparkplug B 3.0, as a host that listens.

- Data may carry only an alias and no type, so births are kept, and saved for a restart.
- A metric is sent only when it changes, so the last value of a rate, speed or scale holds.
- `seq` runs over all of a node's messages. A break in it may have cost any device samples, or a birth.
- A birth's waveform is an old reading, and is never a signal.

One thread owns it; time is passed in.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from models.base.arrays import Samples
from monitor.config.formats import ByteOrder, SparkplugFormat, by_axis
from monitor.decode.compression import inflate
from monitor.decode.message import BadMessage, Message, to_message
from monitor.decode.payloads import number_type, to_array
from monitor.decode.signatures import malformed

MAX_DEVICES = 20_000
MAX_METRICS = 100_000  # in a message
_REBIRTH_EVERY_S = 30.0
_PREFIX = "sparkplug-v1/"
_INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
_ARRAY_TYPES = dict(enumerate((*_INTEGERS, "float32", "float64"), 22))
_SIGNED_BITS = {1: 8, 2: 16, 3: 32, 4: 64}
_BOOLEAN = 11


def _message_classes() -> Any:
    """The fields of the specification's schema that we use; protobuf skips the others."""
    kinds = descriptor_pb2.FieldDescriptorProto
    schema = descriptor_pb2.FileDescriptorProto(name="sparkplug.proto")
    metric = schema.message_type.add(name="Metric")
    payload = schema.message_type.add(name="Payload")
    for owner, name, number, kind in (
        (payload, "timestamp", 1, kinds.TYPE_UINT64),
        (payload, "seq", 3, kinds.TYPE_UINT64),
        (metric, "name", 1, kinds.TYPE_BYTES),
        (metric, "alias", 2, kinds.TYPE_UINT64),
        (metric, "timestamp", 3, kinds.TYPE_UINT64),
        (metric, "datatype", 4, kinds.TYPE_UINT32),
        (metric, "int_value", 10, kinds.TYPE_UINT32),
        (metric, "long_value", 11, kinds.TYPE_UINT64),
        (metric, "float_value", 12, kinds.TYPE_FLOAT),
        (metric, "double_value", 13, kinds.TYPE_DOUBLE),
        (metric, "boolean_value", 14, kinds.TYPE_BOOL),
        (metric, "bytes_value", 16, kinds.TYPE_BYTES),
    ):
        owner.field.add(name=name, number=number, type=kind, label=kinds.LABEL_OPTIONAL)
    # Metrics are left as bytes, so that their number can be checked before they are parsed.
    payload.field.add(name="metrics", number=2, type=kinds.TYPE_BYTES, label=kinds.LABEL_REPEATED)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return [
        message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in ("Payload", "Metric")
    ]


_Payload, _Metric = _message_classes()


class _Device(msgspec.Struct):
    """What a birth said of the metrics that the config names. A node's own metrics make a device too."""

    aliases: dict[int, bytes] = {}
    types: dict[bytes, int] = {}
    values: dict[bytes, float | None] = {}
    wanted: set[bytes] = set()  # the config's names at the time


@dataclass
class _Node:
    seq: int | None = None
    breaks: int = 0
    in_doubt: bool = False  # a birth may have been missed
    asked_s: float = -np.inf

    def follow(self, body: Any, reborn: bool) -> None:
        broken = body.HasField("seq") and (self.seq is None or body.seq != (self.seq + 1) % 256)
        self.seq = body.seq
        self.breaks += broken or reborn
        self.in_doubt = (self.in_doubt or broken) and not reborn


class Host:
    def __init__(self, saved: Mapping[str, bytes], changes: dict[str, bytes | None]) -> None:
        self.outgoing: list[tuple[str, bytes]] = []
        self._changes = changes
        self._nodes: dict[str, _Node] = {}
        self._breaks_seen: dict[str, dict[bytes, int]] = {}  # by device and metric
        self._devices = {
            key: msgspec.msgpack.decode(value, type=_Device)
            for key, value in saved.items()
            if key.startswith(_PREFIX)
        }

    def receive(
        self, topic: str, payload: bytes, formats: list[SparkplugFormat], now_s: float
    ) -> list[tuple[int, Message]]:
        """Messages, each with the place in `formats` of the first that names its metric."""
        _, group, kind, node_name, *device_name = topic.split("/")
        if kind not in ("NBIRTH", "DBIRTH", "NDATA", "DDATA", "DDEATH"):
            return []  # commands and NDEATH carry no `seq`; a dead node's sensors show as silent
        body, metrics = _parse(inflate(payload))
        node_key = f"{_PREFIX}{group}/{node_name}/"
        key = node_key + "/".join(device_name)
        _check_room(self._nodes, node_key)
        node = self._nodes.setdefault(node_key, _Node())
        node.follow(body, reborn=kind == "NBIRTH")
        if kind in ("NBIRTH", "DDEATH"):  # the next birth may give the same aliases to other metrics
            for ended in [
                other
                for other in self._devices
                if other == key or (kind == "NBIRTH" and other.startswith(key))
            ]:
                del self._devices[ended]
                self._breaks_seen.pop(ended, None)
                self._changes[ended] = None
        if not formats or kind == "DDEATH":
            return []

        _check_room(self._devices, key)
        wanted = {
            name.encode() for f in formats for name in (*by_axis(f.samples).values(), *f.places().values())
        }
        if kind.endswith("BIRTH"):
            aliases = {
                metric.alias: metric.name
                for metric in metrics
                if metric.HasField("alias") and metric.name in wanted
            }
            self._learn(key, _Device(aliases, wanted=wanted), metrics, wanted)
            self._breaks_seen.pop(key, None)
            return []
        device = self._devices.get(key, _Device())
        unborn = device.wanted != wanted
        if (node.in_doubt or unborn) and formats[0].rebirth and now_s - node.asked_s >= _REBIRTH_EVERY_S:
            node.asked_s, node.in_doubt = now_s, False
            self.outgoing.append((f"spBv1.0/{group}/NCMD/{node_name}", _rebirth_request(body.timestamp)))
        if unborn and not all(metric.name and metric.datatype for metric in metrics):
            raise BadMessage("no_birth", "its metrics can't be read until the node sends its birth again")
        self._learn(key, device, metrics, wanted)
        return self._signals(key, node, body.timestamp, metrics, formats)

    def _learn(self, key: str, device: _Device, metrics: Iterable[Any], wanted: set[bytes]) -> None:
        """Names and types the metrics in place, and keeps what later messages may leave out."""
        before = msgspec.msgpack.encode(self._devices.get(key))
        for metric in metrics:
            if not metric.name and metric.HasField("alias"):
                metric.name = device.aliases.get(metric.alias, b"")
            if metric.name in wanted:
                metric.datatype = device.types[metric.name] = metric.datatype or device.types.get(
                    metric.name, 0
                )
                device.values[metric.name] = _scalar(metric)
        self._devices[key] = device
        if (after := msgspec.msgpack.encode(device)) != before:
            self._changes[key] = after

    def _signals(
        self, key: str, node: _Node, sent_ms: int, metrics: list[Any], formats: list[SparkplugFormat]
    ) -> list[tuple[int, Message]]:
        values, breaks_seen = self._devices[key].values, self._breaks_seen.setdefault(key, {})
        owners = {
            name.encode(): (at, axis)
            for at, format in reversed(list(enumerate(formats)))
            for axis, name in by_axis(format.samples).items()
        }
        messages = []
        for metric in (metric for metric in metrics if metric.name in owners):
            at, axis = owners[metric.name]
            fields = {field: values.get(name.encode()) for field, name in formats[at].places().items()}
            if formats[at].scale and fields["scale"] is None:
                raise BadMessage("bad_field", f"the device has not reported {formats[at].scale}")
            message = to_message({**fields, "time": metric.timestamp or sent_ms or None}, "ms")
            message.signals = {axis: _samples(metric, formats[at].byte_order)}
            message.after_gap = message.index is None and breaks_seen.get(metric.name) != node.breaks
            messages.append((at, message))
            breaks_seen[metric.name] = node.breaks
        return messages


def _check_room(known: Mapping[str, object], key: str) -> None:
    if key not in known and len(known) >= MAX_DEVICES:
        raise BadMessage("no_room", f"there are already {MAX_DEVICES:,} Sparkplug nodes or devices")


def _parse(payload: bytes) -> tuple[Any, list[Any]]:
    try:
        body = _Payload.FromString(payload)
        if len(body.metrics) > MAX_METRICS:
            raise BadMessage("too_large", f"it has over {MAX_METRICS:,} metrics")
        return body, [_Metric.FromString(metric) for metric in body.metrics]
    except DecodeError:
        raise malformed(payload, "a Sparkplug B payload") from None


def _scalar(metric: Any) -> float | None:
    for field in ("double_value", "float_value", "long_value", "int_value"):
        if metric.HasField(field):
            value = getattr(metric, field)
            if (bits := _SIGNED_BITS.get(metric.datatype)) and isinstance(value, int):  # two's complement
                value = (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
            return float(value)
    return None


def _samples(metric: Any, byte_order: ByteOrder) -> Samples:
    if not metric.HasField("bytes_value"):
        return np.array([_scalar(metric)], np.float32)  # one sample, or NaN for a null
    if metric.datatype not in _ARRAY_TYPES:
        raise BadMessage(
            "bad_samples", f"{metric.name.decode()} has type {metric.datatype}, not an array of numbers"
        )
    return to_array(metric.bytes_value, number_type(_ARRAY_TYPES[metric.datatype], byte_order))


def _rebirth_request(timestamp_ms: int) -> bytes:
    metric = _Metric(
        name=b"Node Control/Rebirth", timestamp=timestamp_ms, datatype=_BOOLEAN, boolean_value=True
    )
    return bytes(_Payload(timestamp=timestamp_ms, metrics=[metric.SerializeToString()]).SerializeToString())
