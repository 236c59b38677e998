"""Writes lines to InfluxDB through `/write`, the one endpoint that 1.x, 2.x and 3 all serve.

It blocks, so it runs off the main loop. Writing a line twice changes nothing, so any doubt means a retry.
"""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from monitor.config.fields import address_of
from monitor.config.outputs import InfluxConfig
from monitor.domain.events import Notice
from monitor.sinks.delivery import TIMEOUT_S, Undelivered

REJECTED_BYTES = 16e6
FIXES = {401: "check influxdb.token, or username and password", 403: "this login may not write there"}


class Rejected(Exception):
    """The server will never take these lines as they are."""


class Missing(Undelivered):
    """There is no such database."""


class Influx:
    def __init__(self, config: InfluxConfig, rejected_file: Path | None = None) -> None:
        url = urlsplit(config.url.get_secret_value())
        self.address = address_of(config.url) + url.path.rstrip("/")
        self._bucket, self._rejected_file = config.bucket, rejected_file
        # 2.x and 3 take a token as the password of any user.
        secret = config.token or config.password
        self._secret = secret.get_secret_value() if secret else unquote(url.password or "")
        user = config.username or unquote(url.username or "") or "bearingwatch"
        self._api = InfluxDBClient(
            self.address,
            token=f"{user}:{self._secret}" if self._secret else None,
            auth_basic=bool(self._secret),
            timeout=TIMEOUT_S * 1000,
            ssl_ca_cert=config.ca_file and str(config.ca_file),
        ).api_client

    def probe(self) -> None:
        """Try the login and the database, writing nothing. Raises Undelivered."""
        with suppress(Rejected):  # some versions refuse an empty write, once they have checked the rest
            self._write(b"")

    def send(self, lines: bytes) -> list[Notice]:
        try:
            try:
                self._write(lines)
            except Missing:
                name = self._bucket.replace("\\", "\\\\").replace('"', '\\"')
                with suppress(Undelivered, Rejected):  # only 1.x allows it
                    self._post("/query", [("q", f'CREATE DATABASE "{name}"')], b"")
                self._write(lines)
        except Rejected as error:
            if old := re.search(r"partial write: points beyond retention policy dropped=(\d+)", str(error)):
                return [Notice("beyond_retention", "influxdb", str(error), int(old[1]))]  # the rest is stored
            # Some versions store none of a batch for one bad line, so halve it until that line is alone.
            last = lines.rfind(b"\n", 0, -1) + 1
            if middle := min(last, lines.find(b"\n", len(lines) // 2) + 1):
                return self.send(lines[:middle]) + self.send(lines[middle:])
            self._set_aside(lines)
            return [Notice("line_rejected", "influxdb", f"{error}; see rejected.lp in the state folder")]
        return []

    def _write(self, lines: bytes) -> None:
        if (status := self._post("/write", [("db", self._bucket), ("precision", "ns")], lines)) != 204:
            raise Undelivered(f"{self.address} answers {status}, not as InfluxDB does; check influxdb.url")

    def _post(self, path: str, query: list[tuple[str, str]], body: bytes) -> int:
        try:
            headers = {"Content-Type": "text/plain; charset=utf-8"}
            return int(
                self._api.call_api(path, "POST", query_params=query, header_params=headers, body=body)[1]
            )
        except ApiException as error:
            text = (
                error.body.decode(errors="replace")
                if isinstance(error.body, bytes)
                else str(error.body or "")
            )
            text = " ".join((text.replace(self._secret, "***") if self._secret else text).split())[:300]
            answer = f"{self.address} answers {error.status} {text or error.reason}"
            # A proxy that was sent the wrong protocol answers 400 too, and that is no fault of the lines.
            if error.status == 413 or (error.status in (400, 422) and not re.search("<html|HTTPS", text)):
                raise Rejected(answer) from None
            if error.status == 404:
                raise Missing(
                    f"{answer}; correct influxdb.bucket, or create it (on 1.x, `run` tries to)"
                ) from None
            raise Undelivered(
                "; ".join(filter(None, [answer, FIXES.get(error.status)])), error.headers
            ) from None
        except (HTTPError, OSError, ValueError) as error:
            raise Undelivered(f"can't reach {self.address}: {error}") from None

    def _set_aside(self, line: bytes) -> None:
        if self._rejected_file:
            with suppress(OSError), self._rejected_file.open("ab") as file:
                if file.tell() < REJECTED_BYTES:
                    file.write(line)
