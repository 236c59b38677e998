"""Sums windows up into predictions, so that each is counted exactly once."""

from operator import add, itemgetter

from msgspec import Struct

from models.base.card import Card
from monitor.domain.events import Prediction
from monitor.domain.names import SensorId
from monitor.domain.signal import Scores


class Summary(Struct):
    time_ns: int = 0
    windows: int = 0
    skipped: int = 0
    total: list[float] = []

    def add(self, time_ns: int, scores: Scores | None) -> None:
        if not self.windows and not self.skipped:
            self.time_ns = time_ns
        if scores is None:
            self.skipped += 1
        else:
            self.total = list(map(add, self.total, scores)) if self.windows else scores
            self.windows += 1

    def label(self, card: Card | None) -> tuple[str, float]:
        """The label with the highest mean score. For `unknown`, that is the share of windows abstained on."""
        if not (card and self.windows):
            return "unknown", 0.0
        label, total = max(zip((*card.labels, "unknown"), self.total, strict=False), key=itemgetter(1))
        return label, total / self.windows

    def prediction(self, sensor: SensorId, card: Card) -> Prediction:
        counts = self.windows, self.skipped
        return Prediction(sensor, self.time_ns, *self.label(card), card.name, card.digest, *counts)
