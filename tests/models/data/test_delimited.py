import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.base.errors import InputError
from models.data.recordings import read_recording, read_recordings

VALUES = np.random.default_rng(0).normal(0, 0.5, (60, 2)).round(4)
LONG = np.random.default_rng(1).normal(0, 0.5, (900, 2)).round(4)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "export.CSV"

    def read(text, *options, encoding="utf-8", **named):
        path.write_bytes(text.encode(encoding))
        return read_recording(path, *options, **named)

    return read


def timed(heading, stamp, rows=range(60)):
    return "\n".join([heading, *(f"{stamp(row)},{VALUES[row % 60, 0]}" for row in rows)])


@given(
    separator=st.sampled_from([",", ";", "\t", "|", "   ", ", "]),
    mark=st.sampled_from(".,"),
    quote=st.sampled_from(["", '"']),
    width=st.sampled_from([1, 2]),
    above=st.sampled_from([[], ["names"], ["Pump 7, March 2026", "", "names"], ["names", "units"]]),
    below=st.sampled_from([[], ["", ""], ["", "End of export"]]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp1252"]),
)
def test_any_dialect_reads_the_same(read, separator, mark, quote, width, above, below, newline, encoding):
    quote = '"' if mark in separator and width > 1 else quote
    headings = {"names": separator.join(["Süd", "Nord"][:width]), "units": separator.join(["[g]"] * width)}
    rows = [separator.join(quote + str(x).replace(".", mark) + quote for x in row[:width]) for row in VALUES]
    text = newline.join([*(headings.get(row, row) for row in above), *rows, *below])
    recording = read(text, 100, width, encoding=encoding)
    assert np.array_equal(recording.samples, VALUES[:, width - 1].astype(np.float32))
    assert recording.unit == ("g" if "units" in above else None)


@pytest.mark.parametrize(
    ("heading", "stamp"),
    [
        ("time,x", lambda row: row / 12_000),
        ("", lambda row: 100 + row / 12_000),
        ("Time [ms],x", lambda row: row / 12),
        ("Zeit (µs),x", lambda row: round(row / 0.012)),
        ("time_s,x", lambda row: round(row / 12_000, 3)),
        ("timestamp,x", lambda row: f"2026-01-01T10:00:{row / 12_000:09.6f}Z"),
        ("when,x", lambda row: f"01/02/2026 9:00:{row / 12_000:09.6f}"),
        ("Sample rate: 12 kHz\nrow,x", str),
        ("sample_rate_hz,12000\nrow,x", str),
        ("X,CH1,Start,Increment,\nSequence,Volt,-6.25e-01,8.333333e-05,", str),
        ("Model,MSO\nSample Interval,8.33333e-05\nRecord Length,3000\nrow,x", str),
        ("# baud rate: 9600, FS=16g, dt = 83.3333 us\nrow,x", str),
        ("Sampling period (ms):,0.0833333\nrow,x", str),
        ("Sample rate,Range\n12 kS/s,16 g\nrow,x", str),
        ("# Fs: 12000 Range: 16\nrow,x", str),
        ("epoch,x", lambda row: 1_770_000_000_000 + row // 12),
        ("Time/ms,x", lambda row: row / 12),
        ("Time,x", lambda row: f"31:{row / 12_000:06.3f}"),
        ("fs,x", lambda row: 12_000),
    ],
)
def test_rate_from_a_time_column_or_a_title(read, heading, stamp):
    recording = read(timed(heading, stamp, range(3000)), encoding="cp1252")
    assert (recording.rate_hz, len(recording.samples)) == (pytest.approx(12_000, abs=2), 3000)


@pytest.mark.parametrize(
    "text", [timed("time,x", lambda row: row / 12), timed("Sample rate: 12.000\nrow,x", str)]
)
def test_a_rate_that_reads_two_ways_is_not_guessed(read, text):
    with pytest.raises(InputError, match="--rate"):
        read(text)


def test_channel_unit_and_speed_by_heading(read, caplog):
    text = "X (m/s²);Y (mg);Speed (rpm)\n" + "9,80665;500;1480\n-9,80665;-500;1480\n" * 5
    assert read(text, 100, "x", encoding="cp1252").samples[:2] == pytest.approx([1, -1])
    assert (read(text, 100, 2).samples[0], read(text, 100, "Y").rpm) == (0.5, 1480)
    assert read(text, 100, "Y", unit="g").samples[0] == 500
    assert "Y (mg) in mg, but it is read in g" in caplog.text
    for channel in (None, 0, 3, "z"):
        with pytest.raises(InputError, match=r"--channel.*X \(m/s²\), Y \(mg\)"):
            read(text, 100, channel)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (['"1,024"', "987"], [1024, 987]),
        (["1.024", "987"], [1024, 987]),
        (["1.024,5;", "−3,5;"], [1024.5, -3.5]),
        (["1\u00a0024", "12", "13"], [1024, 12, 13]),
        (["9.812", "9.799"], [9.812, 9.799]),
        (["1,024", "0,987"], [1.024, 0.987]),
    ],
)
def test_thousands_are_told_from_decimals(read, cells, values):
    assert read("\n".join(cells * 4), 100).samples == pytest.approx(values * 4)


@pytest.mark.parametrize("mark", ".,")
def test_thousands_in_one_column_settle_those_in_another(read, mark):
    rows = [f"10{mark}{row:03}\t{(f'1{mark}024', '-987')[row % 2]}" for row in range(100)]
    recording = read("\n".join(["millis\tx", *rows]))
    assert (recording.rate_hz, recording.samples[:2].tolist()) == (1000, [1024, -987])


@pytest.mark.parametrize(("per_second", "rate_hz"), [(1 / 86_400, 100), (1 / 86_400, 3200), (1, 3200)])
def test_a_spreadsheets_dates_are_told_from_seconds_since_midnight(read, per_second, rate_hz):
    text = timed("timestamp,x", lambda row: f"{46_027.25 + row / rate_hz * per_second:.15g}", range(2000))
    assert read(text).rate_hz == pytest.approx(rate_hz, rel=1e-4)


def test_a_time_or_an_axis_without_plain_numbers_is_named(read):
    with pytest.raises(InputError, match="column time holds no plain numbers"):
        read(timed("time,x", lambda row: f"{row} ms"))
    recording = read(timed("y,x", lambda row: f"{row} g"), 100)
    assert (recording.channel, recording.left_out) == ("x", "y, with no plain numbers")


def test_pandas_index_and_numbered_headings_are_not_samples(read):
    text = ",0\n" + "\n".join(f"{row},{value}" for row, value in enumerate(VALUES[:, 0]))
    assert np.array_equal(read(text, 100).samples, VALUES[:, 0].astype(np.float32))


def test_a_missing_value_is_nan_not_a_splice(read):
    np.testing.assert_array_equal(
        read("a,b\n1,2\n3,\n5,N/A\n7,8\n9,\n", 100, "b").samples, [2, np.nan, np.nan, 8]
    )


@pytest.mark.parametrize(
    ("text", "encoding", "complaint"),
    [
        ("x\n1\n2\n#VALUE!\n3\n4\n5\n", "utf-8", "line 4 holds '#VALUE!'"),
        ("x\n1\n2\n", "utf-16", "save it as CSV UTF-8"),
        ("time,x\n" + "".join(f"{row},0.5 g\n" for row in range(20)), "utf-8", "no signal"),
        ("time,x\n", "utf-8", "no column of plain numbers"),
        ("a;b\n" + "1,024;2,048\n" * 4, "utf-8", "1,024 reads two ways"),
        (",".join(["0.5"] * 5000), "utf-8", "one row per sample"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_cause(read, text, encoding, complaint):
    with pytest.raises(InputError, match=f"export.CSV: .*{complaint}"):
        read(text, 100, encoding=encoding)


def axes_of(tmp_path, head, line, **options):
    """Rows made from `line`, in which x and y are the two axes, n counts rows and t is in seconds."""
    rows = (line.format(n=n, t=n / 1000, x=x, y=y, size=np.hypot(x, y)) for n, (x, y) in enumerate(LONG))
    (tmp_path / "a.txt").write_text("\n".join([head, *rows]))
    return read_recordings(tmp_path / "a.txt", **{"rate_hz": 1000, **options})


@pytest.mark.parametrize(
    ("head", "line", "names"),
    [
        (";Title, logger\n;Headers, time,Ax,Ay", "{t},{x},{y}", ["Ax", "Ay"]),
        ("HDR,Ax,Ay", "{x},{y}", ["Ax", "Ay"]),
        ("# Columns: Ax,Ay", "{x},{y}", ["Ax", "Ay"]),
        ("#time,Ax,Ay,note", "{t},{x},{y}", ["Ax", "Ay"]),
        ("# t,Ax,Ay", "{t} {x} {y}", ["Ax", "Ay"]),
        ("# Time (s)  X (g)  Y (g)\n-----", "{t}  {x}  {y}", ["X (g)", "Y (g)"]),
        ('"X\n(g)","Y\n(g)"', "{x},{y}", ["X (g)", "Y (g)"]),
        ("[Header]\n4096\ntime,1,2\n[Data]", "{t},{x},{y}", ["1", "2"]),
        ("", "9,39,{t:.0f},{n}e3,{x},{y}", ["5", "6"]),
        ("", "10:00:{t:06.3f} -> {x},{y}", ["2", "3"]),
        ("Record Length,3000,,,,", ",,,{t},{x},{y},", ["5", "6"]),
        ("seq,ax,ay,gx,temp,P", "{n},{x},{y},{y},2{size},1013", ["ax", "ay"]),
        ("DE,NDE,Tacho,Load (kW),label", "{x},{y},{y},{size},1", ["DE", "NDE"]),
        ("t,X (g),Y (g),Absolute acceleration (g)", "{t},{x},{y},{size}", ["X (g)", "Y (g)"]),
        ("S1,Second sensor", "{x},{y}", ["S1", "Second sensor"]),
    ],
)
def test_the_axes_are_found_under_their_own_names(tmp_path, head, line, names):
    axes = axes_of(tmp_path, head, line)
    assert [axis.channel for axis in axes] == names
    assert np.array_equal([axis.samples for axis in axes], np.float32(LONG.T))


@pytest.mark.parametrize(
    ("head", "options", "gain"),
    [
        ("x\uff08mg\uff09", {}, 1e-3),
        ("x\u3010m/s\u00b2\u3011", {}, 1 / 9.80665),
        ("Accel [m s^-2] axial", {}, 1 / 9.80665),
        ("acc_x_mps2", {}, 1 / 9.80665),
        ("Unit: mg\nx", {}, 1e-3),
        ("x 100mV/g", {}, None),
        ("x (V)", {"scale": 10}, 10),
        ("x", {"scale": 3.9, "unit": "mg"}, 3.9e-3),
        ("x (mg)", {"scale": 2}, 2e-3),
        ("x (g)", {"unit": "counts"}, None),
    ],
)
def test_units_and_scale(tmp_path, head, options, gain):
    [axis] = axes_of(tmp_path, head, "{x}", **options)
    assert axis.unit == ("g" if gain else None)
    np.testing.assert_allclose(axis.samples, LONG[:, 0] * (gain or 1), rtol=1e-6)


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("t,x,y\n0,0.1x3,0.2", "{t},{x},{y}"),
        ("t,x,y\n0,abc,0.2", "{t},{x},{y}"),
        ("x,y,z\nabc,0.1,0.2", "{x},{y},{y}"),
        ("x (g)\n0.1x3", "{x}"),
        ("x\n#VALUE!", "{x}"),
        ("\n-0.1.3", "{x}"),
    ],
)
def test_a_damaged_first_row_is_no_title(tmp_path, head, line):
    with pytest.raises(InputError, match="line 2 holds"):
        axes_of(tmp_path, head, line)


@pytest.mark.parametrize(
    ("head", "line"), [("# Frequency[Hz], X-axis[g]", "{n}.5,{x}"), ("Hz;dB", "{n};{x}")]
)
def test_a_spectrum_is_refused_as_one(tmp_path, head, line):
    with pytest.raises(InputError, match="spectrum"):
        axes_of(tmp_path, head, line)


def test_a_spectrum_with_no_heading_is_known_by_its_shape(read):
    amplitudes = np.abs(np.fft.rfft(LONG[:, 0] + np.sin(np.arange(900))))
    with pytest.raises(InputError, match="spectrum"):
        read("\n".join(f"{at / 0.9},{amplitude}" for at, amplitude in enumerate(amplitudes)), 1000)


def test_a_heading_that_comes_again_is_a_break(read):
    rows = "x (g)\n" + "".join(f"{x}\n" for x in VALUES[:, 0])
    recording = read(rows * 2, 100)
    assert [(position, len(samples)) for position, samples in recording.blocks()] == [(0, 60), (160, 60)]


@given(
    st.integers(1, 14_999), st.sampled_from(["", "N/A", "oops"]), st.sampled_from(["", ',"open', ",\ufffd"])
)
@settings(max_examples=10)
def test_a_flaw_in_any_chunk_is_found_at_its_line(read, at, cell, note):
    rows = [f"{n},{VALUES[n % 60, 0]}" for n in range(15_001)]
    rows[at - 1 : at + 1] = rows[at - 1] + note, f"{at},{cell}"
    if cell == "oops":
        with pytest.raises(InputError, match=f"line {at + 2} holds 'oops'"):
            read("\n".join(["n,x", *rows]), 1000)
    else:
        samples = read("\n".join(["n,x", *rows]), 1000).samples
        assert (len(samples), np.flatnonzero(np.isnan(samples)).tolist()) == (15_001, [at])


@pytest.mark.parametrize(("heading", "keys"), [("axis", "xyz"), ("sensor_id", "12"), ("", "ab")])
def test_rows_of_several_sensors_are_not_spliced(read, heading, keys):
    rows = [f"{keys[at % len(keys)]},{value}" for at, value in enumerate(LONG[:, 0])]
    with pytest.raises(InputError, match=f"take turns between {', '.join(keys)}"):
        read("\n".join([f"{heading},value (g)", *rows]), 100)


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("Sample rate: 100 Hz", "X: {} Y: {}"),
        ("Motor current", "{}\t{}"),
        ("NDE,High speed shaft", "{},{}"),
        ("x,Pitch bearing", "{},{}"),
    ],
)
def test_no_axis_is_dropped_for_a_word_in_a_title_or_a_position(tmp_path, head, row):
    (tmp_path / "a.txt").write_text("\n".join([head, *(row.format(*pair) for pair in LONG)]))
    assert len(read_recordings(tmp_path / "a.txt", 100)) == 2


@pytest.mark.parametrize(("mark", "count"), [(0, 1), (0, 64), (-9999, 3)])
def test_a_loggers_mark_for_failed_readings_is_cut_out(read, mark, count):
    values = 1 + LONG[:, 0] / 10
    values[400 : 400 + count] = mark
    recording = read("\n".join(["z (g)", *map(str, values)]), 100)
    assert [(at, len(piece)) for at, piece in recording.pieces()] == [(0, 400), (400 + count, 500 - count)]
    assert "failed reading" in recording.left_out


def test_prefixes_and_other_channels_settings_are_not_misread(read):
    rows = [f"{10 * at},{value}" for at, value in enumerate(LONG[:, 0])]
    recording = read("\n".join(["timeMs,accel_x_milli_g", *rows]))
    assert (recording.rate_hz, recording.samples[0]) == (100, pytest.approx(LONG[0, 0] / 1000))
    titles = ["Tacho sample rate: 1000 Hz", "Sample rate: 12800 Hz"]
    assert read("\n".join([*titles, *map(str, LONG[:, 0])])).rate_hz == 12800
