"""Puts bursts together from their pieces.

- A burst is released only when its pieces fit together with nothing missing; otherwise it is lost whole.
- A piece that contradicts a pending burst of the same id starts a new one: sensors reuse ids.
- The checksums of a finished burst's pieces are kept for an hour, to recognise redeliveries.
- Memory is limited per bearing and in all. When it runs out, the bearings that use most lose bursts first.
- Each pending piece and each finished burst is one saved record, written once.

One thread owns it; time is passed in.
"""

import math
import zlib
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
import numpy as np

from models.base.arrays import Samples
from monitor.decode.message import MAX_MESSAGE_BYTES, MAX_PARTS, MAX_SAMPLES, BadMessage, Message
from monitor.domain.names import SensorId
from monitor.domain.signal import SAME_RATE

MAX_BURSTS_PER_BEARING = 16
MAX_PENDING_BYTES = 384 * 2**20
_OVERHEAD_BYTES = 600  # of the objects around a record
_MAX_UNREPORTED = 50_000
_REMEMBERED_S = 3600.0
_PREFIX = "burst-v1/"


class _Record(msgspec.Struct, array_like=True):
    sensor: SensorId
    burst: str
    timeout_s: float
    fingerprints: list[int]
    piece: Message | None  # with signals as bytes; None once the burst is finished


@dataclass(eq=False)
class _Burst:
    sensor: SensorId
    name: str
    timeout_s: float
    heard_s: float | None  # None after a restart: the wait starts again
    facts: Message = field(default_factory=Message)  # its rate, size and so on, as first stated
    pieces: dict[object, Message] = field(default_factory=dict)  # by position
    fingerprints: set[int] = field(default_factory=set)
    keys: list[str] = field(default_factory=list)
    samples: int = 0
    bytes: int = 0
    finished: bool = False


class Bursts:
    def __init__(self, saved: Mapping[str, bytes], changes: dict[str, bytes | None]) -> None:
        self._changes = changes
        self._bearings: dict[tuple[str, str], list[_Burst]] = {}
        self._bytes = self._serial = 0
        self._due_s = -math.inf  # no burst times out before then
        self._lost: deque[tuple[SensorId, BadMessage]] = deque(maxlen=_MAX_UNREPORTED)
        for key in sorted(key for key in saved if key.startswith(_PREFIX)):
            record = msgspec.msgpack.decode(saved[key], type=_Record)
            self._keep(
                self._pending(record.sensor, record.burst, record.timeout_s), key, record, len(saved[key])
            )
            self._serial = int(key.removeprefix(_PREFIX), 16)

    def add(
        self, sensor: SensorId, piece: Message, countdown: bool, timeout_s: float, now_s: float
    ) -> Message | None:
        """The whole burst, if this piece completes it. A piece with no samples only describes its burst."""
        name = str(piece.burst)
        piece.signals = {axis: samples.tobytes() for axis, samples in piece.signals.items()}
        fingerprint = zlib.crc32(msgspec.msgpack.encode(piece))
        known = self._bearings.get(sensor[:2], ())
        if any(fingerprint in b.fingerprints and (b.sensor, b.name) == (sensor, name) for b in known):
            raise BadMessage("duplicate", f"a piece of burst {name} came again")
        burst = self._pending(sensor, name, timeout_s)
        if difference := _contradiction(burst, piece):
            self._lose(burst, "incomplete_burst", f"a piece with its id {difference}, so it began a new one")
            burst = self._pending(sensor, name, timeout_s)
        self._store(burst, _Record(sensor, name, timeout_s, [fingerprint], piece), now_s)
        try:
            whole = _join(burst, countdown)
        except BadMessage:
            self._remove(burst)
            raise
        if whole:
            self._remove(burst)
            trace = _Record(sensor, name, _REMEMBERED_S, [*burst.fingerprints], None)
            self._store(self._pending(sensor, name, _REMEMBERED_S), trace, now_s)
        self._make_room(sensor)
        return whole

    def expire(self, now_s: float) -> list[tuple[SensorId, BadMessage]]:
        """The bursts lost since the last call."""
        if now_s >= self._due_s:
            self._due_s = math.inf
            for burst in [burst for bursts in self._bearings.values() for burst in bursts]:
                burst.heard_s = now_s if burst.heard_s is None else burst.heard_s
                if now_s - burst.heard_s > burst.timeout_s:
                    self._lose(burst, "incomplete_burst", "the rest did not come in time")
                else:
                    self._due_s = min(self._due_s, max(now_s + 1, burst.heard_s + burst.timeout_s))
        lost = list(self._lost)
        self._lost.clear()
        return lost

    def _pending(self, sensor: SensorId, name: str, timeout_s: float) -> _Burst:
        bursts = self._bearings.setdefault(sensor[:2], [])
        for burst in bursts:
            if burst.name == name and burst.sensor == sensor and not burst.finished:
                return burst
        bursts.append(_Burst(sensor, name, timeout_s, None))
        return bursts[-1]

    def _store(self, burst: _Burst, record: _Record, now_s: float) -> None:
        self._serial += 1
        key = f"{_PREFIX}{self._serial:012x}"
        self._changes[key] = value = msgspec.msgpack.encode(record)
        self._keep(burst, key, record, len(value))
        burst.heard_s = now_s
        self._due_s = min(self._due_s, now_s + burst.timeout_s)

    def _keep(self, burst: _Burst, key: str, record: _Record, size: int) -> None:
        size += _OVERHEAD_BYTES + 64 * len(record.fingerprints)
        self._bytes += size
        burst.bytes += size
        burst.keys.append(key)
        burst.fingerprints.update(record.fingerprints)
        if (piece := record.piece) is None:
            burst.finished = True
            return
        for name in ("rate", "time_ns", "rpm", "scale", "total", "parts", "keep", "skip"):
            if getattr(burst.facts, name) is None:
                setattr(burst.facts, name, getattr(piece, name))
        if piece.signals or piece.packed:
            position = _position(piece)
            burst.pieces[key if position is None else position] = piece
            burst.samples += _length(piece)

    def _remove(self, burst: _Burst) -> None:
        bursts = self._bearings[burst.sensor[:2]]
        bursts.remove(burst)
        if not bursts:
            del self._bearings[burst.sensor[:2]]
        self._bytes -= burst.bytes
        for key in burst.keys:
            if self._changes.pop(key, None) is None:  # a record that was never written needs no deleting
                self._changes[key] = None

    def _lose(self, burst: _Burst, reason: str, cause: str) -> None:
        self._remove(burst)
        if not burst.finished:
            detail = f"burst {burst.name} was dropped with {len(burst.pieces)} pieces: {cause}{_hint(burst)}"
            self._lost.append((burst.sensor, BadMessage(reason, detail)))

    def _make_room(self, sensor: SensorId) -> None:
        own = self._bearings[sensor[:2]]
        if len(own) > MAX_BURSTS_PER_BEARING:
            oldest = next((burst for burst in own[:-1] if burst.finished), own[0])
            self._lose(oldest, "no_room", f"its bearing has {MAX_BURSTS_PER_BEARING} newer ones pending")
        if self._bytes <= MAX_PENDING_BYTES:
            return
        # A tenth of the memory is freed at once, so that the next messages don't each pay for this sort.
        for bursts in sorted(self._bearings.values(), key=lambda bursts: -sum(b.bytes for b in bursts)):
            while bursts and self._bytes > 0.9 * MAX_PENDING_BYTES:
                self._lose(bursts[0], "no_room", "pending bursts have used up their memory")


def _hint(burst: _Burst) -> str:
    if burst.facts.parts or all(len(piece.signals) < 2 for piece in burst.pieces.values()):
        return ""
    return "; if index or total counts all axes, set format.all_axes"


def _position(piece: Message) -> int | None:
    return piece.index if piece.part is None else piece.part


def _length(piece: Message) -> int:
    return len(next(iter(piece.signals.values()), b"")) // 4


def _contradiction(burst: _Burst, piece: Message) -> str:
    """Why the piece can't belong to the burst; empty if it can."""
    facts = burst.facts
    if _position(piece) in burst.pieces:
        return f"repeats position {_position(piece)}"
    for name, tolerance in (("rate", SAME_RATE), ("total", 0), ("parts", 0)):
        known, stated = getattr(facts, name), getattr(piece, name)
        if known and stated and not math.isclose(known, stated, rel_tol=tolerance):
            return f"states {name} {stated:.7g} and not {known:.7g}"
    if facts.total and facts.rate and facts.time_ns is not None and piece.time_ns is not None:
        apart_s = abs(piece.time_ns - facts.time_ns) / 1e9
        if apart_s > 1.2 * facts.total / facts.rate + 1:
            return f"is dated {apart_s:.0f} s apart"
    return ""


def _join(burst: _Burst, countdown: bool) -> Message | None:
    facts = burst.facts
    if burst.bytes > 4 * MAX_MESSAGE_BYTES or len(burst.keys) > MAX_PARTS + 1 or burst.samples > MAX_SAMPLES:
        raise BadMessage("too_large", f"burst {burst.name} is over the limits on size, samples or pieces")
    have, need = (len(burst.pieces), facts.parts) if facts.parts else (burst.samples, facts.total)
    if need is None or have < need:
        return None
    pieces = sorted(
        burst.pieces.values(), key=lambda p: (_position(p) or 0, p.time_ns or 0), reverse=countdown
    )
    if have > need or not all(_follows(before, after) for before, after in pairwise(pieces)):
        raise BadMessage(
            "bad_burst",
            f"the pieces of burst {burst.name} overlap, leave a gap or differ in axes{_hint(burst)}",
        )
    first, scales = pieces[0], [piece.scale or facts.scale for piece in pieces]
    rescale = len(set(scales)) > 1
    if rescale and first.packed:  # such parts may split a sample, so their bytes can't be scaled one by one
        raise BadMessage(
            "bad_burst",
            f"the packed parts of burst {burst.name} differ in scale; place them by index and total",
        )

    def joined(axis: str) -> Samples:
        arrays = [np.frombuffer(piece.signals[axis], np.float32) for piece in pieces]
        if rescale:
            arrays = [array * np.float32(scale) for array, scale in zip(arrays, scales, strict=True)]
        return np.concatenate(arrays)

    return msgspec.structs.replace(
        facts,
        rate=first.rate or facts.rate,
        scale=None if rescale else scales[0],
        machine=first.machine,
        bearing=first.bearing,
        axis=first.axis,
        time_ns=facts.time_ns if first.time_ns is None else first.time_ns,
        packed=b"".join(piece.packed for piece in pieces),
        signals={axis: joined(axis) for axis in first.signals},
    )


def _follows(before: Message, after: Message) -> bool:
    if before.signals.keys() != after.signals.keys():
        return False
    if before.part is not None and after.part is not None:
        return abs(after.part - before.part) == 1
    if before.index is not None and after.index is not None:
        return after.index == before.index + _length(before)
    return _position(before) is None and _position(after) is None
