"""The InfluxDB schema: events as lines of its protocol. docs/influxdb.md is the contract."""

from influxdb_client import Point

from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, AlertChange, Health, LateCapture, Prediction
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


def severity_of(health: Health) -> int:
    """Orders a fleet worst first. An open alert counts, whatever the state."""
    return max(SEVERITY[health.state], 0 if health.alert == "none" else SEVERITY[health.alert])


def _as_text(unchecked: dict[str, str]) -> str:
    return " | ".join(f"{witness}: {why}" for witness, why in unchecked.items())


def line_of(event: Prediction | Health | LateCapture | AlertChange | Action, gateway: str) -> str:
    tags = event.sensor._asdict() if event.sensor else {"gateway": gateway}
    fields: dict[str, str | float]
    if isinstance(event, Prediction):
        measurement = "bearing_prediction"
        fields = {"label": event.label, "confidence": event.confidence, "model": event.model}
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
    elif isinstance(event, AlertChange):
        measurement, tags["kind"] = "bearing_alert", event.kind
        fields = {"state": event.state, "element": event.element or "none", "reason": event.reason}
        fields |= {
            "witness": event.witness or "none",
            "shelved": event.shelved,
            "unchecked": _as_text(event.unchecked),
        }
    else:
        measurement = "bearing_action"
        fields = {"action": event.action, "user": event.by, "note": event.note}
        fields["until"] = event.until_ns // SECOND_NS
    point = Point(measurement).time(event.time_ns)
    for name, tag in tags.items():
        point.tag(name, tag)
    for name, value in fields.items():  # a line break would end the line, even inside quotes
        point.field(name, " ".join(value.splitlines()) if isinstance(value, str) else value)
    return str(point.to_line_protocol())
