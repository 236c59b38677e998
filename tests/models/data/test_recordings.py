import csv
import pickle

import numpy as np
import pytest
import soundfile
from scipy.io import savemat

from models.base.errors import InputError
from models.data import cwru
from models.data.recordings import read_recording

SIGNAL = np.random.default_rng(0).uniform(-1, 1, 500).astype(np.float32)


def test_public_recordings_have_their_true_rate_variable_and_speed(data):
    for row in csv.DictReader((data / "records.csv").read_text().splitlines()):
        states_rate = not row["file"].startswith("hit")
        channel = "fe" if "_FE_" in row["variable"] else None
        recording = read_recording(data / row["file"], None if states_rate else 51_200, channel)
        assert (recording.channel, recording.rate_hz) == (row["variable"], float(row["rate_hz"]))
        assert recording.unit == ("g" if states_rate else None)
        # The list has the nominal speed, and most files a measured one.
        assert recording.rpm == (pytest.approx(float(row["rpm"]), rel=0.01) if states_rate else None)
        if row["class"]:
            record = cwru.RECORDS[int(row["file"][5:-4])]
            assert record in cwru.TEN_CLASS and (record.label, record.load_hp) == (
                row["class"],
                int(row["load_hp"]),
            )


def test_ims_text_has_no_suffix(data):
    path = data / "ims/2004.02.12.10.32.39"
    assert np.array_equal(read_recording(path, 20_480, 4).samples, np.loadtxt(path, np.float32)[:, 3])


def test_the_ten_class_task_has_each_class_at_each_load():
    tasks = sorted((record.label, record.load_hp) for record in cwru.TEN_CLASS)
    assert tasks == [(label, load) for label in sorted(cwru.LABELS) for load in range(4)]


@pytest.mark.parametrize(
    ("numbers", "variable", "rate_hz", "rpm"),
    [
        (["098", "099"], "X099", 48_000, 1750),
        (["175", "217"], "X175", 48_000, 1772),
        (["049"], "X049", 12_000, 1772),
    ],
)
def test_renamed_cwru_files_are_known_by_their_variables(tmp_path, numbers, variable, rate_hz, rpm):
    savemat(
        tmp_path / "1.MAT",
        {f"X{n}_{end}_time": SIGNAL for n in numbers for end in ("FE", "DE")},
        appendmat=False,
    )
    recording = read_recording(tmp_path / "1.MAT")
    assert (recording.channel, recording.rate_hz, recording.rpm) == (f"{variable}_DE_time", rate_hz, rpm)


def test_the_given_rate_wins_but_not_silently(tmp_path, caplog):
    savemat(tmp_path / "a.mat", {"run": {"Fs": 5000, "x": SIGNAL, "note": "text"}})
    assert read_recording(tmp_path / "a.mat", channel="x").rate_hz == 5000
    assert read_recording(tmp_path / "a.mat", 6000).rate_hz == 6000
    assert "is at 5000 Hz" in caplog.text


@pytest.mark.parametrize(
    ("array", "channel"),
    [
        (SIGNAL, None),
        (SIGNAL[None].astype(">f8"), None),
        (np.stack([0 * SIGNAL, SIGNAL]), 2),
        (np.stack([np.arange(500) / 1000, SIGNAL], 1), None),
        (np.rec.fromarrays([0 * SIGNAL, SIGNAL], names="x,y"), "Y"),
    ],
)
def test_npy_shapes(tmp_path, array, channel):
    np.save(tmp_path / "a.npy", array)
    assert np.array_equal(read_recording(tmp_path / "a.npy", 1000, channel).samples, SIGNAL)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
def test_wav_has_a_rate_but_no_unit(tmp_path, subtype):
    soundfile.write(tmp_path / "a.wav", np.stack([0 * SIGNAL, SIGNAL], 1), 25_600, subtype)
    recording = read_recording(tmp_path / "a.wav", channel="2")
    assert (recording.rate_hz, recording.unit) == (25_600, None)
    assert recording.samples == pytest.approx(SIGNAL, abs=2**-7)  # one step of 8 bits


@pytest.mark.parametrize(("offset", "byte"), [(176, 14), (177, 200), (145, 8)])
def test_a_damaged_mat_tag_is_refused_not_a_crash(tmp_path, offset, byte):
    savemat(path := tmp_path / "a.mat", {"x": SIGNAL, "fs": 100})
    content = bytearray(path.read_bytes())
    content[offset] = byte
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_recording(path)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("code from a file was run",)


def test_pickles_are_never_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    (tmp_path / "b.npy").write_bytes(pickle.dumps(Trap()))
    for name in ("a.npy", "b.npy"):
        with pytest.raises(InputError, match=name):
            read_recording(tmp_path / name, 100)


@pytest.mark.parametrize(
    ("variables", "options", "complaint"),
    [
        ({"x": SIGNAL}, {}, "rate is unknown; give it with --rate"),
        ({"x": SIGNAL}, {"rate_hz": 0}, "a rate of 0 Hz"),
        ({"x": SIGNAL, "y": SIGNAL}, {"rate_hz": 100}, "2 channels; choose with --channel.*x, y"),
        ({"X056_DE_time": SIGNAL}, {"channel": "FE"}, "'FE' is not one of its channels.*DE"),
        ({"x": SIGNAL * 1j, "note": "text"}, {"rate_hz": 100}, "no signal"),
        ({"x": SIGNAL.reshape(5, 10, 10)}, {"rate_hz": 100}, "one column per channel"),
    ],
)
def test_refusals_name_the_file_and_the_fix(tmp_path, variables, options, complaint):
    savemat(tmp_path / "a.mat", variables)
    with pytest.raises(InputError, match=f"a.mat: .*{complaint}"):
        read_recording(tmp_path / "a.mat", **options)


@pytest.mark.parametrize("name", ["a.mat", "a.npy", "a.npz", "a.wav", "a.xlsx"])
@pytest.mark.parametrize(
    "content", [None, b"", b"PK\3\4\0" + bytes(range(256))], ids=["missing", "empty", "damaged"]
)
def test_unreadable_files_are_refused_by_name(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: can't be read"):
        read_recording(tmp_path / name, 100)
