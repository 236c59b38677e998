"""The life of one alert. Only a change of level is an event.

Acknowledging does not clear it. A rise in level needs acknowledging again; a fall does not.
"""

from msgspec import Struct, structs

from monitor.domain.events import AlertChange

TICK_NS = 1000  # InfluxDB keeps one point for each time, so a later point is put at least this much later


class Alert(Struct):
    last: AlertChange | None = None
    acknowledged: bool = False

    @property
    def open(self) -> AlertChange | None:
        return self.last if self.last and self.last.state != "cleared" else None

    def move(self, change: AlertChange, shelved: bool = False) -> AlertChange | None:
        """Returns the change to record, if it is one."""
        if change.state == (self.last.state if self.last else "cleared"):
            return None
        time_ns = max(change.time_ns, self.last.time_ns + TICK_NS if self.last else 0)
        self.acknowledged &= change.state == "warning"
        self.last = structs.replace(change, time_ns=time_ns, shelved=shelved)
        return self.last
