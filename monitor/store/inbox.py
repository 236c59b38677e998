"""Messages that the broker has handed over, and that wait on disk to be judged.

They form one log, split over files that are written once and deleted whole, so room can be freed even on a
full disk. A position counts the bytes ever written, and each file is named after the position where it
starts. The store keeps the position up to which messages are judged, in the same transaction as the results.
The main thread owns this.
"""

import errno
import os
import re
import shutil
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from models.base.errors import InputError
from monitor.domain.events import Notice
from monitor.domain.incoming import Incoming

FORMAT = 1
FILE_NAME = re.compile(r"inbox-(?P<start>[0-9a-f]{16})\.v(?P<format>\d+)")
FILE_BYTES = 16_000_000  # a larger file would take noticeably long to delete
SPARE_BYTES = 64_000_000  # of the disk are left to the store, which must be able to keep the results
HEADER = struct.Struct("<II")  # before each message: its length, and its CRC-32

_decode = msgspec.msgpack.Decoder(Incoming).decode


class InboxFull(Exception):
    pass


@dataclass
class _File:
    path: Path
    start: int
    end: int


class Inbox:
    def __init__(
        self, folder: Path, most_bytes: float, judged: int, notice: Callable[[Notice], None]
    ) -> None:
        """`judged` is the position that was committed last, or 0 if none is known."""
        self._folder, self._most_bytes, self._notice = folder, most_bytes, notice
        self._files: deque[_File] = deque()
        for path in sorted(folder.glob("inbox-*")):
            if name := FILE_NAME.fullmatch(path.name):
                if int(name["format"]) > FORMAT:
                    raise InputError(f"state_dir: {path} was written by a later bearingwatch; upgrade again")
                start = int(name["start"], 16)
                if self._files:  # a failed write that could not be undone leaves a file too long
                    self._files[-1].end = min(self._files[-1].end, start)
                self._files.append(_File(path, start, start + path.stat().st_size))
        self.end = max([judged, *(file.end for file in self._files)])
        self.position = judged or (self._files[0].start if self._files else 0)  # of the next to read
        self._opened_at = self.end
        self._writer: int | None = None  # the descriptor of the last file, while it takes more
        self._reader: Iterator[Incoming] = iter(())

    @property
    def waiting_bytes(self) -> int:
        return self.end - self.position

    @property
    def from_earlier_run(self) -> bool:
        """Whether the message that was read last had been stored before this was opened."""
        return self.position <= self._opened_at

    def add(self, messages: Sequence[Incoming], durable: bool) -> None:
        """Stores all, or none and raises InboxFull or OSError. If `durable`, they outlast a power cut too."""
        records = [msgspec.msgpack.encode(message) for message in messages]
        data = b"".join(part for each in records for part in (HEADER.pack(len(each), zlib.crc32(each)), each))
        if self.end + len(data) - (self._files[0].start if self._files else self.end) > self._most_bytes:
            raise InboxFull
        if self._writer is None:
            self._writer = self._begin_file()
        file = self._files[-1]
        finished = file.end + len(data) - file.start >= FILE_BYTES
        try:
            if os.write(self._writer, data) < len(data):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if durable or finished:
                os.fdatasync(self._writer)
        except OSError:
            with suppress(OSError):  # the caller will judge them from memory, so they must not be read again
                os.ftruncate(self._writer, file.end - file.start)
            self.close()
            raise
        self.end = file.end = file.end + len(data)
        if finished:
            self.close()

    def read(self) -> Incoming | None:
        """The oldest message that has not been read, if there is one."""
        while self.position < self.end:
            if message := next(self._reader, None):
                return message
            if self.position < self.end:
                self._reader = self._read_file(next(file for file in self._files if file.end > self.position))
        return None

    def free(self) -> None:
        """Delete the files that are read. Call this once `position` has been committed."""
        while self._files and self._files[0].end <= self.position:
            if len(self._files) == 1:
                self.close()
                self._reader = iter(())
            with suppress(OSError):  # it is behind the position, and the next start tries again
                self._files.popleft().path.unlink()

    def close(self) -> None:
        if self._writer is not None:
            os.close(self._writer)
            self._writer = None

    def _begin_file(self) -> int:
        if shutil.disk_usage(self._folder).free < SPARE_BYTES + FILE_BYTES:
            raise OSError(errno.ENOSPC, "the disk is nearly full")
        if self._files and self._files[-1].start == self.end:  # nothing could be written to it
            self._files.pop()
        path = self._folder / f"inbox-{self.end:016x}.v{FORMAT}"
        path.write_bytes(b"")
        self._files.append(_File(path, self.end, self.end))
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could lose the file's name
        finally:
            os.close(folder)
        return os.open(path, os.O_WRONLY)

    def _read_file(self, file: _File) -> Iterator[Incoming]:
        if self.position < file.start:
            detail = f"the {file.start - self.position:,} bytes of messages before it are missing"
            self._notice(Notice("inbox_damaged", file.path.name, detail))
            self.position = file.start
        try:
            with file.path.open("rb") as stream:
                stream.seek(self.position - file.start)
                while self.position + HEADER.size <= file.end:
                    length, checksum = HEADER.unpack(stream.read(HEADER.size))
                    if self.position + HEADER.size + length > file.end:
                        break
                    record = stream.read(length)
                    if not length:
                        raise ValueError("it holds zeros")
                    self.position += HEADER.size + length
                    if zlib.crc32(record) == checksum:
                        yield _decode(record)
                    else:
                        self._notice(Notice("inbox_damaged", file.path.name, "a message in it is damaged"))
            cause = "it ends in the middle of a message, which the broker repeats if a crash cut it short"
        except (OSError, ValueError, struct.error, msgspec.DecodeError) as error:
            cause = str(error)
        if self.position < file.end:
            detail = f"its last {file.end - self.position:,} bytes can't be read: {cause}"
            self._notice(Notice("inbox_damaged", file.path.name, detail))
            self.position = file.end
