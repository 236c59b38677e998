"""Stopping a command cleanly."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """Set by Ctrl-C or SIGTERM, so that work in hand is finished. A second signal acts as usual."""
    stop = Event()
    usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def handle(*_: object) -> None:
        stop.set()
        restore()

    for number in usual:
        signal.signal(number, handle)
    try:
        yield stop
    finally:
        restore()
