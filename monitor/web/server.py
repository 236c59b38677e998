"""The daemon's HTTP server. It runs on threads of its own, and sees only `Status`."""

import logging
import socket
from collections.abc import Iterable
from functools import cache
from threading import Thread
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from models.base.errors import InputError
from monitor.config.outputs import HttpConfig
from monitor.service.status import Status

MAX_REQUEST_BYTES = 32_768  # of the headers, and of the body
IDLE_S = 10
MOST_IDLE = 64  # connections with no request in hand; beyond that the quietest is closed to make room
MOST_CONNECTIONS = 256  # far below the usual limit of 1,024 open files, which the store needs too
HEALTHY = "200 OK", b"ok\n"


class WebServer:
    def __init__(self, config: HttpConfig) -> None:
        self._config = config

    def start(self, status: Status) -> None:
        config = self._config

        @cache
        def site() -> WSGIApplication:
            from monitor.web.site import make_site  # at the first visit, so that starting never waits for it

            return make_site(config, status)

        def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            if request["PATH_INFO"] != "/healthz":
                return site()(request, respond)
            # Anyone may ask, so the causes, which name hosts and folders, stay on the page and in the log.
            code, text = ("503 Service Unavailable", b"unhealthy\n") if status.unhealthy() else HEALTHY
            respond(code, [("Content-Type", "text/plain")])
            return [text]

        try:
            family, *_, address = socket.getaddrinfo(*config.address, type=socket.SOCK_STREAM)[0]
            listener = socket.create_server(address, family=family)
        except OSError as error:
            raise InputError(
                f"http.listen: can't listen on {config.listen} ({error}); choose another"
            ) from error
        self.server_port: int = listener.getsockname()[1]
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a page's charts queue up by design
        self._sockets: dict[int, Any] = {}
        self._server = create_server(
            answer,
            self._sockets,
            sockets=[listener],
            ident="bearingwatch",
            max_request_header_size=MAX_REQUEST_BYTES,
            max_request_body_size=MAX_REQUEST_BYTES,
            connection_limit=MOST_CONNECTIONS,
            channel_timeout=IDLE_S,
            cleanup_interval=IDLE_S // 2,
        )
        self._stopping = False
        self._thread = Thread(target=self._serve, daemon=True)
        self._thread.start()

    def shutdown(self) -> None:
        self._server.task_dispatcher.shutdown(timeout=1)
        self._stopping = True
        self._thread.join(1)

    def _serve(self) -> None:
        while not self._stopping:
            wasyncore.loop(0.1, use_poll=True, map=self._sockets, count=1)
            # Waitress stops accepting at its limit, so idle clients must never fill it and block /healthz.
            idle = [
                each for each in self._sockets.values() if isinstance(each, HTTPChannel) and not each.requests
            ]
            if len(idle) > MOST_IDLE:  # each turn accepts one connection at most
                min(idle, key=lambda each: each.last_activity).handle_close()
        wasyncore.close_all(self._sockets)
