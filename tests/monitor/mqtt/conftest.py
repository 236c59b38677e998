import time

import pytest

from monitor.config.broker import MqttConfig
from monitor.mqtt.link import Link


@pytest.fixture
def drive():
    """Polls a link until the condition holds."""

    def drive(link, condition):
        deadline_s = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline_s, link.problem
            link.poll(0.02)
        return link

    return drive


@pytest.fixture
def gateway(drive):
    """Makes a link as the daemon does, and waits until it is subscribed."""

    def gateway(server, filters=("v/#",), presence=None, **config):
        link = Link(MqttConfig(url=server.url, **config), filters, session="gateway", presence=presence)
        return drive(link, lambda: not link.problem)

    return gateway
