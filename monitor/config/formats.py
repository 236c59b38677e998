"""The `format` of a `sensors:` entry: where in a payload each thing is. docs/sensors.md explains the keys."""

from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.fields import Section

Place = TypeVar("Place")
NumberType = Literal[
    "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"
]
ByteOrder = Literal["little", "big"]
TimeUnit = Literal["s", "ms", "us", "ns"]
Signals = str | Annotated[dict[str, str], Field(min_length=1, max_length=16)]  # one place, or one per axis
Wanted = str | float | list[str | float | None]  # a value, or any of several; None allows it to be missing


class Fields(Section, Generic[Place]):
    """Where a message says something about its samples. Each but `interval` is named as in `Message`."""

    rate: Place | None = None
    interval: Place | None = None
    time: Place | None = None
    index: Place | None = None
    rpm: Place | None = None
    scale: Place | None = None
    machine: Place | None = None
    bearing: Place | None = None
    axis: Place | None = None
    burst: Place | None = None
    total: Place | None = None
    part: Place | None = None
    parts: Place | None = None

    def places(self) -> dict[str, Place]:
        return {name: place for name in _PLACES if (place := getattr(self, name)) is not None}

    @model_validator(mode="after")
    def _one_way_to_state_the_rate(self) -> Self:
        if self.rate is not None and self.interval is not None:
            raise ValueError("give only one of rate and interval")
        return self


_PLACES = tuple(Fields.model_fields)


class Closing(Fields[str]):
    """A message on a topic of its own that describes a burst sent in parts."""

    topic: str
    require: dict[str, Wanted] = Field({})
    keep: str | None = None
    skip: str | None = None

    def places(self) -> dict[str, str]:
        return super().places() | ({"keep": self.keep, "skip": self.skip} if self.keep and self.skip else {})

    @model_validator(mode="after")
    def _skipping_can_be_checked(self) -> Self:
        if (self.keep or self.skip) and not (self.keep and self.skip and self.total):
            raise ValueError("give keep, skip and total together")
        return self


class HeaderField(Section):
    offset: int = Field(ge=0)
    dtype: NumberType


class Layout(Section):
    """How samples are written, and how bursts of them are sent in pieces."""

    dtype: NumberType | None = None
    byte_order: ByteOrder = "little"
    header_bytes: int = Field(0, ge=0)
    decimal_comma: bool = False
    axes: list[str | None] = Field([], max_length=16)  # interleaved, in this order; None is left out
    all_axes: list[Literal["index", "total"]] = Field([])  # these count the values of all axes, not rows
    time_unit: TimeUnit = "s"
    interval_unit: TimeUnit = "s"
    countdown: bool = False
    closing: Closing | None = None

    @model_validator(mode="after")
    def _axes_make_sense(self) -> Self:
        names = [axis for axis in self.axes if axis is not None]
        if len(set(names)) < len(names) or (self.axes and not names):
            raise ValueError("axes: give each axis a name of its own")
        if self.all_axes and not self.axes:
            raise ValueError("all_axes is for interleaved axes; name them in axes")
        return self


class NativeFormat(Section):
    type: Literal["native"] = "native"


class DocumentFormat(Fields[str], Layout):
    type: Literal["json", "msgpack", "cbor"]
    samples: Signals
    encoding: Literal["base64", "hex", "bytes"] | None = None  # of packed samples; bytes is a list of them
    require: dict[str, Wanted] = Field({})
    where: dict[str, Wanted] = Field({})

    @model_validator(mode="after")
    def _samples_suit_the_other_keys(self) -> Self:
        if self.axes and not isinstance(self.samples, str):
            raise ValueError("axes is for one interleaved list; leave it out when samples names the axes")
        if self.encoding and not self.dtype:
            raise ValueError("encoding is for packed samples; give their dtype too")
        if self.where and not all("*" in path for path in by_axis(self.samples).values()):
            raise ValueError("where picks the rows at a * in samples; use require to pick whole messages")
        return self


class TextFormat(Layout):
    """Nothing but samples."""

    type: Literal["text"]

    def places(self) -> dict[str, str]:
        return {}


class BinaryFormat(Fields[HeaderField], Layout):
    type: Literal["binary"]
    dtype: NumberType

    @model_validator(mode="after")
    def _fields_lie_in_header(self) -> Self:
        for name, field in self.places().items():
            end = field.offset + int(field.dtype.lstrip("uintfloa")) // 8
            if end > self.header_bytes:
                raise ValueError(f"{name} ends at byte {end}, so header_bytes must be at least that")
        return self


class SparkplugFormat(Section):
    """Places are metrics' names."""

    type: Literal["sparkplug"]
    samples: Signals
    rate: str | None = None
    index: str | None = None
    rpm: str | None = None
    scale: str | None = None
    byte_order: ByteOrder = "little"
    rebirth: bool = True

    def places(self) -> dict[str, str]:
        return {name: metric for name in ("rate", "index", "rpm", "scale") if (metric := getattr(self, name))}


def by_axis(samples: Signals) -> dict[str, str]:
    return {"": samples} if isinstance(samples, str) else samples


def _has_type(given: object) -> object:
    if isinstance(given, Section):
        return given
    if isinstance(given, dict) and (word := str(given.get("type")).lower()) in _TYPES:
        return {**given, "type": word}
    raise ValueError(f"give it a `type`, one of {', '.join(_TYPES)}, as in {{type: json, samples: PATH}}")


_TYPES = ("native", "json", "msgpack", "cbor", "text", "binary", "sparkplug")
Format = Annotated[
    NativeFormat | DocumentFormat | TextFormat | BinaryFormat | SparkplugFormat,
    Field(discriminator="type"),
    BeforeValidator(_has_type),
]
