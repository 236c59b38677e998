"""Finds what a config's paths point at in a document, and picks the rows that it asks for."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any

import simdjson

from monitor.config.formats import Wanted
from monitor.decode.message import MAX_OBJECTS, BadMessage
from monitor.decode.mixtures import kinds_in, may_group

_NUMBER_WITH_UNIT = re.compile(r"\s*([-+]?\d{1,20}(?:\.\d{1,20})?) ?(?:hz|rpm|g|%)?\s*", re.IGNORECASE)
# These bound the search for a field that groups the rows, however many rows and fields there are.
_GLANCE_ROWS = 32  # from the start, and as many spread over the rest
_MOST_GLANCES = 64  # fields of which those rows are read
_MOST_SUSPECTS = 8  # fields of which all rows are read


class Document:
    """The first * of a path stands for the rows that pass `where`. No path in `varying` groups rows."""

    def __init__(
        self, root: Any, where: Mapping[str, Wanted] | None = None, varying: Collection[str] = ()
    ) -> None:
        self._root, self._where, self._varying = root, where or {}, varying
        self._rows: dict[tuple[str, ...], list[Any]] = {}  # by path, since the axes share them

    def find(self, path: str) -> Any:
        """The value at a path, or None. A * gives a value from each row of a list or numbered object."""
        keys = _split(path)
        if "*" not in keys:
            return _descend(self._root, keys)
        star = keys.index("*")
        if (start := keys[:star]) not in self._rows:
            self._rows[start] = self._choose(_rows(_descend(self._root, start)))
        values = _column(self._rows[start], keys[star + 1 :])
        return values[0] if self._where and values and len(values) == 1 else values

    def first(self, path: str) -> Any:
        """As `find`, but a * gives only the first row's value."""
        value = self.find(path)
        return value[0] if "*" in _split(path) and isinstance(value, list) and value else value

    def require(self, conditions: Mapping[str, Wanted]) -> None:
        for path, wanted in conditions.items():
            if not _is_one_of(value := self.find(path), _choices(wanted)):
                shown = value if isinstance(value, str | int | float | None) else "no single value"
                raise BadMessage("unwanted", f"its {path} is {shown!s:.40}, and `require` asks for {wanted}")

    def _choose(self, rows: list[Any]) -> list[Any]:
        for path, wanted in self._where.items():
            keys, choices, had_rows = _split(path), _choices(wanted), bool(rows)
            rows = [row for row in rows if _is_one_of(_descend(row, keys), choices)]
            if had_rows and not rows:
                raise BadMessage("unwanted", f"none of its rows has {wanted} at {path}, as `where` asks")
        varying = {keys[keys.index("*") + 1 :] for keys in map(_split, self._varying) if "*" in keys}
        _check_one_kind(rows, varying.union(map(_split, self._where)))
        return rows


def number(value: Any) -> Any:
    """Text such as "3200Hz" or "100.00%" as a number; anything else as it is."""
    match = _NUMBER_WITH_UNIT.fullmatch(value) if isinstance(value, str) else None
    return float(match[1]) if match else value


@cache
def _split(path: str) -> tuple[str, ...]:
    """a.b.0, or /a/b/0 where keys hold dots. A lone dot is the whole document."""
    return tuple(path[1:].split("/") if path.startswith("/") else filter(None, path.split(".")))


def _descend(node: Any, keys: Sequence[str]) -> Any:
    for at, key in enumerate(keys):
        if key == "*":
            return _column(_rows(node), keys[at + 1 :])
        if isinstance(node, dict) and key.isdecimal():  # MessagePack and CBOR may have numbers for keys
            node = node.get(key, node.get(int(key)))
        elif isinstance(node, (dict, simdjson.Object)):
            node = node.get(key)
        elif isinstance(node, (list, simdjson.Array)) and key.isdecimal() and int(key) < len(node):
            node = node[int(key)]
        else:
            return None
    return node


def _column(rows: list[Any], keys: Sequence[str]) -> list[Any] | None:
    values = [_descend(row, keys) for row in rows]
    return values if any(value is not None for value in values) else None


def _rows(node: Any) -> list[Any]:
    if not isinstance(node, list | dict | simdjson.Array | simdjson.Object):
        return []
    if len(node) > MAX_OBJECTS:
        raise BadMessage("too_large", f"it has over {MAX_OBJECTS:,} rows")
    if isinstance(node, list | simdjson.Array):
        return node if isinstance(node, list) else node.as_list()
    rows: dict[Any, Any] = node if isinstance(node, dict) else node.as_dict()
    key = int if 1 in rows else str
    first = 0 if key(0) in rows else 1
    try:
        return [rows[key(number)] for number in range(first, first + len(rows))]
    except KeyError as error:
        raise BadMessage(
            "bad_samples", f"its rows are not numbered in sequence: {error} is missing"
        ) from None


def _check_one_kind(rows: list[Any], known: Collection[tuple[str, ...]]) -> None:
    """Refuses rows of several sensors. The fields in `known` are expected to differ."""
    if len(rows) < 3:  # no value can both differ and repeat
        return
    some = rows[:_GLANCE_ROWS] + rows[:: len(rows) // _GLANCE_ROWS + 1]
    fields = (keys for keys in islice(_labels(rows[0]), _MOST_GLANCES) if keys not in known)
    suspects = (keys for keys in fields if may_group(keys[-1], _column(some, keys) or []))
    for keys in islice(suspects, _MOST_SUSPECTS):
        if kinds := kinds_in(keys[-1], _column(rows, keys) or []):
            key, shown = ".".join(keys), ", ".join(sorted(f"{kind:.30}" for kind in kinds)[:4])
            raise BadMessage(
                "bad_samples",
                f"its rows differ in {key} ({shown}); choose with format.where, as in {{{key}: VALUE}}, "
                "or list all the values there if they are one signal's",
            )


def _labels(row: Any, start: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The paths to a row's text and whole numbers, also one object further in, as in tags.axis."""
    items = row.items() if isinstance(row, dict) else enumerate(row) if isinstance(row, list) else ()
    for key, value in islice(items, _MOST_GLANCES):
        if isinstance(value, dict) and not start:
            yield from _labels(value, (f"{key!s:.60}",))
        elif type(value) in (str, int) and key != "*":
            yield (*start, f"{key!s:.60}")


def _choices(wanted: Wanted) -> list[Any]:
    return [number(choice) for choice in (wanted if isinstance(wanted, list) else [wanted])]


def _is_one_of(value: Any, choices: list[Any]) -> bool:
    if isinstance(value, bool):
        return str(value).lower() in (str(choice).lower() for choice in choices)
    return isinstance(value, str | int | float | None) and number(value) in choices
