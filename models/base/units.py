"""Units of acceleration, as people spell them, and the sample rates that we accept."""

import unicodedata

MIN_RATE_HZ, MAX_RATE_HZ = 10, 1_000_000

_G_PER_UNIT = {"g": 1.0, "mg": 1e-3, "m/s2": 1 / 9.80665, "mm/s2": 1 / 9806.65, "in/s2": 0.0254 / 9.80665}
UNITS = ", ".join(_G_PER_UNIT)


def g_per_unit(unit: str) -> float | None:
    """What one `unit` is in g, or None if it is no unit of acceleration. m/s², m/s^2 and M/S2 are alike."""
    plain = unicodedata.normalize("NFKC", unit).lower().replace("^", "").replace(" ", "")
    return _G_PER_UNIT.get(plain.replace("/s/s", "/s2"))
