"""Moves one destination's lines out of the outbox, a batch at a time, without ever blocking the main loop."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait

from monitor.domain.events import Notice
from monitor.store.outbox import Outbox, Queue
from monitor.system.background import in_background

TIMEOUT_S = 10  # of one request
LONGEST_BACKOFF_S = 10
LONGEST_RETRY_AFTER_S = 600


class Undelivered(Exception):
    """The batch is kept and sent again. The message holds no secret."""

    def __init__(self, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        retry_after = (headers or {}).get("Retry-After", "")
        self.retry_after_s = min(int(retry_after), LONGEST_RETRY_AFTER_S) if retry_after.isdecimal() else 0


class Delivery:
    def __init__(
        self,
        name: str,
        outbox: Outbox,
        queues: list[Queue],
        send: Callable[[bytes], list[Notice]],
        linger_s: float = 0,
    ) -> None:
        """`queues` go in order of urgency. A first line lingers, so that others can go with it."""
        self.name, self.problem = name, ""
        self._outbox, self._queues, self._send, self._linger_s = outbox, queues, send, linger_s
        self._lent: tuple[Queue, int, Future[list[Notice]]] | None = None
        self._next_s = self._backoff_s = 0.0
        self._waiting = False

    @property
    def busy(self) -> bool:
        return self._lent is not None

    def pump(self, now_s: float) -> list[Notice]:
        notices = []
        if self._lent:
            queue, end, future = self._lent
            if not future.done():
                return []
            self._lent = None
            try:
                notices = future.result()
                self._outbox.confirm(queue, end)
                self.problem, self._backoff_s, self._waiting = "", 0.0, False
            except Undelivered as error:
                self._backoff_s = min(LONGEST_BACKOFF_S, 2 * self._backoff_s or 0.5)
                self.problem, self._next_s = str(error), now_s + max(self._backoff_s, error.retry_after_s)
                notices = [Notice(f"{self.name}_failed", self.name, f"{error}; the data is kept for a retry")]
        if due := next(filter(self._outbox.waiting_bytes, self._queues), None):
            if not self._waiting:
                self._waiting, self._next_s = True, max(self._next_s, now_s + self._linger_s)
            if now_s >= self._next_s:
                end, lines = self._outbox.lend(due)
                self._lent = due, end, in_background(lambda: self._send(lines))
        return notices

    def hurry(self, timeout_s: float) -> bool:
        """On stopping: wait for the batch under way, or stop lingering. Returns whether to pump again."""
        if self._lent:
            return bool(wait([self._lent[2]], timeout_s).done)
        self._next_s = self._linger_s = 0
        return not self.problem and any(map(self._outbox.waiting_bytes, self._queues))
