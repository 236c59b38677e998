"""What is stored survives damage and a wrong clock."""

import msgspec
import pytest

from monitor.domain.events import AlertChange
from monitor.domain.names import SensorId
from tests.core import EPOCH, PUMP, Rig, message, signal
from tests.judging import KNOWN, Bursts, Signals

YEAR_S = 365 * 86_400
FAN = SensorId("fan", "de")


@pytest.fixture
def two_alarms():
    rig, signals = Bursts(), Signals()
    for _ in range(2):
        rig.burst(signals.faulty(), "fan/de", then_s=1)
        rig.burst(signals.faulty())
    rig.receive(message(signal(0.1), index=0, burst="b", total=2400), "mill/de")
    rig.commit(whole=True)
    return rig


@pytest.mark.parametrize("garbage", [b"\xc1", b"\x93\x01\x02\x03", b""])
@pytest.mark.parametrize("part", ["sensor", "bearing", "buffers", "intake", "gateway"])
def test_a_bad_record_costs_only_its_own_sensor(two_alarms, part, garbage):
    rig = two_alarms
    key = PUMP.key if PUMP.key in rig.saved[part] else next(iter(rig.saved[part]))
    rig.saved[part][key] = garbage
    rig.start(sensors=[KNOWN])
    rig.wait(1)
    assert rig.fleet.healths()[FAN].state == "alarm"
    assert rig.health.alert == ("none" if part == "bearing" else "alarm")
    assert (rig.notices[0], list(rig.saved["damaged"].values())) == ("bad_record", [garbage])
    assert "could not be read" in next(rig.fleet.troubles(rig.now))
    assert rig.send(2, Signals(seed=1).faulty)[-1] == "alarm"


def test_a_witnesss_bad_record_costs_only_what_that_witness_learned(two_alarms):
    record = msgspec.msgpack.decode(two_alarms.saved["bearing"][PUMP.key])
    record["judge"]["witnesses"]["history"]["version"] = 99
    two_alarms.saved["bearing"][PUMP.key] = msgspec.msgpack.encode(record)
    two_alarms.start(sensors=[KNOWN])
    two_alarms.wait(1)
    assert (two_alarms.health.state, two_alarms.notices) == ("alarm", ["bad_record"])


@pytest.mark.parametrize(("elapsed_s", "behind_s"), [(YEAR_S, 8 * YEAR_S), (5 * YEAR_S, 3 * YEAR_S)])
def test_a_gateway_that_boots_in_the_past_goes_by_its_sensors_clocks(elapsed_s, behind_s):
    rig = Bursts()
    rig.wait(elapsed_s)
    rig.elapsed_s, rig.clock_off_s = rig.elapsed_s + 86_400, -behind_s
    rig.restart()
    rig.send(2, Signals().faulty, then_s=10)
    assert rig.of(AlertChange)[0].time_ns / 1e9 == pytest.approx(EPOCH + rig.elapsed_s, abs=20)
    assert "the gateway's clock is behind" in next(rig.fleet.troubles(rig.now))

    rig.act("shelve", until_ns=rig.now.unix_ns + 3600 * 10**9)
    rig.clock_off_s = 0
    rig.wait(20)
    assert rig.health.shelved_until_ns / 1e9 == pytest.approx(EPOCH + rig.elapsed_s + 3600, abs=60)
    assert (list(rig.fleet.troubles(rig.now)), rig.notices) == ([], [])


def test_a_shelving_outlasts_the_setting_of_the_clock_with_no_sensor_to_go_by():
    rig = Rig()
    rig.elapsed_s, rig.clock_off_s = YEAR_S, -8 * YEAR_S
    rig.start()
    rig.receive(message(signal(3)))
    rig.act("shelve", until_ns=rig.now.unix_ns + 3600 * 10**9)
    rig.clock_off_s = 0
    rig.wait(3000)
    assert rig.health.shelved_until_ns
    rig.wait(700)
    assert not rig.health.shelved_until_ns


def test_a_stored_time_that_was_wrongly_ahead_gives_way_to_a_sensor_that_agrees_with_the_clock():
    rig = Bursts()
    rig.clock_off_s = 9 * YEAR_S
    rig.wait(1)
    rig.clock_off_s = 0
    rig.start()
    assert list(rig.fleet.troubles(rig.now))
    rig.burst(Signals().sound())
    assert not list(rig.fleet.troubles(rig.now))
