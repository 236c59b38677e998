import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.source import Source
from monitor.decode import bursts
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage


class Gateway:
    """An intake, and the store that its owner keeps."""

    def __init__(self):
        self.saved = {}
        self.restart()

    def restart(self):
        self.intake = Intake([Source()], self.saved)

    def send(self, samples, index, total=6, burst=1, bearing="de", now_s=0.0, **fields):
        message = {"rate": 100, "burst": burst, "total": total, "index": index, "samples": samples, **fields}
        try:
            pieces = self.intake.receive(f"vibration/pump/{bearing}", json.dumps(message).encode(), now_s)
        finally:
            self.saved = {key: value for key, value in (self.saved | self.intake.unsaved()).items() if value}
        return [piece for _, _, piece in pieces]

    def lost(self, now_s):
        return [(sensor.bearing, error.reason) for sensor, error in self.intake.expire(now_s)]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=8), st.sampled_from([0, 5000]), st.data())
def test_any_split_order_redelivery_and_restart_gives_the_burst_once(sizes, origin, data):
    starts = [sum(sizes[:at]) for at in range(len(sizes))]
    pieces = list(zip(starts, sizes, strict=True))
    repeats = data.draw(st.lists(st.sampled_from(pieces), max_size=10))
    gateway, wholes = Gateway(), []
    for start, size in data.draw(st.permutations(pieces + repeats)):
        if data.draw(st.booleans()):
            gateway.restart()
        try:
            wholes += gateway.send(
                [*range(start, start + size)], origin + start, sum(sizes), time=50 + start / 100
            )
        except BadMessage as error:
            assert error.reason == "duplicate"
    [whole] = wholes
    assert (whole.samples.tolist(), whole.time_ns, whole.whole_burst) == (
        [*range(sum(sizes))],
        50 * 10**9,
        True,
    )
    assert len(gateway.saved) == 1
    assert gateway.lost(0) == gateway.lost(10_000) == []
    assert gateway.intake.unsaved() == dict.fromkeys(gateway.saved)


def test_incomplete_burst_times_out_from_its_last_piece():
    gateway = Gateway()
    gateway.send([1, 2], 0)
    gateway.send([5, 6], 4, now_s=50)
    assert gateway.lost(100) == []
    assert gateway.lost(111) == [("de", "incomplete_burst")]
    assert gateway.send([3, 4], 2, now_s=112) == []


def test_pieces_that_add_up_but_leave_a_gap_are_refused():
    gateway = Gateway()
    gateway.send([1, 2, 3], 0)
    with pytest.raises(BadMessage, match="gap"):
        gateway.send([5, 6, 7], 4)
    assert gateway.saved == {}


@pytest.mark.parametrize(("lost_at", "times"), [(3, (None, None)), (0, (100, 130))])
def test_a_reused_id_never_completes_an_older_burst(lost_at, times):
    gateway = Gateway()
    gateway.send([1, 1, 1], 3 - lost_at, time=times[0])
    assert gateway.send([2, 2, 2], 0, time=times[1]) == []
    assert gateway.send([3, 3, 3], 3, time=times[1])[0].samples.tolist() == [2, 2, 2, 3, 3, 3]
    assert gateway.lost(0) == [("de", "incomplete_burst")]


def test_a_finished_bursts_id_may_be_used_again():
    gateway = Gateway()
    assert [len(gateway.send([value] * 6, 0)) for value in (1, 2)] == [1, 1]


def test_axes_and_bursts_may_interleave():
    gateway = Gateway()
    kinds = [(burst, axis) for burst in (1, 2) for axis in "xy"]
    for at, (burst, axis) in enumerate(kinds):
        assert gateway.send([at] * 3, 0, burst=burst, axis=axis) == []
    for at, (burst, axis) in enumerate(kinds):
        assert gateway.send([at] * 3, 3, burst=burst, axis=axis)[0].samples.tolist() == [at] * 6


def test_pieces_without_an_index_go_by_time():
    gateway = Gateway()
    gateway.send([4, 5, 6], None, time=10.03)
    assert gateway.send([1, 2, 3], None, time=10)[0].samples.tolist() == [1, 2, 3, 4, 5, 6]


def test_each_piece_is_written_once():
    gateway = Gateway()
    for at in range(20):
        before = dict(gateway.saved)
        gateway.send([at] * 100, 100 * at, total=10_000)
        [(_, added)] = gateway.saved.items() - before.items()
        assert len(added) < 500


@pytest.mark.parametrize("samples", [1, 10_000])
def test_one_sensor_cannot_use_up_the_others_room(monkeypatch, samples):
    monkeypatch.setattr(bursts, "MAX_PENDING_BYTES", 200_000)
    gateway = Gateway()
    gateway.send([1, 2, 3], 0)
    for burst in range(40):
        gateway.send([0] * samples, 0, total=10**6, burst=burst, bearing="greedy", axis=f"axis{burst}")
    assert sum(map(len, gateway.saved.values())) < 200_000
    assert len(gateway.saved) <= 1 + bursts.MAX_BURSTS_PER_BEARING
    assert set(gateway.lost(0)) == {("greedy", "no_room")}
    assert len(gateway.send([4, 5, 6], 3)) == 1


def counts(values, index, total, scale, rate=100):
    """A piece of burst `a`, in the binary form."""
    header = struct.pack("<2s5BxdqQffI", b"BW", 1, 1, 2, 0, 1, rate, 0, index, 0, scale, total)
    return header + b"a" + struct.pack(f"<{len(values)}h", *values)


@given(st.lists(st.tuples(st.sampled_from([0.25, 1, 8]), st.floats(100, 100.4)), min_size=1), st.data())
def test_pieces_may_differ_in_scale_and_slightly_in_rate(stated, data):
    saved = {}
    for at, (scale, rate) in data.draw(st.permutations([*enumerate(stated)])):
        intake = Intake([Source()], saved)
        pieces = intake.receive("vibration/pump/de", counts([at + 1], at, len(stated), scale, rate), 0)
        saved |= intake.unsaved()
    [(_, _, whole)] = pieces
    assert whole.samples.tolist() == [at * scale for at, (scale, _) in enumerate(stated, 1)]
    assert whole.rate_hz == stated[0][1]


def test_a_piece_stored_in_version_1_still_joins():
    record = bytes.fromhex(  # the counts 1 and 2, at a scale of 2
        "9593a470756d70a26465a0a1613c91ceb551a706de0007a472617465cb4059000000000000a5696e64657800a5"
        "7363616c65cb4000000000000000a461786973a0a56275727374a161a5746f74616c04a77369676e616c7381a0"
        "c4080000803f00000040"
    )
    intake = Intake([Source()], {"burst-v1/000000000001": record})
    [(_, _, whole)] = intake.receive("vibration/pump/de", counts([3, 4], 2, 4, 0.5), 0)
    assert whole.samples.tolist() == [2, 4, 1.5, 2]


def test_a_burst_lost_to_another_rate_says_so():
    gateway = Gateway()
    gateway.send([1, 2, 3], 0)
    assert gateway.send([4, 5, 6], 3, rate=101) == []
    [(_, error)] = gateway.intake.expire(0)
    assert "states rate 101 and not 100" in str(error)
