import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from models.base.errors import InputError
from models.base.outputs import check_replaceable
from monitor.cli.commands import reading
from monitor.cli.tools.series import in_numeric_order
from monitor.domain.opinions import VERDICT_KEYS

if TYPE_CHECKING:
    from monitor.service.offline import Result


def analyze(
    files: Annotated[list[str], typer.Argument(help=reading.FILES)],
    rate: reading.Rate = None,
    rpm: Annotated[float | None, typer.Option(help="Nominal shaft speed, instead of the file's.")] = None,
    unit: reading.Unit = None,
    scale: reading.Scale = None,
    channel: reading.Channel = None,
    bearing_type: Annotated[str | None, typer.Option(help="From the catalogue, such as 6205.")] = None,
    orders: Annotated[str | None, typer.Option(help="inner=5.415,outer=3.585,ball=4.714,cage=0.398")] = None,
    machine_class: Annotated[str | None, typer.Option(help="Of ISO 20816-3, such as group2-rigid.")] = None,
    model: Annotated[str, typer.Option(help="mcfcnn, attention-efficientnet, a folder, or none.")] = "mcfcnn",
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    series: Annotated[
        bool, typer.Option("--series", help="The files are one sensor's bursts, by their numbers.")
    ] = False,
    interval: Annotated[float, typer.Option(min=0.001, max=1e6, help="Seconds between bursts.")] = 3600,
    as_json: Annotated[bool, typer.Option("--json", help="One line of JSON for each file.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with the plots.")] = None,
) -> None:
    """Diagnose recordings, with the daemon's own verdicts."""
    from monitor.config.loading import config_from_options
    from monitor.config.review import review

    sensor = {"rpm": rpm, "bearing_type": bearing_type, "machine_class": machine_class}
    config = config_from_options(
        {"model": model, "device": device, "sensors": [{**sensor, "orders": orders and parse_orders(orders)}]}
    )
    for problem in review(config):  # with one sensor, only its orders can be at fault
        print(f"warning: --orders: {problem.partition(': ')[2]}", file=sys.stderr)
    if report and not report.absolute().parent.is_dir():
        raise InputError(f"--report: there is no folder {report.parent}")
    if report:
        check_replaceable(report, b"<title>bearingwatch report", "a report", "--report")
    if series and (ordered := in_numeric_order(files)) != files:
        print(f"taking the files by their numbers, from {ordered[0]} to {ordered[-1]}", file=sys.stderr)
        files = ordered

    from models.data.recordings import read_recordings
    from monitor.cli.tools.axes import File, judge_alone, judge_series
    from monitor.service.offline import Analyst

    failures: list[str] = []

    def read() -> Iterator[File]:
        for file in files:
            try:
                yield file, read_recordings(file, rate, channel, unit, scale)
            except InputError as error:
                if series or len(files) == 1:
                    raise
                failures.append(str(error))  # the other files still get their verdicts
                print(f"error: {error}", file=sys.stderr)
                if as_json:
                    empty = {"label": "unknown", "confidence": 0.0, "state": "unknown"}
                    empty |= dict.fromkeys(("element", "cause", "cause_confidence"))
                    print(json.dumps({"file": file, **empty, "reason": str(error), "error": True}))

    analyst, page = Analyst(config), None
    if report:
        from monitor.web.report import Report

        page = Report(series)
    for result, axis in judge_series(analyst, read(), interval) if series else judge_alone(analyst, read()):
        source = {"channel": axis.channel, "rate_hz": axis.rate_hz}
        print(json.dumps(fields_of(result) | source) if as_json else text_of(result), flush=True)
        if page:
            page.add(result)
    if report and page:
        page.write(report, failures)
    if failures:
        raise typer.Exit(2)


def parse_orders(text: str) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in text.lower().split(",") if pair.strip()]
    if not all(equals for _, equals, _ in pairs):
        raise InputError(f"--orders: can't read {text!r}; write it as inner=5.415,outer=3.585")
    return {element.strip(): order.strip() for element, _, order in pairs}


def fields_of(result: "Result") -> dict[str, Any]:
    keys = "file", "label", "confidence", "windows", *VERDICT_KEYS, "indicators"
    return {key: getattr(result, key) for key in keys}


def text_of(result: "Result") -> str:
    confidence = f", confidence {result.cause_confidence:.2f}" if result.cause_confidence else ""
    part = result.element or (result.cause == "bearing" and "bearing")
    verdict = f"{result.state} ({part})" if part else result.state
    label = result.label if result.label == "unknown" else f"{result.label} {result.confidence:.2f}"
    lines = [f"{result.file}: {verdict}{confidence}; label {label}", result.reason]
    if result.state in ("warning", "alarm") and not result.element:  # these may be why it is unnamed
        lines += [f"not checked by {witness}: {why}" for witness, why in result.unchecked.items()]
    return "\n  ".join(lines)
