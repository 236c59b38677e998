"""Fetches CWRU records. A file appears under its name only once it is whole and readable."""

import re
import time
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID

from models.base.errors import InputError
from models.base.outputs import check_replaceable
from models.data.recordings import read_recording

ATTEMPTS = 3
MAX_RECORD_BYTES = 100 * 2**20
RETRY_S = 1
TIMEOUT_S = 30


def download_records(numbers: Sequence[int], folder: Path, base_url: str) -> int:
    """Fetches the records that the folder lacks, and returns how many. Raises ConnectionError."""
    missing = [number for number in numbers if not _is_whole(folder / f"{number}.mat")]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".download-", dir=folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}; choose a folder that you can write to") from None
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with scratch, Progress(*columns, console=Console(stderr=True), disable=not missing) as progress:
        task = progress.add_task("CWRU", total=len(missing))
        for done, number in enumerate(missing):
            partial = Path(scratch.name, f"{number}.mat")
            progress.update(task, description=partial.name)
            _fetch_with_retries(f"{base_url.rstrip('/')}/{partial.name}", partial, progress, task, done)
            _check_target(folder / partial.name, partial)
            partial.replace(folder / partial.name)
    return len(missing)


def _check_target(target: Path, fetched: Path) -> None:
    """Only a damaged record is replaced: it has CWRU's variables, or starts as the fetched one does."""
    with fetched.open("rb") as file:
        start = re.escape(file.read(min(target.stat().st_size, 1024) if target.is_file() else 0))
    check_replaceable(target, rb"X\d{3}(_(DE|FE|BA)_time|RPM)|\A" + start, "a CWRU record", "FOLDER")


def _fetch_with_retries(url: str, path: Path, progress: Progress, task: TaskID, done: int) -> None:
    for attempt in range(1, ATTEMPTS + 1):
        try:
            request = Request(url, headers={"User-Agent": "bearingwatch"})
            with urlopen(request, timeout=TIMEOUT_S) as response, path.open("wb") as file:
                while (block := response.read(1 << 16)) and file.tell() < MAX_RECORD_BYTES:
                    file.write(block)
                    progress.update(
                        task, completed=done + file.tell() / (file.tell() + (response.length or 0))
                    )
                cut_short = bool(response.length)
            if cut_short or not _is_whole(path):
                raise ConnectionError("what came is not a whole CWRU record")
            return
        except (OSError, HTTPException) as error:
            if attempt == ATTEMPTS or (isinstance(error, HTTPError) and error.code in (401, 403, 404)):
                raise ConnectionError(
                    f"can't fetch {path.name}: {error}; run this again to go on, or give a mirror as --url"
                ) from None
            time.sleep(attempt * RETRY_S)


def _is_whole(path: Path) -> bool:
    try:
        read_recording(path, channel="DE")
    except InputError:
        return False
    return True
