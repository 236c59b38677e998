"""Doubts about the gateway's own clock. One without a battery boots in the past, and is set later or never.

The clock is behind if it reads a time before this software existed, or before the last time that we stored.
Until it is set, sensors' clocks are believed over it, and our own time is estimated from theirs.
"""

from datetime import UTC, datetime

from monitor.domain.clock import SECOND_NS, Now

EARLIEST_NS = int(datetime(2026, 1, 1, tzinfo=UTC).timestamp()) * SECOND_NS
SLACK_NS = 600 * SECOND_NS  # clocks that differ by less agree
LONGEST_AWAY_NS = 15 * 365 * 86400 * SECOND_NS  # a sensor's clock that is further ahead is wrong too


class GatewayClock:
    def __init__(self, stored_ns: int, now: Now) -> None:
        """`stored_ns` is the latest time that was believed before this start."""
        self._floor_ns = max(EARLIEST_NS, stored_ns - SLACK_NS)
        self._boot_ns = _boot_ns(now)
        self.doubted = now.unix_ns < self._floor_ns
        # A stored time may itself have been wrong, so it is gone by only when our clock can't be right.
        self._offset_ns = max(stored_ns, EARLIEST_NS) - now.unix_ns if now.unix_ns < EARLIEST_NS else 0

    def read(self, now: Now) -> Now:
        """Our best guess at the time."""
        if not self.doubted:
            return now
        if now.unix_ns >= self._floor_ns or (
            now.unix_ns >= EARLIEST_NS and abs(_boot_ns(now) - self._boot_ns) > SLACK_NS
        ):
            self.doubted = False  # it has been set
            return now
        return Now(now.steady_s, self._boot_ns + round(now.steady_s * SECOND_NS) + self._offset_ns)

    def hear(self, claimed_ns: int | None, now: Now) -> Now:
        """Like `read`, after taking in a sensor's time. Call it only while our clock is doubted."""
        claimed_ns = claimed_ns or 0
        if now.unix_ns >= EARLIEST_NS and abs(claimed_ns - now.unix_ns) < SLACK_NS:
            self.doubted = False
        elif self._floor_ns < claimed_ns < self._floor_ns + LONGEST_AWAY_NS:
            self._offset_ns = max(
                self._offset_ns, claimed_ns - self._boot_ns - round(now.steady_s * SECOND_NS)
            )
        return self.read(now)

    def trouble(self, now: Now) -> str:
        if not self.doubted:
            return ""
        reading = f"{datetime.fromtimestamp(now.unix_ns // SECOND_NS, UTC):%Y-%m-%d %H:%M} UTC"
        return f"the gateway's clock is behind, at {reading}, so sensors' clocks are used; set it"


def _boot_ns(now: Now) -> int:
    """When the steady clock began, by the other. It changes only when that one is set."""
    return now.unix_ns - round(now.steady_s * SECOND_NS)
