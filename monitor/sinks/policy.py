"""What every destination does with a failure: which lines are kept for a retry, and which are set aside.

A line is set aside only when the fault is its own. Either the receiver says so, or the receiver refuses it
and takes the lines after it. In any other case it is kept, and nothing overtakes it.
"""

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from monitor.domain.events import Notice

MOST_DOUBTED = (
    4  # lines refused in a row with no reason given; after that, the receiver is taken to refuse all
)

Send = Callable[[list[bytes]], list[Notice]]


class Undelivered(Exception):
    """The receiver can't take anything now. The message holds no secret."""

    def __init__(self, message: str, retry_after_s: float = 0) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class Refused(Undelivered):
    """The receiver will not take this request. The fault may be in one of its lines, or in the settings."""


class Blamed(Refused):
    """The receiver says that the fault is in the lines."""


class Sink(Protocol):
    """A destination. Each method blocks and may raise Undelivered, and several threads may send at once."""

    def send(self, lines: list[bytes]) -> list[Notice]:
        """Sends one request. Each line ends with a line break."""

    def probe(self) -> str:
        """Tries as much as it can without leaving a trace, and says what it found."""

    def send_test(self) -> str:
        """Sends something that is plainly a test, and says what it did."""


@dataclass
class Outcome:
    settled: int = 0  # how many lines, from the first, were delivered or rejected
    rejected: list[tuple[bytes, str]] = field(default_factory=list)  # each with the receiver's answer
    notices: list[Notice] = field(default_factory=list)
    failure: Undelivered | None = None  # why the others were not


def attempt(send: Send, lines: list[bytes]) -> Outcome:
    """Sends the lines in order, and halves a refused batch until the refused line is alone. Never raises."""
    outcome, parts = Outcome(), [lines]
    doubted: list[bytes] = []
    while parts:
        part = parts.pop()
        answer = _answer(send, part)
        if not isinstance(answer, Undelivered):
            # The receiver may just have recovered, so the doubted lines get a last chance, in their order.
            if doubted and isinstance(last := _answer(send, doubted + part), Undelivered):
                if not isinstance(last, Refused):
                    outcome.failure = last
                    break
                outcome.rejected += [(line, str(last)) for line in doubted]
            outcome.settled += len(doubted) + len(part)
            outcome.notices += answer
            outcome.failure, doubted = None, []
        elif isinstance(answer, Refused) and len(part) > 1:
            parts += part[len(part) // 2 :], part[: len(part) // 2]
        elif isinstance(answer, Blamed) and not doubted:
            outcome.settled += 1
            outcome.rejected.append((part[0], str(answer)))
        else:
            outcome.failure, doubted = answer, doubted + part
            if not isinstance(answer, Refused) or len(doubted) >= MOST_DOUBTED:
                break
    return outcome


def _answer(send: Send, lines: list[bytes]) -> list[Notice] | Undelivered:
    try:
        return send(lines)
    except Undelivered as failure:
        return failure
    except Exception as error:  # one line may be the cause, and the error's text may quote a secret
        place = traceback.extract_tb(error.__traceback__)[-1]
        return Refused(f"an unexpected {type(error).__name__} in {place.name}, line {place.lineno}")
