"""Sets up a paho client from the config: address, login, TLS and session."""

import ssl
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from models.base.errors import InputError
from monitor.config.broker import MqttConfig

KEEPALIVE_S = 15
# With MQTT 5, a broker sends this many messages before it waits for acknowledgements. A high number keeps a
# backlog out of the broker's own queue, which is short and loses for good what doesn't fit.
RECEIVE_MAXIMUM = 60_000


def make_client(
    config: MqttConfig,
    client_id: str = "",
    *,
    durable: bool = False,
    ask_expiry: bool = False,
    kind: type[Client] = Client,
) -> Client:
    """A client that knows its broker: `reconnect()` or `loop_start()` connects it. `auto` means MQTT 5.

    `ask_expiry` asks for the config's session expiry even for a new session, to see what the broker grants.
    """
    url = urlsplit(config.url.get_secret_value())
    session: dict[str, Any] = {}
    # Left to reconnect by itself, paho would swap the socket in the middle of a read to try MQTT 3.1.
    make = partial(kind, CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=False)
    if config.version == "3.1.1":
        client = make(clean_session=not durable, protocol=MQTTv311)
    else:
        client = make(protocol=MQTTv5)
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = RECEIVE_MAXIMUM
        properties.SessionExpiryInterval = config.session_expiry_s if durable or ask_expiry else 0
        session = {"clean_start": not durable, "properties": properties}
    if username := config.username or unquote(url.username or ""):
        password = config.password.get_secret_value() if config.password else unquote(url.password or "")
        client.username_pw_set(username, password or None)
    if url.scheme == "mqtts":
        try:
            context = ssl.create_default_context(cafile=config.ca_file)
            if config.cert_file:
                context.load_cert_chain(config.cert_file, config.key_file, password="")
        except OSError as error:
            raise InputError(
                f"mqtt.ca_file, cert_file or key_file: {error}; give PEM files, the key without a passphrase"
            ) from error
        client.tls_set_context(context)
    port = url.port or (8883 if url.scheme == "mqtts" else 1883)
    client.connect_async(url.hostname or "", port, KEEPALIVE_S, **session)
    return client
