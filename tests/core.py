"""Drives the core with a clock of our own, and a classifier whose answer is written in the signal."""

import json
from collections import defaultdict

import numpy as np

from models.base.card import Card
from models.runtime.classifier import Predictions
from monitor.config.schema import Config
from monitor.core.fleet import Fleet
from monitor.domain.clock import Now
from monitor.domain.events import Action, AlertChange, Health, Notice, Prediction
from monitor.domain.names import SensorId
from monitor.service.batching import Batcher

RATE = 12_000
EPOCH = 1_767_225_600
PUMP = SensorId("pump", "de")
OFFSETS = {"healthy": 0, "outer": 1, "unknown": 2}


class OffsetClassifier:
    """Labels a window by its mean: see OFFSETS."""

    card = Card(
        name="fake",
        architecture="none",
        sample_rate_hz=RATE,
        segment=2048,
        band_hz=4800,
        labels=("healthy", "outer_007"),
        conditions=("healthy", "outer"),
    )
    batch_size, heavy = 16, False

    def classify(self, windows):
        offset = np.nan_to_num(windows.mean(1)).round()
        return Predictions(np.eye(2, dtype=np.float32)[(offset == 1).astype(int)], offset < 2)


def signal(seconds, kind="healthy", rate=RATE, seed=[0]):  # noqa: B006  (new noise at every call)
    seed[0] += 1
    noise = np.random.default_rng(seed[0]).normal(0, 0.1, round(seconds * rate))
    return (noise + OFFSETS[kind]).astype(np.float32)


def message(samples, rate=RATE, **fields):
    return json.dumps({"rate": rate, "samples": np.asarray(samples).tolist(), **fields}).encode()


def window_count(samples):
    return max(0, (samples - 2048) // 1024 + 1)


class Rig:
    def __init__(self, classifier=None, **config):
        self.classifier = classifier or OffsetClassifier()
        self.elapsed_s, self.events, self.sent = 0.0, [], defaultdict(int)
        self.saved = defaultdict(dict)
        self.start(**config)

    def start(self, **config):
        """As a new process would, from what was committed."""
        self.config = Config.model_validate({"model": "none", **config})
        self.fleet = Fleet(self.config, {"none": self.classifier}, self.saved, self.now)
        self.batcher = Batcher(self.config.inference, on_error=self.fail)
        self.batcher.fit({"none": self.classifier})

    def fail(self, sensor, error):
        raise error

    @property
    def now(self):
        return Now(self.elapsed_s, int((EPOCH + self.elapsed_s) * 1e9))

    def receive(self, payload, name="pump/de", redelivered=False):
        return self.fleet.receive(f"vibration/{name}", payload, redelivered, self.now)

    def stream(self, samples, name="pump/de", rate=RATE, **fields):
        """In real time, continuing the stream."""
        for start in range(0, len(samples), 1024):
            block, time = samples[start : start + 1024], EPOCH + self.elapsed_s
            self.elapsed_s += len(block) / rate
            self.receive(message(block, rate, index=self.sent[name], time=time, **fields), name)
            self.sent[name] += len(block)
        self.commit()

    def burst(self, samples, name="pump/de", then_s=3600):
        time = EPOCH + self.elapsed_s
        safe = self.receive(message(samples, time=time, burst=str(time), total=len(samples)), name)
        self.wait(then_s)
        return safe

    def wait(self, seconds, listening=True):
        for _ in range(20):
            self.elapsed_s += seconds / 20
            self.fleet.tick(self.now, listening)
            self.batcher.drain(self.fleet.work, self.elapsed_s)
            self.fleet.watch(self.now, 1e6 * listening)
        self.commit()

    def act(self, name, **fields):
        self.fleet.act(Action(PUMP, self.now.unix_ns, name, **fields))
        self.commit()

    def commit(self, whole=False):
        self.batcher.drain(self.fleet.work, self.elapsed_s)
        for part, key, value in self.fleet.changes(whole):
            self.saved[part][key] = value
            if value is None:
                del self.saved[part][key]
        self.events += self.fleet.events
        self.fleet.events.clear()

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def alerts(self, kind="bearing"):
        return [alert.state for alert in self.of(AlertChange) if alert.kind == kind]

    @property
    def health(self):
        return max(self.of(Health), key=lambda health: health.time_ns)

    @property
    def windows(self):
        return sum(prediction.windows + prediction.skipped for prediction in self.of(Prediction))

    @property
    def notices(self):
        return [notice.reason for notice in self.of(Notice)]
