"""What the gateway remembers for the status page: alerts and actions, trends and waveforms. All bounded."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from monitor.domain.clock import SECOND_NS
from monitor.domain.events import Action, AlertChange, Health, Waveform
from monitor.domain.names import SensorId
from monitor.domain.signal import Capture

JOURNAL_ROWS = 100_000
TREND_RINGS = ((10, 90), (3600, 720))  # seconds a slot, and slots: a quarter of an hour, and 30 days
LATEST_SAMPLES = 1 << 17
WAITING_WAVEFORMS = 16  # of alerts, while the disk refuses them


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
        self._events: list[AlertChange | Action | Health | Waveform] = []
        self._room_bytes = 0.0  # that can be added to the waveforms before they must be measured again

    def add(self, event: AlertChange | Action | Health | Waveform) -> None:
        self._events.append(event)

    def write(self, waveform_bytes: float) -> None:
        run = self._db.execute
        for event in self._events:
            key = event.sensor.key if event.sensor else ""
            if isinstance(event, Health):
                indicators, first = msgspec.msgpack.encode(event.indicators), 0
                for slot_s, slots in TREND_RINGS:
                    slot = first + event.time_ns // (slot_s * SECOND_NS) % slots
                    run("REPLACE INTO trend VALUES (?, ?, ?, ?)", (key, slot, event.time_ns, indicators))
                    first += slots
            elif isinstance(event, Waveform):
                capture = event.capture
                samples = capture.samples[: None if event.alert_ns else LATEST_SAMPLES].tobytes()
                row = key, event.alert_ns, capture.time_ns, capture.rate_hz, capture.rpm, samples
                run("REPLACE INTO waveforms VALUES (?, ?, ?, ?, ?, ?)", row)
                self._room_bytes -= len(samples)
            else:
                row_id = run(
                    "INSERT INTO journal VALUES (?, ?, ?, ?)",
                    (key, event.time_ns, type(event).__name__, msgspec.msgpack.encode(event)),
                ).lastrowid
                run("DELETE FROM journal WHERE rowid <= ?", ((row_id or 0) - JOURNAL_ROWS,))
                if isinstance(event, Action) and event.action == "forget":
                    run("DELETE FROM trend WHERE sensor = ?", (key,))
        if self._room_bytes < 0:
            # Alerts' waveforms and sensors' latest ones have half the budget each, and the oldest go first.
            self._room_bytes = waveform_bytes / 10
            run(
                """DELETE FROM waveforms WHERE rowid IN (SELECT id FROM (
                       SELECT rowid AS id, sum(length(samples))
                           OVER (PARTITION BY alert_ns > 0 ORDER BY rowid DESC) AS newer FROM waveforms
                   ) WHERE newer > ?)""",
                ((waveform_bytes - self._room_bytes) / 2,),
            )

    def settle(self, written: bool) -> None:
        """After a failed commit, only what concerns alerts waits for the next."""
        events = [] if written else self._events
        journal = [event for event in events if isinstance(event, AlertChange | Action)]
        waveforms = [event for event in events if isinstance(event, Waveform) and event.alert_ns]
        self._events = [*journal[-JOURNAL_ROWS:], *waveforms[-WAITING_WAVEFORMS:]]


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
        with closing(sqlite3.connect(self._uri, uri=True)) as db:
            return db.execute(query, (sensor.key, *values)).fetchall()
