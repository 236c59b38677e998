"""What the user tells us about a bearing. Loading the config imports this, so it stays free of numpy."""

from typing import Literal

from msgspec import Struct, structs

from models.base.errors import InputError
from monitor.domain.names import Element

MachineClass = Literal["group1-rigid", "group1-flexible", "group2-rigid", "group2-flexible"]

STANDSTILL_RPM = 1
SHORTEST_CAPTURE_S = 2.0
CAPTURE_TURNS = 40  # enough to tell a defect's line from a shaft harmonic 1% away
SLOWEST_RPM = 30  # a capture is never longer than at this speed


class Orders(Struct, frozen=True, forbid_unknown_fields=True):
    """Strikes per shaft turn: BPFI, BPFO, twice BSF, and FTF. An element left out is not examined."""

    inner: float | None = None
    outer: float | None = None
    ball: float | None = None
    cage: float | None = None

    def __post_init__(self) -> None:
        if not self.given():
            raise InputError("orders are empty; give at least one of inner, outer, ball and cage")
        for element, order in self.given().items():
            low, high = (0.1, 1) if element == "cage" else (1, 100)
            if not low < order < high:
                raise InputError(
                    f"{element} order {order:g} is not between {low} and {high}; "
                    "give it in multiples of shaft speed, not in Hz"
                )

    def given(self) -> dict[Element, float]:
        orders: dict[Element, float | None] = structs.asdict(self)  # type: ignore[assignment]
        return {element: order for element, order in orders.items() if order is not None}


class Setup(Struct, frozen=True):
    orders: Orders | None = None
    nominal_rpm: float | None = None
    unit_known: bool = True  # samples are in g; otherwise nothing is judged by absolute level
    machine_class: MachineClass | None = None  # of ISO 20816-3


def capture_seconds(setup: Setup, rpm: float | None) -> float:
    """How long to cut the captures of a continuous stream."""
    rpm = setup.nominal_rpm if rpm is None else rpm
    if not rpm or rpm < STANDSTILL_RPM:
        return SHORTEST_CAPTURE_S
    return max(SHORTEST_CAPTURE_S, CAPTURE_TURNS * 60 / max(rpm, SLOWEST_RPM))
