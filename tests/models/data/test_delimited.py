import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from models.base.errors import InputError
from models.data.recordings import read_recording

VALUES = np.random.default_rng(0).normal(0, 0.5, (60, 2)).round(4)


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
    ],
)
def test_rate_from_a_time_column_or_a_title(read, heading, stamp):
    recording = read(timed(heading, stamp, range(3000)), encoding="cp1252")
    assert (recording.rate_hz, len(recording.samples)) == (pytest.approx(12_000, abs=1), 3000)


@pytest.mark.parametrize(
    "text", [timed("time,x", lambda row: row / 12), timed("Sample rate: 12.000\nrow,x", str)]
)
def test_a_rate_that_reads_two_ways_is_not_guessed(read, text):
    with pytest.raises(InputError, match="--rate"):
        read(text)


def test_a_gap_in_time_is_refused(read):
    with pytest.raises(InputError, match=r"jumps from 0\.029 to 0\.04"):
        read(timed("t,x", lambda row: row / 1000, [*range(30), *range(40, 60)]), 1000)


def test_channel_unit_and_speed_by_heading(read):
    text = "X (m/s²);Y (mg);Speed (rpm)\n" + "9,80665;500;1480\n-9,80665;-500;1480\n" * 5
    assert read(text, 100, "x", encoding="cp1252").samples[:2] == pytest.approx([1, -1])
    assert (read(text, 100, 2).samples[0], read(text, 100, "Y").rpm) == (0.5, 1480)
    assert read(text, 100, "Y", unit="g").samples[0] == 500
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
