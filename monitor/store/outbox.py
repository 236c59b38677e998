"""What waits on disk for delivery. A batch is lent out, and stays until it is confirmed.

The main thread owns it. Changes gather in memory, and only `write` touches the disk. One table holds it all,
and a row's id tells which part it belongs to.
"""

import sqlite3
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from itertools import chain, count, islice
from typing import NamedTuple

import msgspec

from monitor.domain.events import Notice

QUEUE_SPAN = 1 << 56
NOTIFICATION_IDS = 2 * QUEUE_SPAN, 3 * QUEUE_SPAN - 1
WEBHOOK = "webhook"  # the only receiver that format 1 knew
ROW_LINES = 500
BATCH_BYTES = 1 << 19
BATCH_NOTIFICATIONS = 50  # in one message, which a person must be able to read
MEMORY_BYTES = 64e6  # of all notifications, and of each queue while the disk refuses it


class Queue(IntEnum):
    """Of lines for InfluxDB."""

    ROUTINE = 1
    ALERTS = 3


class Loan(NamedTuple):
    lines: list[bytes]  # the oldest first, each with its line break
    confirm: Callable[[int], None]  # removes that many of them, from the first


class Outbox:
    """A queue's rows have as their id its base, plus the bytes queued up to the row's end.

    So two numbers describe a queue: its `head`, and how far it is `done`.
    """

    SCHEMA = "CREATE TABLE outbox (id INTEGER PRIMARY KEY, lines BLOB NOT NULL);"

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.notifications = Notifications(db)
        self.set_aside_bytes = 0  # in files beside the store, which count towards the same limit
        self._unwritten: dict[Queue, list[tuple[int, bytes]]] = {queue: [] for queue in Queue}
        self._head, self._done = {}, {}
        for queue in Queue:
            base = queue * QUEUE_SPAN
            ends = "SELECT id, length(lines) FROM outbox WHERE id BETWEEN ? AND ? ORDER BY id {} LIMIT 1"
            first, last = (
                db.execute(ends.format(order), (base, base + QUEUE_SPAN - 1)).fetchone() or (base, 0)
                for order in ("ASC", "DESC")
            )
            self._done[queue], self._head[queue] = first[0] - first[1], last[0]
        self._deleted = dict(self._done)

    @property
    def dirty(self) -> bool:
        return self._deleted != self._done or self.notifications.dirty

    @property
    def total_bytes(self) -> int:
        return sum(map(self.waiting_bytes, Queue)) + self.notifications.total_bytes

    def waiting_bytes(self, queue: Queue) -> int:
        return self._head[queue] - self._done[queue]

    def add(self, queue: Queue, lines: list[str]) -> None:
        for start in range(0, len(lines), ROW_LINES):
            data = ("\n".join(lines[start : start + ROW_LINES]) + "\n").encode()
            self._head[queue] += len(data)
            self._unwritten[queue].append((self._head[queue], data))

    def lend(self, queue: Queue, most_bytes: float = BATCH_BYTES) -> tuple[int, bytes]:
        """The oldest lines, and the position with which to confirm them.

        Outside `Store.commit`, lines are unwritten only if the disk refused them, and then they are lent too.
        """
        end = done = self._done[queue]
        parts: list[bytes] = []
        stored = self._db.execute(
            "SELECT id, lines FROM outbox WHERE id > ? AND id <= ? ORDER BY id", (end, self._head[queue])
        )
        rows: Iterable[tuple[int, bytes]] = chain(stored, self._unwritten[queue])
        for row_end, data in rows:
            # Rows that were dropped leave a gap. A batch stops there, so that its bytes match its positions.
            if parts and (end - done >= most_bytes or row_end - len(data) != end):
                break
            parts.append(data[end - row_end :])  # the start of the first row may be confirmed already
            end = row_end
        stored.close()
        return end, b"".join(parts)

    def confirm(self, queue: Queue, end: int) -> None:
        self._done[queue] = done = max(end, self._done[queue])
        self._unwritten[queue] = [row for row in self._unwritten[queue] if row[0] > done]

    def queues(self) -> list[str]:
        """The names of those that hold lines."""
        return [queue.name for queue in reversed(Queue) if self.waiting_bytes(queue)]

    def loan(self, name: str) -> Loan:
        end, data = self.lend(queue := Queue[name])
        lines = data.splitlines(keepends=True)
        return Loan(lines, lambda settled: self.confirm(queue, end - sum(map(len, lines[settled:]))))

    def trim(self, most_bytes: float, disk_failing: bool) -> list[Notice]:
        """Give up the oldest beyond the limit: routine lines, then notifications, and alerts last."""

        def excess_bytes() -> float:
            return self.total_bytes + self.set_aside_bytes - most_bytes

        dropped = {
            "routine points": self._trim_queue(Queue.ROUTINE, excess_bytes, disk_failing),
            "notifications": self.notifications.trim(excess_bytes()),
            "alert points": self._trim_queue(Queue.ALERTS, excess_bytes, disk_failing),
        }
        return [
            Notice("outbox_full", what, f"the oldest {what} were dropped; see storage.outbox_mb", number)
            for what, number in dropped.items()
            if number
        ]

    def write(self) -> None:
        done = [(queue * QUEUE_SPAN, end) for queue, end in self._done.items() if end != self._deleted[queue]]
        self._db.executemany("DELETE FROM outbox WHERE id BETWEEN ? AND ?", done)
        self._db.executemany("INSERT INTO outbox VALUES (?, ?)", chain(*self._unwritten.values()))
        self.notifications.write()

    def settle(self) -> None:
        """The transaction that held the last `write` has been committed."""
        self._deleted = dict(self._done)
        self._unwritten = {queue: [] for queue in Queue}
        self.notifications.settle()

    def _trim_queue(self, queue: Queue, excess_bytes: Callable[[], float], disk_failing: bool) -> int:
        dropped, unwritten = 0, self._unwritten[queue]
        while disk_failing and unwritten and unwritten[-1][0] - unwritten[0][0] > MEMORY_BYTES:
            dropped += unwritten.pop(0)[1].count(b"\n")
        while self.waiting_bytes(queue) and excess_bytes() > 0:
            end, data = self.lend(queue, min(excess_bytes(), BATCH_BYTES))
            self.confirm(queue, end)
            dropped += data.count(b"\n")
        return dropped


class Notification(NamedTuple):
    receiver: str
    machine: str
    line: bytes

    @property
    def row(self) -> bytes:
        return f"{self.receiver}\t{self.machine}\t".encode() + self.line  # names hold no tabs


class Notifications:
    """A row for each notification and receiver, since each leaves at its own time. All are in memory too."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self.total_bytes = db, 0
        self._all: OrderedDict[int, Notification] = OrderedDict()  # by id, and so by age
        self._lanes: dict[str, dict[str, OrderedDict[int, bytes]]] = {}  # by receiver, machine and id
        self._unwritten: set[int] = set()
        self._gone: list[int] = []
        query = "SELECT id, lines FROM outbox WHERE id BETWEEN ? AND ? ORDER BY id"
        rows: list[tuple[int, bytes]] = db.execute(query, NOTIFICATION_IDS).fetchall()
        self._ids = count(rows[-1][0] + 1 if rows else NOTIFICATION_IDS[0])
        for row_id, row in rows:
            if len(parts := row.split(b"\t", 2)) == 3:
                receiver, machine = (name.decode(errors="replace") for name in parts[:2])
                self._hold(row_id, Notification(receiver, machine, parts[2]))
            else:  # format 1 kept several lines of JSON in a row, and no names
                self._gone.append(row_id)
                for line in row.splitlines():
                    self.add(WEBHOOK, _machine_in(line), line)

    @property
    def dirty(self) -> bool:
        return bool(self._gone)

    def add(self, receiver: str, machine: str, line: bytes) -> None:
        self._unwritten.add(row_id := next(self._ids))
        self._hold(row_id, Notification(receiver, machine, line + b"\n"))

    def machines(self, receiver: str) -> Collection[str]:
        """Those with notifications waiting for this receiver."""
        return self._lanes.get(receiver, {}).keys()

    def loan(self, receiver: str, machine: str) -> Loan:
        lent = dict(islice(self._lanes[receiver][machine].items(), BATCH_NOTIFICATIONS))

        def confirm(settled: int) -> None:
            for row_id in self._all.keys() & islice(lent, settled):  # some may have been trimmed meanwhile
                self._remove(row_id)

        return Loan(list(lent.values()), confirm)

    def trim(self, excess_bytes: float) -> int:
        """Drops the oldest, and returns how many."""
        most_bytes, before = min(MEMORY_BYTES, self.total_bytes - excess_bytes), len(self._all)
        while self._all and self.total_bytes > most_bytes:
            self._remove(next(iter(self._all)))
        return before - len(self._all)

    def write(self) -> None:
        self._db.executemany("DELETE FROM outbox WHERE id = ?", zip(self._gone))
        rows = [(row_id, self._all[row_id].row) for row_id in sorted(self._unwritten)]
        self._db.executemany("INSERT INTO outbox VALUES (?, ?)", rows)

    def settle(self) -> None:
        self._unwritten, self._gone = set(), []

    def _hold(self, row_id: int, notification: Notification) -> None:
        receiver, machine, line = self._all[row_id] = notification
        self._lanes.setdefault(receiver, {}).setdefault(machine, OrderedDict())[row_id] = line
        self.total_bytes += len(notification.row)

    def _remove(self, row_id: int) -> None:
        notification = self._all.pop(row_id)
        lanes = self._lanes[notification.receiver]
        del lanes[notification.machine][row_id]
        if not lanes[notification.machine]:
            del lanes[notification.machine]
        self.total_bytes -= len(notification.row)
        if row_id in self._unwritten:
            self._unwritten.remove(row_id)
        else:
            self._gone.append(row_id)


def _machine_in(line: bytes) -> str:
    try:
        return str(msgspec.json.decode(line)["machine"])
    except (ValueError, KeyError, TypeError):
        return ""  # a damaged line must not keep the store from opening
