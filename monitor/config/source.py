"""The keys of a `sensors:` entry that say how its messages are named and decoded."""

import re
from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from models.base.units import MAX_RATE_HZ, MIN_RATE_HZ, UNITS, g_per_unit
from monitor.config.fields import Section
from monitor.config.formats import Closing, Format, Layout, NativeFormat, SparkplugFormat, by_axis
from monitor.config.topics import PLACEHOLDER, Pattern
from monitor.domain.names import SensorId

MAX_NAME_CHARS = 200
BURST_NAMES = ("burst", "part")  # placeholders that tell messages apart, not sensors
_DEFAULT_LAYOUT = re.compile(r"vibration/(?:(?P<machine>[^/{+#]+)|[^/]+)/(?:(?P<bearing>[^/{+#]+)|[^/]+)")
_FAITHFUL_NAME = re.compile(rf"[^\x00-\x1f\x7f-\x9f\\]{{1,{MAX_NAME_CHARS}}}")


def check_name(name: str) -> str:
    """Refuses what an InfluxDB tag would not give back as it was."""
    if not _FAITHFUL_NAME.fullmatch(name):
        rule = f"1 to {MAX_NAME_CHARS} characters, with no backslash or control character"
        raise ValueError(f"the name {name[:60]!r} must be {rule}")
    return name


def entry_name(given: Mapping[str, Any]) -> str:
    """How a message points at an entry, after its place: by its names, or else its topic. May be empty."""
    machine, bearing, topic = (given.get(key) for key in ("machine", "bearing", "topic"))
    names = [machine, bearing] if machine else [topic]
    name = "/".join(name for name in names if isinstance(name, str) and name.isprintable())
    return name and f" ({name[:MAX_NAME_CHARS]})"


class Source(Section):
    topic: str = "vibration/{machine}/{bearing}"
    machine: str | None = None  # each of these three is a name, and may use the topic's placeholders
    bearing: str | None = None
    axis: str | None = None
    format: Format = NativeFormat()
    rate_hz: float | None = Field(None, ge=MIN_RATE_HZ, le=MAX_RATE_HZ)  # for messages that state none
    unit: str | None = None
    scale: float | None = Field(None, gt=0)
    bursts: bool = False
    burst_timeout_s: float = Field(60, gt=0)
    rpm_topic: str | None = None
    rpm_field: str = "rpm"
    rpm_timeout_s: float = Field(600, gt=0)

    @property
    def unit_known(self) -> bool:
        return (
            self.unit != "counts" or self.scale is not None or getattr(self.format, "scale", None) is not None
        )

    @property
    def gain(self) -> float:
        """What turns a message's numbers into g."""
        return (self.scale or 1.0) * (g_per_unit(self.unit or "g") or 1.0)

    def meaning(self, axis: str) -> str:
        """All that decides what an axis's samples stand for. Levels compare only under one meaning."""
        format = self.format
        place = by_axis(getattr(format, "samples", "")).get(axis, "")
        packing = (getattr(format, key, None) or "" for key in ("dtype", "axes", "scale"))
        swapped = "swapped" * (getattr(format, "byte_order", "") == "big")
        unit = f"{self.gain:.6g} g" if self.unit_known else "counts"
        # Stores hold this text, so any change to its form would start a new baseline for every sensor.
        return " ".join(
            map(str, (unit, place, *packing, swapped, getattr(format, "encoding", "") or ""))
        ).strip()

    @property
    def closing(self) -> Closing | None:
        return self.format.closing if isinstance(self.format, Layout) else None

    @property
    def messages_name_axes(self) -> bool:
        in_payload = isinstance(self.format, NativeFormat) or getattr(self.format, "axis", None)
        return bool(in_payload or PLACEHOLDER.search(self.name_templates()[2]))

    def name_templates(self) -> tuple[str, str, str]:
        """For machine, bearing and axis. Spare placeholders join the machine's, to keep sensors apart."""
        names = PLACEHOLDER.findall(self.topic)
        machine, bearing, axis = (
            getattr(self, key) or (f"{{{key}}}" if key in names else self._name_in_topic(key))
            for key in ("machine", "bearing", "axis")
        )
        used = [*PLACEHOLDER.findall(machine + bearing + axis), *BURST_NAMES]
        spare = [f"{{{name}}}" for name in names if name not in used]
        return "/".join(filter(None, [*spare, machine])), bearing, axis

    def _name_in_topic(self, key: str) -> str:
        """In vibration/pump-1/{bearing}, the fixed level is the name that the default topic would give."""
        match = _DEFAULT_LAYOUT.fullmatch(self.topic)
        name = match.groupdict().get(key) if match and not getattr(self.format, key, None) else None
        return name or ""

    @property
    def named_machine(self) -> str:
        """The entry's one machine; empty if a placeholder or the payload helps to name it."""
        machine = self.name_templates()[0]
        return "" if PLACEHOLDER.search(machine) or getattr(self.format, "machine", None) else machine

    def named_sensors(self) -> list[SensorId]:
        """The entry's sensors, or none if a placeholder or the payload helps to name machine or bearing."""
        machine, bearing, axis = self.name_templates()
        stated = {key for key in ("bearing", "axis") if getattr(self.format, key, None)}
        if not self.named_machine or PLACEHOLDER.search(bearing) or "bearing" in stated:
            return []
        if PLACEHOLDER.search(axis):
            return [SensorId(machine, bearing)]
        samples = getattr(self.format, "samples", "")
        listed = [""] if stated else getattr(self.format, "axes", None) or by_axis(samples)
        axes = ("/".join(dict.fromkeys(filter(None, (axis, name)))) for name in listed if name is not None)
        return [SensorId(machine, bearing, name) for name in axes]

    @field_validator("topic", "rpm_topic")
    @classmethod
    def _is_pattern(cls, text: str | None) -> str | None:
        if text is not None:
            Pattern(text)
        return text

    @field_validator("machine", "bearing", "axis")
    @classmethod
    def _is_name(cls, name: str | None) -> str | None:
        return name if name is None else check_name(name)

    @field_validator("unit")
    @classmethod
    def _is_unit(cls, unit: str | None) -> str | None:
        if unit and unit.lower() == "counts":
            return "counts"
        if unit is not None and g_per_unit(unit) is None:
            raise ValueError(f"{unit!r} is not a unit of acceleration; use one of {UNITS}, counts")
        return unit

    @model_validator(mode="after")
    def _names_are_complete(self) -> Self:
        names = {*PLACEHOLDER.findall(self.topic)} - {*BURST_NAMES}
        for key in ("machine", "bearing", "axis", "rpm_topic"):
            if unknown := {*PLACEHOLDER.findall(getattr(self, key) or "")} - names:
                raise ValueError(f"{key} uses {{{unknown.pop()}}}, which topic lacks")
        for key in ("machine", "bearing"):
            if key in names or getattr(self, key) or getattr(self.format, key, None):
                continue
            if not (name := self._name_in_topic(key)):
                raise ValueError(f"nothing names the {key}; put {{{key}}} in topic, or add `{key}: NAME`")
            check_name(name)
        if self.rpm_topic and re.search("[+#]", self.rpm_topic):
            raise ValueError("rpm_topic must name one topic per sensor; use topic's placeholders, not + or #")
        if self.closing and {*Pattern(self.closing.topic).names} != {*names, "burst"}:
            raise ValueError(
                "format.closing.topic must have {burst} and the placeholders that name the sensor"
            )
        return self

    @model_validator(mode="after")
    def _format_is_complete(self) -> Self:
        if isinstance(self.format, NativeFormat):
            return self
        if self.unit is None:
            raise ValueError(
                f"unit is needed with this format; use one of {UNITS}, or counts if it is unknown"
            )
        found = {*self.format.places(), *(self.closing.places() if self.closing else ())}
        if not (self.rate_hz or found & {"rate", "interval"}):
            raise ValueError(
                "the sample rate is unknown; add rate_hz, or say where messages state it in format.rate"
            )
        if isinstance(self.format, SparkplugFormat):
            if not re.fullmatch(r"spBv1\.0/[^/#]+/(NDATA|DDATA/[^/#]+)/[^/#]+", self.topic):
                raise ValueError("topic must be spBv1.0/GROUP/DDATA/NODE/DEVICE or spBv1.0/GROUP/NDATA/NODE")
            return self
        found.update(PLACEHOLDER.findall(self.topic))
        if found & {"burst", "total", "part", "parts"} and not (
            {"burst", "total"} <= found or {"burst", "part", "parts"} <= found
        ):
            raise ValueError("a burst in pieces needs burst with total, or burst with part and parts")
        return self
