import os
import sqlite3

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.base.errors import InputError
from monitor.config.outputs import StorageConfig
from monitor.domain.events import Action, LateCapture, Waveform
from monitor.domain.signal import Capture
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.store.outbox import Queue
from tests.core import PUMP

LIMITS = StorageConfig()


def take_all(store, queue):
    end, lines = store.outbox.lend(queue, 1e9)
    store.outbox.confirm(queue, end)
    return lines.decode().splitlines()


@given(st.lists(st.sampled_from(["add", "add", "lend", "confirm", "restart"]), max_size=25))
def test_lines_come_out_in_order_and_none_is_lost(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("store")
    store, added, delivered, lent = Store(folder, LIMITS), [], [], None
    for step in steps:
        if step == "add":
            added.append(str(len(added)))
            store.outbox.add(Queue.ROUTINE, added[-1:])
        elif step == "lend":
            lent = store.outbox.lend(Queue.ROUTINE, 4)
        elif step == "confirm" and lent:
            store.outbox.confirm(Queue.ROUTINE, lent[0])
            delivered, lent = delivered + lent[1].decode().split(), None
        elif step == "restart":
            store.close()
            store, lent = Store(folder, LIMITS), None
        store.commit([], durable=False)
    assert delivered + take_all(store, Queue.ROUTINE) == added
    store.close()


def test_a_full_outbox_gives_up_the_oldest_routine_lines_and_counts_them(tmp_path):
    store, dropped = Store(tmp_path, StorageConfig(outbox_mb=0.1)), 0
    store.outbox.add(Queue.ALERTS, ["alarm"])
    for number in range(2000):
        store.outbox.add(Queue.ROUTINE, [f"{number:0999}"])
        dropped += sum(notice.count for notice in store.commit([], durable=False))
    kept = take_all(store, Queue.ROUTINE)
    assert [int(line) for line in kept] == list(range(dropped, 2000))
    assert take_all(store, Queue.ALERTS) == ["alarm"]
    store.close()
    assert (tmp_path / FILE).stat().st_size < 300_000


def test_a_full_disk_is_reported_and_loses_nothing(tmp_path):
    store = Store(tmp_path, LIMITS)
    store._db.execute("PRAGMA max_page_count = 1")  # SQLite then fails as it does on a full disk
    store.outbox.add(Queue.ALERTS, ["a" * 50_000])
    [notice] = store.commit([("part", "key", b"value")], durable=True)
    assert notice.reason == "store_failed"
    assert "full" in store.problem
    assert len(store.outbox.lend(Queue.ALERTS)[1]) == 50_001  # it can still be delivered
    store._db.execute("PRAGMA max_page_count = 100000")
    assert store.commit([], durable=True) == []
    store.close()
    store = Store(tmp_path, LIMITS)
    assert (store.load()["part"], len(take_all(store, Queue.ALERTS))) == ({"key": b"value"}, 1)


def test_two_daemons_cannot_share_a_folder(tmp_path):
    first = Store(tmp_path, LIMITS)
    with pytest.raises(InputError, match="another bearingwatch"):
        Store(tmp_path, LIMITS)
    first.close()


@pytest.mark.parametrize("offset", [0, 4096])
def test_a_damaged_store_is_kept_aside(tmp_path, offset):
    store = Store(tmp_path, LIMITS)
    store.commit([("part", "key", b"value")], durable=True)
    store.close()
    damaged = bytearray((tmp_path / FILE).read_bytes())
    damaged[offset : offset + 200] = b"\xff" * 200
    (tmp_path / FILE).write_bytes(damaged)
    again = Store(tmp_path, LIMITS)
    assert (again.load(), again.client_id) == ({}, store.client_id)
    assert [path.read_bytes() for path in tmp_path.glob(f"damaged-*{FILE}")] == [damaged]


@pytest.mark.parametrize("cut_short", [False, True])
def test_what_a_damaged_store_still_holds_is_kept_and_the_damage_is_shown(tmp_path, cut_short):
    store = Store(tmp_path, LIMITS)
    store.outbox.add(Queue.ALERTS, ["alarm"])
    store.archive.add(Waveform(PUMP, Capture(np.ones(50_000, np.float32), 12_000.0, 1)))
    store.commit([("part", "key", b"value")], durable=True)
    store.close()
    with (tmp_path / FILE).open("r+b") as file:
        file.seek(-20 * 4096, os.SEEK_END)
        file.truncate() if cut_short else file.write(b"\xff" * 4096)
    for _ in range(2):
        again = Store(tmp_path, LIMITS)
        assert (again.load(), again.outbox.lend(Queue.ALERTS)[1]) == ({"part": {"key": b"value"}}, b"alarm\n")
        assert "the store was damaged" in again.trouble
        again.close()
    next(tmp_path.glob(f"damaged-*{FILE}")).unlink()
    assert again.trouble == ""


def test_an_emptied_store_is_shown_as_damaged(tmp_path):
    Store(tmp_path, LIMITS).close()
    (tmp_path / FILE).write_bytes(b"")
    store = Store(tmp_path, LIMITS)
    assert "the store was damaged" in store.trouble
    assert store.commit([("part", "key", b"value")], durable=True) == []


def test_trends_and_the_journal_stay_within_their_budget_newest_first(tmp_path):
    store = Store(tmp_path, StorageConfig(history_mb=1))
    indicators = {f"indicator_{number}": 0.1 for number in range(14)}
    for hour in range(200):
        for number in range(50):
            sensor, time_ns = PUMP._replace(axis=str(number)), hour * 3600 * 10**9
            store.archive.add(LateCapture(sensor, time_ns, indicators))
            store.archive.add(Action(sensor, time_ns, "acknowledge", note="seen " * 40))
        store.commit([], durable=False)
    reader = ArchiveReader(tmp_path / FILE)
    assert reader.trend(sensor)[-1][0] == reader.journal(sensor)[0].time_ns == time_ns
    store.close()
    assert 500_000 < (tmp_path / FILE).stat().st_size < 1_100_000


def test_a_later_format_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / FILE).execute("PRAGMA user_version = 99").connection.close()
    with pytest.raises(InputError, match="later bearingwatch"):
        Store(tmp_path, LIMITS)


def test_waveforms_stay_within_their_budget_newest_first(tmp_path):
    store = Store(tmp_path, StorageConfig(waveforms_mb=1))
    for number in range(1, 60):
        capture = Capture(np.full(10_000, number, np.float32), 12_000.0, number)
        store.archive.add(Waveform(PUMP, capture, alert_ns=number))
        store.archive.add(Waveform(PUMP, capture))
        store.commit([], durable=False)
    reader = ArchiveReader(tmp_path / FILE)
    assert 10 < len(reader.waveform_alerts(PUMP)) <= 25
    assert reader.waveform(PUMP, 1) is None
    assert reader.waveform(PUMP, 59).samples[0] == reader.waveform(PUMP).samples[0] == 59
