"""A file in the state folder for lines that a destination rejected, so that a person can look at them."""

from contextlib import suppress
from pathlib import Path

SHARE = 1 / 64  # of storage.outbox_mb; 16 MB by default


class Rejects:
    def __init__(self, path: Path, outbox_bytes: float) -> None:
        self.path, self.most_bytes = path, int(outbox_bytes * SHARE)

    def size(self) -> int:
        """It is read each time, since a person may delete the file."""
        try:
            return self.path.stat().st_size
        except OSError:
            return 0

    def keep(self, line: bytes) -> bool:
        """Returns whether there was room for it."""
        if self.size() + len(line) <= self.most_bytes:
            with suppress(OSError):
                with self.path.open("ab") as file:
                    file.write(line)
                return True
        return False
