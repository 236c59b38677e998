"""The commands that talk to a running daemon."""

import io
import json
import sys

import pytest

from monitor.cli.main import main


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*words, typed=""):
        monkeypatch.setattr(sys, "argv", ["bearingwatch", *map(str, words)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_status_lists_the_worst_first_and_fails_with_the_daemon(site, command):
    web = site()
    web.add("fan", "de", state="healthy", alert="none"), web.add("pump", "de", "x", state="stopped")
    assert command("status", "--url", web.url)[:2] == (
        0,
        "pump/de/x  stopped       [open alarm] [UNACKNOWLEDGED] why\nfan/de     healthy       why\n",
    )
    web.status.faults = ["no broker"]
    code, out, err = command("status", "fan", "--json", "--url", web.url)
    assert (code, json.loads(out)["state"], err) == (1, "healthy", "warning: no broker\n")
    web.server.shutdown()
    code, _, err = command("status", "--url", web.url)
    assert code == 1 and "no daemon answers" in err


@pytest.mark.parametrize("action", ["acknowledge", "shelve", "reset", "forget"])
@pytest.mark.parametrize(
    ("name", "reached"), [("hall/pump/de", ["x", "y"]), ("hall/pump/de/y", ["y"]), ("hall/pump", ["x", "y"])]
)
def test_name_is_a_machine_a_bearing_or_an_axis(site, command, action, name, reached):
    web = site()
    web.add("hall/pump", "de", "x"), web.add("hall/pump", "de", "y"), web.add("hall/pump2", "de", "z")
    assert command(action, name, "--url", web.url, "--by", "ana", "--note", "seen")[0] == 0
    done = [(each.action, each.sensor.axis, each.by, each.note) for each in web.done]
    assert done == [(action, axis, "ana", "seen") for axis in reached]


@pytest.mark.parametrize(
    "words", [["reset", "a/b"], ["reset", "x"], ["reset", ""], ["shelve", "a", "--hours=0"]]
)
def test_doubtful_name_or_time_changes_nothing(site, command, words):
    web = site()
    web.add("a", "b"), web.add("a/b", "c")
    assert command(*words, "--url", web.url)[0] == 2 and not web.done


@pytest.mark.parametrize("url", ["gateway:8750", "http://[", "http://gateway:port"])
def test_bad_url_is_named(command, url):
    assert command("status", "--url", url) == (2, "", "error: --url: write it as http://HOST:PORT\n")


def test_reset_of_several_bearings_asks_first(site, command):
    web = site()
    web.add("pump", "de"), web.add("pump", "nde")
    assert command("reset", "pump", "--url", web.url, typed="n\n")[0] == 1 and not web.done
    assert command("unshelve", "pump", "--url", web.url)[:2] == (0, "nothing to unshelve on pump\n")
    assert command("reset", "pump", "--yes", "--url", web.url)[1] == "reset: pump/de\nreset: pump/nde\n"


def test_token_comes_from_the_config_or_the_environment(site, command, tmp_path, monkeypatch):
    web, config = site(token="secret"), tmp_path / "config.yaml"
    (tmp_path / "token").write_text("secret\n")
    http = {"listen": f"0.0.0.0:{web.port}", "token": {"file": "token"}}
    config.write_text(json.dumps({"http": http, "mqtt": {"password": {"env": "KNOWN_ONLY_TO_THE_SERVICE"}}}))
    assert command("status", "-c", config)[0] == 0
    monkeypatch.setenv("BEARINGWATCH_CONFIG", str(config))
    assert command("status")[0] == 0
    code, _, err = command("status", "--url", web.url)
    assert code == 2 and "BEARINGWATCH_TOKEN" in err
    monkeypatch.setenv("BEARINGWATCH_TOKEN", "secret")
    assert command("status", "--url", web.url)[0] == 0
