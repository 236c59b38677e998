"""HTTP requests that end within a fixed time, however slowly the other side answers."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from http.client import HTTPException
from pathlib import Path
from threading import Event, Timer
from typing import NamedTuple

from pydantic import SecretStr
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from monitor.config.fields import address_of
from monitor.sinks.policy import Undelivered

TIMEOUT_S = 10  # to connect, and again for the whole exchange
ANSWER_BYTES = 8192  # enough for any server's explanation


class Answer(NamedTuple):
    status: int
    text: str
    retry_after_s: int


class Endpoint:
    """A server. Each request has its own connection, and follows no redirect and no proxy."""

    def __init__(self, url: SecretStr, ca_file: Path | None = None) -> None:
        self.address, self._ca_file = address_of(url), ca_file

    def post(self, target: str, body: bytes, headers: dict[str, str], read: bool = True) -> Answer:
        """`target` is the path and query. Without `read`, the answer's text is not waited for."""
        with self._connection() as connection:
            target = parse_url(self.address + target).request_uri
            connection.request("POST", target, body, headers, preload_content=False)
            with connection.getresponse() as response:
                text = response.read(ANSWER_BYTES).decode(errors="replace") if read else ""
            wait = response.headers.get("Retry-After", "")
            return Answer(response.status, text, int(wait) if wait.isdecimal() else 0)

    def reach(self) -> None:
        """Connects and checks the certificate, and sends no request."""
        with self._connection():
            pass

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self._ca_file)

    @contextmanager
    def _connection(self) -> Iterator[HTTPConnection]:
        try:
            url = parse_url(self.address)
            host = (url.host or "").strip("[]")
            connection = (
                HTTPSConnection(host, url.port, timeout=TIMEOUT_S, ssl_context=self._tls)
                if url.scheme == "https"
                else HTTPConnection(host, url.port, timeout=TIMEOUT_S)
            )
            with closing(connection):
                connection.connect()
                with _deadline(connection.sock):
                    yield connection
        except (OSError, HTTPError, HTTPException, ValueError) as error:
            # Only the system's own words are safe: other errors may quote the URL or a header.
            cause = error.__cause__ or error
            words = getattr(cause, "strerror", None) or type(cause).__name__
            raise Undelivered(f"can't reach {self.address}: {words}") from None


@contextmanager
def _deadline(connection: socket.socket) -> Iterator[None]:
    """A socket's timeout starts again with every byte, so a timer cuts off an answer that trickles."""
    late = Event()

    def cut() -> None:
        late.set()
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)

    timer = Timer(TIMEOUT_S, cut)
    timer.daemon = True
    timer.start()
    try:
        yield
    except Exception:
        if late.is_set():
            raise TimeoutError(0, f"no whole answer within {TIMEOUT_S} s") from None
        raise
    finally:
        timer.cancel()
