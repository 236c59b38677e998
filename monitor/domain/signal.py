"""Signal on its way through: the pieces that decoding yields, and what a stream cuts from them."""

from msgspec import Struct

from models.base.arrays import Samples
from monitor.domain.clock import SECOND_NS

SAME_RATE = 0.005  # a sensor that measures its own rate states it a little differently each time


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
    """The stretch of signal on which the witnesses give an opinion."""

    samples: Samples  # float32, one axis, at the sensor's own rate
    rate_hz: float
    time_ns: int  # of the first sample
    rpm: float | None = None  # measured
    flaw: str = ""  # a fault of the sensor that its messages gave away, with the fix

    @property
    def length_s(self) -> float:
        return len(self.samples) / self.rate_hz

    @property
    def end_ns(self) -> int:
        return self.time_ns + round(self.length_s * SECOND_NS)

    def follows(self, end_ns: int) -> bool:
        """Whether it begins where earlier signal ended, within a quarter of its own length."""
        return abs(self.time_ns - end_ns) < self.length_s / 4 * SECOND_NS


class Window(Struct, gc=False):
    """The stretch of signal to which the classifier gives a label."""

    time_ns: int
    data: bytes | None  # float32 samples; None when the window is not to be classified
    late: bool = False  # its label is only for the record


class Pause(Struct, frozen=True):
    """No more signal for now, so whatever has gathered is reported."""


Cut = Window | Capture | Pause
Scores = list[float]  # of a window: each label's probability, and then 1 if the model abstained
