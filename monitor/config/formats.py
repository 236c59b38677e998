"""The `format` of a `sensors:` entry: where in a payload each thing is. docs/sensors.md explains the keys."""

from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from monitor.config.fields import Section

Place = TypeVar("Place")
NumberType = Literal[
    "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "float64"
]
ByteOrder = Literal["little", "big"]
Signals = str | Annotated[dict[str, str], Field(min_length=1, max_length=16)]  # one place, or one per axis


class Fields(Section, Generic[Place]):
    """Where a message says something about its samples. Each is named as in `Message`."""

    rate: Place | None = None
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
        return {name: place for name in Fields.model_fields if (place := getattr(self, name)) is not None}


class Closing(Fields[str]):
    """A JSON message on a topic of its own that describes a burst sent in parts."""

    topic: str


class HeaderField(Section):
    offset: int = Field(ge=0)
    dtype: NumberType


class Layout(Section):
    """Packed samples, raw or in base64, and bursts of them sent in numbered parts."""

    dtype: NumberType | None = None
    byte_order: ByteOrder = "little"
    header_bytes: int = Field(0, ge=0)
    axes: list[str] = Field([], max_length=16)  # interleaved, in this order
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    countdown: bool = False
    closing: Closing | None = None

    @model_validator(mode="after")
    def _axes_differ(self) -> Self:
        if len(set(self.axes)) < len(self.axes):
            raise ValueError("axes: give each axis a name of its own")
        return self


class NativeFormat(Section):
    type: Literal["native"] = "native"


class JsonFormat(Fields[str], Layout):
    type: Literal["json"]
    samples: Signals
    require: dict[str, str | float] = Field({})

    @model_validator(mode="after")
    def _one_way_to_name_axes(self) -> Self:
        if self.axes and not isinstance(self.samples, str):
            raise ValueError("axes is for one interleaved list; leave it out when samples names the axes")
        return self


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
    if not isinstance(given, Section) and not (isinstance(given, dict) and given.get("type") in _TYPES):
        raise ValueError(f"give it a `type`, one of {', '.join(_TYPES)}, as in {{type: json, samples: PATH}}")
    return given


_TYPES = ("native", "json", "binary", "sparkplug")
Format = Annotated[
    NativeFormat | JsonFormat | BinaryFormat | SparkplugFormat,
    Field(discriminator="type"),
    BeforeValidator(_has_type),
]
