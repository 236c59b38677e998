"""Puts the files of a series in the order of their numbers."""

import re
from collections.abc import Sequence


def in_numeric_order(files: Sequence[str]) -> list[str]:
    """A shell lists 1, 10, 11, 2, which is not the order in time. An order that looks chosen is kept."""
    parts = {file: re.split(r"(\d+)", file) for file in files}  # text, a number, text, and so on
    if len(parts) < len(files) or any(len(each) == 1 for each in parts.values()):
        return list(files)
    places = list(zip(*parts.values(), strict=False))
    varying = [at for at, place in enumerate(places) if len({*place}) > 1]
    one_number = len(varying) == 1 and varying[0] % 2 == 1
    # A shell sorts by code point, or in most locales without regard to case and punctuation.
    from_shell = list(files) in (
        sorted(files),
        sorted(files, key=lambda file: re.sub(r"[\W_]", "", file).lower()),
    )
    if not one_number and not from_shell:
        return list(files)
    return sorted(
        files, key=lambda file: [int(part) if at % 2 else part for at, part in enumerate(parts[file])]
    )
