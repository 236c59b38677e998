"""A store of every released format must open whole. Never remake these files; add one for a new format."""

import gzip
from pathlib import Path

from monitor.config.outputs import StorageConfig
from monitor.domain.events import Action, AlertChange, Health
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.store.outbox import Queue
from tests.core import EPOCH, PUMP, Rig, message, signal, window_count
from tests.judging import Bursts, Signals


def opened(folder, number):
    """The store's records, after checking the pump's alarm in its outbox and archive."""
    packed = Path(__file__).with_name(f"store-format-{number}.sqlite.gz").read_bytes()
    (folder / FILE).write_bytes(gzip.decompress(packed))
    store, archive = Store(folder, StorageConfig()), ArchiveReader(folder / FILE)
    assert b'state="alarm"' in store.outbox.lend(Queue.ALERTS)[1]
    action, alert = archive.journal(PUMP)
    assert (type(action), action.by, type(alert)) == (Action, "sam", AlertChange)
    assert len(archive.waveform(PUMP, alert.time_ns).samples) == 200
    assert archive.trend(PUMP)[0][1]["rms_g"] > 0
    return store.load()


def test_format_1(tmp_path):
    """Simulated: a fan with a baseline, a pump with an acknowledged alarm, and half a burst from a mill."""
    rig = Rig()
    rig.saved, rig.elapsed_s, rig.sent["pump/de"] = opened(tmp_path, 1), 55 * 3600 + 6, 72_000
    rig.start(sensors=[{"rpm": 1797, "bearing_type": "6205"}])
    rig.stream(signal(1, "outer"))
    rig.receive(message(signal(0.1), index=1200, burst="b", total=2400), "mill/de")
    rig.receive(message(signal(0.15, rate=2000), 2000, burst="c", total=300), "fan/de")
    rig.wait(1)
    fan = [each for each in rig.of(Health) if each.sensor.machine == "fan" and each.indicators]
    assert (rig.health.state, rig.health.acknowledged) == ("alarm", True)
    assert fan[-1].indicators["baseline_captures"] >= 55
    assert (rig.windows, rig.alerts(), rig.notices) == (window_count(84_000) + 1, [], [])


def test_format_2(tmp_path):
    """Simulated: a pump with a baseline and an acknowledged alarm, a fan in mid-capture, and half a burst."""
    rig, signals = Bursts(), Signals(seed=1)
    rig.saved, rig.elapsed_s, rig.sent["fan/de"] = opened(tmp_path, 2), 60 * 3600 + 0.5, 1000
    rig.start(sensors=[rig.sensor])
    assert (rig.health.state, rig.health.element, rig.health.acknowledged) == ("alarm", "outer", True)
    rig.stream(signal(1.5, rate=2000), "fan/de", rate=2000)
    rig.receive(message(signal(1)[:100], index=100, burst="b", total=200), "mill/de")
    assert rig.send(5, signals.sound)[-1] == "healthy"  # the condition that raised the alarm was kept
    measured = {each.sensor.machine: each for each in reversed(rig.of(Health)) if each.indicators}
    assert (set(measured), measured["pump"].indicators["baseline_captures"]) == ({"pump", "fan", "mill"}, 55)
    assert (measured["fan"].time_ns / 1e9 - EPOCH, rig.notices) == (60 * 3600 + 2, [])
