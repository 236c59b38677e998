import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.base.errors import InputError
from models.data.recordings import read_recording

COUNT = 12_000
SIGNAL = np.random.default_rng(0).normal(0, 0.5, COUNT).astype(np.float32)
ROWS = np.arange(COUNT)


def jitter(times):
    return np.random.default_rng(1).uniform(0, 0.6, len(times)) * np.median(np.diff(times))


# How loggers write the true times, and the most by which that can misplace a sample, in seconds.
STAMPS = {
    "exact": (lambda times: times, 0),
    "microseconds": (lambda times: np.round(times, 6), 0),
    "Unix time": (lambda times: 1.77e9 + times, 0),
    "single precision": (lambda times: np.float32(10 + times), 0),
    "six digits": (lambda times: np.array([float(f"{time:g}") for time in 9 + times]), 1e-4),
    "milliseconds": (lambda times: np.floor(1000 * times + 0.3) / 1000, 1e-3),
    "Windows' clock": (lambda times: np.round(np.floor(64 * times) / 64, 3), 1 / 64),
    "jitter": (lambda times: times + jitter(times), 1e-3),
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("time") / "a.npy"

    def read(times, values=SIGNAL, rate_hz=None, name="time (s)"):
        np.save(path, values if times is None else np.rec.fromarrays([times, values], names=[name, "x"]))
        return read_recording(path, rate_hz)

    return read


def layout(recording):
    return [(position, len(samples)) for position, samples in recording.blocks()]


@pytest.mark.parametrize("style", STAMPS)
@given(
    rate_hz=st.sampled_from([400, 833, 999, 1000, 1600, 3200, 6664, 9600, 25_600]),
    gaps=st.dictionaries(st.integers(1, 11), st.floats(0.04, 100), max_size=8),
)
def test_no_block_spans_a_gap_and_each_is_in_its_place(read, style, rate_hz, gaps):
    stamp, error_s = STAMPS[style]
    truth = ROWS + sum((1000 * at + at <= ROWS) * round(gap_s * rate_hz) for at, gap_s in gaps.items())
    if style in ("six digits", "single precision") and truth[-1] / rate_hz > 80:
        return  # such stamps have lost too many digits by then
    recording = read(stamp(truth / rate_hz), np.float32(ROWS % 2 * 2 - 1) * truth.argsort())
    assert recording.rate_hz == pytest.approx(rate_hz, rel=5e-3 if error_s else 1e-4)
    blocks = [(position, truth[np.abs(samples).astype(int)]) for position, samples in recording.blocks()]
    assert len(blocks) == len(gaps) + 1
    assert (f"{len(gaps)} gap" in recording.left_out) if gaps else not recording.left_out
    for position, indexes in blocks:
        assert np.all(np.diff(indexes) == 1)
        assert position == pytest.approx(indexes[0], rel=5e-3 if error_s else 1e-5, abs=2 * error_s * rate_hz)
    assert len(recording.samples) >= COUNT - 2 * len(gaps) * (error_s * rate_hz + 1)


def test_an_exact_clock_or_a_counter_shows_one_lost_sample(read):
    truth = ROWS + (ROWS >= 5000)
    assert layout(read(np.round(truth / 3200, 6))) == [(0, 5000), (5001, 7000)]
    assert layout(read(truth, rate_hz=3200, name="index")) == [(0, 5000), (5001, 7000)]
    assert layout(read(ROWS % 256, rate_hz=3200, name="seq")) == [(0, COUNT)]


def test_stamps_that_come_late_and_catch_up_are_no_gap(read):
    times = ROWS / 3200
    times[4000:4100] = times[4099] - 1e-6 * np.arange(100)[::-1]
    assert layout(read(times)) == [(0, COUNT)]


def test_a_stamp_for_each_packet_or_each_second_is_enough(read):
    for times in (np.where(ROWS % 50, np.nan, ROWS / 3200), np.floor(0.4 + ROWS / 3200)):
        assert (read(times).rate_hz, layout(read(times))) == (3200, [(0, COUNT)])


def test_rows_stamped_in_batches_need_their_rate(read):
    times = ROWS // 32 / 100 + ROWS % 32 * 4e-6
    with pytest.raises(InputError, match=r"batches.*--rate"):
        read(times)
    assert layout(read(times, rate_hz=3200)) == [(0, COUNT)]


def test_bursts_with_one_stamp_each_are_not_joined(read):
    recording = read(ROWS // 4000 * 60.0, rate_hz=3200)
    assert (recording.rate_hz, [size for _, size in layout(recording)]) == (3200, [4000] * 3)


def test_a_clock_that_starts_again_is_a_break(read):
    recording = read(ROWS % 6000 / 3200)
    assert (layout(recording), recording.left_out) == ([(0, 6000), (9200, 6000)], "1 break of unknown length")


def test_the_newest_row_may_come_first(read):
    assert np.array_equal(read(ROWS[::-1] / 3200, SIGNAL[::-1]).samples, SIGNAL)


def test_a_rate_that_changes_is_refused(read):
    for factor in (0.1, 0.5, 0.8, 1.2):
        for others in (ROWS < 4000, ROWS > 7000):
            with pytest.raises(InputError, match="rate changes"):
                read(np.cumsum(np.where(others, factor, 1)) / 3200)


@pytest.mark.parametrize(
    "rows", [ROWS.repeat(2), np.r_[ROWS[:5000], ROWS[4500:]], np.sort(np.r_[ROWS, 7, 900])]
)
def test_rows_that_were_written_twice_count_once(read, rows):
    recording = read(rows / 3200, SIGNAL[rows])
    assert np.array_equal(recording.samples, SIGNAL)
    assert (recording.rate_hz, recording.left_out) == (3200, f"{len(rows) - COUNT:,} repeated samples")


@pytest.mark.parametrize("style", ["microseconds", "milliseconds"])
@pytest.mark.parametrize("polled_hz", [3600, 5000, 6400, 11_000])
@pytest.mark.parametrize("given_hz", [None, 3200])
def test_a_sensor_that_is_read_too_fast_gives_each_sample_once(read, style, polled_hz, given_hz):
    polls = np.arange(COUNT * polled_hz // 3200)
    recording = read(STAMPS[style][0](polls / polled_hz), SIGNAL[polls * 3200 // polled_hz], given_hz)
    assert np.array_equal(recording.samples, SIGNAL[: len(recording.samples)])
    assert (recording.rate_hz, "repeated" in recording.left_out) == (pytest.approx(3200, abs=1), True)


@pytest.mark.parametrize(
    "values",
    [
        *(np.round(SIGNAL * steps) for steps in (0.4, 1, 3, 10)),
        SIGNAL.clip(-0.3, 0.3),
        np.round(100 * np.sin(ROWS / 300)),
        np.round(np.exp(-(ROWS % 200) / 14) * np.sin(ROWS), 4),
        SIGNAL * (ROWS < 9000),
        0 * SIGNAL,
    ],
)
def test_quiet_clipped_and_dead_signals_are_left_as_they_are(read, values):
    for style in ("exact", "milliseconds"):
        recording = read(STAMPS[style][0](ROWS / 3200), values)
        assert (layout(recording), recording.left_out) == ([(0, COUNT)], "")


@pytest.mark.filterwarnings("error")
def test_a_dead_clock_beside_a_dead_sensor_is_read_at_the_given_rate(read):
    assert layout(read(np.ones(COUNT), np.ones(COUNT), 3200)) == [(0, COUNT)]


def test_a_stall_on_one_value_is_cut_out(read):
    values = np.where((ROWS >= 3000) & (ROWS < 3320), 0, SIGNAL)
    recording = read(None, values, 3200)
    assert layout(recording) == [(0, 3000), (3320, 8680)]
    assert recording.left_out == "1 stall on one value, of 0.1 s in all"


def test_a_given_rate_may_refine_the_clock_but_not_contradict_it(read):
    assert read(ROWS / 3200, rate_hz=3400).rate_hz == 3400
    assert read(ROWS / 3.2, rate_hz=3200).rate_hz == 3200  # the heading has the wrong unit
    recording = read(ROWS / 3200, rate_hz=6400)
    assert (recording.rate_hz, "6400 Hz" in recording.left_out) == (3200, True)
