"""Numbers as spreadsheets and loggers write them in text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import chain

from models.base.errors import InputError

MISSING = {"", "na", "n/a", "#n/a", "null", "none"}  # how a failed reading is written

_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A|#{2,}$)|[;%]|//")  # but not an error of Excel's, such as #VALUE!
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+((?!\{mark})[.,]\d+)?") for mark in ".,' "
}
_DECIMAL = {mark: re.compile(rf"[-+−]?[\d.,' ]*\{mark}\d+(e[-+]?\d+)?", re.IGNORECASE) for mark in ".,"}
# Excel shows a time with fractions of a second without its hour, and saves it so.
_TIME_OF_DAY = re.compile(r"(?:\b(\d\d?):|^(?=\d\d:\d\d\.))(\d\d):(\d\d(\.\d+)?)\b")
_EPOCH, _EPOCH_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)


def grouping_marks(columns: Sequence[Sequence[str]]) -> list[str]:
    """For each column, the marks that part thousands in it. Refuses a 1,234 that reads two ways."""
    decimal = [mark for mark in ".," if _is_decimal(mark, chain(*columns))]
    others = "".join(mark for mark in ".," if mark not in decimal)
    # Next to 987, 1.024 is a thousand; next to 9.812, or alone, it is not. One such column settles the rest.
    has_hundreds = [any(re.fullmatch(r"-?\d{3}", cell) for cell in cells) for cells in columns]
    has_thousands = [
        any(_GROUPED[mark].fullmatch(cell) for mark in ".," for cell in cells) for cells in columns
    ]
    if decimal or any(map(all, zip(has_hundreds, has_thousands, strict=True))):
        return ["' " + others] * len(columns)
    if doubt := next(filter(_GROUPED[","].fullmatch, chain(*columns)), None):
        raise InputError(f"{doubt} reads two ways; export with a decimal point and no thousands mark")
    return ["' " + others * hundreds for hundreds in has_hundreds]


def _is_decimal(mark: str, cells: Iterable[str]) -> bool:
    return any(_DECIMAL[mark].fullmatch(cell) and not _GROUPED[mark].fullmatch(cell) for cell in cells)


def is_comment(cell: str) -> bool:
    return bool(_COMMENT.match(cell))


def to_number(cell: str, grouping: str) -> float | None:
    """A cell's value, if it has one. A date and time counts as seconds."""
    if "." not in grouping:
        try:
            return float(cell)
        except ValueError:
            pass
    if len(cell) > 64:
        return None
    cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    for mark in grouping:
        if mark in cell and _GROUPED[mark].fullmatch(cell):
            cell = cell.replace(mark, "")
    try:
        return to_seconds(cell) if ":" in cell else float(cell.replace(",", "."))
    except ValueError:
        return None


def to_seconds(cell: str) -> float:
    """A date and time, or a time of day, in seconds. Raises ValueError."""
    cell = cell.strip().replace(",", ".")
    try:
        moment = datetime.fromisoformat(cell)
        return (moment - (_EPOCH_UTC if moment.tzinfo else _EPOCH)).total_seconds()
    except ValueError:  # whether the day or the month comes first doesn't matter to a rate
        if not (time := _TIME_OF_DAY.search(cell)):
            raise
        return 3600 * int(time[1] or 0) + 60 * int(time[2]) + float(time[3])
