import re
from pathlib import Path

import pytest

from models.base.errors import InputError
from monitor.config.loading import load_config
from monitor.config.schema import Config

EXAMPLE = Path(__file__).parents[3] / "config.example.yaml"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.yaml")

    return load


def test_the_example_shows_the_defaults(load):
    assert load(EXAMPLE.read_text()).model_dump() == load("influxdb: {}").model_dump()


def test_the_example_names_every_key():
    sections = Config.model_json_schema()["$defs"]
    keys = {
        key
        for name in sections
        if name.endswith(("Config", "Thresholds"))
        for key in sections[name]["properties"]
    }
    text = EXAMPLE.read_text() + (EXAMPLE.parent / "docs/sensors.md").read_text()
    assert {key for key in {*keys, *Config.model_fields} if not re.search(rf"\b{key}\b", text)} == set()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_editors_change_nothing(load, encoding):
    text = EXAMPLE.read_text()
    assert load(text.replace("\n", "\r\n"), encoding) == load(text)


def test_values_stay_as_typed(load):
    config = load(
        "mqtt: {password: 0123, version: 5}\n"
        "sensors:\n- {bearing_type: 6205, topic: a, machine: no, bearing: 01}"
    )
    assert config.mqtt.password.get_secret_value() == "0123"
    assert (config.sensors[0].machine, config.sensors[0].bearing) == ("no", "01")
    assert config.sensors[0].setup.orders.outer == pytest.approx(3.585, abs=0.001)


def test_secrets_come_from_the_environment_or_a_file(load, tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "from-env")
    (tmp_path / "token").write_text("from-file\n")
    config = load("mqtt: {password: {env: PASSWORD}}\ninfluxdb: {token: {file: token}}")
    assert config.mqtt.password.get_secret_value() == "from-env"
    assert config.influxdb.token.get_secret_value() == "from-file"
    assert "from-" not in repr(config)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mqtt: {usernme: a}", "mqtt.usernme: unknown key, did you mean username"),
        ("mqtt: {url: 'http://me:hunter2@host'}", "mqtt.url: write it as mqtt://"),
        ("mqtt: {url: 'mqtt://me:hunter2/x@host'}", "mqtt.url: write it as mqtt://"),
        ("mqtt: {password: [hunter2]}", "mqtt.password"),
        ("mqtt: {password: {env: NO_SUCH_NAME}}", "NO_SUCH_NAME is not set"),
        ("mqtt:\n\tpassword: hunter2", "line 2"),
        ("mqtt:\n  password: *hunter2", "line 2"),
        ("mqtt: {ca_file: config.yaml}", "mqtts://"),
        ("sensors: [{rpm: 1,797}]", "797: unknown key"),
        ("influx_db:", "did you mean influxdb"),
        ("hop: 512\nhop: 256", "line 2: hop is given twice"),
        ("model: nothing", "model: .*nothing: not a model"),
        ("alerts: {warning: 0.9}", "alerts: needs deadband < warning <= alarm"),
        ("sensors: [{bearing_type: 9999}]", r"sensors\[0\].*9999.*catalogue"),
        ("sensors: [{orders: {outer: 107}}]", "not in Hz"),
        ("sensors: [{rpm: fast}]", r"sensors\[0\].rpm"),
        ("- a list", "dictionary"),
        ("a: " + "[" * 5000, "nested"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_and_no_secret_is(load, text, message):
    with pytest.raises(InputError, match=message) as error:
        load(text)
    assert "config.yaml" in str(error.value)
    assert "hunter2" not in str(error.value)


def test_words_may_be_in_any_letter_case_and_names_keep_theirs(load):
    text = """
        {device: Auto, log_level: DEBUG, model: None, mqtt: {version: AUTO}, sensors: [
          {model: MCFCNN, machine_class: Group2-Rigid, orders: {Inner: 5.415, OUTER: 3.585}},
          {unit: Counts, rate_hz: 100, format: {type: Binary, dtype: Int16, byte_order: Big, header_bytes: 2,
            index: {offset: 0, dtype: UInt16}, axes: [x], all_axes: [Index], time_unit: MS}}]}
    """
    assert load(text) == load(text.lower())
    assert load("sensors: [{machine: Auto}]").sensors[0].machine == "Auto"


def test_each_error_has_a_line_that_names_its_machine(load):
    with pytest.raises(InputError) as error:
        load(
            "sensors:\n- {machine: pump-1, bearing: de, rpm: fast}\n- {}\n"
            "- {topic: vibration/fan/de, orders: {inner: 3.585, outer: 5.415}}\n"
            "- {machine: mill, format: {type: json, sample: v, samples: v}}"
        )
    first, second, third = (line.partition("config.yaml: ")[2] for line in str(error.value).splitlines())
    assert first.startswith("sensors[0].rpm (pump-1/de): ")
    assert second.startswith("sensors[2] (vibration/fan/de): the inner order") and "swap them" in second
    assert third == "sensors[3].format.sample (mill): unknown key, did you mean samples?"


def test_a_mistake_in_every_entry_does_not_fill_the_screen(load):
    with pytest.raises(InputError, match=r"and 80 more$"):
        load("sensors:\n" + "- {rpm: fast}\n" * 100)


def test_a_legacy_encoding_is_refused_with_the_fix(load):
    with pytest.raises(InputError, match="save it as UTF-8"):
        load("# Kühlpumpe\nhop: 512", "cp1252")
