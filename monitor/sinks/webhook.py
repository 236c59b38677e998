"""Posts one machine's alerts as JSON, for programs. docs/alerts.md is the contract."""

import html
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from pydantic import SecretStr
from urllib3 import make_headers

from monitor.domain.events import Notice
from monitor.sinks.http import Endpoint
from monitor.sinks.notify import TEST_TEXT, failure_of, subject_of


class Webhook:
    def __init__(self, url: SecretStr, token: SecretStr | None, gateway: str) -> None:
        parts = urlsplit(url.get_secret_value())
        self._endpoint, self._gateway = Endpoint(url), gateway
        self._target = parts.path + f"?{parts.query}" * bool(parts.query)
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        elif parts.username:
            login = unquote(f"{parts.username}:{parts.password or ''}")
            self._headers |= make_headers(basic_auth=login, basic_auth_encoding="utf-8")

    def send(self, lines: list[bytes]) -> list[Notice]:
        alerts = [msgspec.json.decode(line) for line in lines]
        text = "\n".join(f"{subject_of(alert)}: {alert['reason']}" for alert in alerts)
        self._post(text, alerts[0]["machine"], alerts)
        return []

    def probe(self) -> str:
        self._endpoint.reach()  # any request, even a HEAD, sets off some receivers
        return f"{self._endpoint.address} takes a connection; --send-test tries the rest"

    def send_test(self) -> str:
        self._post(TEST_TEXT, "", [])
        return f"{self._endpoint.address} took a test message"

    def _post(self, text: str, machine: str, alerts: list[dict[str, Any]]) -> None:
        # Chat tools show `text`, and would read <...> in a sensor's name as a link or a mention.
        text = html.escape(text, quote=False)
        body = {"text": text, "gateway": self._gateway, "machine": machine, "alerts": alerts}
        answer = self._endpoint.post(self._target, msgspec.json.encode(body), self._headers, read=False)
        if not 200 <= answer.status < 300:
            raise failure_of(self._endpoint.address, answer.status, answer.retry_after_s)
