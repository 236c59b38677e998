"""The daemon's session with the broker. The main thread drives paho; only connecting happens on another.

Acknowledgements go in order. Once one message has to wait for a commit, so do all after it.
"""

import select
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, cast

import structlog
from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.reasoncodes import ReasonCode

from monitor.config.broker import MqttConfig
from monitor.config.fields import address_of
from monitor.mqtt.client import KEEPALIVE_S, make_client
from monitor.mqtt.lean_client import BufferedSocket, Incoming, LeanClient
from monitor.system.background import in_background

BYTES_AT_ONCE = 1 << 18  # read between looks at everything else
NAP_S = 0.005  # lets a trickle gather, since waking for each message costs more than reading it
FEW = 10  # messages; under any broker's limit on those unacknowledged
LONGEST_BACKOFF_S = 5.0

log = structlog.get_logger()


class Subscriber:
    def __init__(
        self,
        config: MqttConfig,
        client_id: str,
        on_message: Callable[[Incoming], bool],
        on_session: Callable[[bool], None] = lambda resumed: None,
        presence: str | None = None,
        durable: bool = True,
    ) -> None:
        """`on_message` returns whether its message can be acknowledged at once, and never raises.

        `online` or `offline` is retained on the topic `presence`, since what else we retain outlives us.
        """
        self.address = address_of(config.url)
        self.problem = f"not yet connected to {self.address}"  # empty while subscribed
        self.failures = 0  # since the last lasting connection
        self.since_s = time.monotonic()  # when it last became subscribed, or stopped being so
        self.held: list[int] = []  # ids to acknowledge after the next commit
        self.idle_s = 0.0  # spent waiting for messages
        self.dry_s = 0.0  # when there last was nothing more to read
        self.filters: list[str] = []
        self.stale_filters: set[str] = set()  # that the broker's session may still hold
        self._config, self._client_id, self._durable = config, client_id, durable
        self._on_message, self._on_session = on_message, on_session
        self._connecting: Future[Any] | None = None
        self._next_s = 0.0
        self._refusal = ""
        self._read = 0
        self._presence = presence
        self._client = self._make_client()

    def subscribe(self, filters: list[str]) -> None:
        self.stale_filters = (self.stale_filters | set(self.filters)) - set(filters)
        self.filters = filters
        if not self._connecting and self._client.is_connected():
            if self.stale_filters:
                self._client.unsubscribe(sorted(self.stale_filters))
            self._client.subscribe([(topic, 1) for topic in filters])

    def publish(self, topic: str, payload: bytes, retain: bool = False) -> None:
        if not self.problem:
            self._client.publish(topic, payload, qos=int(retain), retain=retain)

    def release(self) -> None:
        for message_id in self.held:
            self._client.ack(message_id, 1)
        self.held.clear()

    def poll(self, timeout_s: float) -> bool:
        """Hand over what has arrived, waiting up to `timeout_s` for any. Returns whether that was all."""
        if not (socket := self._socket()):
            time.sleep(min(timeout_s, 0.05))
            return True
        client = self._client
        client.loop_write()
        socket.flush()
        if socket.dry:
            started_s = time.monotonic()
            if 0 < self._read < FEW:
                time.sleep(min(NAP_S, timeout_s))
            with suppress(OSError, ValueError):  # it has just been closed
                select.select([socket], [socket] if socket.unsent else [], [], timeout_s)
            self.idle_s += time.monotonic() - started_s
            self._read = 0
        socket.allowance, socket.spent = BYTES_AT_ONCE, False
        while not (client.loop_read() or socket.dry or socket.spent):
            pass
        client.loop_misc()
        now_s = time.monotonic()
        if socket.dry:
            self.dry_s = now_s
        if self.problem and client.socket() and (self._refusal or now_s > self._next_s + KEEPALIVE_S):
            self._refusal = self._refusal or "does not answer as an MQTT broker; check mqtt.url"
            client.disconnect()
        return socket.dry

    def close(self) -> None:
        if self._connecting or not (socket := cast(BufferedSocket | None, self._client.socket())):
            return
        socket.linger = True
        if self._presence:
            self._client.publish(self._presence, b"offline", retain=True)
        self._client.on_disconnect = None
        self._client.disconnect()
        self._client.loop_write()

    def _socket(self) -> BufferedSocket | None:
        """The connection, if there is one. Otherwise see to getting one."""
        if self._connecting:
            if not self._connecting.done():
                return None
            error, self._connecting, self._next_s = self._connecting.exception(), None, time.monotonic()
            if error:
                self._fail(f"can't be reached: {error}")
        if not (socket := self._client.socket()) and time.monotonic() >= self._next_s:
            if "protocol version" in self._refusal and self._config.version == "auto":
                self._config = self._config.model_copy(update={"version": "3.1.1"})
                self._client, self.failures = self._make_client(), 0
            self._refusal = ""
            self._connecting = in_background(self._client.reconnect)
        return cast(BufferedSocket | None, socket)

    def _make_client(self) -> Client:
        client = cast(
            LeanClient, make_client(self._config, self._client_id, durable=self._durable, kind=LeanClient)
        )
        client.on_socket_register_write = lambda *_: None  # `poll` writes, so paho need not try at once
        client.manual_ack_set(True)
        if self._presence:
            client.will_set(self._presence, b"offline", qos=1, retain=True)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_incoming, client.on_disconnect = self._received, self._disconnected
        client.on_unsubscribe = lambda *_: self.stale_filters.clear()
        return client

    def _connected(self, client: Client, _: Any, flags: ConnectFlags, reason: ReasonCode, __: Any) -> None:
        if reason.is_failure:
            key = "version" if "protocol version" in str(reason) else "username and mqtt.password"
            self._refusal = f"refuses us: {reason}; check mqtt.{key}"
        else:
            self._on_session(flags.session_present)
            self.subscribe(self.filters)

    def _subscribed(self, client: Client, _: Any, __: int, reasons: list[ReasonCode], ___: Any) -> None:
        if refused := [
            topic for topic, reason in zip(self.filters, reasons, strict=False) if reason.is_failure
        ]:
            self._refusal = f"refuses the subscription to {refused[0]}; check its access rules"
            client.disconnect()
        elif self.problem:
            self._come_up()

    def _come_up(self) -> None:
        self.problem, self.since_s = "", time.monotonic()
        if self._presence:
            self._client.publish(self._presence, b"online", retain=True)
        log.info("subscribed", broker=self.address, filters=self.filters[:10])

    def _received(self, message: Incoming) -> None:
        if self.problem and not self._refusal:  # a resumed session's backlog comes before the SUBACK
            self._come_up()
        self._read += 1
        safe = self._on_message(message)
        if message.id and safe and not self.held:
            self._client.ack(message.id, 1)
        elif message.id:
            self.held.append(message.id)

    def _disconnected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        self.held.clear()  # after a broker's restart, these ids could belong to new messages
        self._fail(
            self._refusal or f"closed the connection ({reason}); check mqtt.url, client_id and access rules"
        )

    def _fail(self, what: str) -> None:
        now_s, problem = time.monotonic(), f"{self.address} {what}"
        if not self.problem:
            self.failures *= now_s - self.since_s < KEEPALIVE_S
            self.since_s = now_s
        if problem != self.problem or not self.failures % 60:
            log.warning("no broker", problem=problem)
        self._next_s = now_s + min(LONGEST_BACKOFF_S, 0.1 * 2 ** min(self.failures, 9))
        self.problem = problem
        self.failures += 1
