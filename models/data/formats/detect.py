"""Tells a file's format from its first bytes, and has that format's reader read it within the limits."""

import importlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from models.base.errors import InputError
from models.data.contents import MAX_HELD_BYTES, Contents, Numbers, Stored
from models.data.formats.confined import read_confined

MAX_FILE_BYTES = 2**31


class Format(NamedTuple):
    name: str
    module: str  # imported only when needed, as most bring a large library; it has a function `read`
    magic: bytes  # a pattern for the first bytes
    suffixes: str
    confined: bool = False  # read in a process of its own, as the file unpacks or can crash its library


TEXT = Format("text", "delimited", rb"(?!)", ".csv .tsv .txt .dat .asc")
FORMATS = (
    Format("MAT 7.3", "mat73", rb"MATLAB 7\.3", "", confined=True),
    Format("MAT", "mat", rb"MATLAB 5", ".mat", confined=True),
    Format("NPY", "npy", rb"\x93NUMPY", ".npy"),
    Format("NPZ", "npz", rb"PK\x03\x04.{26}[^\0]{0,200}?\.npy", ".npz", confined=True),
    Format("WAV", "wav", rb"(RIFF|RIFX|RF64)....WAVE", ".wav"),
    Format("TDMS", "tdms", rb"TDSm", ".tdms"),
    Format(
        "UFF",
        "uff",
        rb"\s*    -1 *\r?\n +(15|18|55|58|82|151|164|1858|24\d\d)b?\s.*[A-Za-z]",
        ".uff .uf .unv .uff58",
        confined=True,
    ),
    Format("LVM", "lvm", rb"(\xef\xbb\xbf)?LabVIEW Measurement", ".lvm"),
    Format(
        "a workbook",
        "workbook",
        rb"\xd0\xcf\x11\xe0|PK\x03\x04.*(xl/|\.spreadsheet)",
        ".xlsx .xlsm .xlsb .xls .ods",
        confined=True,
    ),
)
SUFFIXES = {suffix: each for each in (TEXT, *FORMATS) for suffix in each.suffixes.split()}

_UNPACK, _EXPORT = "unpack it first", "export the waveform as CSV, WAV, UFF or MAT"
_FOREIGN = {
    rb"\xff\xfe|\xfe\xff": "UTF-16 text; save it as CSV UTF-8",
    rb"\x1f\x8b": f"a gzip archive; {_UNPACK}",
    rb"BZh\d1AY": f"a bzip2 archive; {_UNPACK}",
    rb"\xfd7zXZ": f"an xz archive; {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"a Zstandard archive; {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7-Zip archive; {_UNPACK}",
    rb"Rar!": f"a RAR archive; {_UNPACK}",
    rb".{257}ustar": f"a tar archive; {_UNPACK}",
    rb"TDSh": "the index of a TDMS file; give the .tdms file beside it",
    rb"\x89HDF": f"HDF5, and not a MAT file; {_EXPORT}",
    rb"PAR1": f"Parquet; {_EXPORT}",
    rb"ARROW1": f"Arrow or Feather; {_EXPORT}",
    rb"SQLite format": f"an SQLite database; {_EXPORT}",
    rb"MDF     |UnFinMF ": f"ASAM MDF; {_EXPORT}",
    rb"\x1a\x45\xdf\xa3": f"EBML, such as an enDAQ IDE recording; {_EXPORT}",
    rb"\x80[\x02-\x05][\x95c}\]\(]": f"a Python pickle, which could run code; {_EXPORT}",
    rb"fLaC": "FLAC audio; convert it to WAV",
    rb"FORM....AIF": "AIFF audio; convert it to WAV",
    rb"ID3[\x02-\x04]|\xff[\xf2\xf3\xfa\xfb]": "MP3 audio, which smears impacts; record as WAV",
    rb"OggS": "Ogg audio, which smears impacts; record as WAV",
    rb"....ftyp": "MP4 or M4A, which smears impacts; record as WAV",
    rb"%PDF": f"a PDF document; {_EXPORT}",
    rb"\x89PNG": f"a PNG picture; {_EXPORT}",
    rb"\xff\xd8\xff": f"a JPEG picture; {_EXPORT}",
}


def read_contents(path: Path) -> Contents:
    """Raises InputError, which names the format but not the file."""
    try:
        size = path.stat().st_size
        found = _format_of(path, size)
    except OSError as error:
        raise InputError(f"can't be read: {error.strerror}") from error
    read: Callable[[Path], Contents] = importlib.import_module(f"{__package__}.{found.module}").read
    with _blamed(found):
        contents = read_confined(read, path) if found.confined else read(path)
        for column in contents.columns:
            if isinstance(column.values, Stored) and size <= MAX_HELD_BYTES:
                column.values = column.values[:]
            elif isinstance(column.values, Stored):
                column.values = Stored(len(column.values), partial(_read_later, found, column.values))
    return contents


def _format_of(path: Path, size: int) -> Format:
    if not path.is_file() and not path.is_dir():
        return TEXT  # a pipe, which can be read only once
    with path.open("rb") as file:
        head = file.read(4096)
    if not head:
        raise InputError("can't be read: it is empty")
    if size > MAX_FILE_BYTES:
        raise InputError(f"can't be read: it is over {MAX_FILE_BYTES >> 30} GiB; split it")
    for each in FORMATS:
        if re.match(each.magic, head, re.DOTALL):
            return each
    for magic, what in _FOREIGN.items():
        if re.match(magic, head, re.DOTALL):
            raise InputError(f"can't be read: it is {what}")
    named = SUFFIXES.get(path.suffix.lower(), TEXT)
    if head.startswith(b"PK\x03\x04") and named.module not in ("npz", "workbook"):
        raise InputError(f"can't be read: it is a ZIP archive; {_UNPACK}")
    # Many loggers call their text .xls, so that Excel opens it.
    return TEXT if named.module == "workbook" and b"\0" not in head else named


@contextmanager
def _blamed(found: Format) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"can't be read as {found.name}: {error}") from error
    except Exception as error:  # on a damaged file, the libraries raise a dozen kinds
        cause = getattr(error, "strerror", None) or getattr(error, "error_string", None) or error
        raise InputError(
            f"can't be read as {found.name}: it is damaged, or of another format "
            f"({str(cause)[:120] or type(error).__name__}); copy or export it again"
        ) from error


def _read_later(found: Format, values: Stored, start: int, stop: int) -> Numbers:
    with _blamed(found):
        numbers = values[start:stop]
        if len(numbers) != stop - start:
            raise EOFError("it ends early")
        return numbers
