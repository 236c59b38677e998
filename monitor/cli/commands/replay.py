import math
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from models.base.errors import InputError
from monitor.cli.commands import reading


def replay(
    files: Annotated[list[Path], Argument(help=reading.FILES)],
    broker: Annotated[
        str | None, Option(metavar="URL", help="By default the config's, or mqtt://127.0.0.1:1883.")
    ] = None,
    config: Annotated[
        Path | None,
        Option(
            "--config", "-c", envvar="BEARINGWATCH_CONFIG", help="Take the broker, login and TLS from here."
        ),
    ] = None,
    speed: Annotated[float, Option(min=0, help="Times real time; 0 is as fast as the broker takes it.")] = 1,
    loop: Annotated[bool, Option("--loop", help="Start each file again at its end.")] = False,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this much signal.")] = None,
    snr: Annotated[float | None, Option(min=-100, max=200, metavar="DB", help="Add white noise.")] = None,
    seed: Annotated[int, Option(min=0, help="Of the noise.")] = 0,
    sensors: Annotated[
        int | None, Option(min=1, max=100_000, help="This many, taking the files in turn.")
    ] = None,
    machine: Annotated[str, Option(help="Topics are vibration/MACHINE/FILE.")] = "replay",
    binary: Annotated[bool, Option("--binary", help="Send the binary form instead of JSON.")] = False,
    message_samples: Annotated[int, Option(min=1, max=2**20, help="Samples in each message.")] = 1024,
    rate: reading.Rate = None,
    rpm: Annotated[float | None, Option(min=0, help="Shaft speed to send, instead of the file's.")] = None,
    unit: reading.Unit = None,
    scale: reading.Scale = None,
    channel: reading.Channel = None,
) -> None:
    """Publish recordings as sensors."""
    from pydantic import SecretStr, ValidationError

    from models.data.recordings import read_recordings
    from monitor.cli.tools.player import play
    from monitor.cli.tools.replay import feeds_of, length_s_of
    from monitor.config.broker import MqttConfig
    from monitor.config.loading import explain, load_config
    from monitor.mqtt.link import Link
    from monitor.system.signals import stop_on_signal

    mqtt = load_config(config).mqtt if config else MqttConfig()
    if broker:
        try:
            mqtt = MqttConfig(**{**dict(mqtt), "url": SecretStr(broker)})
        except ValidationError as error:
            raise InputError(f"--broker: {explain(error.errors()[0])}") from None
    recordings = [(path, read_recordings(path, rate, channel, unit, scale)) for path in files]
    for path, axes in recordings:
        if any(axis.unit is None for axis in axes):
            print(
                f"{path} states no unit, so its numbers go out as g; --unit or --scale converts them",
                file=sys.stderr,
            )
        for left_out in dict.fromkeys(axis.left_out for axis in axes if axis.left_out):
            print(f"{path}: left out {left_out}", file=sys.stderr)
    feeds = feeds_of(recordings, machine, sensors=sensors, loop=loop, snr_db=snr, seed=seed)
    for feed in feeds:
        feed.rpm = feed.rpm if rpm is None else rpm
    length_s = math.inf if loop else max(length_s_of(axis) for _, axes in recordings for axis in axes)
    length_s = length_s if seconds is None else min(seconds, length_s)
    with stop_on_signal() as stop, Link(mqtt) as link:
        print(f"replaying {len(feeds)} sensors; Ctrl-C stops", file=sys.stderr)
        play(
            link,
            feeds,
            stop,
            speed=speed or math.inf,
            seconds=length_s,
            message_samples=message_samples,
            binary=binary,
        )
    for feed in feeds:
        print(
            f"{feed.topic} {feed.axis}".strip()
            + f": {feed.sent - feed.skipped} samples at {feed.rate_hz:g} Hz"
        )
