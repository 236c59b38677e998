"""A decoded message: the one shape, and the one set of checks, that every format ends in."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ

MAX_MESSAGE_BYTES = 16 * 2**20
MAX_SAMPLES = 2**22  # per axis, in a message or a burst: 80 s at 51.2 kHz
MAX_PARTS = 2**16
MAX_OBJECTS = 2**19  # rows and failed readings become Python objects, of a few hundred bytes each
MAX_RPM = 1e6

_Position = Annotated[int, Meta(ge=0, le=2**62)]
_Count = Annotated[int, Meta(ge=0, le=MAX_SAMPLES)]
_Word = Annotated[str, Meta(max_length=1024)] | int
_NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_YEAR_5000_NS = 10**20


class Message(Struct, gc=False, omit_defaults=True):
    """Stored while a burst is pending. Any change but a new field needs a new version in bursts.py."""

    rate: Annotated[float, Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)] | None = None
    time: int | float | str | None = None  # as sent
    index: _Position | None = None
    rpm: float | None = None
    scale: Annotated[float, Meta(gt=0, le=1e12)] | None = None
    machine: _Word | None = None
    bearing: _Word | None = None
    axis: _Word | None = None
    burst: _Word | None = None
    total: Annotated[int, Meta(ge=1, le=MAX_SAMPLES)] | None = None
    part: _Position | None = None
    parts: Annotated[int, Meta(ge=1, le=MAX_PARTS)] | None = None
    keep: _Count | None = None  # after each `keep` rows of a burst come `skip` rows of something else
    skip: _Count | None = None
    time_ns: int | None = None
    signals: dict[str, Any] = {}  # float32 arrays by axis, not yet scaled
    packed: bytes = b""  # in their place, for a part that may end in the middle of a sample
    after_gap: bool = False


def to_message(fields: Mapping[str, object], time_unit: str = "s") -> Message:
    """Checks what a message says about its samples. Numbers may come as text."""
    try:
        message = msgspec.convert(fields, Message, strict=False)
        if message.time is not None:
            message.time_ns, message.time = _nanoseconds(message.time, _NS_PER_UNIT[time_unit]), None
    except (ValueError, OverflowError) as error:
        raise BadMessage("bad_field", str(error)[:200]) from None
    if message.rpm is not None:
        message.rpm = speed(message.rpm)
    return message


def rate_from(interval: object, unit: str) -> float:
    """To 7 digits, which is all that a float32 holds."""
    try:
        rate_hz = float(f"{1e9 / _NS_PER_UNIT[unit] / msgspec.convert(interval, float, strict=False):.7g}")
    except (ValueError, ZeroDivisionError):
        raise BadMessage("bad_field", "its interval is not a number above 0") from None
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise BadMessage(
            "bad_field",
            f"an interval of {interval!s:.30} {unit} is {rate_hz:g} Hz; check format.interval_unit",
        )
    return rate_hz


def speed(rpm: float) -> float | None:
    """Drives report reverse as negative. An impossible speed becomes None, so that the samples are kept."""
    return abs(rpm) if abs(rpm) <= MAX_RPM else None


def _nanoseconds(time: float | str, ns_per_unit: int) -> int:
    if isinstance(time, str):
        try:
            time = float(time)
        except ValueError:
            moment = datetime.fromisoformat(str(time).upper())
            time, ns_per_unit = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 10**9
    if not abs(time) < _YEAR_5000_NS:
        raise ValueError(f"time {time} is not a time")
    while abs(time) * ns_per_unit >= _YEAR_5000_NS:  # it counts milliseconds, or finer
        ns_per_unit //= 1000
    whole = int(time)
    time_ns = whole * ns_per_unit + round((time - whole) * ns_per_unit)
    # A time too large for 64 bits is wrapped into the 22nd century. Steps between messages stay right,
    # and later checks still see that the sensor's clock is wrong.
    return time_ns if abs(time_ns) < 2**62 else 2**62 + time_ns % 2**61


class BadMessage(Exception):
    """A message that can't be used. `reason` is one of a few fixed words, fit for a metric's label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
