"""The InfluxDB schema: events as lines of its protocol. docs/influxdb.md is the contract."""

from functools import lru_cache
from math import isfinite

from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, AlertChange, Health, LateCapture, Prediction
from monitor.domain.names import SensorId
from monitor.domain.opinions import State

SEVERITY: dict[State, int] = {
    "healthy": 0,
    "stopped": 1,
    "unknown": 2,
    "no_data": 3,
    "sensor_fault": 4,
    "warning": 5,
    "alarm": 6,
}
TAG_ESCAPES = str.maketrans({",": r"\,", "=": r"\=", " ": r"\ ", "\n": r"\n", "\r": r"\r", "\t": r"\t"})
REMEMBERED_SENSORS = 1 << 14  # whose escaped tags are kept; more than the default of max_sensors

Fields = dict[str, str | bool | int | float | None]


def severity_of(health: Health) -> int:
    """Orders a fleet worst first. An open alert counts, whatever the state."""
    return max(SEVERITY[health.state], 0 if health.alert == "none" else SEVERITY[health.alert])


def _as_text(unchecked: dict[str, str]) -> str:
    return " | ".join(f"{witness}: {why}" for witness, why in unchecked.items())


def line_of(event: Prediction | Health | LateCapture | AlertChange | Action, gateway: str) -> str:
    """A field keeps one type for ever. One that is None, or a float that is not finite, is left out."""
    tags = _sensor_tags(event.sensor) if event.sensor else _tags(gateway=gateway)
    fields: Fields
    if isinstance(event, Prediction):
        measurement = "bearing_prediction"
        fields = {"label": event.label, "confidence": float(event.confidence), "model": event.model}
        fields |= {"model_digest": event.digest, "windows": event.windows, "skipped": event.skipped}
    elif isinstance(event, LateCapture):
        measurement, fields = "bearing_health", dict(event.indicators)
    elif isinstance(event, Health):
        measurement = "bearing_health"
        fields = {name: float(value) for name, value in event.indicators.items()}
        fields |= {"state": event.state, "element": event.element or "none", "reason": event.reason}
        fields |= {"alert": event.alert, "acknowledged": event.acknowledged, "severity": severity_of(event)}
        fields |= {"sensor_alert": event.sensor_alert, "shelved": event.shelved_until_ns > 0}
        fields |= {"source": event.source, "note": event.note, "unchecked": _as_text(event.unchecked)}
        fields |= {"cause": event.cause or "none", "cause_confidence": event.cause_confidence}
    elif isinstance(event, AlertChange):
        measurement, tags = "bearing_alert", tags + _tags(kind=event.kind)
        fields = {"state": event.state, "element": event.element or "none", "reason": event.reason}
        fields |= {"witness": event.witness or "none", "shelved": event.shelved}
        fields["unchecked"] = _as_text(event.unchecked)
        fields |= {"cause": event.cause or "none", "cause_confidence": event.cause_confidence}
        fields["severity"] = 0 if event.state == "cleared" else SEVERITY[event.state]
    else:
        measurement = "bearing_action"
        fields = {"action": event.action, "user": event.by, "note": event.note}
        fields["until"] = event.until_ns // SECOND_NS
    return f"{measurement}{tags} {_fields(fields)} {event.time_ns}"


def _tags(**tags: str) -> str:
    return "".join(f",{name}={tag.translate(TAG_ESCAPES)}" for name, tag in sorted(tags.items()) if tag)


@lru_cache(REMEMBERED_SENSORS)
def _sensor_tags(sensor: SensorId) -> str:
    return _tags(**sensor._asdict())


def _fields(fields: Fields) -> str:
    """The names are our own, and need no escaping."""
    parts = []
    for name, value in fields.items():
        if isinstance(value, str):
            parts.append(f"{name}={_quoted(value)}")
        elif isinstance(value, float):
            if isfinite(value):
                parts.append(f"{name}={value}")
        elif isinstance(value, bool):
            parts.append(f"{name}={'true' if value else 'false'}")
        elif value is not None:
            parts.append(f"{name}={value}i")
    return ",".join(parts)


def _quoted(text: str) -> str:
    one_line = " ".join(text.splitlines())  # a line break would end the line, even inside quotes
    return '"' + one_line.replace("\\", "\\\\").replace('"', '\\"') + '"'
