"""CSV, TSV and their kin, with whichever separator gives the best header."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.grid import Header, find_header, read_grid
from stopgen._readers.options import Options
from stopgen._readers.table import Row, Table
from stopgen._readers.text_file import TextFile

_SEPARATORS = ",;\t| "


def read_delimited(file: TextFile, options: Options) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    head = file.head()
    found = [(_header(head, separator, options), separator) for separator in _SEPARATORS]
    headers = [(header, separator) for header, separator in found if header]
    header, separator = max(headers, key=lambda pair: pair[0], default=(None, ","))
    if header:
        columns = len(next(_rows("", head[header.line - 1 :], separator, strict=False))[1])
        limits.check_shape(file.origin, file.line_count, columns)
    rows = _rows(file.origin, file.lines(), separator, start=header.line if header else 1)
    has_row_names = header is not None and _has_row_names(head[header.line - 1 :], separator)
    if has_row_names:
        line, titles = next(rows)
        rows = chain([(line, ["", *titles])], rows)
    table = read_grid(file.origin, rows, header, may_be_short=separator != " ")
    table.separator, table.may_be_cut_off = separator, file.may_be_cut_off
    if has_row_names:
        table.note(None, "The header is one cell short, so the first column is taken as row names.")
    return table


def _has_row_names(lines: list[str], separator: str) -> bool:
    """As R's write.table leaves them: numbers that the header has no cell for."""
    if separator != "\t" and not (separator == " " and lines[0].startswith('"')):
        return False
    titles, *rows = (cells for _, cells in _rows("", lines[:10], separator, strict=False))
    return bool(rows) and all(
        len(cells) == len(titles) + 1 and str(cells[0]).isdigit() and cells[-1] for cells in rows
    )


def _header(head: list[str], separator: str, options: Options) -> Header | None:
    if separator != "," and not any(separator in line for line in head):
        return None
    rows: list[Row] = []
    for number, line in enumerate(head[:200], 1):
        if separator != " " or not re.search(r"[,;|]|\S\t\S", line):
            with suppress(InputError):
                rows += [(number, cells) for _, cells in _rows("", [line], separator, strict=False)]
    return find_header(rows, options)


def _rows(
    origin: str, lines: Iterable[str], separator: str, start: int = 1, strict: bool = True
) -> Iterator[Row]:
    lines = iter(lines)
    for _ in range(start - 1):  # a title may hold a stray quote
        next(lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    elif separator != "\t":
        lines = (line[:-1].rstrip(" ") + "\n" if line[-2:] == " \n" else line for line in lines)
    # Strict, since a quote that is never closed would swallow all the runs after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    number = start
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{origin}, line {number}: the quotes do not pair up ({error}): close the quote, and "
            "double any quote inside a value"
        ) from None
