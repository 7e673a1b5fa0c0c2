"""One sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.grid import HEADER_ROWS, Header, find_header, read_grid
from stopgen._readers.table import Origin, Row, Table, listed, plain, shown
from stopgen._text import printable


def import_openpyxl(origin: str) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            f'{origin}: for workbooks, install stopgen with the extra "xlsx"'
        ) from None
    return openpyxl


def read_workbook(path: Path, origin: Origin) -> Table:
    load = import_openpyxl(origin.name).load_workbook
    try:
        with (
            path.open("rb") as stream,
            zipfile.ZipFile(stream) as zipped,
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            size = sum(member.file_size for member in zipped.infolist())
            most = max(limits.MAX_WORKBOOK_RATIO * path.stat().st_size, 2**24)
            limits.check(origin.name, size, min(most, limits.MAX_WORKBOOK), "bytes when unpacked")
            sheet, header = _choose_sheet(load(stream, read_only=True, data_only=True), origin)
            formulas = None
            if any(
                b"f>" in zipped.read(part) for part in zipped.namelist() if "worksheets/" in part
            ):
                formulas = load(stream, read_only=True)[sheet.title]
            origin.name, origin.unit = f"{origin.name}, sheet {shown(sheet.title)}", "row"
            return read_grid(origin, _rows(origin, sheet, formulas), header)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets the errors of zip, zlib and XML through
        problem = f"is not a readable xlsx workbook ({printable(str(error))[:100]})"
        raise InputError(f"{origin.name} {problem}: save it again as xlsx or CSV") from None


def _choose_sheet(book: Any, origin: Origin) -> tuple[Any, Header | None]:
    titles = every = [sheet.title for sheet in book.worksheets]
    wanted = origin.options.sheet
    if wanted is not None and len(titles := names.matching(every, wanted)) != 1:
        raise origin.error(
            f"there is no sheet {shown(wanted)}: give --sheet one of {listed(every)}"
        )
    headers = {
        title: find_header(islice(_rows(origin, book[title]), HEADER_ROWS), origin.options)
        for title in titles
    }
    likely = [title for title, header in headers.items() if header and header.has_generation]
    likely = likely or [title for title, header in headers.items() if header] or titles[:1]
    if len(likely) > 1:
        problem = f"the sheets {listed(likely)} could each hold the runs"
        raise origin.error(f"{problem}: choose with --sheet")
    return book[likely[0]], headers[likely[0]]


def _rows(origin: Origin, sheet: Any, formulas: Any = None) -> Iterator[Row]:
    """A sheet's values. `formulas` is the same sheet, loaded with its formulas in their place."""
    for view in filter(None, [sheet, formulas]):
        view.reset_dimensions()  # some programs declare too small a range
    written = formulas.iter_rows(values_only=True) if formulas else iter(())
    for number, cells in enumerate(sheet.iter_rows(), 1):
        limits.check(origin.name, number, limits.MAX_SHEET_ROWS, "rows")
        values = [plain(cell.value) for cell in cells]
        for index, formula in enumerate(next(written, ())):
            # Such a cell reads as empty, and an empty generation would count as a failure.
            if formula is not None and values[index] is None and cells[index].data_type == "n":
                values[index] = "a formula that was never calculated"
        yield number, values
