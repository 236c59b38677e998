"""A capture's spectra as the networks see them."""

import numpy as np
from numpy.typing import NDArray

from models.base.arrays import Samples
from models.signal.envelope import PAD, Spectra
from models.signal.lines import Hertz, Lines

Points = NDArray[np.intp]

VISIBLE = 2.5  # times the floor; anything lower counts as no line
SHALLOW = 0.1  # a depth of modulation; a network sees depths under it in proportion, and larger ones by ratio


class Sight:
    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self.bin_hz = spectra, PAD * spectra.step_hz
        self.highest = spectra.ratio.max(0)  # in any band
        self.swells, self.tones = Lines(self.highest, spectra.step_hz), Lines(spectra.tones, spectra.step_hz)

    def points(self, hz: Hertz) -> Points:
        """Where frequencies lie in the spectra. Those out of reach get the last point, which is empty."""
        points: Points = (abs(hz) / self.spectra.step_hz + 0.5).astype(int)
        return np.minimum(points, len(self.highest) - 1)


def heights(ratio: Samples) -> Samples:
    """Lines' heights over the floor, scaled for a network: 0 for none, and 1 for about 17 dB."""
    height: Samples = np.log(np.maximum(ratio * np.float32(1 / VISIBLE), 1)) * np.float32(1 / 3)
    return height


def depths(power: Samples) -> Samples:
    """Squared depths of modulation, scaled for a network: 0 for none, and about 1 for the deepest."""
    return np.log1p(np.sqrt(np.maximum(power, 0)) * np.float32(1 / SHALLOW)) * np.float32(1 / 2)


def nearness(distance: Hertz | float, scale: float) -> Hertz:
    """1 at no distance, and a half at `scale`."""
    near: Hertz = scale / (scale + np.abs(distance))
    return near
