"""A command's connection to the broker. It keeps no session, so it never disturbs the daemon's.

The caller's thread drives it. After an outage it subscribes again and resends what was not acknowledged.
"""

import socket
import time
from collections.abc import Sequence
from secrets import token_hex
from typing import Any, Self

from paho.mqtt.client import MQTTMessage

from monitor.config.broker import MqttConfig
from monitor.config.fields import address_of
from monitor.mqtt.client import make_client

CONNECT_S = 10.0
OUTAGE_S = 60.0
IN_FLIGHT = 20  # as paho and Mosquitto allow; more would only wait in memory


class Link:
    """Raises ConnectionError when the broker refuses it, or stays away."""

    def __init__(self, config: MqttConfig, filters: Sequence[str] = ()) -> None:
        if config.version == "auto":  # every broker speaks it, and nothing here needs version 5
            config = config.model_copy(update={"version": "3.1.1"})
        self.inbox: list[MQTTMessage] = []
        self.connections = 0  # each counted once it is subscribed
        self._address = address_of(config.url)
        self._filters = filters
        self._unacknowledged: set[int] = set()
        self._refusal = ""
        self._client = client = make_client(config, f"bearingwatch{token_hex(5)}")
        client.on_connect = self._on_connect
        client.on_subscribe = self._on_subscribe
        client.on_publish = self._on_publish
        client.on_message = lambda _client, _data, message: self.inbox.append(message)

    def __enter__(self) -> Self:
        self._connect()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._wait_until_at_most(0)
        finally:
            self._client.disconnect()

    def publish(self, topic: str, payload: bytes, qos: int = 1) -> None:
        """Waits while the broker is behind."""
        # Refilling at once matters: brokers hold acknowledgements back until TCP's own are answered.
        self._wait_until_at_most(IN_FLIGHT - 1)
        sent = self._client.publish(topic, payload, qos)
        if qos:
            self._unacknowledged.add(sent.mid)

    def poll(self, timeout_s: float) -> None:
        """Takes what the broker has sent, waiting that long for it at most."""
        lost = self._client.loop(timeout_s)
        self._raise_refusal()
        deadline = time.monotonic() + OUTAGE_S
        while lost:
            try:
                return self._connect()
            except ConnectionError:
                if self._refusal or time.monotonic() > deadline:
                    raise
                time.sleep(0.5)
        return None

    def _connect(self) -> None:
        before, deadline = self.connections, time.monotonic() + CONNECT_S
        try:
            self._client.reconnect()
        except OSError as error:
            raise ConnectionError(f"can't reach the broker at {self._address}: {error}") from None
        connection: Any = self._client.socket()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while self.connections == before and time.monotonic() < deadline and not self._client.loop(0.1):
            pass
        self._raise_refusal()
        if self.connections == before:
            raise ConnectionError(
                f"no MQTT answer from {self._address}; check its port, and mqtt:// or mqtts://"
            )

    def _wait_until_at_most(self, unacknowledged: int) -> None:
        deadline = time.monotonic() + 2 * OUTAGE_S
        while len(self._unacknowledged) > unacknowledged:
            if time.monotonic() > deadline:
                raise ConnectionError(f"{self._address} has not taken {len(self._unacknowledged)} messages")
            self.poll(1)

    def _raise_refusal(self) -> None:
        if self._refusal:
            raise ConnectionError(f"the broker at {self._address} refused {self._refusal}")

    def _on_connect(
        self, _client: object, _data: object, _flags: object, reason: Any, _properties: object
    ) -> None:
        if reason.is_failure:
            self._refusal = f"the connection: {reason}; check the user name and password"
            return
        if self._filters:
            self._client.subscribe([(topic, 1) for topic in self._filters])
        else:
            self.connections += 1

    def _on_subscribe(
        self, _client: object, _data: object, _id: int, reasons: Any, _properties: object
    ) -> None:
        self.connections += 1
        for topic, reason in zip(self._filters, reasons, strict=False):
            if reason.is_failure:
                self._refusal = f"the subscription to {topic}: {reason}"

    def _on_publish(self, _client: object, _data: object, mid: int, reason: Any, _properties: object) -> None:
        self._unacknowledged.discard(mid)
        if reason.is_failure:
            self._refusal = f"a message: {reason}"
