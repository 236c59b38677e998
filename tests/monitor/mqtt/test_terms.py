"""Brokers' limits are honoured, and their refusals are named."""

import time

import pytest

from monitor.cli.tools.checks import try_broker
from monitor.config.broker import MqttConfig
from monitor.config.schema import Config
from monitor.mqtt.link import Link
from tests.monitor.mqtt.relay import CONNACK, CONNECT, PINGREQ, PUBACK, PUBLISH, SUBSCRIBE, UNSUBSCRIBE, Relay
from tests.servers import Mosquitto, Nats

OPEN = "allow_anonymous true\n"
STATES = [f"state/{number}" for number in range(40)]


def stating(properties):
    """A relay's rule that puts these properties in the CONNACK."""
    return lambda kind, body: body[:2] + bytes([len(properties)]) + properties if kind == CONNACK else body


def refusal(server, topic="v/a", payload=b"", filters=(), **config):
    """What a command is told."""
    with (
        pytest.raises(ConnectionError) as caught,
        Link(MqttConfig(url=server.url, **config), filters) as link,
    ):
        link.publish(topic, payload)
    return str(caught.value)


def announce(link, drive, topics=STATES):
    for topic in topics:
        link.publish(topic, b"alarm", retain=True)
    return drive(link, lambda: not link.outgoing.unfinished and not link.problem)


def test_no_more_is_in_flight_than_the_receive_maximum(broker, gateway, drive):
    in_flight, most = [], []

    def hivemq(kind, body):
        if kind == PUBLISH:
            in_flight.append(body)
            most.append(len(in_flight))
        elif kind == PUBACK:
            time.sleep(0.002)
            in_flight.pop()
        return stating(b"\x21\x00\x0a")(kind, body)

    with Relay(broker, hivemq) as relay:
        announce(gateway(relay), drive)
    assert (len(most), max(most) <= 10, relay.connections) == (40, True, 1)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize(
    ("setting", "shortfall"), [("retain_available false", "refuses retained"), ("max_qos 0", "only QoS 0")]
)
def test_it_works_without_retain_or_qos_1_and_says_so(tmp_path, gateway, drive, version, setting, shortfall):
    with Mosquitto(tmp_path, OPEN + setting) as broker:
        link = gateway(broker, ["state/#"], presence="here", version=version)
        announce(link, drive)
        drive(link, lambda: len(link.inbox) == len(STATES))
        assert (link.failures, link.outgoing.refusals) == (0, [])
        assert [shortfall in each for each in link.shortfalls] == [True]


def test_a_cut_session_expiry_is_shown_until_the_config_agrees(broker, gateway):
    with Relay(broker, stating(b"\x11" + (86400).to_bytes(4))) as rabbitmq:
        assert "queues for only 86400 s" in gateway(rabbitmq).shortfalls[0]
        assert gateway(rabbitmq, session_expiry_s=86400).shortfalls == []


def test_check_shows_the_terms_and_leaves_no_session(tmp_path):
    connects = []

    def rule(kind, body):
        connects.extend([body] * (kind == CONNECT))
        return stating(b"\x11\0\0\0\x3c" + b"\x25\0" + b"\x27" + (2_000_000).to_bytes(4))(kind, body)

    with Mosquitto(tmp_path) as broker, Relay(broker, rule) as relay:
        report = try_broker(Config(mqtt={"url": relay.url}))
        link = Link(MqttConfig(url=broker.url), ["v"], session=connects[0][-22:].decode())
        with link, Link(MqttConfig(url=broker.url)) as publisher:
            publisher.publish("v", b"")
            while not link.inbox:
                link.poll(0.1)
    assert link.inbox[0].after_outage  # the broker had no session under that id
    for phrase in "under 2,000,000 bytes", "only 60 s", "retains nothing":
        assert phrase in report


def test_the_brokers_keep_alive_is_used(broker, gateway, drive):
    kinds = []
    with Relay(broker, lambda kind, body: kinds.append(kind) or stating(b"\x13\0\1")(kind, body)) as relay:
        link = gateway(relay)
        time.sleep(1)
        link.poll(0)
        link.flush()
        announce(link, drive, ["a"])
    assert PINGREQ in kinds


def test_filters_go_eight_at_a_time_and_a_fatal_count_is_asked_for_once(broker, gateway, drive):
    def aws(kind, body):
        fatal = kind in (SUBSCRIBE, UNSUBSCRIBE) and (body.count(b"v/") > 8 or b"$SYS" in body)
        return None if fatal else body

    with Relay(broker, aws) as relay:
        link = gateway(relay, [f"v/old{number}" for number in range(20)])
        link.subscribe([f"v/{number}" for number in range(20)])
        drive(link, lambda: link.subscriptions.answered).ask_for_drops()
        drive(link, lambda: link.failures and not link.problem).ask_for_drops()
        announce(link, drive, ["v/old19", "v/19"])
        assert [each.topic for each in drive(link, lambda: link.inbox).inbox] == ["v/19"]
    assert (relay.connections, link.subscriptions.stale) == (2, set())


def test_a_denied_publish_is_named(tmp_path, gateway, drive):
    (tmp_path / "acl").write_text("topic readwrite v/#\n")
    with Mosquitto(tmp_path, f"{OPEN}acl_file {tmp_path}/acl") as broker:
        link = announce(gateway(broker, presence="here"), drive, ["state/a", "v/a"])
        assert ("state/a", "Not authorized; check its access rules") in link.outgoing.refusals
        assert "on other: Not authorized" in refusal(broker, "other", b"")


def test_a_message_over_the_brokers_size_is_refused_with_the_limit(tmp_path):
    with Mosquitto(tmp_path, OPEN + "max_packet_size 1000") as broker:
        assert "takes packets of up to 1,000" in refusal(broker, "v/a", bytes(2000))
        assert "hangs up on this message of 2,000" in refusal(broker, "v/a", bytes(2000), version="3.1.1")


def test_a_topic_that_nats_hangs_up_on_is_given_up_alone(tmp_path, gateway, drive):
    with Nats(tmp_path) as nats:
        link = announce(gateway(nats), drive, ["state/a", "state/pump 1", "state/b"])
        failures = link.failures
        announce(link, drive, ["state/pump 1"])
        assert [topic for topic, _ in link.outgoing.refusals] == ["state/pump 1"] * 2
        assert link.failures == failures
        with Link(MqttConfig(url=nats.url), ["state/#"]) as onlooker:
            drive(onlooker, lambda: len(onlooker.inbox) == 2)


def test_nats_refusals_name_the_login_the_filter_and_the_version(tmp_path):
    user = '{user: me, password: secret, permissions: {subscribe: {deny: "v.>"}}}'
    with Nats(tmp_path, f"authorization {{users: [{user}]}}") as nats:
        login = {"username": "me", "password": "secret"}
        assert "user name and password" in refusal(nats, username="me", password="wrong")
        assert "the subscription to v/a" in refusal(nats, filters=["v/a"], **login)
        assert "Unsupported protocol version; check mqtt.version" in refusal(nats, version="5", **login)


@pytest.mark.parametrize(
    ("code", "cause"), [(0x85, "set mqtt.client_id"), (0x88, "Server unavailable"), (0x97, "Quota exceeded")]
)
def test_other_refusals_are_not_blamed_on_the_password(broker, code, cause):
    with Relay(broker, lambda kind, body: bytes([0, code, 0]) if kind == CONNACK else body) as relay:
        said = refusal(relay)
    assert (cause in said, "password" in said) == (True, False)
