"""Runs a reader in a child process with little memory and time.

A small packed file can unpack to gigabytes, and a damaged one can crash or hang the compiled code of SciPy,
HDF5 or calamine. In a child, either costs a refusal, and the other files still get their verdicts.
"""

import faulthandler
import os
import pickle
import resource
import signal
import zipfile
from collections.abc import Callable
from pathlib import Path

from models.base.errors import InputError
from models.data.contents import Contents

MIN_UNPACKED_BYTES, MAX_UNPACKED_BYTES = 2**28, 2**31
MAX_PACKING = 20  # vibration is noisy, and packs to no less than a tenth even as a workbook's XML
_SAMPLE_BYTES = 4  # smaller numbers grow to float32 before they are judged
_BASE_CPU_S, _BYTES_PER_CPU_S = 10, 2**18  # ten times what the slowest of these formats needs


def unpacked_limit(path: Path) -> int:
    return min(max(MIN_UNPACKED_BYTES, MAX_PACKING * path.stat().st_size), MAX_UNPACKED_BYTES)


def read_confined(read: Callable[[Path], Contents], path: Path) -> Contents:
    receiving, sending = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(receiving)
            with os.fdopen(sending, "wb") as pipe:
                pickle.dump(_outcome(read, path), pipe, pickle.HIGHEST_PROTOCOL)
        finally:
            os._exit(0)
    os.close(sending)
    try:
        with os.fdopen(receiving, "rb") as pipe:
            outcome: Contents | Exception = pickle.load(pipe)  # written just above, and not by the file
    except (EOFError, pickle.UnpicklingError):
        outcome = InputError(f"it is damaged, or {_too_large(path)}")
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _outcome(read: Callable[[Path], Contents], path: Path) -> Contents | Exception:
    limit = unpacked_limit(path)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _lower(resource.RLIMIT_AS, in_use + 2 * limit)  # the numbers, and one copy of them
    _lower(resource.RLIMIT_CPU, _BASE_CPU_S + path.stat().st_size // _BYTES_PER_CPU_S)
    _lower(resource.RLIMIT_CORE, 0)
    faulthandler.disable()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # a crashing library's last words help no user
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > limit:
                    return InputError(f"it {_too_large(path)}")
        contents = read(path)
        arrays = (column.values[:] for column in contents.columns)
        if sum(len(each) * max(each.itemsize, _SAMPLE_BYTES) for each in arrays) > limit:
            return InputError(f"it {_too_large(path)}")
        return contents
    except InputError as error:
        return error
    except MemoryError:
        return InputError(f"it is damaged, or {_too_large(path)}")
    except BaseException as error:  # a panic in Rust is no Exception, and not every error can be pickled
        return ValueError(str(error) or type(error).__name__)


def _lower(kind: int, value: int) -> None:
    current = resource.getrlimit(kind)[0]
    value = value if current == resource.RLIM_INFINITY else min(value, current)
    resource.setrlimit(kind, (value, value))


def _too_large(path: Path) -> str:
    return f"unpacks to over {unpacked_limit(path) >> 20} MiB; split it, or save it as NPY or WAV"
