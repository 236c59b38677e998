"""The connection to the broker, for the daemon and every command.

The caller's thread drives it with `poll`; only connecting happens on another. After an outage it connects
and subscribes again by itself, and `problem` says meanwhile what is wrong.

A command uses it in a `with` block. There it waits for the broker, and raises ConnectionError when the broker
refuses something or stays away. The daemon has other work, so outside such a block nothing waits or raises.
"""

import select
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from secrets import token_hex
from typing import Any, Self, cast

from paho.mqtt.client import ConnectFlags, DisconnectFlags
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from monitor.config.broker import MqttConfig
from monitor.config.fields import address_of
from monitor.domain.incoming import Incoming
from monitor.mqtt.client import KEEPALIVE_S, make_client
from monitor.mqtt.lean_client import READ_BYTES, BufferedSocket, LeanClient
from monitor.mqtt.outgoing import Outgoing
from monitor.mqtt.subscriptions import DROPPED_TOPIC, Subscriptions
from monitor.mqtt.terms import HUNG_UP, LOGIN, Request, Terms, explain
from monitor.system.background import in_background

FEW = 10  # messages; any broker sends at least this many before it waits for acknowledgements
NAP_S = 0.005  # lets a trickle of messages gather, since waking for each costs more than reading it
ANSWER_S = 10.0  # for the broker to accept our connection and subscriptions
FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.1, 5.0  # between tries to connect; it doubles with each failure
OUTAGE_S = 60.0  # a command waits this long for a broker that went away
NOT_MQTT = "does not answer as an MQTT broker; check mqtt.url's port, mqtt:// or mqtts://, and mqtt.version"


class Link:
    def __init__(
        self,
        config: MqttConfig,
        filters: Sequence[str] = (),
        *,
        session: str = "",
        presence: str | None = None,
        ask_expiry: bool = False,
    ) -> None:
        """With a `session`, the broker queues for that client id, and the caller acknowledges each message.

        `online` or `offline` is retained on the topic `presence`. `ask_expiry` makes `terms` show the expiry
        that a session would get, without leaving one behind.
        """
        self.address = address_of(config.url)
        self.inbox: list[Incoming] = []  # for the caller to take
        self.held: list[int] = []  # the ids that `release` will acknowledge
        self.subscriptions, self.outgoing, self.terms = Subscriptions(filters), Outgoing(), Terms()
        self.problem = f"not yet connected to the broker at {self.address}"  # empty while subscribed
        self.failures = 0  # since the last lasting connection
        self.since_s = time.monotonic()  # when it last became subscribed, or stopped being so
        self.idle_s = 0.0  # spent waiting for messages
        self.longest_backlog = 0  # of messages in a row that were waiting for us; the caller may reset it
        self.redelivered = 0  # messages that the broker sent again; the caller may reset it
        self.dropped: int | None = None  # the broker's count, once `ask_for_drops` has been answered
        self._config, self._session, self._presence, self._ask_expiry = config, session, presence, ask_expiry
        self._client_id = session or f"bearingwatch{token_hex(5)}"
        self._request = self._full_request = Request(config.version, 1 if presence else None)
        self._client = self._make_client()  # now, so that a bad certificate file is an error of the config
        self._connecting: Future[Any] | None = None
        self._next_s = 0.0  # when to connect again; while connecting, when that began
        self._waits = False  # in a `with` block
        self._accepted = False  # the broker has accepted this connection
        self._ever_up = self._ever_received = False
        self._after_outage = False  # for the next message to carry
        self._reason = ""  # the broker's, for refusing this connection
        self._refusal = ""  # why we are ending this connection, as the end of a sentence about the broker
        self._read = self._read_before = 0  # messages in the last two runs of reading
        self._backlog = 0  # messages since we last found few waiting

    def __enter__(self) -> Self:
        self._waits = True
        self._wait_until(lambda: not self.problem)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._wait_until(lambda: not self.outgoing.unfinished and not self._unsent)
        finally:
            self.close()

    @property
    def shortfalls(self) -> list[str]:
        """Where the broker gives a daemon less than the config counts on."""
        found = []
        if (expiry_s := self.terms.session_expiry_s) < self._config.session_expiry_s:
            found.append(
                f"queues for only {expiry_s} s while the daemon is away; "
                "raise its limit, or set mqtt.session_expiry_s to that"
            )
        if filters := self.subscriptions.at_qos_0:
            found.append(f"grants only QoS 0 on {min(filters)}, so any outage loses messages; allow QoS 1")
        if self._presence and self._request.will_qos is None:
            cause = "refuses a last will" if self.terms.retain else "refuses retained messages"
            found.append(
                f"{cause} on {self._presence}, so subscribers can't tell whether a state is current; "
                "allow that, or set notify.mqtt_topic to null"
            )
        return [] if self.problem else [f"the broker at {self.address} {each}" for each in found]

    def subscribe(self, filters: Sequence[str]) -> None:
        """These take the place of the filters so far."""
        self.subscriptions.replace(filters)
        if self._accepted:
            self.subscriptions.send(self._client)

    def ask_for_drops(self) -> None:
        if not self.problem:
            self.subscriptions.ask_for_drops(self._client)

    def publish(self, topic: str, payload: bytes, qos: int = 1, retain: bool = False) -> None:
        """In a `with` block it waits while the broker is behind. Otherwise an outage discards the message."""
        if self._waits:
            self._wait_until(lambda: not self.outgoing.waiting and not self._unsent)
            self.outgoing.add(topic, payload, qos, retain)
            self.flush()
        elif not self.problem:
            self.outgoing.add(topic, payload, qos, retain)

    def acknowledge(self, message: Incoming, at_once: bool = True) -> None:
        """Acknowledgements must go in order, so once one is held for `release`, so are all after it."""
        if message.id and at_once and not self.held:
            self._client.acknowledge(message.id)
        elif message.id:
            self.held.append(message.id)

    def release(self) -> None:
        for message_id in self.held:
            self._client.acknowledge(message_id)
        self.held.clear()

    def flush(self) -> None:
        if socket := self._socket:
            if not self.problem:
                self.outgoing.send(self._client, self.terms)
            self._client.loop_write()
            socket.flush()

    def poll(self, timeout_s: float) -> bool:
        """Add some of what has arrived to `inbox`, waiting that long for any. Returns whether it was all."""
        dry = self._read_from(socket, timeout_s) if (socket := self._socket) else self._connect(timeout_s)
        if self._waits:
            self.flush()
            self._raise_failure()
        return dry

    def keep_alive(self) -> None:
        """Takes the place of `poll` while the caller has no room for messages."""
        if self._socket and not self.problem:
            self._client.excuse_silence()
            self._client.loop_misc()
            self.flush()

    def renew(self) -> None:
        """Connect afresh, which makes the broker repeat whatever it has sent without an acknowledgement."""
        if not self.problem and (socket := self._socket):
            socket.linger, self._refusal = True, "is being asked for the messages that it dropped"
            self._disconnect()
            self.failures, self._next_s = 0, 0.0

    def close(self) -> None:
        if socket := self._socket:
            socket.linger = self._accepted
            if self._has_will and self._accepted:
                self._client.publish(cast(str, self._presence), b"offline", retain=True)
            self._client.on_disconnect = None
            self._disconnect()

    @property
    def _socket(self) -> BufferedSocket | None:
        return None if self._connecting else cast(BufferedSocket | None, self._client.socket())

    @property
    def _unsent(self) -> bool:
        return bool((socket := self._socket) and socket.unsent)

    @property
    def _has_will(self) -> bool:
        return self._request.will_qos is not None

    def _wait_until(self, done: Callable[[], bool]) -> None:
        deadline_s = time.monotonic() + 2 * OUTAGE_S
        self._raise_failure()
        while not done():
            if time.monotonic() > deadline_s:
                raise ConnectionError(f"the broker at {self.address} has stopped taking our messages")
            self.poll(0.1)

    def _raise_failure(self) -> None:
        for topic, cause in self.outgoing.refusals:
            raise ConnectionError(f"the broker at {self.address} refuses a message on {topic}: {cause}")
        may_return = self._ever_up and time.monotonic() - self.since_s < OUTAGE_S
        if self.problem and self.failures and not may_return:
            raise ConnectionError(self.problem)

    def _read_from(self, socket: BufferedSocket, timeout_s: float) -> bool:
        client = self._client
        self.flush()
        if socket.dry:
            self._await_data(socket, timeout_s)
        socket.allowance, socket.spent = READ_BYTES, False
        while not (client.loop_read() or socket.dry or socket.spent):
            pass
        client.loop_misc()
        self.longest_backlog = max(self.longest_backlog, self._backlog)
        if self.problem and self._socket and time.monotonic() > self._next_s + ANSWER_S:
            self._refusal = "does not answer our subscription; see its log" if self._accepted else NOT_MQTT
        if self._refusal and self._socket:
            self._disconnect()
        return socket.dry

    def _await_data(self, socket: BufferedSocket, timeout_s: float) -> None:
        """This ends a run of reading. A backlog has ended once two runs in a row have found little."""
        started_s = time.monotonic()
        if 0 < self._read < FEW and timeout_s > NAP_S:
            time.sleep(NAP_S)
        with suppress(OSError, ValueError):  # it has just been closed
            select.select([socket], [socket] if socket.unsent else [], [], timeout_s)
        self.idle_s += time.monotonic() - started_s
        if max(self._read, self._read_before) < FEW and not self._client.in_mid_packet:
            self._backlog = 0
        self._read, self._read_before = 0, self._read

    def _connect(self, timeout_s: float) -> bool:
        if not self._connecting:
            if (wait_s := self._next_s - time.monotonic()) > 0:
                time.sleep(min(wait_s, timeout_s))
                return True
            self._connecting = in_background(self._open)
        if wait([self._connecting], timeout_s).done:
            error, self._connecting, self._next_s = self._connecting.exception(), None, time.monotonic()
            if error:
                self._fail(f"can't reach the broker at {self.address}: {error}")
        return True

    def _open(self) -> None:
        self._client = self._make_client()
        self._client.reconnect()

    def _make_client(self) -> LeanClient:
        """Each connection gets a new one, so that paho resends nothing under terms that no longer hold."""
        config = self._config.model_copy(update={"version": self._request.version})
        client = make_client(
            config, self._client_id, durable=bool(self._session), ask_expiry=self._ask_expiry, kind=LeanClient
        )
        assert isinstance(client, LeanClient)
        client.on_socket_register_write = lambda *_: None  # `flush` writes, so paho need not try at once
        client.manual_ack_set(True)
        if self._presence and self._request.will_qos is not None:
            client.will_set(self._presence, b"offline", self._request.will_qos, retain=True)
        client.on_connect, client.on_disconnect = self._connected, self._disconnected
        client.on_subscribe, client.on_unsubscribe = self._subscribed, self._unsubscribed
        client.on_publish = lambda _client, _data, *answer: self.outgoing.acknowledged(*answer)
        client.on_incoming = self._received
        return client

    def _disconnect(self) -> None:
        properties = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
        if self._ask_expiry:
            properties.SessionExpiryInterval = 0
        self._client.disconnect(ReasonCode(PacketTypes.DISCONNECT), properties)
        self._client.loop_write()

    def _connected(self, _: Any, __: Any, flags: ConnectFlags, reason: ReasonCode, properties: Any) -> None:
        if reason.is_failure:
            advice = LOGIN if reason == "Not authorized" else ""
            self._reason, self._refusal = str(reason), f"refuses us: {explain(reason, properties, advice)}"
            return
        self._accepted, self.terms = True, Terms.granted(self._request, properties, bool(self._presence))
        self._client.ping_within(KEEPALIVE_S)
        # Only after our own restart is a resumed session sure to hold all that we missed.
        self._after_outage |= self._ever_received or not flags.session_present
        self.subscriptions.send(self._client)
        self._come_up_if(self.subscriptions.answered)

    def _subscribed(
        self, _: Any, __: Any, packet_id: int, reasons: list[ReasonCode], properties: Any
    ) -> None:
        self._refusal = self._refusal or self.subscriptions.subscribed(packet_id, reasons, properties)
        self._come_up_if(self.subscriptions.answered)

    def _unsubscribed(self, _: Any, __: Any, packet_id: int, *___: Any) -> None:
        self.subscriptions.unsubscribed(packet_id)
        self._come_up_if(self.subscriptions.answered)

    def _come_up_if(self, subscribed: bool) -> None:
        if subscribed and self.problem and not self._refusal:
            self.problem, self.since_s, self._ever_up = "", time.monotonic(), True
            if self._presence and self._has_will:
                self.outgoing.add(self._presence, b"online", 1, retain=True)

    def _received(self, message: Incoming) -> None:
        if message.topic == DROPPED_TOPIC:
            with suppress(ValueError):
                self.dropped = int(message.payload)
            return
        if self.problem:  # a resumed session's backlog comes before the answer to our subscription
            self._come_up_if(bool(self._session))
        self._read += 1
        self._backlog += 1
        self.redelivered += message.redelivered
        message.after_outage, self._after_outage, self._ever_received = self._after_outage, False, True
        self.inbox.append(message)
        if not self._session:
            self.acknowledge(message)

    def _disconnected(self, _: Any, __: Any, flags: DisconnectFlags, reason: ReasonCode, why: Any) -> None:
        accepted, refusal, refused_as = self._accepted, self._refusal, self._reason
        self._accepted, self._refusal, self._reason = False, "", ""
        self.held.clear()  # after a broker's restart, these ids could belong to new messages
        for message in self.inbox:
            message.id = 0
        silent = reason == "Keep alive timeout"
        self.outgoing.interrupted(by_broker=not (refusal or silent))
        unanswered = self.subscriptions.interrupted(self.dropped is not None)
        refused_as = refused_as or ("" if refusal else HUNG_UP)
        if not accepted and (smaller := self._request.after_refusal(refused_as)):
            self._request = smaller
            return
        if refusal or not accepted:
            what = refusal or NOT_MQTT
        elif flags.is_disconnect_packet_from_server:
            what = f"closed the connection: {explain(reason, why)}"
        elif silent:
            what = "has stopped answering"
        elif unanswered:
            what = f"hung up on the subscription to {unanswered}; check its access rules"
        else:
            what = "hung up; see its log, and check that no other client has our mqtt.client_id"
        self._fail(f"the broker at {self.address} {what}")

    def _fail(self, problem: str) -> None:
        now_s = time.monotonic()
        if not self.problem:
            if now_s - self.since_s >= KEEPALIVE_S:  # the connection had lasted
                self.failures = 0
            self.since_s = now_s
        self._next_s = now_s + min(LONGEST_BACKOFF_S, FIRST_BACKOFF_S * 2 ** min(self.failures, 9))
        self.problem, self._request = problem, self._full_request
        self.failures += 1
