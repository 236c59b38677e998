"""The daemon's status as Prometheus metrics."""

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from monitor.domain.opinions import State
from monitor.service.status import Status

COUNTERS = {  # each with its label and its help
    "messages": ("", "MQTT messages received"),
    "rejected_messages": ("reason", "Messages that were not used"),
    "problems": ("reason", "Gaps, duplicates, bad clocks, failed writes and dropped lines"),
    "windows": ("result", "Windows classified or skipped"),
    "alerts": ("state", "Changes of alert level"),
}
GAUGES = {
    "subscribed": "1 while subscribed to the broker",
    "store_ok": "0 while the state folder can't be written",
    "config_ok": "0 after a reload has failed",
    "overloaded": "1 while messages are shed",
    "inbox_bytes": "Messages waiting on disk to be judged",
    "outbox_bytes": "Results waiting for delivery",
    "set_aside_bytes": "Results and notifications that a destination rejected, kept in the state folder",
    "failing_destinations": "Destinations whose last attempt failed",
}


class StatusCollector(Collector):
    def __init__(self, status: Status) -> None:
        self._status = status

    def collect(self) -> Iterator[Metric]:
        status = self._status
        counts = dict(status.counts)
        for name, (label, text) in COUNTERS.items():
            counter = CounterMetricFamily(f"bearingwatch_{name}", text, labels=[label] if label else [])
            for (metric, value), count in counts.items():
                if metric == name:
                    counter.add_metric([value], count)
            yield counter
        for name, level in status.gauges.items():
            yield GaugeMetricFamily(f"bearingwatch_{name}", GAUGES[name], level)
        states = Counter(health.state for health in status.health.copy().values())
        sensors = GaugeMetricFamily("bearingwatch_sensors", "Sensors in each state", labels=["state"])
        for state in get_args(State):
            sensors.add_metric([state], states[state])
        yield sensors
        if buckets := [(f"{bound:g}".replace("inf", "+Inf"), count) for bound, count in status.lags.items()]:
            text = "From a window's last sample, by the signal's time, until it is classified"
            yield HistogramMetricFamily("bearingwatch_window_lag_seconds", text, buckets)


def metrics_text(status: Status) -> bytes:
    registry = CollectorRegistry()
    registry.register(StatusCollector(status))
    ProcessCollector(registry=registry)
    return generate_latest(registry)
