import json
from pathlib import Path

import numpy as np
import pytest

from monitor.config.loading import load_config
from monitor.config.source import Source
from monitor.decode.intake import Intake
from monitor.decode.message import BadMessage
from monitor.domain.names import SensorId

HERE = Path(__file__).parent
VECTORS = {
    name: bytes.fromhex(text)
    for name, text in json.loads((HERE / "sparkplug_vectors.json").read_text()).items()
}
[SOURCE] = load_config(HERE.parents[2] / "examples/sparkplug.yaml").sensors


def send(intake, name, device="de", now_s=0.0):
    kind = "NBIRTH" if name == "node_birth" else "DBIRTH" if "birth" in name else "DDATA"
    topic = f"spBv1.0/plant/{kind}/pump" + ("" if kind == "NBIRTH" else f"/{device}")
    return intake.receive(topic, VECTORS[name], now_s)


def born(*sources):
    intake = Intake(sources or [SOURCE])
    assert send(intake, "node_birth") == send(intake, "birth_1") == []
    return intake


def test_aliases_and_types_come_from_the_birth():
    intake = born()
    [(sensor, _, piece)] = send(intake, "floats_2")
    assert sensor == SensorId("pump", "de")
    assert piece.samples.tolist() == [0.5, -1.25, 3.0]
    assert (piece.rate_hz, piece.rpm, piece.time_ns) == (25600, 1797, 1767225600002 * 10**6)
    assert intake.outgoing() == []


def test_a_new_birth_replaces_aliases_and_types():
    intake = born()
    for name in ("node_birth", "integer_birth_1"):
        send(intake, name)
    assert send(intake, "integers_2")[0][2].samples.tolist() == [-32768, 258, 32767]


def test_a_reborn_nodes_old_aliases_are_not_trusted():
    intake = born()
    send(intake, "node_birth")
    with pytest.raises(BadMessage, match="birth"):
        send(intake, "integers_2")
    assert set(intake.unsaved().values()) == {None}


def test_birth_and_changed_rate_survive_a_restart():
    intake = born()
    send(intake, "floats_2")
    send(intake, "rate_3")
    [(_, _, piece)] = send(Intake([SOURCE], intake.unsaved()), "floats_4")
    assert (piece.samples.tolist(), piece.rate_hz, piece.after_gap) == ([4.0], 12800, True)


def test_steady_data_writes_nothing():
    intake = born()
    intake.unsaved()
    send(intake, "floats_2")
    assert not intake.dirty


def test_data_without_a_birth_asks_for_one_but_not_each_time():
    intake = Intake([SOURCE])
    for name, now_s in (("floats_2", 0), ("floats_3", 1), ("floats_4", 31)):
        with pytest.raises(BadMessage, match="birth"):
            send(intake, name, now_s=now_s)
    assert intake.outgoing() == [("spBv1.0/plant/NCMD/pump", VECTORS["rebirth"])] * 2


def test_named_and_typed_data_needs_no_birth():
    [(_, _, piece)] = send(Intake([SOURCE]), "named_7")
    assert (piece.samples.tolist(), piece.rate_hz) == ([0.25, 0.5], 6400)


@pytest.mark.parametrize(
    ("names", "gap"),
    [
        (["floats_2", "floats_3"], False),
        (["floats_255", "floats_0"], False),
        (["floats_2", "floats_4"], True),
    ],
)
def test_a_lost_message_is_never_spliced_over(names, gap):
    intake = born()
    assert [send(intake, name)[0][2].after_gap for name in names] == [True, gap]


def test_an_unwatched_device_keeps_the_nodes_sequence():
    intake = born(SOURCE.model_copy(update={"topic": "spBv1.0/plant/DDATA/{machine}/de", "bearing": "de"}))
    send(intake, "floats_2")
    assert send(intake, "note_3", device="other") == []
    assert not send(intake, "floats_4")[0][2].after_gap


def test_null_waveform_is_nan():
    assert np.isnan(send(born(), "null_2")[0][2].samples).all()


def test_big_endian_arrays():
    format = {"type": "sparkplug", "samples": "Vibration/Waveform", "byte_order": "big"}
    intake = Intake([Source(topic=SOURCE.topic, unit="g", rate_hz=100, format=format)])
    send(intake, "integer_birth_1")
    assert send(intake, "integers_2")[0][2].samples[1] == 513
