"""A bearing's defect orders, from its dimensions or its type."""

import math
import re

from models.base.errors import InputError
from models.signal.kinematics import defect_orders
from monitor.domain.setup import Orders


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
