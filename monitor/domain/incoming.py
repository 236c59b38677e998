"""An MQTT message as it came from the broker, before it is decoded."""

from msgspec import Struct


class Incoming(Struct, gc=False, array_like=True):
    """The inbox stores these, so any change but a new last field with a default needs a new format there."""

    topic: str
    payload: bytes
    arrived_ns: int
    qos: int = 0
    retain: bool = False  # the broker kept it from before we subscribed
    redelivered: bool = False
    after_outage: bool = False  # messages on any topic may have been lost just before this one
    id: int = 0  # to acknowledge it by; 0 at QoS 0, and once its connection has ended
