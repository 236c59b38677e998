"""Time, as it is handed to code that has no clock."""

from typing import NamedTuple

SECOND_NS = 1_000_000_000


class Now(NamedTuple):
    steady_s: float  # times silences, and never jumps
    unix_ns: int  # stamps what has no time of its own
