"""A bearing's defect orders, from its dimensions or its type, and whether a bearing could have them."""

import math
import re
from collections.abc import Iterator

from models.base.errors import InputError
from models.signal.kinematics import defect_orders
from monitor.domain.names import Element
from monitor.domain.setup import Orders

TOLERANCE = 0.02  # how far an order may be off, as docs/diagnosis.md allows
_RATIO_TOLERANCE = 0.01  # what orders that far apart do to element over pitch diameter
_CAGE_ROUNDING = 0.005  # data sheets give FTF to two decimals
# The ball order shrinks with the cosine of the contact angle, which is 0.7 at 45 degrees. BSF gives 0.5.
_LEAST_COSINE = 0.6


def orders_as_given(given: dict[Element, float]) -> Orders:
    orders = Orders(**given)
    # They are equal in a thrust bearing, and otherwise inner is larger, whichever race turns.
    if orders.inner and orders.outer and orders.inner < orders.outer * (1 - TOLERANCE):
        raise InputError(
            f"the inner order {orders.inner:g} is below the outer {orders.outer:g}, which no bearing has; "
            "swap them, as inner is BPFI and outer is BPFO"
        )
    return orders


def doubt_orders(orders: Orders) -> Iterator[str]:
    """The ways in which these contradict each other. All four follow from two numbers and an angle."""
    inner, outer, ball, cage = orders.inner, orders.outer, orders.ball, orders.cage
    if inner and outer:
        elements, ratio = inner + outer, (inner - outer) / (inner + outer)
        if abs(elements - round(elements)) > TOLERANCE * elements or round(elements) < 3:
            yield (
                f"inner and outer add up to {elements:.4g}, but must add up to the number of rolling "
                "elements; check both, in multiples of this bearing's own shaft speed"
            )
            return
        if _overlap(elements, ratio - _RATIO_TOLERANCE):
            yield f"inner and outer differ too much for {elements:.0f} elements to fit in a ring; check both"
            return
        cages = outer / elements, inner / elements  # with the inner race turning, and with the outer
        if cage and all(abs(cage - each) > TOLERANCE * each + _CAGE_ROUNDING for each in cages):
            yield f"cage is {cage:g}, but inner and outer make it {cages[0]:.3f}; check all three"
    elif cage:
        ratio = abs(1 - 2 * cage)
    else:
        return
    if ball:
        yield from _doubt_ball(ball, ratio)


def _doubt_ball(ball: float, ratio: float) -> Iterator[str]:
    def order(ratio: float) -> float:
        return defect_orders(1, ratio)["ball"]

    if not _RATIO_TOLERANCE < ratio < 1 - _RATIO_TOLERANCE:  # a thrust bearing's races say nothing of it
        return
    low, high = _LEAST_COSINE * order(ratio + _RATIO_TOLERANCE), order(ratio - _RATIO_TOLERANCE)
    if ball < low <= 2 * ball:
        yield (
            f"ball is {ball:g}, which looks like BSF; give twice BSF, {2 * ball:g}, or give dimensions if "
            "the contact angle is over 50 degrees"
        )
    elif not low <= ball <= high * (1 + TOLERANCE):
        yield f"ball is {ball:g}, but the other orders make it about {order(ratio):.3g}; give twice BSF"


def doubt_dimensions(elements: int, element_diameter: float, pitch_diameter: float) -> Iterator[str]:
    if _overlap(elements, element_diameter / pitch_diameter):
        yield (
            f"{elements} elements of {element_diameter:g} don't fit on a pitch diameter of "
            f"{pitch_diameter:g}; count one row, and give both diameters in one unit"
        )


def _overlap(elements: float, ratio: float) -> bool:
    return elements * math.asin(ratio) > math.pi * (1 + TOLERANCE)


def orders_from_dimensions(
    elements: int, element_diameter: float, pitch_diameter: float, contact_angle_deg: float = 0.0
) -> Orders:
    """For a turning inner race. Both diameters are in the same unit."""
    if elements < 3 or not 0 < element_diameter < pitch_diameter or not 0 <= contact_angle_deg < 90:
        raise InputError(
            "impossible bearing dimensions; give at least 3 elements, an element diameter below the pitch "
            "diameter, and a contact angle from 0 to under 90 degrees"
        )
    cosine = math.cos(math.radians(contact_angle_deg))
    orders = defect_orders(elements, element_diameter / pitch_diameter * cosine)
    orders["ball"] *= cosine
    return Orders(**orders)


# Elements, their diameter, the pitch diameter and the contact angle. Makers differ inside one size.
CATALOGUE: dict[str, tuple[int, float, float, float]] = {
    "6203": (8, 0.2656, 1.122, 0),  # SKF, in inches; CWRU Bearing Data Center
    "6205": (9, 0.3126, 1.537, 0),  # the same
    "ZA2115": (16, 0.331, 2.815, 15.17),  # Rexnord, in inches; Qiu et al., J. Sound Vib. 289 (2006)
    "UER204": (8, 7.92, 34.55, 0),  # LDK, in mm; the XJTU-SY data set, Wang et al.
    "ER16K": (9, 7.94, 38.52, 0),  # MB, in mm; Huang & Baddour, Data in Brief (2018)
}


def orders_from_catalogue(bearing_type: str) -> Orders:
    """Ignores the maker and the suffixes for seals and clearance, as in "SKF 6205-2RS"."""
    for name, dimensions in CATALOGUE.items():
        spelling = "[ -]?".join(re.findall(r"[A-Z]+|\d+", name))
        if re.search(rf"(?<!\d){spelling}(?!\d)", bearing_type.upper()):
            return orders_from_dimensions(*dimensions)
    raise InputError(
        f"bearing type {bearing_type!r} is not in the catalogue ({', '.join(CATALOGUE)}); "
        "give its orders or dimensions from the maker's data sheet"
    )
