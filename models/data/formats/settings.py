"""The settings that titles above a table state: its rate, and its unit."""

import re
from itertools import zip_longest

from models.base.units import g_per_unit
from models.data import headings
from models.data.formats.cells import to_number
from models.data.formats.layout import Row
from models.data.headings import spelled, words

# A name, a number and a unit, as in "Sample rate: 25.6 kHz" or "dt (ms),0.1".
_SETTING = re.compile(
    r"([^\W\d][^\d,;:=\uff1a]{0,40}?)[\s,;:=\uff1a]{1,9}(?:([^\W\d]{1,3}),)?"
    r"(\d(?:[\d.,' ]{0,24}\d)?(?:e[-+]?\d+)?)"
    r"[ ,]{0,3}((?:[^\W\d]|[/\ufffd])*(?![^,;\s)\]]|\s*[:=]))?",
    re.IGNORECASE,
)
_UNIT_SETTING = re.compile(r"(y axis |y |vertical |engineering |data )?units?( label)?")


def rate_in(titles: list[Row]) -> float | None:
    """The first rate or interval that is stated, unless it reads two ways, as 25,600 Hz does."""
    for row, below in zip_longest(titles, titles[1:], fillvalue=list[str]()):
        # A setting's value stands beside its name, or under it.
        under = [f"{name}: {value}" for name, value in zip(row, below, strict=False)]
        for text in (",".join(row).rstrip(","), *under):
            for name, before, number, after in _SETTING.findall(text[:1000]):
                if rate_hz := _rate(name, number, before or after):
                    return rate_hz
    return None


def _rate(name: str, number: str, unit: str) -> float | None:
    values = number.split(",")
    if len(values) > 1 and len({*values}) == 1:  # one for each column
        number = values[0]
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) and spelled(unit) in ("", "hz"):
        return None
    value = to_number(number, "' ") or 0
    parts = name.split()
    if headings.OTHER_QUANTITY.match(words(" ".join(parts[-3:-2]))):  # as in "Tacho sample rate"
        return None
    # Other words may come first, as in "Pump 7 at sample rate 3200 Hz". But a baud rate is none of ours.
    names = [
        name,
        *(" ".join(parts[at:]) for at in range(1, len(parts) - 1)),
        *parts[-1:] * (parts[-1] == "fs"),
    ]
    return next(filter(None, (headings.stated_rate(each, value, unit) for each in names)), None)


def unit_in(titles: list[Row]) -> str:
    """The unit of acceleration in a title such as "Unit: g", if it is the only one."""
    for row in titles:
        name, *cells = [cell for cell in re.split(r"\s*[,:=]\s*", ",".join(row)) if cell] or [""]
        units = {spelled(cell) for cell in cells}
        if _UNIT_SETTING.fullmatch(words(name)) and len(units) == 1 and g_per_unit(*units):
            return cells[0]
    return ""
