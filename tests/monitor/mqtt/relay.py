"""Stands in front of a real broker, and applies the rules of brokers that can't be installed here."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

CONNECT, CONNACK, PUBLISH, PUBACK, SUBSCRIBE, UNSUBSCRIBE, PINGREQ = 1, 2, 3, 4, 8, 10, 12


class Relay(ThreadingTCPServer):
    """`rule(kind, body)` sees each packet in either direction. It returns the body, or None to hang up."""

    daemon_threads = True

    def __init__(self, broker, rule):
        super().__init__(("127.0.0.1", 0), Connection)
        self.broker, self.rule, self.connections = broker, rule, 0
        self.url = f"mqtt://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Connection(BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        with socket.create_connection(("127.0.0.1", self.server.broker.port)) as broker:
            threading.Thread(target=self.forward, args=[broker, self.request], daemon=True).start()
            self.forward(self.request, broker)

    def forward(self, source, target):
        with suppress(OSError, IndexError), source.makefile("rb") as stream:
            while True:
                first, digits = stream.read(1)[0], [stream.read(1)[0]]
                while digits[-1] > 127:
                    digits.append(stream.read(1)[0])
                body = stream.read(sum((digit & 127) << 7 * place for place, digit in enumerate(digits)))
                if (passed := self.server.rule(first >> 4, body)) is None:
                    break
                target.sendall(bytes([first, *(digits if passed == body else [len(passed)])]) + passed)
        for end in source, target:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
