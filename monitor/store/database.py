"""The state folder: one SQLite file in which the records, the outbox and the archive change together.

The main thread is the only writer. Changes gather in memory and `commit` writes them in one transaction; if
the disk refuses, they are kept for the next try. Opening needs no free space either: on a full disk the file
is only read, and whatever it lacks is stood in for by tables in memory.
"""

import errno
import fcntl
import secrets
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from models.base.errors import InputError
from monitor.config.outputs import StorageConfig
from monitor.domain.events import Notice
from monitor.store import damage
from monitor.store.archive import Archive
from monitor.store.migrations import Changes, from_format_1
from monitor.store.outbox import Outbox

FORMAT = 2  # covers the tables and every record in them
FILE = "store.sqlite"
SCHEMA = "CREATE TABLE state (part TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (part, key));"
TABLES = SCHEMA + Outbox.SCHEMA + Archive.SCHEMA
ROOM_BYTES = 1 << 17  # enough for the empty tables, and for SQLite's shared-memory file
NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG


class Store:
    def __init__(self, folder: Path, limits: StorageConfig) -> None:
        self.folder, self._limits = folder, limits
        self.problem = ""  # why the last commit failed
        self._changes: Changes = {}
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = (folder / "lock").open("a")
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The id names our session at the broker. It has its own file, to outlive a damaged store.
            saved_id = (folder / "client-id").read_text().strip() if (folder / "client-id").exists() else ""
            self.client_id = saved_id or f"bearingwatch{secrets.token_hex(5)}"  # brokers may refuse over 23
            self._open()
            self._aside = damage.kept_aside(folder / FILE)
            self.outbox, self.archive = Outbox(self._db), Archive(self._db)
        except BlockingIOError:
            raise InputError(
                f"state_dir: another bearingwatch is using {folder}; stop it, or give each its own folder"
            ) from None
        except (OSError, sqlite3.Error) as error:
            if _lacks_room(error):  # no fault of the config, so a service manager should try again
                raise OSError(
                    f"state_dir: {folder} is too full to start ({error}); free some space"
                ) from error
            raise InputError(f"state_dir: can't use {folder} ({error}); name a writable folder") from error

    @property
    def dirty(self) -> bool:
        return bool(self.problem or self._changes) or self.outbox.dirty

    @property
    def trouble(self) -> str:
        """Tells of a damaged store for as long as it is kept."""
        self._aside = self._aside if self._aside and self._aside.exists() else None
        return damage.trouble_of(self._aside) if self._aside else ""

    def load(self) -> dict[str, dict[str, bytes]]:
        """Every record, by part and key, with the changes that are not committed yet."""
        records: dict[str, dict[str, bytes]] = defaultdict(dict)
        for (part, key), value in (self._rows() | self._changes).items():
            if value is not None:
                records[part][key] = value
        return records

    def commit(self, changes: Iterable[tuple[str, str, bytes | None]], durable: bool) -> list[Notice]:
        """Every commit survives a crash of the process, and a `durable` one a power cut too."""
        self._changes.update(((part, key), value) for part, key, value in changes)
        notices = self.outbox.trim(self._limits.outbox_mb * 1e6, self.problem != "")
        try:
            if self._cramped:
                self._make_writable()
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._db:
                self._write_records()
                self.outbox.write()
                self.archive.write(self._limits)
        except (sqlite3.OperationalError, OSError) as error:
            self.problem = f"can't write to {self.folder}: {error}"
            self.archive.settle(written=False)
            return [*notices, Notice("store_failed", FILE, f"{self.problem}; results wait in memory")]
        self._changes.clear()
        self._version = FORMAT
        self.outbox.settle()
        self.archive.settle(written=True)
        self.problem = ""
        return notices

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def _open(self) -> None:
        path = self.folder / FILE
        try:
            self._connect()
        except sqlite3.DatabaseError as error:
            if not damage.is_damage(error):
                raise
            aside = damage.set_aside(path, str(error))  # before closing, which would write to it
            self._db.close()
            self._connect()
            self._version = damage.salvage(aside, self._db) or self._version
        if self._version == 1:
            self._changes = from_format_1(self._rows())

    def _connect(self) -> None:
        path = self.folder / FILE
        emptied = path.exists() and not path.stat().st_size and (self.folder / "client-id").exists()
        self._db = db = sqlite3.connect(path, timeout=1)
        if emptied:
            raise damage.Damaged("it is empty, although this folder has been used")
        try:
            self._try_room()
            self._cramped = False
        except OSError as error:
            if not _lacks_room(error):
                raise
            self._cramped, self.problem = True, f"can't write to {self.folder}: {error}"
            db.execute("PRAGMA locking_mode = EXCLUSIVE")  # which needs no shared-memory file
        [self._version] = db.execute("PRAGMA user_version").fetchone()
        if self._version > FORMAT:
            raise InputError(f"state_dir: {self.folder} was written by a later bearingwatch; upgrade again")
        damage.check(db)
        if not self._cramped:
            self._make_writable()
        elif not self._version:
            db.executescript(
                "PRAGMA temp_store = MEMORY;" + TABLES.replace("CREATE TABLE", "CREATE TEMP TABLE")
            )

    def _make_writable(self) -> None:
        db = self._db
        if self._cramped:
            self._try_room()
            db.executescript("PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL;")
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16000000;")
        if not (path := self.folder / "client-id").exists() or path.read_text().strip() != self.client_id:
            path.write_text(self.client_id)
        if not self._version:
            stand_ins = db.execute("SELECT name FROM temp.sqlite_master WHERE type = 'table'").fetchall()
            drops = "".join(f"DROP TABLE temp.{name};" for [name] in stand_ins)
            with db:
                db.executescript(f"BEGIN; {drops} {TABLES} PRAGMA user_version = {FORMAT};")
            self._version = FORMAT
        self._cramped = False

    def _try_room(self) -> None:
        with tempfile.TemporaryFile(dir=self.folder) as probe:
            probe.write(bytes(ROOM_BYTES))

    def _rows(self) -> dict[tuple[str, str], bytes]:
        return {(part, key): value for part, key, value in self._db.execute("SELECT * FROM state")}

    def _write_records(self) -> None:
        self._db.executemany(
            "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value",
            [(*key, value) for key, value in self._changes.items() if value is not None],
        )
        self._db.executemany(
            "DELETE FROM state WHERE part = ? AND key = ?",
            [key for key, value in self._changes.items() if value is None],
        )
        if self._version != FORMAT:  # the migrated records are among these changes
            self._db.execute(f"PRAGMA user_version = {FORMAT}")


def _lacks_room(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return getattr(error, "errno", None) in NO_ROOM or code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
