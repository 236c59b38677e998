import gzip
import os
import zipfile
from datetime import datetime, timedelta

import h5py
import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from nptdms import ChannelObject, TdmsWriter
from scipy.io import savemat

from benchmarks import fuzz_files
from models.base.errors import InputError
from models.data.contents import Stored
from models.data.formats import confined, detect, tdms
from models.data.recordings import read_recording, read_recordings
from tests import exports

AXES = np.random.default_rng(0).normal(0, 0.5, (3, 600))
CLOSE = {"atol": 1e-4}  # UFF's text has the fewest digits: six


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def assert_reads_as(path, axes, rate_hz):
    recordings = read_recordings(path)
    assert {(each.rate_hz, each.unit, each.left_out) for each in recordings} == {(rate_hz, "g", "")}
    np.testing.assert_allclose([each.samples for each in recordings], axes, **CLOSE)


@pytest.mark.parametrize("name", exports.WRITERS)
@settings(max_examples=6)
@given(st.integers(1, 3), st.integers(70, 600), st.sampled_from([1000, 3200, 12_000, 51_200]), st.booleans())
def test_every_format_gives_its_samples_in_g_at_its_rate(folder, name, count, length, rate_hz, renamed):
    path, axes = folder / ("renamed.001" if renamed else name), AXES[:count, :length]
    exports.WRITERS[name](path, axes, rate_hz)
    assert_reads_as(path, axes[:1] if name == "a.wav" else axes, rate_hz)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", fuzz_files.WRITERS)
def test_damaged_files_are_read_or_refused_with_a_reason(tmp_path, name):
    assert fuzz_files.fuzz(tmp_path / name, inputs=25, seed=1)[0]["refused"]


@pytest.mark.parametrize("order", ["", "<", ">"])
@pytest.mark.parametrize("double", [False, True])
def test_uff_in_each_precision_and_byte_order(tmp_path, order, double):
    exports.uff(tmp_path / "a.unv", AXES, 6400, order=order, double=double)
    assert_reads_as(tmp_path / "a.unv", AXES, 6400)


def test_uff_with_spaces_after_its_marks_is_refused_for_that(tmp_path):
    (tmp_path / "a.uff").write_bytes(exports.uff_set(AXES[0], 3200).replace(b"\n", b"  \n"))
    with pytest.raises(InputError, match="remove any spaces after that mark"):
        read_recordings(tmp_path / "a.uff")


def test_uff_with_a_spectrum_uneven_times_and_a_system_of_units(tmp_path):
    units = "    -1\n   164\n" + f"{5:10}{'mm':20}{2:10}\n" + f"{1000:25.17E}" * 3 + f"\n{0:25.17E}\n    -1\n"
    times = (np.arange(600) + 50 * (np.arange(600) >= 200)) / 6400
    waveform = exports.uff_set(9806.65 * AXES[0], 6400, unit="NONE", times=times)
    (tmp_path / "a.uff").write_bytes(
        units.encode() + exports.uff_set(AXES[1], 2, "psd", function=9) + waveform
    )
    recording = read_recording(tmp_path / "a.uff")
    assert (recording.rate_hz, [position for position, _ in recording.blocks()]) == (6400, [0, 250])
    np.testing.assert_allclose(recording.samples, AXES[0], **CLOSE)
    with pytest.raises(InputError, match="spectrum"):
        read_recording(tmp_path / "a.uff", channel="psd")


@pytest.mark.parametrize("x_columns", ["No", "One", "Multi"])
@pytest.mark.parametrize(("separator", "mark"), [("\t", "."), ("\t", ","), (",", ".")])
def test_lvm_segments_join_only_where_their_times_do(tmp_path, x_columns, separator, mark):
    exports.lvm(path := tmp_path / "a.lvm", AXES, 1000, x_columns, separator, mark, (0, 0.2, 0.4))
    assert_reads_as(path, AXES, 1000)
    exports.lvm(path, AXES, 1000, x_columns, separator, mark, (0, 0.2, 5))
    assert [(at, len(x)) for at, x in read_recording(path, channel="y").blocks()] == [(0, 400), (5000, 200)]


def test_tdms_with_a_channel_of_time_stamps(tmp_path):
    stamps = np.datetime64("2026-01-05T08:00:00") + np.arange(600) * np.timedelta64(250, "us")
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        channels = {"When": stamps, "Note": ["text"], "Accel (g)": AXES[0]}
        writer.write_segment([ChannelObject("Log", name, values) for name, values in channels.items()])
    assert_reads_as(tmp_path / "a.tdms", AXES[:1], 4000)


def test_a_workbook_with_dates_an_error_and_a_sheet_of_spectra(tmp_path):
    book, start = openpyxl.Workbook(), datetime(2026, 1, 5, 8)
    spectrum = book.create_sheet("FFT")
    book.active.append(["When", "x (g)"])
    spectrum.append(["Frequency (Hz)", "x (g)"])
    for row, x in enumerate(AXES[0]):
        book.active.append([start + timedelta(milliseconds=2 * row), x])
        spectrum.append([row / 2, abs(x)])
    book.save(path := tmp_path / "a.xlsx")
    recording = read_recording(path)
    assert (recording.channel, recording.rate_hz, "FFT.x" in recording.left_out) == ("Sheet.x (g)", 500, True)
    book.active["B9"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(InputError, match="line 9 holds '#DIV/0!'"):
        read_recording(path)


def test_mat73_cells_are_read_and_links_to_other_files_are_not(tmp_path):
    exports.mat73(tmp_path / "other.mat", AXES, 1000)
    exports.mat73(path := tmp_path / "a.mat", AXES[:0], 1000)
    with h5py.File(path, "r+") as file:
        file["link"] = h5py.ExternalLink(str(tmp_path / "other.mat"), "run")
        reference = file.create_dataset("#refs#/a", data=1000 * AXES[:2]).ref
        file.create_dataset("run/cell", data=[[reference]], dtype=h5py.ref_dtype).attrs["MATLAB_class"] = (
            b"cell"
        )
    assert_reads_as(path, AXES[:2], 1000)


@pytest.mark.parametrize("unit", [None, "g", "m/s2"])
def test_a_calibration_holds_for_both_channels_whatever_the_unit(tmp_path, unit):
    exports.digiducer(tmp_path / "a.wav", AXES, 8000)
    for channel in (1, 2):
        np.testing.assert_allclose(
            read_recording(tmp_path / "a.wav", None, channel, unit).samples, AXES[0], **CLOSE
        )


@pytest.mark.parametrize(
    "write",
    [
        lambda *what: exports.lvm(*what, across="Frequency"),
        lambda *what: exports.tdms(*what, wf_xunit_string="Hz"),
    ],
)
def test_a_spectrum_is_refused_as_one(tmp_path, write):
    write(tmp_path / "a", AXES, 2)
    with pytest.raises(InputError, match="spectrum"):
        read_recordings(tmp_path / "a", 3200)


@pytest.mark.parametrize(
    "name", ["a.wav", "a.tdms", "a.uff", "binary.uff", "a.mat", "v73.mat", "a.npy", "a.xlsx"]
)
def test_a_file_that_is_cut_short_never_passes_for_whole(tmp_path, name):
    exports.WRITERS[name](path := tmp_path / name, AXES, 3200)
    os.truncate(path, path.stat().st_size - 500)
    if name in ("a.wav", "a.tdms"):  # a recorder that loses power leaves these, and they are still of use
        assert "cut off" in read_recordings(path)[0].left_out
    else:
        with pytest.raises(InputError, match=r"can't be read as .*damaged"):
            read_recordings(path)


@pytest.mark.parametrize("name", ["a.wav", "a.npy", "a.tdms"])
def test_a_large_file_stays_on_disk_and_reads_the_same(tmp_path, monkeypatch, name):
    for module in (detect, tdms):
        monkeypatch.setattr(module, "MAX_HELD_BYTES", 0)
    np.save(tmp_path / "a.npy", AXES.T)
    soundfile.write(tmp_path / "a.wav", AXES.T, 3200, "FLOAT")
    exports.tdms(tmp_path / "a.tdms", AXES, 3200)
    recording = read_recording(tmp_path / name, 3200, 2)
    assert isinstance(recording.source, Stored)
    for _ in range(2):
        positions, blocks = zip(*recording.blocks(250), strict=True)
        assert positions == (0, 250, 500)
        np.testing.assert_allclose(np.concatenate(blocks), AXES[1], **CLOSE)


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(confined, "MIN_UNPACKED_BYTES", 2**24)
    zeros = np.zeros(2**24 + 1, np.int8)
    np.savez_compressed(tmp_path / "a.npz", x=zeros)
    savemat(tmp_path / "a.mat", {"x": zeros}, do_compression=True)
    exports.mat73(tmp_path / "b.mat", AXES, 1000)
    with h5py.File(tmp_path / "b.mat", "r+") as file:
        file.create_dataset("huge", (2**40,), "f8", chunks=(1024,))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="unpacks to over 16 MiB"):
            read_recordings(path, 1000)


def test_small_integers_count_at_the_size_that_they_grow_to(tmp_path, monkeypatch):
    monkeypatch.setattr(confined, "MIN_UNPACKED_BYTES", 2**24)
    np.savez_compressed(tmp_path / "a.npz", x=np.zeros(2**23, np.int8))
    with pytest.raises(InputError, match="it unpacks to over 16 MiB"):
        read_recordings(tmp_path / "a.npz", 3200)


@pytest.mark.parametrize(("size", "limit"), [(2**28 + 1, "256 MiB"), (2**31 + 1, "2 GiB")])
def test_a_file_past_the_limit_is_refused(tmp_path, size, limit):
    (tmp_path / "a.csv").write_text("1\n")
    os.truncate(tmp_path / "a.csv", size)
    with pytest.raises(InputError, match=f"over {limit}"):
        read_recordings(tmp_path / "a.csv", 1000)


def test_what_cant_be_read_is_refused_by_its_formats_name(tmp_path):
    (tmp_path / "gzip").write_bytes(gzip.compress(b"1\n2\n"))
    (tmp_path / "JSON").write_text('{"samples": [\n' + "0.5,\n" * 99 + "1]}")
    (tmp_path / "Parquet").write_bytes(b"PAR1\0")
    with zipfile.ZipFile(tmp_path / "ZIP", "w") as archive:
        archive.writestr("a.csv", "1\n2\n")
    h5py.File(tmp_path / "HDF5", "w").close()
    soundfile.write(tmp_path / "FLAC", AXES[0] / 4, 8000, format="FLAC")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"it is (an? )?{path.name}"):
            read_recordings(path, 1000)


def test_real_exports_read_or_are_refused_as_spectra(data):
    rates_hz = {"big_endian.tdms": 1000, "raw1.tdms": 50_000, "binary.uff": 65_536, "text.uff": 65_536}
    rates_hz |= {"channels.lvm": 1024, "short.lvm": 25_600, "time_columns.lvm": 51_200, "coco.txt": 25_600}
    for name, rate_hz in (rates_hz | {"phyphox.csv": 99.87, "digiducer.wav": 8000}).items():
        assert read_recordings(data / "exports" / name)[0].rate_hz == pytest.approx(rate_hz, rel=1e-3)
    assert read_recording(data / "exports/digiducer.wav").samples.std() == pytest.approx(0.75, abs=0.01)
    for name in ("spectrum.uff", "non_ascii_header.uff"):
        with pytest.raises(InputError, match="holds a spectrum"):
            read_recordings(data / "exports" / name)
