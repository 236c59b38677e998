"""Tells whether a field beside the samples shows that the rows come from several sensors or axes.

Such rows would be spliced into one signal, with nothing to show for it. The values decide where they can.
But channels 0 to 3 look just like a counter that wraps, so a field's name is heard first.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

_MOST_KINDS = 16  # as many as a format may have axes
_LEAST_RUNS = 16  # a reading that flickers between two numbers keeps time for so long once in 30,000 messages
_LEAST_TURNS = 3  # that each name takes, where the turns are uneven; a state changes less often
_LEAST_WRAP = 4  # a counter has at least two bits
_KIND = re.compile(r"(name|sensor|type|kind|ch|chan|channel|axis)(_?(id|no|num|index|name|type))?")
_WORDS = (
    "t|ts|ms|secs?|seconds?|date|seq|sequence|count|counter|cnt|packet|frame|block|batch|q|ok|valid|flags?"
)
_NO_KIND = re.compile(rf"time|stamp|quality|status|state|error|(^|_)({_WORDS})(_|$)")
_FLAG_OR_TIME = re.compile(
    r"(good|bad|ok|valid|true|false|yes|no)?|\d{4}-\d\d-\d\d.*|\d\d?:\d\d(:[\d.]+)?|-?\d+\.\d+", re.IGNORECASE
)


def names_kind(key: str) -> bool:
    return bool(_KIND.fullmatch(_words(key)))


def may_group(key: str, some: Sequence[Any]) -> bool:
    """Whether all of a field's values are worth reading, going by some of them."""
    if names_kind(key):
        return True
    if _NO_KIND.search(_words(key)) or not all(type(value) in (str, int) for value in some):
        return False
    return 1 < len(set(some)) <= _MOST_KINDS


def kinds_in(key: str, column: Sequence[Any]) -> set[str]:
    """The sensors or axes that the field tells apart; none if it is something else."""
    values = [str(value) for value in column if type(value) in (str, int)]
    kinds = set(values)
    if not 1 < len(kinds) < len(values):  # a value that never repeats only numbers the rows
        return set()
    if names_kind(key):
        return kinds
    if len(kinds) > _MOST_KINDS or any(map(_FLAG_OR_TIME.fullmatch, kinds)):
        return set()
    return kinds if _take_turns(values, len(kinds), _words(key).rpartition("_")[2] == "id") else set()


def _take_turns(values: list[str], count: int, is_id: bool) -> bool:
    """Whether `count` values alternate or come in groups, and not as a counter's or a reading's do."""
    order, lengths = zip(*((value, len([*run])) for value, run in groupby(values)), strict=True)
    even = order[count:] == order[:-count] and len(set(lengths)) == 1
    if not all(re.fullmatch(r"-?\d{1,20}", value) for value in set(order)):
        return even or len(order) >= _LEAST_TURNS * count
    numbers = [*map(int, order[:count])]
    if len(order) == count:  # one group each; a packet's number rises by one, and is soon past 1
        return even and is_id and not (numbers[0] > 1 and numbers == [*range(numbers[0], numbers[0] + count)])
    wraps = count >= _LEAST_WRAP and sorted(numbers) == [*range(count)]
    return not wraps and (is_id or (even and len(order) >= _LEAST_RUNS))


@lru_cache(1024)
def _words(key: str) -> str:
    """sensorType and Sensor-Type both give sensor_type."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", key).lower()
