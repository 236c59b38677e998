"""Tries each thing that the config names, changing none of them unless asked to send a test."""

import os
from collections.abc import Callable
from functools import partial
from secrets import token_hex

from monitor.config.schema import Config
from monitor.decode.intake import Intake
from monitor.mqtt.subscriber import Subscriber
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
    subscriber = Subscriber(config.mqtt, f"bearingwatch{token_hex(5)}", lambda message: True, durable=False)
    subscriber.subscribe(Intake(config.sensors).filters)
    # A first refusal of MQTT 5 is followed by a try with 3.1.1.
    while subscriber.problem and subscriber.failures <= ("protocol version" in subscriber.problem):
        subscriber.poll(0.1)
    subscriber.close()
    if subscriber.problem:
        raise ConnectionError(subscriber.problem)
    return f"{subscriber.address}, subscribed to {', '.join(subscriber.filters[:5])}"
