"""Numbers that come as text with a unit. The unit is converted or refused, and never dropped."""

import re
from typing import Any

from monitor.decode.message import BadMessage

_WITH_UNIT = re.compile(
    r"\s*([-+]?\d{1,20}(?:\.\d{1,20})?(?:[eE][-+]?\d{1,3})?+) ?([^\d\s.,]\S{0,15}|(?<= )1/min)\s*"
)
_FACTORS: dict[str, dict[str, float]] = {  # to Hz, rpm, seconds and a plain multiplier
    "rate": {"hz": 1, "khz": 1e3, "sps": 1, "ksps": 1e3, "s/s": 1, "ks/s": 1e3},
    "rpm": {"rpm": 1, "r/min": 1, "1/min": 1, "rps": 60, "hz": 60},
    "interval": {"s": 1, "ms": 1e-3, "us": 1e-6, "\u03bcs": 1e-6, "ns": 1e-9},
    "scale": {"g": 1},  # a range such as 8g
}


def unit_of(value: Any) -> str:
    """In lower case; empty if it has none."""
    match = _WITH_UNIT.fullmatch(value) if isinstance(value, str) else None
    return match[2].casefold() if match else ""


def quantity(name: str, value: Any) -> Any:
    """A field such as "12.8kHz" as a number; anything without a unit as it is."""
    if name not in _FACTORS or not isinstance(value, str) or not (match := _WITH_UNIT.fullmatch(value)):
        return value
    if (factor := _FACTORS[name].get(match[2].casefold())) is None:
        known = ", ".join(_FACTORS[name])
        raise BadMessage("bad_field", f"its {name} is in {match[2]!r}; send a bare number, or one in {known}")
    return float(f"{float(match[1]) * factor:.15g}")  # so that 1.1 kHz is exactly 1100
