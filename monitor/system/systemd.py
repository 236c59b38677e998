"""systemd's notify protocol, as in sd_notify(3). Outside systemd it does nothing."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            abstract = address.startswith("@")
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, "\0" + address[1:] if abstract else address)
