"""A fault shakes the whole machine. Its likeliest source is the bearing that shows it most strongly."""

from monitor.domain.names import Element, SensorId
from monitor.domain.opinions import Opinion


class Machine:
    def __init__(self) -> None:
        self._strengths: dict[tuple[str, Element | None], dict[SensorId, float]] = {}

    def likeliest_source(
        self, sensor: SensorId, raised: list[tuple[str, Opinion]]
    ) -> tuple[SensorId | None, int]:
        """Note what stands against one sensor. Returns the source, and how many sensors show the fault."""
        for strengths in self._strengths.values():
            strengths.pop(sensor, None)
        groups = [self._strengths.setdefault((witness, words.element), {}) for witness, words in raised]
        for group, (_, words) in zip(groups, raised, strict=True):
            group[sensor] = words.strength
        return (max(groups[0], key=groups[0].__getitem__), len(groups[0])) if groups else (None, 0)
