"""Keeps a command from writing over a file that it did not make."""

import re
from pathlib import Path

from models.base.errors import InputError

_HEAD_BYTES = 4096


def check_replaceable(path: Path, mark: bytes, kind: str, option: str) -> None:
    """Refuses a path that holds anything but `kind`, which shows by the pattern `mark` near its start."""
    if path.is_dir():
        raise InputError(f"{option}: {path} is a folder, where {kind} would go; choose another {option}")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head and not re.search(mark, head, re.DOTALL):
            raise InputError(
                f"{option}: {path} is there already, and is not {kind}; move it, or choose another {option}"
            )
