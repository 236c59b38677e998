"""What notifications hold: each change of level, and a retained MQTT message with each sensor's state."""

import re
from datetime import UTC, datetime
from typing import Any

import msgspec

from monitor.domain.clock import SECOND_NS
from monitor.domain.events import AlertChange, Health
from monitor.domain.names import SensorId
from monitor.domain.opinions import VERDICT_KEYS
from monitor.sinks.policy import Blamed, Refused, Undelivered

TEST_TEXT = "TEST from bearingwatch check: alerts can reach you here. No action is needed."
FAILURES = {400: Refused, 413: Blamed, 422: Blamed}  # by HTTP status; any other says nothing of the message


def rfc3339(time_ns: int) -> str:
    return (
        datetime.fromtimestamp(time_ns / SECOND_NS, UTC)
        .isoformat(timespec="milliseconds")
        .replace("+00:00", "Z")
    )


def topic_of(prefix: str, *names: str) -> str:
    levels = (re.sub("[%/+#]", lambda found: f"%{ord(found[0]):02X}", name) for name in names if name)
    return "/".join([prefix, *levels])


def state_of(health: Health) -> dict[str, Any]:
    keys = *VERDICT_KEYS, "alert", "sensor_alert", "acknowledged", "source"
    fields = {key: getattr(health, key) for key in keys} | {"shelved": health.shelved_until_ns > 0}
    return {**health.sensor._asdict(), "time": rfc3339(health.time_ns), **fields}


def state_message(health: Health, gateway: str) -> bytes:
    return msgspec.json.encode(state_of(health) | {"gateway": gateway})


def notification_of(alert: AlertChange, reminder: bool = False) -> bytes:
    """One of the webhook's `alerts`. It waits in the outbox in this form, for every destination."""
    return msgspec.json.encode(
        {
            "id": f"{alert.kind}/{alert.sensor or ''}/{alert.time_ns}{'/reminder' * reminder}",
            **(alert.sensor or SensorId("", ""))._asdict(),
            "time": rfc3339(alert.time_ns),
            **{key: getattr(alert, key) for key in ("kind", "witness", *VERDICT_KEYS)},
        }
    )


def subject_of(alert: dict[str, Any]) -> str:
    """The level and the sensor of a decoded notification."""
    sensor = SensorId(alert["machine"], alert["bearing"], alert["axis"])
    return f"{alert['state'].upper()} {str(sensor) or 'broker'}"


def failure_of(receiver: str, status: int, retry_after_s: float = 0) -> Undelivered:
    """A receiver's text is never shown, since it may repeat the secret in its URL."""
    return FAILURES.get(status, Undelivered)(f"{receiver} answers {status}", retry_after_s)
