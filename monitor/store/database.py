"""The state folder: one SQLite file in which positions, alert state and the outbox change together.

The main thread is the only writer. Changes gather in memory and `commit` writes them in one transaction; if
the disk refuses, they are kept for the next try.
"""

import fcntl
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import structlog

from models.base.errors import InputError
from monitor.config.outputs import StorageConfig
from monitor.domain.events import Notice
from monitor.store.archive import Archive
from monitor.store.outbox import Outbox

FORMAT = 1  # covers the tables and every record in them
FILE = "store.sqlite"
SCHEMA = "CREATE TABLE state (part TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (part, key));"

log = structlog.get_logger()


class Store:
    def __init__(self, folder: Path, limits: StorageConfig) -> None:
        self.folder, self._limits = folder, limits
        self.problem = ""  # why the last commit failed
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = (folder / "lock").open("a")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.client_id = self._client_id()
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self.set_aside(str(error))
        except BlockingIOError:
            raise InputError(
                f"state_dir: another bearingwatch is using {folder}; stop it, or give each its own folder"
            ) from None
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"state_dir: can't use {folder} ({error}); name a writable folder") from error

    @property
    def dirty(self) -> bool:
        return bool(self.problem) or self.outbox.dirty

    def load(self) -> dict[str, dict[str, bytes]]:
        """Every record, by part and key, with the changes that are not committed yet."""
        rows = {(part, key): value for part, key, value in self._db.execute("SELECT * FROM state")}
        records: dict[str, dict[str, bytes]] = defaultdict(dict)
        for (part, key), value in (rows | self._changes).items():
            if value is not None:
                records[part][key] = value
        return records

    def commit(self, changes: Iterable[tuple[str, str, bytes | None]], durable: bool) -> list[Notice]:
        """Every commit survives a crash of the process, and a `durable` one a power cut too."""
        self._changes.update(((part, key), value) for part, key, value in changes)
        notices = self.outbox.trim(self._limits.outbox_mb * 1e6, self.problem != "")
        try:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._db:
                self._db.executemany(
                    "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
                    [(*key, value) for key, value in self._changes.items() if value is not None],
                )
                self._db.executemany(
                    "DELETE FROM state WHERE part = ? AND key = ?",
                    [key for key, value in self._changes.items() if value is None],
                )
                self.outbox.write()
                self.archive.write(self._limits.waveforms_mb * 1e6)
        except sqlite3.OperationalError as error:
            self.problem = f"can't write to {self.folder}: {error}"
            self.archive.settle(written=False)
            return [*notices, Notice("store_failed", FILE, f"{self.problem}; results wait in memory")]
        self._changes.clear()
        self.outbox.settle()
        self.archive.settle(written=True)
        self.problem = ""
        return notices

    def set_aside(self, cause: str) -> None:
        """Keep a damaged store under another name, and start an empty one."""
        aside = f"damaged-{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(2)}-"
        for path in self.folder.glob(f"{FILE}*"):  # before closing, which would write to them
            path.rename(path.with_name(aside + path.name))
        self._db.close()
        log.error(
            "the store is damaged; starting afresh", cause=cause, kept_as=str(self.folder / (aside + FILE))
        )
        self._open()

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def _open(self) -> None:
        self._changes: dict[tuple[str, str], bytes | None] = {}
        self._db = db = sqlite3.connect(self.folder / FILE, timeout=1)
        [version] = db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(f"state_dir: {self.folder} was written by a later bearingwatch; upgrade again")
        [verdict] = db.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            return self.set_aside(verdict)
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16000000;")
        if version == 0:
            tables = SCHEMA + Outbox.SCHEMA + Archive.SCHEMA
            db.executescript(f"BEGIN; {tables} PRAGMA user_version = {FORMAT}; COMMIT;")
        self.outbox, self.archive = Outbox(db), Archive(db)
        return None

    def _client_id(self) -> str:
        """Names our session at the broker. It is kept apart, so that the session outlives a damaged store."""
        path = self.folder / "client-id"
        if not (path.exists() and path.read_text().strip()):
            path.write_text(
                f"bearingwatch{secrets.token_hex(5)}"
            )  # brokers need accept only 23 letters and digits
        return path.read_text().strip()
