"""Every config and command that the docs show. They are found by reading the Markdown, so none is missed.

A block marked `yaml` must be a config; mark any other YAML `yaml other`. A number that the reader is to fill
in is one capital letter. Commands that need no outside data are run, against this test's own servers.
"""

import re
import shlex
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import soundfile
import structlog
import typer.main
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from models.data.simulator import Machine, Simulator
from monitor.cli.main import build_app
from monitor.cli.tools.player import Feed, play
from monitor.config.broker import MqttConfig
from monitor.config.loading import load_config
from monitor.config.review import review
from monitor.mqtt.link import Link
from tests.servers import Daemon, Mosquitto, get, wait_for

ROOT = Path(__file__).parents[1]
APP = build_app()
COMMANDS = typer.main.get_command(APP).commands
RATE_HZ = 12_000
# The commands that are run, with options that cut them short. `run` serves them; the rest take minutes.
RUN = {
    "analyze": [],
    "check": ["--seconds", "0.5"],
    "record": ["--seconds", "0.5"],
    "replay": ["--seconds", "0.1"],
    **{name: [] for name in ("status", "acknowledge", "shelve", "unshelve", "reset")},
}


def markdown_tokens():
    for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]):
        for token in MarkdownIt("commonmark").enable("table").parse(page.read_text()):
            for each in token, *(token.children or ()):
                yield f"{page.relative_to(ROOT)}:{token.map[0] + 1 if token.map else ''}", each


def configs():
    for path in ROOT / "config.example.yaml", *sorted(ROOT.glob("examples/*.yaml")):
        yield pytest.param(path.read_text(), path.parent, id=path.name)
    for place, token in markdown_tokens():
        if token.type == "fence" and token.info in ("yaml", "yml"):
            yield pytest.param(token.content, ROOT / "examples", id=place)


def commands_in(script):
    """The arguments of each call, with the script's own variables filled in."""
    for name, value in re.findall(r'^(\w+)="(.*)"$', script, re.MULTILINE):
        script = script.replace(f"${name}", value)
    call = (
        r"(?:^|[|;&] |\bsudo |\bexec \S+ )(?:\$ )?(?:\w+=\S+ )*(?:\S*/bin/)?bearingwatch +([-a-z][^|;&>\n]*)"
    )
    lines = re.findall(call, script.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines if "--help" not in line]


def commands(kind):
    for place, token in markdown_tokens():
        if token.type == kind and token.info in ("", "sh", "bash", "shell", "console"):
            for words in commands_in(token.content):
                yield pytest.param(words, id=f"{place} {words[0]}")


def test_the_docs_are_found():
    assert len([*configs()]) >= 9 and len([*commands("fence")]) >= 30 and len([*commands("code_inline")]) >= 5


@pytest.mark.parametrize("name", [None, *COMMANDS])
def test_help_shows_all_of_its_text(name):
    result = CliRunner().invoke(APP, [*filter(None, [name]), "--help"], env={"COLUMNS": "400"})
    assert result.exit_code == 0, result.exception
    shown = set(re.findall(r"\w+", re.sub(r"\x1b\[[\d;]*m", "", result.output)))
    for described in [COMMANDS[name], *COMMANDS[name].params] if name else []:
        assert set(re.findall(r"\w+", described.help or "")) <= shown  # text in brackets can pass for markup


@pytest.mark.parametrize(("text", "beside"), [*configs()])
def test_configs_pass_the_check(text, beside, tmp_path, monkeypatch):
    secret = "0123456789abcdef" * 2
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    for name in re.findall(r"\{env: *(\w+)\}", text):
        monkeypatch.setenv(name, secret)
    (tmp_path / "secret").write_text(secret)
    for path in beside.glob("*.csv"):
        (tmp_path / path.name).symlink_to(path)
    (tmp_path / "config.yaml").write_text(re.sub(r"file: [^\s,}]+", "file: secret", text))
    assert review(load_config(tmp_path / "config.yaml")) == []


@pytest.mark.parametrize("words", [*commands("fence")])
def test_commands_parse(words, monkeypatch):
    monkeypatch.delenv("BEARINGWATCH_CONFIG", raising=False)
    name, *arguments = ("1" if re.fullmatch("[A-Z]", word) else word for word in words)
    COMMANDS[name].make_context(name, arguments)


@pytest.mark.parametrize("words", [*commands("code_inline")])
def test_commands_named_in_a_sentence_exist_with_their_options(words):
    options = {name for param in COMMANDS[words[0]].params for name in (*param.opts, *param.secondary_opts)}
    assert {word for word in words if re.fullmatch(r"--?[a-z][-\w]*", word)} <= options


def faulty_signal(seconds):
    return Simulator(Machine(rpm=1480), RATE_HZ, seed=0).block(seconds * RATE_HZ, "outer", 2)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """A broker, a daemon, and the sensors that the docs name, each with a fault."""
    folder, stop, signal = tmp_path_factory.mktemp("plant"), threading.Event(), faulty_signal(2)
    names = ["pump-1/drive-end", "pump-2/de", "pump1/drive_end", "pump2/drive_end"]
    feeds = [Feed(f"vibration/{name}", RATE_HZ, lambda count: signal[:count]) for name in names]

    def publish():
        with Link(MqttConfig(url=broker.url)) as link:
            play(link, feeds, stop, speed=20, message_samples=len(signal))

    sensors = [{"rpm": 1480, "bearing_type": "6205", "model": "none"}]
    with (
        Mosquitto(folder / "broker") as broker,
        Daemon(folder / "daemon", mqtt={"url": broker.url}, sensors=sensors) as daemon,
    ):
        publisher = threading.Thread(target=publish)
        publisher.start()
        try:
            wait_for(lambda: all(name.split("/")[0] in get(f"{daemon.url}/api/sensors")[1] for name in names))
            yield broker, daemon
        finally:
            stop.set()
            publisher.join()
            structlog.reset_defaults()  # `check` sets the logs up for the whole process


def write_recording(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    signal = faulty_signal(2)
    if path.suffix == ".wav":
        soundfile.write(path, signal, RATE_HZ, "FLOAT")
    elif path.suffix == ".npy":
        np.save(path, signal)
    else:
        scipy.io.savemat(path, {"samples": signal, "rate_hz": RATE_HZ})


def runnable(words):
    """Not one that names another server, or a kind of file that can't be made here."""
    others = r"://(?!127\.0\.0\.1:1883$)|\.(?!(wav|npy|mat|yaml|html)$)[a-z]\w*$|^[A-Z]+$|^--channel$"
    return words[0] in RUN and not any(re.search(others, word) for word in words)


@pytest.mark.parametrize("words", [each for each in commands("fence") if runnable(each.values[0])])
def test_commands_run(words, plant, tmp_path, monkeypatch):
    broker, daemon = plant
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BEARINGWATCH_CONFIG", str(daemon.config))
    arguments = []
    for word in words:
        if word.endswith((".wav", ".npy", ".mat")):
            files = dict.fromkeys(word.replace("*", number).lstrip("/") for number in "12")
            for file in files:
                write_recording(Path(file))
            arguments += files
        else:
            arguments.append(
                daemon.config if word.endswith(".yaml") else broker.url if "://" in word else word
            )
    result = CliRunner().invoke(APP, [*map(str, arguments), *RUN[words[0]]])
    assert result.exit_code == 0, (result.output, result.exception)
