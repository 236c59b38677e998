"""Simulated sensors for the tests of the page, the commands and the dashboards."""

import time

from models.data.simulator import Machine, Simulator
from monitor.config.broker import MqttConfig
from monitor.decode.native import encode_binary
from monitor.domain.signal import Piece
from monitor.mqtt.link import Link

RATE_HZ = 12_000
MACHINE = Machine(rpm=1480)
SENSOR = {"topic": "vibration/{machine}/{bearing}", "rpm": MACHINE.rpm, "bearing_type": "6205"}


def send(broker, name, seconds, fault=None, ago_s=0, axis="", severity=2.5):
    """Publishes `seconds` of a bearing's signal at once, dated so as to end `ago_s` before now."""
    simulator = Simulator(MACHINE, RATE_HZ, seed=1)
    first_ns = time.time_ns() - (seconds + ago_s) * 10**9
    with Link(MqttConfig(url=broker.url, version="3.1.1")) as link:
        for second in range(seconds):
            samples = simulator.block(RATE_HZ, fault, severity)
            piece = Piece(samples, RATE_HZ, first_ns + second * 10**9, second * RATE_HZ)
            link.publish(f"vibration/{name}", encode_binary(piece, axis))
