"""Signal on its way through: the pieces that decoding yields, and what a stream cuts from them."""

from msgspec import Struct

from models.base.arrays import Samples


class Piece(Struct, gc=False):
    """Consecutive samples from one axis of one sensor."""

    samples: Samples  # at least one; in g unless the sensor's unit is unknown; may hold NaN
    rate_hz: float
    time_ns: int | None = None  # of the first sample, by the sensor's clock
    index: int | None = None  # of the first sample, in the sensor's stream
    rpm: float | None = None  # measured, never nominal
    whole_burst: bool = False  # nothing joins on at either end
    after_gap: bool = False  # the transport may have lost messages just before: join it to nothing earlier


class Capture(Struct, frozen=True):
    samples: Samples  # float32, one axis, at the sensor's own rate
    rate_hz: float
    time_ns: int  # of the first sample
    rpm: float | None = None  # measured


class Window(Struct, gc=False):
    time_ns: int
    data: bytearray | None  # float32 samples; None when the window is not to be classified
    scores: list[float] | None = None  # once classified: each label's probability, then 1 if unknown


class Pause(Struct, frozen=True):
    """No more signal for now, so whatever has gathered is reported."""


Cut = Window | Capture | Pause
