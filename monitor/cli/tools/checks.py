"""Tries each thing that the config names, changing none of them."""

import os
from collections.abc import Callable
from functools import partial
from math import isfinite

from monitor.config.outputs import InfluxConfig
from monitor.config.schema import Config
from monitor.decode.intake import Intake
from monitor.mqtt.link import Link
from monitor.service.batching import load_classifiers
from monitor.sinks.delivery import Undelivered
from monitor.sinks.influx import Influx


def run_checks(config: Config) -> bool:
    """Prints a line for each. A bad model raises InputError, as it does for the daemon."""
    for name, classifier in load_classifiers(config).items():
        print(f"ok    model     {name}: {len(classifier.card.labels)} labels; {classifier.form}")
    checks: dict[str, Callable[[], str]] = {
        "state": partial(try_state, config),
        "broker": partial(try_broker, config),
    }
    if config.influxdb:
        checks["influxdb"] = partial(try_influx, config.influxdb)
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


def try_influx(config: InfluxConfig) -> str:
    influx = Influx(config)
    influx.probe()
    return f"{influx.address}, {config.bucket} can be written to"
