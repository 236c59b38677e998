"""The commands that talk to a running daemon."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, confirm

NAME_HELP = "MACHINE, MACHINE/BEARING or MACHINE/BEARING/AXIS."
Name = Annotated[str, Argument(help=NAME_HELP)]
Config = Annotated[
    Path | None,
    Option(
        "--config", "-c", envvar="BEARINGWATCH_CONFIG", help="The daemon's config, for address and token."
    ),
]
Url = Annotated[str | None, Option(help="Instead of the config. A token comes from BEARINGWATCH_TOKEN.")]
Note = Annotated[str, Option(help="Kept in the journal.")]
By = Annotated[str | None, Option(help="Who did it. By default, your login name.")]
Yes = Annotated[bool, Option("--yes", help="Don't ask before changing several bearings.")]


def status(
    name: Annotated[str | None, Argument(help=f"{NAME_HELP} By default, all.")] = None,
    as_json: Annotated[bool, Option("--json", help="One line of JSON for each sensor.")] = False,
    config: Config = None,
    url: Url = None,
) -> None:
    """List a running daemon's sensors, worst first. Exits 1 if it can't hear or store."""
    from monitor.cli.tools.remote import Remote, parts_of

    found = Remote(config, url).status(name)
    names = ["/".join(parts_of(sensor)) for sensor in found["sensors"]]
    width = max(map(len, names), default=0)
    for shown, sensor in zip(names, found["sensors"], strict=True):
        print(json.dumps(sensor) if as_json else f"{shown:{width}}  {sensor['state']:12}  {_details(sensor)}")
    for problem in found["faults"] + found["troubles"] + ["no sensor has been heard yet"] * (not names):
        print(f"warning: {problem}", file=sys.stderr)
    raise Exit(1 if found["faults"] else 0)


def acknowledge(name: Name, note: Note = "", by: By = None, config: Config = None, url: Url = None) -> None:
    """Record that somebody has seen an open alert. It stays open."""
    _act("acknowledge", name, by, config, url, note=note)


def shelve(
    name: Name,
    hours: Annotated[float, Option(help="How long; at most 90 days.")] = 8,
    note: Note = "",
    by: By = None,
    config: Config = None,
    url: Url = None,
) -> None:
    """Send no webhook for a while. Alerts are still raised and recorded."""
    _act("shelve", name, by, config, url, note=note, hours=hours)


def unshelve(name: Name, note: Note = "", by: By = None, config: Config = None, url: Url = None) -> None:
    """End shelving early."""
    _act("unshelve", name, by, config, url, note=note)


def reset(
    name: Name, note: Note = "", by: By = None, yes: Yes = False, config: Config = None, url: Url = None
) -> None:
    """After a repair: clear the bearing's alert, and learn a new baseline."""
    _act("reset", name, by, config, url, ask=not yes, note=note)


def forget(
    name: Name, note: Note = "", by: By = None, yes: Yes = False, config: Config = None, url: Url = None
) -> None:
    """Drop a removed sensor, with its alerts, baseline and trend."""
    _act("forget", name, by, config, url, ask=not yes, note=note)


def _act(
    action: str,
    name: str,
    by: str | None,
    config: Path | None,
    url: str | None,
    ask: bool = False,
    **details: Any,
) -> None:
    from monitor.cli.tools.remote import Remote

    remote = Remote(config, url)
    target, bearings = remote.find(name)
    if ask and bearings > 1:
        confirm(f"{action.capitalize()} all {bearings} bearings of {name}?", abort=True, err=True)
    changed = remote.act(action, target, by, **details)
    print("\n".join(f"{action}: {sensor}" for sensor in changed) or f"nothing to {action} on {name}")


def _details(sensor: dict[str, Any]) -> str:
    alert_open = sensor["alert"] != "none" or sensor["sensor_alert"]
    marks = [
        sensor["alert"] not in ("none", sensor["state"]) and f"open {sensor['alert']}",
        sensor["element"],
        alert_open and ("acknowledged" if sensor["acknowledged"] else "UNACKNOWLEDGED"),
        sensor["shelved"] and f"shelved until {sensor['shelved_until']}",
    ]
    return "".join(f"[{mark}] " for mark in marks if mark) + str(sensor["reason"])
