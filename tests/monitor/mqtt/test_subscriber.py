from itertools import pairwise

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from monitor.config.broker import MqttConfig
from monitor.mqtt.client import make_client
from monitor.mqtt.link import Link
from monitor.mqtt.subscriber import Subscriber
from tests.servers import wait_for


def subscribe(config, received, safe):
    subscriber = Subscriber(config, "gateway", lambda message: (received.append(message), safe(message))[1])
    subscriber.subscribe(["v/#"])
    wait_for(lambda: (subscriber.poll(0.05), not subscriber.problem)[1])
    return subscriber


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_messages_arrive_as_sent_and_come_again_until_acknowledged(broker, version):
    config, received = MqttConfig(url=broker.url, version=version), []
    subscriber = subscribe(config, received, safe=lambda message: message.topic != "v/held")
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
    wait_for(lambda: (subscriber.poll(0.05), len(received) == 4)[1])
    assert [(each.topic, each.payload, bool(each.id)) for each in received] == [
        (t, p, q > 0) for t, p, q, _ in sent
    ]
    subscriber.close()

    received.clear()
    subscriber = subscribe(config, received, safe=lambda message: True)
    subscriber.close()
    assert [(each.topic, each.redelivered) for each in received] == [("v/held", True), ("v/b", True)]


def test_a_backlog_is_read_a_little_at_a_time_even_while_we_publish(broker):
    config, received = MqttConfig(url=broker.url), []
    subscriber = subscribe(config, received, safe=lambda message: True)
    with Link(config) as link:
        for _ in range(100):
            link.publish("v/a", bytes(100_000))
    for number in range(100):
        subscriber.publish(f"state/{number}", b"", retain=True)
    counts = []
    wait_for(lambda: (subscriber.poll(0.05), counts.append(len(received)), len(received) == 100)[2])
    assert max(later - earlier for earlier, later in pairwise([0, *counts])) <= 6


def test_a_resumed_backlog_is_no_outage(broker):
    config, received = MqttConfig(url=broker.url), []
    subscribe(config, received, safe=lambda message: True).close()
    with Link(config) as link:
        for _ in range(100):
            link.publish("v/a", bytes(100_000))
    subscribe(config, received, safe=lambda message: True).close()  # as soon as it counts as subscribed
    assert len(received) < 20
