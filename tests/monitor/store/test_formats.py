"""A store of every released format must open whole. Never remake these files; add one for a new format."""

import gzip
from pathlib import Path

from monitor.config.outputs import StorageConfig
from monitor.domain.events import Action, AlertChange, Health
from monitor.store.archive import ArchiveReader
from monitor.store.database import FILE, Store
from monitor.store.outbox import Queue
from tests.core import PUMP, Rig, message, signal, window_count


def test_format_1(tmp_path):
    """Simulated: a fan with a baseline, a pump with an acknowledged alarm, and half a burst from a mill."""
    (tmp_path / FILE).write_bytes(
        gzip.decompress(Path(__file__).with_name("store-format-1.sqlite.gz").read_bytes())
    )
    store, archive = Store(tmp_path, StorageConfig()), ArchiveReader(tmp_path / FILE)
    assert b'state="alarm"' in store.outbox.lend(Queue.ALERTS)[1]
    action, alert = archive.journal(PUMP)
    assert (type(action), action.by, type(alert)) == (Action, "sam", AlertChange)
    assert len(archive.waveform(PUMP, alert.time_ns).samples) == 200
    assert archive.trend(PUMP)[0][1]["rms_g"] > 0

    rig = Rig()
    rig.saved, rig.elapsed_s, rig.sent["pump/de"] = store.load(), 55 * 3600 + 6, 72_000
    rig.start(sensors=[{"rpm": 1797, "bearing_type": "6205"}])
    rig.stream(signal(1, "outer"))
    rig.receive(message(signal(0.1), index=1200, burst="b", total=2400), "mill/de")
    rig.receive(message(signal(0.15, rate=2000), 2000, burst="c", total=300), "fan/de")
    rig.wait(1)
    fan = [each for each in rig.of(Health) if each.sensor.machine == "fan" and each.indicators]
    assert (rig.health.state, rig.health.acknowledged) == ("alarm", True)
    assert fan[-1].indicators["baseline_captures"] >= 55
    assert (rig.windows, rig.alerts(), rig.notices) == (
        window_count(84_000) + 1,
        [],
        [],
    )  # none was reported yet
