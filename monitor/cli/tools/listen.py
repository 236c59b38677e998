"""`check --listen`: what arrives on each topic, how it decodes, and why not."""

import re
import sys
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from monitor.cli.tools.tap import Tap
from monitor.config.schema import Config
from monitor.config.topics import disjoint
from monitor.domain.names import SensorId
from monitor.domain.signal import Piece
from monitor.mqtt.link import Link
from monitor.system.signals import stop_on_signal


@dataclass
class Signal:
    """Running sums over one sensor's pieces."""

    rate_hz: float = 0.0
    rpm: float | None = None
    bursts: int = 0
    samples: int = 0
    finite: int = 0
    total: float = 0.0
    squares: float = 0.0
    clocked_ns: int = 0  # the time that joined pieces took by their own stamps
    clocked_samples: int = 0
    last: tuple[int, int] | None = None  # the last piece's time and length

    def add(self, piece: Piece, joins: bool) -> None:
        values = piece.samples[np.isfinite(piece.samples)].astype(np.float64)
        self.rate_hz, self.rpm = piece.rate_hz, piece.rpm
        self.bursts += piece.whole_burst
        self.samples += len(piece.samples)
        self.finite += len(values)
        self.total += float(values.sum())
        self.squares += float(values @ values)
        if joins and self.last and piece.time_ns is not None:
            self.clocked_ns += piece.time_ns - self.last[0]
            self.clocked_samples += self.last[1]
        self.last = None if piece.time_ns is None else (piece.time_ns, len(piece.samples))

    def describe(self, unit: str) -> str:
        parts = [f"{self.samples / self.rate_hz:.2f} s at {self.rate_hz:g} Hz"]
        if self.clocked_ns > 1e9:
            parts[0] += f" ({self.clocked_samples / self.clocked_ns * 1e9:.0f} Hz by its clock)"
        if self.bursts:
            parts[0] += f" in {self.bursts} bursts"
        if self.finite:
            mean = self.total / self.finite
            rms = max(self.squares / self.finite - mean**2, 0) ** 0.5
            parts.append(f"{rms:.3g} {unit} rms about a mean of {mean:.3g}" + ("" if rms else " (flat)"))
        if self.finite < self.samples:
            parts.append(f"{self.samples - self.finite} samples are not numbers")
        parts.append("no speed" if self.rpm is None else f"{self.rpm:g} rpm")
        return ", ".join(parts)


def listen(config: Config, seconds: float) -> bool:
    """Prints what it heard, and returns whether any signal was decoded. Raises ConnectionError."""
    tap = Tap(config)
    signals: defaultdict[SensorId, Signal] = defaultdict(Signal)
    # Topics near the configured ones are heard too, since a pattern with a wrong level is the usual mistake.
    filters = disjoint(re.sub(r"/[+#].*", "/#", topic) for topic in tap.intake.filters)
    with stop_on_signal() as stop, ExitStack() as stack:
        try:
            link = stack.enter_context(Link(config.mqtt, filters))
        except ConnectionError:  # the broker may allow us only what the daemon asks for
            link = stack.enter_context(Link(config.mqtt, filters := tap.intake.filters))
        print(f"listening to {', '.join(filters)} for {seconds:g} s; Ctrl-C stops", file=sys.stderr)
        for sensor, placed in tap.pieces(link, stop, seconds):
            signals[sensor].add(*placed)

    lines: defaultdict[str, list[str]] = defaultdict(list)
    for sensor, signal in sorted(signals.items()):
        heard = tap.sensors[sensor]
        gaps = heard.tally.troubles["gap"]
        description = signal.describe("g" if heard.source.unit_known else "counts")
        lines[heard.topic] += [
            f"{sensor}: {description}, {gaps} gaps",
            *(f"  {x}" for x in heard.tally.explain()),
        ]
    for topic, tally in sorted(tap.topics.items()):
        _show(f"{topic}: {tally.count} messages" if tally.count else f"{topic}:")
        for line in lines[topic] + tally.explain():
            _show(f"  {line}")
    if not tap.topics:
        print(f"nothing arrived on {', '.join(filters)}; a sensor that sends bursts may need a longer wait")
    return bool(signals)


def _show(line: str) -> None:
    """Topics and payloads come from the network, and must not drive the terminal."""
    print("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line))
