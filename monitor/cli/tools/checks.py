"""Tries each thing that the config names, changing none of them unless asked to send a test."""

import os
from collections.abc import Callable
from functools import partial
from math import isfinite

from monitor.config.schema import Config
from monitor.decode.intake import Intake
from monitor.mqtt.link import Link
from monitor.service.batching import load_classifiers
from monitor.sinks.influx import Influx
from monitor.sinks.policy import Sink, Undelivered
from monitor.sinks.receivers import receivers_of


def run_checks(config: Config, send_test: bool = False) -> bool:
    """Prints a line for each. A bad model or URL raises InputError, as it does for the daemon."""
    sinks: dict[str, Sink] = {"influxdb": Influx(config.influxdb)} if config.influxdb else {}
    sinks |= receivers_of(config.notify, config.mqtt.client_id or "bearingwatch")
    for name, classifier in load_classifiers(config).items():
        print(f"ok    model     {name}: {len(classifier.card.labels)} labels; {classifier.form}")
    checks: dict[str, Callable[[], str]] = {
        "state": partial(try_state, config),
        "broker": partial(try_broker, config),
    }
    checks |= {name: sink.send_test if send_test else sink.probe for name, sink in sinks.items()}
    passed = True
    for name, attempt in checks.items():
        try:
            print(f"ok    {name:9} {attempt()}", flush=True)
        except (OSError, Undelivered) as error:
            print(f"FAIL  {name:9} {error}", flush=True)
            passed = False
    return passed


def try_state(config: Config) -> str:
    nearest = next(path for path in (config.state_dir, *config.state_dir.parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise OSError(f"this user can't write to {config.state_dir}; change state_dir, or its owner")
    return str(config.state_dir)


def try_broker(config: Config) -> str:
    filters = Intake(config.sensors).filters
    with Link(config.mqtt, filters, ask_expiry=True) as link:
        terms, shortfalls = link.terms, link.shortfalls
    found = f"{link.address}, MQTT {terms.version}, subscribed to {', '.join(filters[:5])}"
    if isfinite(terms.packet_bytes):
        found += f"; sensors must keep each message under {terms.packet_bytes:,} bytes"
    if config.notify.mqtt_topic and not terms.retain:
        shortfalls.append("it retains nothing; allow that, or set notify.mqtt_topic to null")
    return "\nwarn  broker    ".join([found, *shortfalls])
