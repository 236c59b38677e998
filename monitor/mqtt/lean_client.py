"""Paho, relieved of what it spends on each message received: more than the network takes to classify it.

This overrides two of paho's private methods, which is why pyproject.toml allows only the tested release.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode

READ_BYTES = 1 << 18


class Incoming(Struct, gc=False):
    topic: str
    payload: bytes
    id: int  # to acknowledge it by; 0 at QoS 0
    redelivered: bool
    retained: bool


class BufferedSocket:
    """Paho makes five system calls for each message and its acknowledgement; this makes two for dozens."""

    def __init__(self, socket: Any) -> None:
        self.socket = socket
        self.fileno = socket.fileno
        self.setblocking = socket.setblocking
        self.unsent = bytearray()
        self.dry = True  # the last read found nothing
        self.allowance, self.spent = 0, False  # paho reads on for as long as we let it
        self.linger = False
        self._data = b""
        self._position = 0

    def recv(self, size: int) -> bytes:
        if self._position >= len(self._data):
            if self.allowance <= 0:
                self.spent = True
                raise BlockingIOError
            self.dry = True
            self._data, self._position = self.socket.recv(READ_BYTES), 0
            self.dry, self.allowance = False, self.allowance - len(self._data)
        start = self._position
        self._position += size
        return self._data[start : self._position]

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def flush(self) -> None:
        with suppress(OSError):  # either full for now, or broken, which the next read reports
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]

    def close(self) -> None:
        if self.linger:  # closing with unread data would reset the connection, and void our last words
            self.socket.settimeout(1)
        self.flush()
        deadline_s = time.monotonic() + 2
        with suppress(OSError):
            while self.linger and time.monotonic() < deadline_s and self.socket.recv(READ_BYTES):
                pass
        self.socket.close()


class LeanClient(Client):
    """For a caller that subscribes at QoS 1, drives paho from its own loop, and flushes `socket()` itself."""

    on_incoming: Callable[[Incoming], None]

    def _create_socket(self) -> Any:
        return BufferedSocket(super()._create_socket())

    def _handle_publish(self) -> MQTTErrorCode:
        """See section 3.3 of the MQTT 5 specification. Properties are skipped, since we use none."""
        flags, packet = self._in_packet["command"], memoryview(self._in_packet["packet"])
        topic_end = 2 + int.from_bytes(packet[:2])
        start = topic_end + 2 * bool(flags & 6)
        message_id = int.from_bytes(packet[topic_end:start])
        if self._protocol == MQTTv5:
            for place, digit in enumerate(packet[start : start + 4]):
                start += 1 + ((digit & 127) << 7 * place)
                if digit < 128:
                    break
        topic = str(packet[2:topic_end], "utf-8", "backslashreplace")  # a name with a backslash is refused
        self.on_incoming(Incoming(topic, bytes(packet[start:]), message_id, flags & 8 > 0, flags & 1 > 0))
        return MQTTErrorCode.MQTT_ERR_SUCCESS
