"""What the gateway remembers for the status page: alerts and actions, trends and waveforms. All bounded."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.config.outputs import StorageConfig
from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, AlertChange, Health, LateCapture, Waveform
from monitor.domain.names import SensorId
from monitor.domain.signal import Capture

JOURNAL_ROWS = 100_000
TREND_RINGS = ((10, 90), (3600, 720))  # seconds a slot, and slots: a quarter of an hour, and 30 days
LATEST_SAMPLES = 1 << 17
WAITING_WAVEFORMS = 16  # of alerts, while the disk refuses them
JOURNAL_SHARE = 0.2  # of `storage.history_mb`; trends have the rest
SLACK = 0.1  # of a budget is freed at a time
ROW_BYTES = 40  # for a row's other columns and its index entry
PAGE_FILL = 0.5  # rows that are replaced leave SQLite's pages about this full

Archived = AlertChange | Action | Health | LateCapture | Waveform


class Archive:
    """The writing side, which the store drives."""

    SCHEMA = """
        CREATE TABLE journal (sensor TEXT, time_ns INTEGER, type TEXT, body BLOB);
        CREATE INDEX journal_by_sensor ON journal (sensor);
        CREATE TABLE trend (
            sensor TEXT, slot INTEGER, time_ns INTEGER, indicators BLOB, PRIMARY KEY (sensor, slot)
        );
        CREATE TABLE waveforms (
            sensor TEXT, alert_ns INTEGER, time_ns INTEGER, rate_hz REAL, rpm REAL, samples BLOB,
            PRIMARY KEY (sensor, alert_ns)
        );
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._events: list[Archived] = []
        # What can be added to each table before it must be measured again.
        self._room_bytes = dict.fromkeys(("journal", "trend", "waveforms"), 0.0)

    def add(self, event: Archived) -> None:
        self._events.append(event)

    def write(self, limits: StorageConfig) -> None:
        for event in self._events:
            if isinstance(event, Health | LateCapture):
                self._write_trend(event)
            elif isinstance(event, Waveform):
                self._write_waveform(event)
            else:
                self._write_journal(event)
        history_bytes = PAGE_FILL * limits.history_mb * 1e6
        if self._room_bytes["waveforms"] < 0:
            self._trim_waveforms(limits.waveforms_mb * 1e6)
        if self._room_bytes["trend"] < 0:
            self._trim("trend", "indicators", (1 - JOURNAL_SHARE) * history_bytes)
        if self._room_bytes["journal"] < 0:
            self._trim("journal", "body", JOURNAL_SHARE * history_bytes)

    def settle(self, written: bool) -> None:
        """After a failed commit, only what concerns alerts waits for the next."""
        events = [] if written else self._events
        journal = [event for event in events if isinstance(event, AlertChange | Action)]
        waveforms = [event for event in events if isinstance(event, Waveform) and event.alert_ns]
        self._events = [*journal[-JOURNAL_ROWS:], *waveforms[-WAITING_WAVEFORMS:]]

    def _write_trend(self, event: Health | LateCapture) -> None:
        key, indicators, first = event.sensor.key, msgspec.msgpack.encode(event.indicators), 0
        for slot_s, slots in TREND_RINGS:
            slot = first + event.time_ns // (slot_s * SECOND_NS) % slots
            newer = "SELECT 1 FROM trend WHERE sensor = ? AND slot = ? AND time_ns > ?"
            if (
                isinstance(event, Health)
                or not self._db.execute(newer, (key, slot, event.time_ns)).fetchone()
            ):
                self._db.execute(
                    "REPLACE INTO trend VALUES (?, ?, ?, ?)", (key, slot, event.time_ns, indicators)
                )
                self._room_bytes["trend"] -= len(indicators) + ROW_BYTES
            first += slots

    def _write_waveform(self, event: Waveform) -> None:
        capture = event.capture
        samples = capture.samples[: None if event.alert_ns else LATEST_SAMPLES].tobytes()
        row = event.sensor.key, event.alert_ns, capture.time_ns, capture.rate_hz, capture.rpm, samples
        self._db.execute("REPLACE INTO waveforms VALUES (?, ?, ?, ?, ?, ?)", row)
        self._room_bytes["waveforms"] -= len(samples)

    def _write_journal(self, event: AlertChange | Action) -> None:
        key, body = event.sensor.key if event.sensor else "", msgspec.msgpack.encode(event)
        row = key, event.time_ns, type(event).__name__, body
        row_id = self._db.execute("INSERT INTO journal VALUES (?, ?, ?, ?)", row).lastrowid
        self._db.execute("DELETE FROM journal WHERE rowid <= ?", ((row_id or 0) - JOURNAL_ROWS,))
        self._room_bytes["journal"] -= len(body) + ROW_BYTES
        if isinstance(event, Action) and event.action == "forget":
            self._db.execute("DELETE FROM trend WHERE sensor = ?", (key,))

    def _trim_waveforms(self, most_bytes: float) -> None:
        """Alerts' waveforms and sensors' latest ones have half the budget each, and the oldest go first."""
        self._room_bytes["waveforms"] = SLACK * most_bytes
        self._db.execute(
            """DELETE FROM waveforms WHERE rowid IN (SELECT id FROM (
                   SELECT rowid AS id, sum(length(samples))
                       OVER (PARTITION BY alert_ns > 0 ORDER BY rowid DESC) AS newer FROM waveforms
               ) WHERE newer > ?)""",
            ((1 - SLACK) * most_bytes / 2,),
        )

    def _trim(self, table: str, column: str, most_bytes: float) -> None:
        """The oldest rows go. Their size is taken from the latest, since measuring all would stall us."""
        self._room_bytes[table] = SLACK * most_bytes
        size = f"length({column}) + 2 * length(sensor)"
        latest = f"SELECT {size} AS size FROM {table} ORDER BY rowid DESC LIMIT 1000"
        [[size, count]] = self._db.execute(
            f"SELECT avg(size), (SELECT count(*) FROM {table}) FROM ({latest})"
        )
        surplus = count - int((1 - SLACK) * most_bytes / ((size or 0) + ROW_BYTES))
        oldest = f"SELECT rowid FROM {table} ORDER BY rowid LIMIT {max(surplus, 0)}"
        self._db.execute(f"DELETE FROM {table} WHERE rowid IN ({oldest})")


class ArchiveReader:
    """The reading side, for any thread."""

    def __init__(self, path: Path) -> None:
        self._uri = f"{path.absolute().as_uri()}?mode=ro"

    def journal(self, sensor: SensorId, most: int = 100) -> list[AlertChange | Action]:
        """Newest first."""
        rows = self._rows(
            "SELECT type, body FROM journal WHERE sensor = ? ORDER BY rowid DESC LIMIT ?", sensor, most
        )
        return [
            msgspec.msgpack.decode(body, type=Action if kind == "Action" else AlertChange)
            for kind, body in rows
        ]

    def trend(self, sensor: SensorId) -> list[tuple[int, dict[str, float]]]:
        rows = self._rows(
            "SELECT DISTINCT time_ns, indicators FROM trend WHERE sensor = ? ORDER BY time_ns", sensor
        )
        return [(time_ns, msgspec.msgpack.decode(indicators)) for time_ns, indicators in rows]

    def waveform_alerts(self, sensor: SensorId) -> set[int]:
        """The times of the alerts whose waveforms are still kept."""
        return {
            time_ns for [time_ns] in self._rows("SELECT alert_ns FROM waveforms WHERE sensor = ?", sensor)
        }

    def waveform(self, sensor: SensorId, alert_ns: int = 0) -> Capture | None:
        """The one that raised the alert of that time, or else the sensor's latest."""
        query = "SELECT samples, rate_hz, time_ns, rpm FROM waveforms WHERE sensor = ? AND alert_ns = ?"
        rows = self._rows(query, sensor, alert_ns)
        return Capture(np.frombuffer(rows[0][0], np.float32), *rows[0][1:]) if rows else None

    def _rows(self, query: str, sensor: SensorId, *values: int) -> list[Any]:
        try:
            with closing(sqlite3.connect(self._uri, uri=True, timeout=0.2)) as db:
                return db.execute(query, (sensor.key, *values)).fetchall()
        except sqlite3.OperationalError:  # after a start on a full disk, which the page's banner tells of
            return []
