"""All that the pipeline knows about inference."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from models.base.arrays import Samples
from models.base.card import Card


class Predictions(NamedTuple):
    probabilities: NDArray[np.float32]  # (windows, labels), calibrated, in the card's order; always finite
    known: NDArray[np.bool_]  # (windows,); False where the model abstains, and on flat or non-finite windows


class Classifier(Protocol):
    card: Card
    digest: str  # short hash of the weights, attached to results
    form: str  # how the network is computed here, for logs
    heavy: bool  # an image network: it may not keep up with every window
    batch_size: int  # windows worth collecting for one call

    def classify(self, windows: Samples) -> Predictions:
        """Classify raw windows, (n, span) for any n >= 1, in any unit.

        Each row lasts as long as the card's segment, so `span` tells the sensor's rate. Several threads may
        call at once; each call uses one core.
        """
