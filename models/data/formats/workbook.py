"""Excel and OpenDocument workbooks. Each visible sheet is read as the text that it would be saved as."""

from datetime import datetime, time, timedelta
from pathlib import Path

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from models.base.errors import InputError
from models.data.contents import Contents
from models.data.formats.delimited import NoTable, read_table
from models.data.formats.settings import rate_in


def read(path: Path) -> Contents:
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise InputError("it has a password; save a copy without one") from None
    tables, rate_hz = {}, None
    for sheet in workbook.sheets_metadata:
        if sheet.typ != SheetTypeEnum.WorkSheet or sheet.visible != SheetVisibleEnum.Visible:
            continue
        try:
            cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        except CalamineError as error:  # a stray cell far from the rest makes a sheet as large as all between
            raise MemoryError if "Cell limit" in str(error) else error from None
        rows = cells.iter_rows(preserve_errors=True) if cells.start else ()
        lines = ["\t".join(map(_text, row)) for row in rows]
        rate_hz = rate_hz or rate_in([line.split("\t") for line in lines[:100]])  # settings may have a sheet
        try:
            tables[sheet.name] = read_table("\n".join(lines), "\t" if cells.width > 1 else None)
        except NoTable:
            continue
        except InputError as error:
            raise InputError(f"in sheet {sheet.name}, {error}") from None
    if not tables:
        raise NoTable
    for name, columns in tables.items():
        for column in columns:
            column.group, column.rate_hz = name * (len(tables) > 1), column.rate_hz or rate_hz
    return Contents([column for columns in tables.values() for column in columns], is_table=True)


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # With an exponent, 1.024 can't be taken for a thousand and twenty-four.
        return f"{cell:.0f}" if cell.is_integer() else repr(cell) + "e0" * ("e" not in repr(cell))
    if isinstance(cell, datetime | time):
        return cell.isoformat(timespec="microseconds")
    if isinstance(cell, timedelta):
        return str(cell)
    return " ".join((cell.value if isinstance(cell, CellError) else str(cell)).split())
