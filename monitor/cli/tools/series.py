"""Puts the files of a series in the order of their numbers."""

import re
from collections.abc import Sequence

from models.base.errors import InputError

YEAR_LAST = re.compile(r"(?<!\d)(?<!\d{4}[-._])(\d\d?)([-._])(\d\d?)\2(20\d\d)(?!\d)")
MONTHS = 12


def in_numeric_order(files: Sequence[str]) -> list[str]:
    """A shell lists 1, 10, 11, 2, which is not the order in time. An order that looks chosen is kept."""
    # A shell sorts by code point, or in most locales without regard to case and punctuation.
    from_shell = list(files) in (
        sorted(files),
        sorted(files, key=lambda file: re.sub(r"[\W_]", "", file).lower()),
    )
    names = _years_first(files) if from_shell else files
    parts = {
        file: re.split(r"(\d+)", name) for file, name in zip(files, names, strict=True)
    }  # text, a number, ...
    if len(parts) < len(files) or any(len(each) == 1 for each in parts.values()):
        return list(files)
    places = list(zip(*parts.values(), strict=False))
    varying = [at for at, place in enumerate(places) if len({*place}) > 1]
    one_number = len(varying) == 1 and varying[0] % 2 == 1
    if not one_number and not from_shell:
        return list(files)
    return sorted(
        files, key=lambda file: [int(part) if at % 2 else part for at, part in enumerate(parts[file])]
    )


def _years_first(files: Sequence[str]) -> list[str]:
    """The names, with any date such as 31-01-2026 or 01-31-2026 rewritten as 2026-01-31."""
    dates = [found for file in files if (found := YEAR_LAST.search(file))]
    firsts, seconds = ({int(date[at]) for date in dates} for at in (1, 3))
    if len(firsts) > 1 and len(seconds) > 1 and max(firsts | seconds) <= MONTHS:
        raise InputError(f"--series: the date {dates[0][0]} reads two ways; put the year first in the names")
    order = r"\4-\3-\1" if max(firsts, default=0) > MONTHS else r"\4-\1-\3"
    return [YEAR_LAST.sub(order, file) for file in files]
