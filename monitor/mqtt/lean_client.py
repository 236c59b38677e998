"""A paho client that skips building its own object for each message, which costs more than classifying it.

It uses private parts of paho, which is why pyproject.toml allows only the tested release.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from socket import IPPROTO_TCP, TCP_NODELAY
from typing import Any, cast

from paho.mqtt.client import PUBLISH, Client, MQTTv5
from paho.mqtt.enums import MQTTErrorCode

from monitor.domain.incoming import Incoming

READ_BYTES = 1 << 18
LONGEST_HEADER = 5
PUBACK = b"\x40\x02"  # the message's id follows


class BufferedSocket:
    """Paho makes five system calls for each message and its acknowledgement; this makes two for dozens."""

    def __init__(self, socket: Any) -> None:
        self.socket = socket
        socket.setsockopt(IPPROTO_TCP, TCP_NODELAY, 1)  # a broker may be waiting for what we send
        self.fileno = socket.fileno
        self.setblocking = socket.setblocking
        self.unsent = bytearray()
        self.dry = True  # the last read found nothing
        self.allowance = 0  # bytes that paho may still read, since by itself it would never stop
        self.spent = False  # the allowance ran out
        self.linger = False  # on closing, wait until the broker has closed its side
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

    def whole_publishes(self) -> Iterator[tuple[int, memoryview]]:
        """Takes the PUBLISH packets that lie whole at the front of the buffer: their flags and bodies."""
        data = memoryview(self._data)
        while self._position + LONGEST_HEADER <= len(data) and data[self._position] & 0xF0 == PUBLISH:
            flags, (start, end) = data[self._position], _counted(data, self._position + 1)
            if end > len(data):
                return
            self._position = end
            yield flags, data[start:end]

    def send(self, data: bytes) -> int:
        self.unsent += data
        return len(data)

    def flush(self) -> None:
        with suppress(OSError):  # either full for now, or broken, which the next read reports
            while self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]

    def close(self) -> None:
        if self.linger:  # closing with unread data resets the connection, which can lose what we sent last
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

    @property
    def in_mid_packet(self) -> bool:
        return bool(self._in_packet["command"])

    def ping_within(self, seconds: int) -> None:
        """Paho adopts the broker's keep-alive, but a longer one would leave a dead connection unnoticed."""
        self._keepalive = min(seconds, self._keepalive or seconds)

    def excuse_silence(self) -> None:
        """While we don't read, paho must not take the missing answers for a dead connection."""
        self._last_bytes_received, self._ping_t = time.monotonic(), 0.0

    def acknowledge(self, message_id: int) -> None:
        if self._sock:
            self._sock.send(PUBACK + message_id.to_bytes(2))

    def _create_socket(self) -> Any:
        return BufferedSocket(super()._create_socket())

    def _packet_read(self) -> MQTTErrorCode:
        """Paho reads a header byte by byte, so it gets only what is not a whole PUBLISH in the buffer."""
        if not self.in_mid_packet:
            for flags, packet in cast(BufferedSocket, self._sock).whole_publishes():
                self._deliver(flags, packet)
        return super()._packet_read()

    def _handle_publish(self) -> MQTTErrorCode:
        self._deliver(self._in_packet["command"], memoryview(self._in_packet["packet"]))
        return MQTTErrorCode.MQTT_ERR_SUCCESS

    def _deliver(self, flags: int, packet: memoryview) -> None:
        """See section 3.3 of the MQTT 5 specification. Properties are skipped, since we use none."""
        topic_end = 2 + int.from_bytes(packet[:2])
        start = topic_end + 2 * bool(flags & 6)
        message_id = int.from_bytes(packet[topic_end:start])
        if self._protocol == MQTTv5:
            _, start = _counted(packet, start)
        topic = str(packet[2:topic_end], "utf-8", "backslashreplace")  # a name with a backslash is refused
        qos, retain, redelivered = flags >> 1 & 3, flags & 1 > 0, flags & 8 > 0
        self.on_incoming(
            Incoming(topic, bytes(packet[start:]), time.time_ns(), qos, retain, redelivered, id=message_id)
        )


def _counted(data: memoryview, at: int) -> tuple[int, int]:
    """The start and end of the bytes whose count stands at `at`, as a variable byte integer."""
    length = 0
    for place, digit in enumerate(data[at : at + 4]):
        at += 1
        length += (digit & 127) << 7 * place
        if digit < 128:
            break
    return at, at + length
