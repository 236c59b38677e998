"""Options that `analyze` and `replay` share."""

from typing import Annotated

from typer import Option

FILES = "Recordings: CSV or other text, Excel, WAV, UFF, TDMS, LVM, MAT or NumPy."

Rate = Annotated[float | None, Option(metavar="HZ", help="The sample rate, for files that state none.")]
Unit = Annotated[str | None, Option(help="Of the samples: g, mg, m/s2, mm/s2, in/s2 or counts.")]
Scale = Annotated[float | None, Option(help="Multiplies each sample, such as g per count or per volt.")]
Channel = Annotated[
    str | None,
    Option(help="Only this one: DE, FE, a name, or a column number from 1. By default, every axis."),
]
