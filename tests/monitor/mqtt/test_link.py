"""Messages, acknowledgements and sessions, on two real brokers."""

import time
from itertools import pairwise

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from monitor.config.broker import MqttConfig
from monitor.mqtt.client import make_client
from monitor.mqtt.link import Link
from tests.servers import Nats, wait_for


def publish(broker, payloads, topic="v/a"):
    with Link(MqttConfig(url=broker.url)) as link:
        for payload in payloads:
            link.publish(topic, payload)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_messages_arrive_as_sent_and_come_again_until_acknowledged(broker, gateway, drive, version):
    link = gateway(broker, version=version)
    publisher = make_client(MqttConfig(url=broker.url))
    publisher.loop_start()
    wait_for(publisher.is_connected)
    sent = [
        ("v/泵", b"", 1, 0),
        ("v/a", b"\0\1", 0, 5),
        ("v/held", b"x" * 600_000, 2, 300),
        ("v/b", b"y", 1, 20_000),
    ]
    for topic, payload, qos, note in sent:
        properties = Properties(PacketTypes.PUBLISH)
        properties.UserProperty = [("note", "n" * note)] if note else []
        publisher.publish(topic, payload, qos, properties=properties).wait_for_publish()
    publisher.disconnect()
    drive(link, lambda: len(link.inbox) == 4)
    assert [(each.topic, each.payload, each.qos) for each in link.inbox] == [
        (topic, payload, min(qos, 1)) for topic, payload, qos, _ in sent
    ]
    for message in link.inbox:
        link.acknowledge(message, at_once=message.topic != "v/held")
    link.close()

    link = gateway(broker, version=version)
    drive(link, lambda: len(link.inbox) == 2)
    assert [(each.topic, each.redelivered, each.after_outage) for each in link.inbox] == [
        ("v/held", True, False),
        ("v/b", True, False),
    ]


def test_a_resumed_backlog_is_no_outage_and_is_read_a_little_at_a_time(broker, gateway, drive):
    gateway(broker).close()
    publish(broker, [bytes(100_000)] * 100)
    link, counts = gateway(broker), []
    for number in range(100):
        link.publish(f"state/{number}", b"", retain=True)
    drive(link, lambda: counts.append(len(link.inbox)) or len(link.inbox) == 100)
    assert max(later - earlier for earlier, later in pairwise([0, *counts])) <= 6


def test_ids_of_an_ended_connection_acknowledge_nothing(broker, gateway, drive):
    link = gateway(broker)
    publish(broker, [b"old"])
    [old] = drive(link, lambda: link.inbox).inbox
    broker.kill()
    drive(link, lambda: link.problem)
    broker.start()
    drive(link, lambda: not link.problem)
    publish(broker, [b"new"])
    drive(link, lambda: len(link.inbox) == 2)
    assert link.inbox[1].after_outage
    link.acknowledge(old)
    link.close()
    link = gateway(broker)
    assert [message.payload for message in drive(link, lambda: link.inbox).inbox] == [b"new"]


def test_the_connection_lives_while_nothing_is_read(broker, gateway, drive, monkeypatch):
    monkeypatch.setattr("monitor.mqtt.link.KEEPALIVE_S", 0.1)
    link = gateway(broker)
    for _ in range(10):
        time.sleep(0.04)
        link.keep_alive()
    publish(broker, [b"a"])
    assert drive(link, lambda: link.inbox).failures == 0


def test_nats_gets_version_3_and_keeps_a_backlog_and_retained_state(tmp_path, gateway, drive):
    payloads = [b"%d" % number for number in range(50)]
    with Nats(tmp_path) as nats:
        link = gateway(nats, presence="here")
        assert (link.terms.version, link.failures, link.shortfalls) == ("3.1.1", 0, [])
        link.ask_for_drops()
        link.publish("state/a", b"alarm", retain=True)
        drive(link, lambda: not link.outgoing.unfinished).close()
        publish(nats, payloads)
        link = gateway(nats)
        assert [each.payload for each in drive(link, lambda: len(link.inbox) == 50).inbox] == payloads
        with Link(MqttConfig(url=nats.url), ["state/#", "here"]) as onlooker:
            drive(onlooker, lambda: len(onlooker.inbox) == 2)
    assert {each.payload for each in onlooker.inbox} == {b"alarm", b"offline"}
