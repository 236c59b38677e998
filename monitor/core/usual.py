"""How a machine usually runs, which tells a stop from quiet running and a repair from a change of speed."""

from msgspec import Struct, structs

from monitor.domain.opinions import Condition
from monitor.witnesses.likeness import alike

MUCH_QUIETER = 1 / 3  # of the usual level; with its tones gone too, a machine may have stopped or slowed
NEAR = 1.4  # a capture within this factor of the usual level confirms it
SURE, MOST_WEIGHT = 3, 100  # captures


class Usual(Struct):
    """The condition in which the machine has run most, while no alert was open."""

    condition: Condition | None = None
    weight: int = 0

    def learn(self, now: Condition) -> None:
        usual = self.condition
        if usual and alike(usual.rpm, now.rpm) and 1 / NEAR < now.rms / usual.rms < NEAR:
            # The levels stay as they were, so that a slow coast-down doesn't take them along.
            self.condition = structs.replace(now, rpm=usual.rpm, rms=usual.rms, envelope=usual.envelope)
            self.weight = min(self.weight + 1, MOST_WEIGHT)
        elif usual and self.weight > 1 and MUCH_QUIETER * now.rms < usual.rms:
            self.weight -= 1
        else:  # what was usual may have been a standby
            self.condition, self.weight = now, 1

    def doubt(self, now: Condition) -> None:
        """For a capture that seems too quiet. It wins if the louder level was seen only once or twice."""
        if self.condition and self.weight < SURE and now.tones:
            self.learn(now)
