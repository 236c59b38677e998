"""Queues of lines that wait on disk for delivery. A batch is lent out, and stays until it is confirmed.

A row's id is its queue's base plus the bytes queued up to its end. So two numbers describe a queue: its
`head`, and how far it is `done`.
"""

import sqlite3
from collections.abc import Iterable
from enum import IntEnum
from itertools import chain

from monitor.domain.events import Notice

QUEUE_SPAN = 1 << 56
BATCH_BYTES = 1 << 19
MEMORY_BYTES = 64e6  # may wait in memory while the disk refuses them


class Queue(IntEnum):
    """In the order in which a full outbox gives them up."""

    ROUTINE = 1
    WEBHOOK = 2
    ALERTS = 3


class Outbox:
    SCHEMA = "CREATE TABLE outbox (id INTEGER PRIMARY KEY, lines BLOB NOT NULL);"

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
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
        return self._deleted != self._done

    def waiting_bytes(self, queue: Queue) -> int:
        return self._head[queue] - self._done[queue]

    def add(self, queue: Queue, lines: list[str]) -> None:
        for start in range(0, len(lines), 500):
            data = "".join(line + "\n" for line in lines[start : start + 500]).encode()
            self._head[queue] += len(data)
            self._unwritten[queue].append((self._head[queue], data))

    def lend(self, queue: Queue, most_bytes: float = BATCH_BYTES) -> tuple[int, bytes]:
        """The oldest lines, and the position with which to confirm them.

        Outside `Store.commit`, lines are unwritten only if the disk refused them, and then they are lent too.
        """
        end, parts = self._done[queue], []
        stored = self._db.execute(
            "SELECT id, lines FROM outbox WHERE id > ? AND id <= ? ORDER BY id", (end, self._head[queue])
        )
        rows: Iterable[tuple[int, bytes]] = chain(stored, self._unwritten[queue])
        for end, data in rows:
            parts.append(data)
            if end - self._done[queue] >= most_bytes:
                break
        stored.close()
        return end, b"".join(parts)

    def confirm(self, queue: Queue, end: int) -> None:
        self._done[queue] = done = max(end, self._done[queue])
        self._unwritten[queue] = [row for row in self._unwritten[queue] if row[0] > done]

    def trim(self, most_bytes: float, disk_failing: bool) -> list[Notice]:
        """Give up the oldest lines beyond the limit, routine ones first."""
        notices = []
        for queue in Queue:
            dropped, unwritten = 0, self._unwritten[queue]
            while disk_failing and unwritten and unwritten[-1][0] - unwritten[0][0] > MEMORY_BYTES:
                dropped += unwritten.pop(0)[1].count(b"\n")
            while (
                self.waiting_bytes(queue) and (over := sum(map(self.waiting_bytes, Queue)) - most_bytes) > 0
            ):
                end, data = self.lend(queue, min(over, BATCH_BYTES))
                self.confirm(queue, end)
                dropped += data.count(b"\n")
            if dropped:
                detail = "its oldest lines were dropped; see storage.outbox_mb"
                notices.append(Notice("outbox_full", f"{queue.name.lower()} queue", detail, dropped))
        return notices

    def write(self) -> None:
        done = [(queue * QUEUE_SPAN, end) for queue, end in self._done.items() if end != self._deleted[queue]]
        self._db.executemany("DELETE FROM outbox WHERE id BETWEEN ? AND ?", done)
        self._db.executemany("INSERT INTO outbox VALUES (?, ?)", chain(*self._unwritten.values()))

    def settle(self) -> None:
        """The transaction that held the last `write` has been committed."""
        self._deleted = dict(self._done)
        self._unwritten = {queue: [] for queue in Queue}
