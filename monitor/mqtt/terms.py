"""What we ask of a broker, what it grants, and what its refusals mean."""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal, Self

from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

IN_FLIGHT = 20  # of our messages may be unacknowledged; Mosquitto's default, and no gain from more
HUNG_UP = "hung up"  # stands for the reason of a broker that gives none

LOGIN = "check the user name and password (mqtt.username and mqtt.password), and its access rules"
ADVICE = {
    "Unsupported protocol version": "check mqtt.version",
    "Client identifier not valid": "set mqtt.client_id to one that it allows",
    "Bad user name or password": LOGIN,
    "Not authorized": "check its access rules",
    "Bad authentication method": "it wants a kind of login other than a password or a certificate",
    "Use another server": "check mqtt.url",
    "Unspecified error": "see its log, and check its access rules and limits",
    "Server moved": "check mqtt.url",
    "Session taken over": "another client has the same id; give each its own mqtt.client_id",
    "Packet too large": "raise the broker's limit on size",
    "Wildcard subscription not supported": "name each topic in full",
}


def explain(reason: ReasonCode, properties: Properties | None, advice: str = "") -> str:
    """The broker's reason, with its own words if it adds any, and what to do about it."""
    words = "".join(filter(str.isprintable, getattr(properties, "ReasonString", "")))[:200]
    advice = advice or ADVICE.get(str(reason), "see its log")
    return f"{reason} ({words}); {advice}" if words else f"{reason}; {advice}"


@dataclass(frozen=True)
class Request:
    """The parts of a CONNECT that we can give up. A broker says what it allows only after accepting one."""

    version: Literal["auto", "5", "3.1.1"]
    will_qos: int | None  # of the retained last will; None for no will

    def after_refusal(self, reason: str) -> Self | None:
        """A smaller request that the broker might accept, if the reason leaves room for one."""
        if self.version == "auto" and reason in ("Unsupported protocol version", HUNG_UP):
            return replace(self, version="3.1.1")
        will_may_be_why = reason in ("QoS not supported", "Retain not supported", "Not authorized", HUNG_UP)
        if self.will_qos is not None and will_may_be_why:
            return replace(self, will_qos=0 if self.will_qos else None)
        return None


@dataclass(frozen=True)
class Terms:
    """What holds on one connection. The defaults are those of a broker that states no limits."""

    version: str = "5"
    in_flight: int = IN_FLIGHT
    qos: int = 1
    retain: bool = True
    packet_bytes: float = inf
    session_expiry_s: float = inf

    @classmethod
    def granted(cls, request: Request, properties: Properties, wanted_will: bool) -> Self:
        if request.version == "3.1.1":  # it states nothing, so only the wills that it refused tell
            no_will = wanted_will and request.will_qos is None
            return cls("3.1.1", qos=int(not no_will and request.will_qos != 0), retain=not no_will)
        return cls(
            "5",
            min(IN_FLIGHT, getattr(properties, "ReceiveMaximum", IN_FLIGHT)),
            min(1, getattr(properties, "MaximumQoS", 1)),
            bool(getattr(properties, "RetainAvailable", True)),
            getattr(properties, "MaximumPacketSize", inf),
            getattr(properties, "SessionExpiryInterval", inf),
        )
