"""The names of sensors, and of the parts of a bearing."""

from typing import Literal, NamedTuple


class SensorId(NamedTuple):
    machine: str
    bearing: str
    axis: str = ""

    @property
    def key(self) -> str:
        """For the store. Unlike `str`, it is never the same for two sensors, as names hold no tabs."""
        return "\t".join(self)

    def __str__(self) -> str:
        return "/".join(filter(None, self))


Element = Literal["inner", "outer", "ball", "cage"]
Cause = Literal["bearing", "unexplained"]
