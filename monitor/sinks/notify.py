"""Notifications: a webhook for changes of level, and a retained MQTT message with each sensor's state."""

import html
import re
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
import urllib3

from monitor.config.fields import address_of
from monitor.config.outputs import NotifyConfig
from monitor.domain.clock import SECOND_NS
from monitor.domain.events import AlertChange, Health, Notice
from monitor.domain.names import SensorId
from monitor.sinks.delivery import TIMEOUT_S, Undelivered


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
    keys = "state", "element", "reason", "alert", "sensor_alert", "acknowledged", "source", "unchecked"
    fields = {key: getattr(health, key) for key in keys} | {"shelved": health.shelved_until_ns > 0}
    return {**health.sensor._asdict(), "time": rfc3339(health.time_ns), **fields}


def state_message(health: Health, gateway: str) -> bytes:
    return msgspec.json.encode(state_of(health) | {"gateway": gateway})


def webhook_line(alert: AlertChange, reminder: bool = False) -> str:
    return msgspec.json.encode(
        {
            "id": f"{alert.kind}/{alert.sensor or ''}/{alert.time_ns}{'/reminder' * reminder}",
            **(alert.sensor or SensorId("", ""))._asdict(),
            "time": rfc3339(alert.time_ns),
            **{
                key: getattr(alert, key)
                for key in ("kind", "state", "element", "witness", "reason", "unchecked")
            },
        }
    ).decode()


class Webhook:
    """Posts once for each machine in a batch. It blocks, so it runs off the main loop."""

    def __init__(self, config: NotifyConfig, gateway: str) -> None:
        assert config.webhook
        url = urlsplit(config.webhook.get_secret_value())
        self._address, self._gateway = address_of(config.webhook), gateway
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        self._headers = {}
        if config.webhook_token:
            self._headers = {"Authorization": f"Bearer {config.webhook_token.get_secret_value()}"}
        elif url.username:
            self._headers = urllib3.make_headers(basic_auth=unquote(f"{url.username}:{url.password or ''}"))
        self._posted: set[str] = set()  # of a batch that failed part of the way through

    def send(self, lines: bytes) -> list[Notice]:
        machines: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for alert in map(msgspec.json.decode, lines.splitlines()):
            if alert["id"] not in self._posted:
                machines[alert["machine"]].append(alert)
        notices = []
        for machine, alerts in machines.items():
            notices += self._post(machine, alerts)
            self._posted.update(alert["id"] for alert in alerts)
        self._posted.clear()
        return notices

    def _post(self, machine: str, alerts: list[dict[str, Any]]) -> list[Notice]:
        names = (str(SensorId(machine, alert["bearing"], alert["axis"])) or "broker" for alert in alerts)
        text = "\n".join(
            f"{alert['state'].upper()} {name}: {alert['reason']}"
            for name, alert in zip(names, alerts, strict=True)
        )
        # Chat tools show `text`, and would read <...> in a sensor's name as a link or a mention.
        body = {
            "text": html.escape(text, quote=False),
            "gateway": self._gateway,
            "machine": machine,
            "alerts": alerts,
        }
        try:
            response = urllib3.request(
                "POST", self._url, json=body, headers=self._headers, timeout=TIMEOUT_S, retries=False
            )
        except (
            urllib3.exceptions.HTTPError,
            OSError,
            ValueError,
        ) as error:  # its text may quote the URL's secret
            raise Undelivered(f"can't reach {self._address}: {type(error).__name__}") from None
        answer = f"{self._address} answers {response.status}"
        if response.status in (413, 422):
            return [Notice("webhook_rejected", machine, answer, len(alerts))]
        if response.status >= 300:
            raise Undelivered(answer, response.headers)
        return []
