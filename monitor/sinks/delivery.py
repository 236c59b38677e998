"""Decides when one destination's lines leave the outbox. The main thread owns it, and it never blocks.

Lines wait in lanes: one for each machine's notifications, and one for each of InfluxDB's queues. A lane has
one batch under way at most, so its order holds. Each lane backs off alone, so none holds up another.
"""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from math import inf

from monitor.sinks.policy import Outcome, Send, attempt
from monitor.store.outbox import Loan
from monitor.system.background import in_background

FIRST_BACKOFF_S = 0.5
LONGEST_BACKOFF_S = 10
LONGEST_RETRY_AFTER_S = 600
MOST_FIRST_TRIES = 32  # under way at once; each holds a thread and a socket
MOST_RETRIES = 4  # counted apart, so that failing lanes leave room for new ones
RETRY_PAUSE_S = 0.5  # for all lanes after any failure, so that a fleet doesn't hammer a receiver that is down
LOOK_S = 0.05  # between looks at the lanes, which may be thousands


@dataclass
class Lane:
    due_s: float
    backoff_s: float = 0
    problem: str = ""  # why its last attempt failed


class Delivery:
    def __init__(
        self,
        send: Send,
        waiting: Callable[[], Collection[str]],
        lend: Callable[[str], Loan],
        linger_s: float = 0,
    ) -> None:
        """`waiting` names the lanes that hold lines. A first line lingers, so that others can go with it."""
        self._send, self._waiting, self._lend, self._linger_s = send, waiting, lend, linger_s
        self._lanes: dict[str, Lane] = {}
        self._under_way: dict[str, tuple[Loan, Future[Outcome]]] = {}
        self._look_s = self._retry_s = -inf

    @property
    def busy(self) -> bool:
        return bool(self._under_way)

    def problems(self) -> dict[str, str]:
        """The lanes that are failing, and why."""
        return {name: lane.problem for name, lane in self._lanes.items() if lane.problem}

    def pump(self, now_s: float) -> list[Outcome]:
        """Starts what is due, and returns the outcomes of the attempts that have ended."""
        ended = [name for name, (_, future) in self._under_way.items() if future.done()]
        outcomes = [self._settle(name, now_s) for name in ended]
        if ended or now_s >= self._look_s:
            self._look_s = now_s + LOOK_S
            self._start_due(now_s)
        return outcomes

    def hurry(self) -> bool:
        """On stopping: stop lingering. Returns whether anything may still get through."""
        self._linger_s = 0
        for lane in self._lanes.values():
            lane.due_s = inf if lane.problem else -inf
        return self.busy or bool(set(self._waiting()) - self.problems().keys())

    def _settle(self, name: str, now_s: float) -> Outcome:
        loan, future = self._under_way.pop(name)
        outcome, lane = future.result(), self._lanes[name]
        loan.confirm(outcome.settled)
        if failure := outcome.failure:
            lane.backoff_s = min(LONGEST_BACKOFF_S, 2 * lane.backoff_s or FIRST_BACKOFF_S)
            lane.due_s = now_s + max(lane.backoff_s, min(failure.retry_after_s, LONGEST_RETRY_AFTER_S))
            lane.problem, self._retry_s = str(failure), now_s + RETRY_PAUSE_S
        else:
            del self._lanes[name]
        return outcome

    def _start_due(self, now_s: float) -> None:
        names = [*self._waiting(), *self._under_way]
        lanes = self._lanes = {name: self._lanes.get(name) or Lane(now_s + self._linger_s) for name in names}
        due = [name for name, lane in lanes.items() if lane.due_s <= now_s and name not in self._under_way]
        due.sort(key=lambda name: lanes[name].due_s)
        retrying = sum(bool(lanes[name].problem) for name in self._under_way)
        room = MOST_FIRST_TRIES - (len(self._under_way) - retrying)
        starting = [name for name in due if not lanes[name].problem][:room]
        if now_s >= self._retry_s:
            starting += [name for name in due if lanes[name].problem][: MOST_RETRIES - retrying]
        for name in starting:
            loan = self._lend(name)
            self._under_way[name] = loan, in_background(partial(attempt, self._send, loan.lines))
