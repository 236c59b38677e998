"""Publishes any source of samples as sensors, in native messages, at a chosen pace."""

import heapq
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from threading import Event

from models.base.arrays import Samples
from monitor.decode.native import encode_binary, encode_json
from monitor.domain.signal import Piece
from monitor.mqtt.link import Link


@dataclass
class Feed:
    topic: str
    rate_hz: float
    read: Callable[[int], Samples]  # the next samples: as many as asked for, or fewer at a gap or the end
    rpm: float | None = None
    sent: int = 0  # samples, with those skipped: the index of the next
    skipped: int = 0  # samples in the gaps of a recording
    axis: str = ""


def play(
    link: Link,
    feeds: Sequence[Feed],
    stop: Event,
    *,
    speed: float = 1.0,
    seconds: float = math.inf,
    message_samples: int = 1024,
    binary: bool = False,
) -> None:
    """Plays `seconds` of each feed, `speed` times as fast as real time; infinity is as fast as possible.

    A message leaves when its last sample is due. Sensors are spread over one message's time.
    Signal played faster is dated back so as to end now, if its length is known.
    """
    encode = encode_binary if binary else encode_json
    began_s = time.monotonic()
    first_ns = time.time_ns() // 10**6 * 10**6
    if speed > 1 and math.isfinite(seconds):
        first_ns -= round(seconds * (1 - 1 / speed) * 1e3) * 10**6
    lags_s = [round(at / len(feeds) * message_samples / feed.rate_hz, 3) for at, feed in enumerate(feeds)]
    due = [(lags_s[at] + min(seconds, message_samples / feed.rate_hz), at) for at, feed in enumerate(feeds)]
    heapq.heapify(due)
    while due and not stop.is_set():
        due_s, at = due[0]
        if (wait_s := began_s + due_s / speed - time.monotonic()) > 0:
            link.poll(min(wait_s, 0.1))
            continue
        feed = feeds[at]
        count = round(min(message_samples, seconds * feed.rate_hz - feed.sent))
        if count <= 0 or not len(samples := feed.read(count)):
            heapq.heappop(due)
            continue
        time_ns = first_ns + round((lags_s[at] + feed.sent / feed.rate_hz) * 1e9)
        link.publish(
            feed.topic, encode(Piece(samples, feed.rate_hz, time_ns, feed.sent, feed.rpm), feed.axis)
        )
        feed.sent += len(samples)
        step_s = min(seconds, (feed.sent + message_samples) / feed.rate_hz)
        heapq.heapreplace(due, (lags_s[at] + step_s, at))
