"""Drives the core with a clock of our own, and a classifier whose answer is written in the signal."""

import json
from collections import defaultdict

import numpy as np

from models.base.card import Card
from models.runtime.classifier import Predictions
from monitor.config.schema import Config
from monitor.decode.native import encode_binary
from monitor.domain.clock import Now
from monitor.domain.events import Action, AlertChange, Notice, Prediction
from monitor.domain.incoming import Incoming
from monitor.domain.names import SensorId
from monitor.domain.signal import Piece
from monitor.service.pipeline import Pipeline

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
    """With `classifier=None`, no windows are cut."""

    def __init__(self, classifier=OffsetClassifier(), saved=None, **config):  # noqa: B008  (it holds no state)
        self.classifier = classifier
        self.elapsed_s, self.clock_off_s, self.events, self.sent = 0.0, 0, [], defaultdict(int)
        self.saved = saved or defaultdict(dict)
        self.start(**config)

    def start(self, **config):
        """As a new process would, from what was committed."""
        self.config = Config.model_validate({"model": "none", **config})
        classifiers = {"none": self.classifier} if self.classifier else {}
        self.pipeline = Pipeline(self.config, classifiers, self.saved, self.now)

    def reload(self, **config):
        self.pipeline.pause()
        self.commit(whole=True)
        self.start(**config)

    @property
    def fleet(self):
        return self.pipeline.fleet

    @property
    def now(self):
        return Now(self.elapsed_s, int((EPOCH + self.elapsed_s + self.clock_off_s) * 1e9))

    def receive(self, payload, name="pump/de", redelivered=False):
        incoming = Incoming(f"vibration/{name}", payload, self.now.unix_ns, redelivered=redelivered)
        return self.pipeline.feed(incoming, self.now)

    def stream(self, samples, name="pump/de", rate=RATE, size=1024, rpm=None):
        """In real time, continuing the stream."""
        for start in range(0, len(samples), size):
            block, time_ns = samples[start : start + size], EPOCH * 10**9 + round(self.elapsed_s * 1e9)
            self.elapsed_s += len(block) / rate
            self.receive(encode_binary(Piece(block, rate, time_ns, self.sent[name], rpm)), name)
            self.sent[name] += len(block)
            self.pipeline.pump(self.now)
        self.commit()

    def burst(self, samples, name="pump/de", then_s=3600, rate=RATE, rpm=None, ago_s=0):
        time_ns = EPOCH * 10**9 + round((self.elapsed_s - ago_s) * 1e9)
        piece = Piece(samples, rate, time_ns, rpm=rpm)
        safe = self.receive(encode_binary(piece, burst=str(time_ns), total=len(samples)), name)
        self.wait(then_s, steps=4)
        return safe

    def wait(self, seconds, listening=True, steps=20):
        for _ in range(steps):
            self.elapsed_s += seconds / steps
            self.pipeline.tick(self.now, listening)
            self.pipeline.watch(self.now, 1e6 * listening)
        self.commit()

    def act(self, name, **fields):
        self.pipeline.act(Action(PUMP, self.now.unix_ns, name, **fields), self.now)
        self.commit()

    def commit(self, whole=False):
        events, changes = self.pipeline.take(self.now, whole)
        for part, key, value in changes:
            self.saved[part][key] = value
            if value is None:
                del self.saved[part][key]
        self.events += events
        assert not [each for each in events if isinstance(each, Notice) and each.reason == "internal_error"]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def alerts(self, kind="bearing"):
        return [alert.state for alert in self.of(AlertChange) if alert.kind == kind]

    @property
    def health(self):
        return self.fleet.healths()[PUMP]

    @property
    def windows(self):
        return sum(prediction.windows + prediction.skipped for prediction in self.of(Prediction))

    @property
    def notices(self):
        return [notice.reason for notice in self.of(Notice)]
