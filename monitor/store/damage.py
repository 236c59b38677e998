"""A damaged store is kept aside under another name, and whatever can still be read goes into a new one."""

import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import structlog

PREFIX = "damaged-"
SALVAGED = "state", "outbox", "journal", "waveforms", "trend"  # the most precious first


class Damaged(sqlite3.DatabaseError):
    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def check(db: sqlite3.Connection) -> None:
    [verdict] = db.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise Damaged(verdict)


def is_damage(error: sqlite3.DatabaseError) -> bool:
    return error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(store: Path, cause: str) -> Path:
    """Only the latest damaged store is kept, so that they can't fill the disk."""
    for path in store.parent.glob(f"{PREFIX}*{store.name}*"):
        path.unlink()
    prefix = f"{PREFIX}{time.strftime('%Y%m%dT%H%M%S')}-{secrets.token_hex(2)}-"
    for path in store.parent.glob(f"{store.name}*"):
        path.rename(path.with_name(prefix + path.name))
    aside = store.with_name(prefix + store.name)
    structlog.get_logger().error("the store is damaged", cause=cause, kept_as=str(aside))
    return aside


def salvage(aside: Path, db: sqlite3.Connection) -> int:
    """Copies each table's rows, from both ends up to the damage. Returns their format, or 0 if it is lost."""
    with closing(sqlite3.connect(f"{aside.absolute().as_uri()}?mode=ro", uri=True)) as old:
        try:
            old.execute("PRAGMA writable_schema = ON")  # without which a file that is cut short can't be read
            [version] = old.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError:
            version = 0
        if not version:
            return 0
        for table in SALVAGED:
            for order in "ASC", "DESC":
                with suppress(sqlite3.DatabaseError), db, suppress(sqlite3.DatabaseError):
                    rows = old.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid {order}")
                    names = ["rowid", *(column[0] for column in rows.description[1:])]
                    marks = ", ".join("?" * len(names))
                    db.executemany(
                        f"INSERT OR IGNORE INTO {table} ({', '.join(names)}) VALUES ({marks})", rows
                    )
    with suppress(sqlite3.OperationalError):  # on a full disk, the rows are only in memory
        db.execute(f"PRAGMA user_version = {version}")
    return int(version)


def kept_aside(store: Path) -> Path | None:
    return max(store.parent.glob(f"{PREFIX}*{store.name}"), default=None)


def trouble_of(aside: Path) -> str:
    return (
        "the store was damaged, and only what could still be read was kept, so alerts and baselines may be "
        f"missing; delete {aside} to dismiss this"
    )
