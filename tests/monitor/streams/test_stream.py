from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.config.schema import SensorConfig
from monitor.domain.clock import Now
from monitor.domain.signal import Capture, Piece, Window
from monitor.streams.stream import BufferRecord, Stream, StreamRecord
from tests.core import EPOCH, OffsetClassifier, window_count

EPOCH_NS = EPOCH * 10**9


class Tap:
    """A stream of samples that each hold their own index, so that any splice shows."""

    def __init__(self, rate=12_000, hop=1024):
        self.rate, self.cuts, self.notices, self.elapsed_s = rate, [], [], 0.0
        config = SensorConfig(hop=hop)
        self.stream = Stream(config, OffsetClassifier.card, StreamRecord(), BufferRecord(), self.notice)

    def notice(self, reason, detail):
        self.notices.append(reason)

    @property
    def now(self):
        return Now(self.elapsed_s, EPOCH_NS + int(self.elapsed_s * 1e9))

    def send(self, start, end, labels="index time", time_s=None, index=None, redelivered=False, **fields):
        time_s = start / self.rate if time_s is None else time_s
        piece = Piece(np.arange(start, end, dtype=np.float32), self.rate, **fields)
        piece.time_ns = EPOCH_NS + round(time_s * 1e9) if "time" in labels else None
        piece.index = (start if index is None else index) if "index" in labels else None
        self.cuts += self.stream.push(piece, redelivered, self.now)

    def blocks(self, numbers, labels="index time", **fields):
        for number in numbers:
            self.send(1024 * number, 1024 * (number + 1), labels, **fields)

    def wait(self, seconds):
        self.elapsed_s += seconds
        self.cuts += self.stream.tick(self.now, listening=True)

    @property
    def windows(self):
        return [cut for cut in self.cuts if isinstance(cut, Window)]

    @property
    def starts(self):
        """Of the windows, each of which must be unbroken."""
        rows = [np.frombuffer(window.data, np.float32) for window in self.windows]
        assert all((np.diff(row) == 1).all() for row in rows)
        return [int(row[0]) for row in rows]

    @property
    def summary(self):
        kept = [cut for cut in self.cuts if isinstance(cut, Window | Capture)]
        return [(cut.time_ns, bytes(cut.data if isinstance(cut, Window) else cut.samples)) for cut in kept]


@given(
    st.sets(st.integers(1, 59_999), max_size=30),
    st.sampled_from([12_000, 20_480, 25_600, 48_828]),
    st.sampled_from([300, 1024, 5000]),
    st.sampled_from(["index time", "time"]),
)
def test_any_message_sizes_give_the_same_cuts(edges, rate, hop, labels):
    whole, split = Tap(rate, hop), Tap(rate, hop)
    whole.send(0, 60_000, labels)
    for start, end in pairwise([0, *sorted(edges), 60_000]):
        split.send(start, end, labels)
    assert split.summary == whole.summary
    assert split.notices == []


@pytest.mark.parametrize("rate", [12_000, 20_480, 25_600, 44_100, 48_000, 51_200])
def test_there_are_as_many_windows_as_in_the_resampled_signal(rate):
    tap = Tap(rate)
    tap.send(0, 5 * rate)
    assert len(tap.starts) == window_count(5 * 12_000)
    assert np.allclose(np.diff(tap.starts), 1024 * rate / 12_000, atol=1)


@given(st.permutations(range(10)), st.lists(st.integers(0, 9), max_size=6))
def test_shuffled_and_repeated_pieces_give_each_window_once(order, repeats):
    tap = Tap()
    tap.blocks([*order[:5], *repeats, *order[5:], *repeats])
    tap.wait(2)
    assert tap.starts == list(range(0, 9 * 1024, 1024))
    assert set(tap.notices) <= {"duplicate"}


@pytest.mark.parametrize("labels", ["index time", "index", "time"])
def test_gap_restarts_window(labels):
    tap = Tap()
    tap.blocks([0, 1, 2, 4, 5, 6], labels)
    assert tap.starts == [0, 1024]  # the missing piece may yet come
    tap.wait(1.5)
    assert tap.starts == [0, 1024, 4096, 5120]
    assert tap.notices == ["gap"]


def test_a_short_loss_shows_in_exact_times():
    tap = Tap()
    tap.blocks([0, 1], "time")
    tap.send(2148, 5000, "time")
    tap.wait(2)
    assert tap.starts == [0, 2148]


def test_jittery_or_coarse_times_are_no_gap():
    jittery, coarse = Tap(), Tap()
    for number, jitter_s in enumerate(np.random.default_rng(0).uniform(-0.01, 0.01, 60)):
        start = 1024 * number
        jittery.send(start, start + 1024, "time", time_s=start / 12_000 + jitter_s)
        coarse.send(start, start + 1024, time_s=start // 12_000)
    assert len(jittery.starts) == len(coarse.starts) == 59
    assert jittery.notices == coarse.notices == []


def test_overlap_is_used_once():
    tap = Tap()
    tap.send(0, 3000)
    tap.send(2000, 4096)
    assert tap.starts == [0, 1024, 2048]


@pytest.mark.parametrize("labels", ["index time", "index", "time", ""])
def test_redelivery_changes_nothing(labels):
    tap = Tap()
    tap.blocks(range(6), labels)
    tap.blocks(range(3, 8), labels, redelivered=True)
    assert tap.starts == list(range(0, 7 * 1024, 1024))


@pytest.mark.parametrize(("labels", "time_s"), [("index time", 60), ("index time", 0.1), ("index", 0)])
def test_a_restarted_counter_begins_a_new_run(labels, time_s):
    tap = Tap()
    tap.blocks(range(4), labels)
    tap.send(50_000, 52_048, labels, index=0, time_s=time_s)
    assert tap.starts == [0, 1024, 2048, 50_000]
    assert tap.notices == ["restart"]


def test_a_restart_whose_first_piece_was_lost_is_noticed_in_the_end():
    tap = Tap()
    tap.send(0, 200_000, "index")
    for number in range(1, 80):
        tap.blocks([number], "index")
        tap.elapsed_s += 0.085
    assert "restart" in tap.notices
    assert tap.starts[-1] == 78 * 1024


@pytest.mark.parametrize("labels", ["index time", "index", "time", ""])
def test_hourly_bursts_are_never_spliced(labels):
    tap = Tap()
    for hour in range(3):
        tap.send(3000 * hour, 3000 * (hour + 1), labels, time_s=3600 * hour)
        tap.wait(3600)
    assert tap.starts == [0, 3000, 6000]
    assert [round((window.time_ns - EPOCH_NS) / 3600e9) for window in tap.windows] == [0, 1, 2]
    assert sum(isinstance(cut, Capture) for cut in tap.cuts) == 3
    assert tap.stream.no_data_after_s == pytest.approx(9000, rel=0.01)


def test_a_known_loss_breaks_a_stream_that_has_no_labels():
    tap = Tap()
    tap.send(0, 3000, "")
    tap.send(9000, 12_000, "", after_gap=True)
    assert tap.starts == [0, 9000]


def test_a_backlog_keeps_its_times():
    tap = Tap()
    tap.send(0, 2048, time_s=-86_400)
    assert tap.windows[0].time_ns == EPOCH_NS - 86_400 * 10**9
    assert tap.notices == []


@pytest.mark.parametrize("time_s", [-EPOCH + 5, 3e9, 86_400])
def test_an_absurd_clock_gives_way_to_arrival(time_s):
    tap = Tap()
    for number in range(4):
        tap.send(1024 * number, 1024 * (number + 1), time_s=time_s + number * 1024 / 12_000)
    assert len(tap.starts) == 3
    assert all(abs(window.time_ns - EPOCH_NS) < 1e9 for window in tap.windows)
    assert set(tap.notices) == {"bad_clock"}


def test_a_clock_that_falls_back_is_reported_and_not_followed():
    tap = Tap()
    tap.blocks(range(2))
    tap.send(2048, 4096, time_s=-3600)
    assert np.diff([window.time_ns for window in tap.windows]) == pytest.approx(1024 / 12_000 * 1e9, rel=1e-4)
    assert tap.notices == ["clock_jump"]


@pytest.mark.parametrize("labels", ["index time", "index"])
def test_a_true_rate_far_from_the_declared_one_is_reported(labels):
    tap = Tap()
    for number in range(600):
        tap.elapsed_s = number * 1024 / 10_000
        tap.send(1024 * number, 1024 * (number + 1), labels, time_s=tap.elapsed_s)
    assert set(tap.notices) == {"rate_mismatch"}
    assert len(tap.starts) == 599
    assert abs(tap.windows[-1].time_ns - tap.now.unix_ns) < 3.5e9  # it would have drifted by 10 s


@pytest.mark.parametrize(
    ("stamp", "labels"),
    [
        (lambda start_s, rng: 0, "index time"),
        (lambda start_s, rng: int(start_s), "index time"),
        (lambda start_s, rng: int(start_s + 0.6), "time"),
        (lambda start_s, rng: start_s / 5, "time"),
        (lambda start_s, rng: start_s + rng.uniform(0, 0.06), "time"),
        (lambda start_s, rng: start_s - 30 * (start_s > 10), "time"),
    ],
    ids=["standing", "whole seconds", "whole seconds alone", "of sending", "jittery", "stepping back"],
)
@pytest.mark.parametrize("size", [256, 1024])
def test_poor_time_stamps_cost_hardly_a_window_and_never_overwrite_one(stamp, labels, size):
    tap, rng = Tap(), np.random.default_rng(0)
    for start in range(0, 240_640, size):
        tap.elapsed_s = start / 12_000
        tap.send(start, start + size, labels, time_s=stamp(tap.elapsed_s, rng))
        tap.wait(0)
    assert len({window.time_ns for window in tap.windows}) == len(tap.windows) >= 234 - 6 * (labels == "time")


def test_redelivered_new_pieces_are_used_whatever_the_clock():
    tap = Tap()
    for number in [0, 1, 2, 1, 2, 3, 4]:
        tap.send(1024 * number, 1024 * (number + 1), time_s=0, redelivered=True)
    assert tap.starts == [0, 1024, 2048, 3072]


def test_pieces_from_before_a_restart_are_still_duplicates():
    tap = Tap()
    tap.blocks(range(10))
    tap.send(50_000, 52_048, index=0, time_s=60)
    tap.blocks(range(10))
    tap.wait(2)
    assert len(tap.starts) == 10


@pytest.mark.parametrize("labels", ["index time", "time"])
def test_a_clock_that_starts_alike_at_every_waking_gives_way_to_arrival(labels):
    tap = Tap()
    for hour in range(4):
        tap.send(3000 * hour, 3000 * (hour + 1), labels, time_s=-1e8, index=0)
        tap.wait(3600)
    assert [round((window.time_ns - EPOCH_NS) / 3600e9) for window in tap.windows[1:]] == [1, 2, 3]
    assert "bad_clock" in tap.notices


def test_a_sensor_far_faster_than_declared_does_not_run_into_the_future():
    tap = Tap()
    for number in range(3000):
        tap.elapsed_s = number * 1024 / 48_000
        tap.blocks([number], "index")
    assert set(tap.notices) == {"rate_mismatch"}
    assert tap.windows[-1].time_ns - tap.now.unix_ns < 15e9  # it would be 190 s
