"""One sheet of an xlsx workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from typing import Any

from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.grid import Header, find_header, read_grid
from stopgen._readers.options import Options, option
from stopgen._readers.records import plain
from stopgen._readers.table import Row, Table, listed, shown
from stopgen._text import printable

_UNCALCULATED = "a formula that was never calculated"


def import_openpyxl(path: Path) -> Any:
    try:
        import openpyxl
    except ImportError:
        raise InputError(
            f'{printable(str(path))}: for workbooks, install stopgen with the extra "xlsx"'
        ) from None
    return openpyxl


def read_workbook(path: Path, options: Options) -> Table:
    openpyxl, origin = import_openpyxl(path), printable(str(path))
    try:
        has_formulas = _inspect(path, origin)
        with ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions

            def load(data_only: bool) -> Any:
                stream = stack.enter_context(path.open("rb"))
                book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only)
                return stack.enter_context(closing(book))

            sheet, header = _choose_sheet(load(True), origin, options)
            formulas = load(False)[sheet.title] if has_formulas else None
            place = f"{origin}, sheet {shown(sheet.title)}"
            return read_grid(place, _rows(place, sheet, formulas), header, unit="row")
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets the errors of zip, zlib and XML through
        raise InputError(
            f"{origin} is not a readable xlsx workbook ({printable(str(error))[:100]}): save it "
            "again as xlsx or CSV"
        ) from None


def _inspect(path: Path, origin: str) -> bool:
    """Refuse what would unpack to too much, and tell whether any cell may hold a formula."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        most = max(limits.MAX_WORKBOOK_RATIO * path.stat().st_size, 2**24)
        limits.check(origin, size, min(most, limits.MAX_WORKBOOK), "bytes when unpacked")
        for name in archive.namelist():
            if "worksheets/" in name:
                with archive.open(name) as stream:
                    tail = b""
                    while block := stream.read(2**20):
                        if b"f>" in tail + block:
                            return True
                        tail = block[-1:]
    return False


def _choose_sheet(book: Any, origin: str, options: Options) -> tuple[Any, Header | None]:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet is not None:
        if len(found := names.matching(sheets, options.sheet)) != 1:
            raise InputError(
                f"{origin} has no sheet {shown(options.sheet)}: give {option('sheet')} one of "
                f"{listed(sheets)}"
            )
        sheets = {found[0]: sheets[found[0]]}
    headers = {
        title: find_header(list(islice(_rows(origin, sheet, None), 200)), options)
        for title, sheet in sheets.items()
    }
    likely = [title for title, header in headers.items() if header and header.has_generation]
    likely = likely or [title for title, header in headers.items() if header] or list(sheets)[:1]
    if len(likely) > 1:
        raise InputError(
            f"{origin}: the sheets {listed(likely)} could each hold the runs: choose with "
            f"{option('sheet')}"
        )
    return sheets[likely[0]], headers[likely[0]]


def _rows(origin: str, sheet: Any, formulas: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs declare too small a range
    if formulas is not None:
        formulas.reset_dimensions()
    written = None if formulas is None else formulas.iter_rows(values_only=True)
    for number, cells in enumerate(sheet.iter_rows(), 1):
        limits.check(origin, number, limits.MAX_SHEET_ROWS, "rows")
        values = [plain(cell.value) for cell in cells]
        for index, source in enumerate(next(written) if written else ()):
            # Such a cell reads as empty, and an empty generation would count as a failure.
            if source is not None and values[index] is None and cells[index].data_type == "n":
                values[index] = _UNCALCULATED
        yield number, values
