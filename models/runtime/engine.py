"""The way from raw windows to predictions, which every form of every network shares."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from models.base.arrays import Samples
from models.networks.imaging import ImageNetwork
from models.networks.prepare import from_spectrum, spectrum_of
from models.networks.saved import Model
from models.runtime.classifier import Predictions
from models.runtime.decide import decide
from models.runtime.spectra import markdowns

Forward = Callable[[Tensor], Tensor]  # float32 prepared windows (n, segment) to float32 logits (n, labels)
# The network's logits, their markdowns, and the prepared windows' norms: zero where a window is dead.
Scores = tuple[Tensor, ...]


class Engine:
    """A `Classifier` that runs `forward` on the calling thread, `batch_size` windows at a time."""

    def __init__(self, model: Model, form: str, forward: Forward, batch_size: int) -> None:
        self.card, self.digest, self.form, self.batch_size = model.card, model.digest, form, batch_size
        self.heavy = isinstance(model.network, ImageNetwork)
        self.forward = forward

    def classify(self, windows: Samples) -> Predictions:
        logits, marked_down, norms = self._scored(windows)
        return decide(logits - marked_down, norms > 0, self.card)

    def logits(self, windows: Samples) -> tuple[Samples, np.typing.NDArray[np.bool_]]:
        """The network's own logits (n, labels), and which windows are neither flat nor non-finite."""
        logits, _, norms = self._scored(windows)
        return logits, norms > 0

    @torch.inference_mode()
    def _scored(self, windows: Samples) -> list[Samples]:
        size = self.batch_size
        scores = self.score([windows[start : start + size] for start in range(0, len(windows), size)])
        return [np.concatenate([part.numpy() for part in parts]) for parts in zip(*scores, strict=True)]

    def score(self, batches: Sequence[Samples]) -> list[Scores]:
        # torch wants writable memory even to read it, so only other arrays are copied.
        return [
            self.run(self.forward, torch.from_numpy(np.require(raw, np.float32, ["C", "W"])))
            for raw in batches
        ]

    def run(self, forward: Forward, raw: Tensor) -> Scores:
        spectrum = spectrum_of(raw, self.card)
        prepared = from_spectrum(spectrum, self.card)
        return forward(prepared), markdowns(spectrum, self.card), torch.linalg.vector_norm(prepared, dim=1)
