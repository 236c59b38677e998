"""The commands' side of a running daemon's HTTP API."""

import getpass
import os
from pathlib import Path
from typing import Annotated, Any

import urllib3
from pydantic import BaseModel, Field, SecretStr, TypeAdapter, ValidationError

from models.base.errors import InputError
from monitor.config.fields import address_of, url_of
from monitor.config.loading import load_as
from monitor.config.outputs import HttpConfig

TIMEOUT_S = 40  # the daemon gives up on a stalled pipeline sooner, and says so
TOKEN_VARIABLE = "BEARINGWATCH_TOKEN"
ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

Url = Annotated[SecretStr, url_of("http", "https")]


class HttpSection(BaseModel):
    """All that is read of the config: an operator need not have its other secrets."""

    http: HttpConfig = Field(default_factory=HttpConfig)


class Remote:
    def __init__(self, config: Path | None, url: str | None) -> None:
        """With `url` the config is not read, so that its token goes nowhere else."""
        http = load_as(HttpSection, config).http if config and not url else HttpConfig()
        host, port = http.address
        host = ANY_ADDRESS.get(host, host)
        url = url or (f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        try:
            self._address = address_of(TypeAdapter(Url).validate_python(url))
        except ValidationError:
            raise InputError("--url: write it as http://HOST:PORT") from None
        self._url = url.rstrip("/")
        token = http.token.get_secret_value() if http.token else os.environ.get(TOKEN_VARIABLE, "").strip()
        self._headers = urllib3.make_headers(basic_auth=f":{token}", basic_auth_encoding="utf-8")

    def status(self, name: str | None) -> dict[str, Any]:
        """With only the sensors of that machine, bearing or axis, if one is named."""
        status = self._ask("GET", "sensors")
        if name:
            status["sensors"] = [sensor for sensor in status["sensors"] if _target(sensor, name)]
            if not status["sensors"]:
                raise InputError(f"no machine or sensor is named {name!r}; `bearingwatch status` lists them")
        return status

    def find(self, name: str) -> tuple[tuple[str, ...], int]:
        """The name in its parts, and how many bearings it covers."""
        sensors = self.status(name)["sensors"] if name else []
        targets = {_target(sensor, name) for sensor in sensors}
        if len(targets) != 1:  # a machine's own name may hold a slash
            raise InputError(f"{name!r} does not name one machine or sensor; use the status page")
        return targets.pop(), len({sensor["bearing"] for sensor in sensors})

    def act(self, action: str, target: tuple[str, ...], by: str | None, **details: Any) -> list[str]:
        by = by or os.environ.get("SUDO_USER") or getpass.getuser()
        order = {"action": action, "target": target, "by": by, **details}
        return list(self._ask("POST", "actions", order)["changed"])

    def _ask(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        address = self._address
        try:
            url = f"{self._url}/api/{path}"
            reply = urllib3.request(
                method, url, json=body, headers=self._headers, timeout=TIMEOUT_S, retries=False
            )
        except urllib3.exceptions.HTTPError:
            raise ConnectionError(
                f"no daemon answers at {address}; start it, or name it with -c FILE or --url"
            ) from None
        if reply.status == 401:
            raise InputError(f"{address} needs its http.token; give -c FILE, or set {TOKEN_VARIABLE}")
        if reply.status == 200 and reply.headers.get("Content-Type") == "application/json":
            return dict(reply.json())
        answer = f"{address} answers {reply.status}: {reply.data[:200].decode(errors='replace').strip()}"
        raise InputError(answer) if 400 <= reply.status < 500 else ConnectionError(answer)


def parts_of(sensor: dict[str, Any]) -> tuple[str, ...]:
    return tuple(filter(None, (sensor["machine"], sensor["bearing"], sensor["axis"])))


def _target(sensor: dict[str, Any], name: str) -> tuple[str, ...]:
    """As many of the sensor's parts as spell `name`; none if they don't."""
    parts = parts_of(sensor)
    return next((parts[:count] for count in (1, 2, 3) if "/".join(parts[:count]) == name), ())
