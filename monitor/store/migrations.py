"""Brings the records of earlier formats up to date. It works on plain data, so later code can't change it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

Rows = Mapping[tuple[str, str], bytes]  # by part and key
Changes = dict[tuple[str, str], bytes | None]
Plain = dict[str, Any]

LEVELS = {"cleared": 0, "warning": 1, "alarm": 2}
UNREADABLE = msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError


def from_format_1(rows: Rows) -> Changes:
    """Format 2 has a record for each witness, and one kind of hold for them all."""
    changes: Changes = {}

    def convert(old: tuple[str, str], new: tuple[str, str], change: Callable[[Plain], Plain]) -> None:
        changes[old] = None
        try:
            changes[new] = msgspec.msgpack.encode(change(msgspec.msgpack.decode(rows[old])))
        except UNREADABLE:  # the core will report it and set it aside, like any record that it can't read
            changes[new] = b"\xc1" + rows[old]

    classifiers: dict[str, Plain] = {}
    for part, key in sorted(rows):  # so each "position" comes before its "standing"
        if part == "position":
            convert((part, key), ("sensor", key), lambda old: _sensor(old, classifiers.setdefault(key, {})))  # noqa: B023
        elif part == "standing":
            convert((part, key), ("bearing", key), lambda old: _bearing(old, classifiers.get(key, {})))  # noqa: B023
        elif part == "buffers":
            convert((part, key), (part, key), _buffers)
        elif (part, key) == ("gateway", "broker"):
            convert((part, key), ("gateway", "fleet"), lambda old: {"broker": old})
    return changes


def _sensor(old: Plain, classifier: Plain) -> Plain:
    classifier.update(old["tally"]["smoothed"])
    stream = old["progress"]
    stream["sequence"] = stream.pop("position")
    return {
        "topic": old["topic"],
        "heard_ns": old["heard_ns"],
        "newest_ns": stream["timeline"]["anchor_ns"],  # where the last burst or run began
        "stream": stream,
        "summary": old["tally"]["summary"],
    }


def _buffers(old: Plain) -> Plain:
    if run := old.get("run"):
        run |= {"parts": [run["capture"]], "gathered": len(run["capture"])}
    return old


def _bearing(old: Plain, classifier: Plain) -> Plain:
    memory, examination = old.pop("memory"), old.pop("examination")
    regimes = memory["baseline"][0] if memory else []
    findings = [classifier.get("finding")]
    if memory:
        findings += memory["evidence"][0], memory["baseline"][1][0], memory["zone"][0]
    holds = {each["witness"]: _hold(each) for each in findings if each and each["level"]}
    verdict: Plain = {"state": "unknown", "reason": "waiting for enough signal"}
    if (alert := old["alert"]["last"]) and (level := LEVELS[alert["state"]]):
        if all(hold["level"] < level for hold in holds.values()):
            holds[alert["witness"] or "history"] = _hold({**alert, "level": level})
        verdict = {key: alert[key] for key in ("state", "reason", "element", "witness")} | {"level": level}
    if examination["condition"] != "running":
        verdict |= {"state": examination["condition"], "reason": examination["reason"]}
    witnesses = {
        "classifier": {key: classifier[key] for key in ("digest", "scores", "time_ns") if key in classifier},
        "history": {"baselines": list(_baselines(regimes))},
    }
    return {
        **old,
        "judge": {"holds": holds, "witnesses": witnesses, "usual": _usual(regimes), "verdict": verdict},
    }


def _hold(finding: Plain) -> Plain:
    """The condition in which it was raised was not kept. It is taken when the fault is next seen."""
    words = {key: finding[key] for key in ("level", "reason", "element", "strength") if key in finding}
    return {"level": finding["level"], "opinion": words, "element": finding["element"]}


def _baselines(regimes: list[list[Any]]) -> Iterator[Plain]:
    names = (
        "rpm",
        "rate_hz",
        "count",
        "_",
        "_",
        "seen_s",
        "means",
        "squares",
        "ceilings",
        "rise_db",
        "creep_db",
    )
    for regime in regimes:
        yield {name: value for name, value in zip(names, regime, strict=True) if name != "_"}


def _usual(regimes: list[list[Any]]) -> Plain:
    if not regimes:
        return {}
    rpm, rate_hz, count, white_count, _, _, means, *_ = max(regimes, key=lambda regime: regime[2])
    rms, envelope = (10 ** (level_db / 20) for level_db in means[:2])
    levels = {"rms": rms, "envelope": envelope, "white": 2 * white_count > count}
    return {
        "condition": {"rpm": rpm, "rate_hz": rate_hz, "length_s": 1.0, **levels},
        "weight": min(count, 100),
    }
