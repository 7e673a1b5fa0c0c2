"""CSV, TSV and their kin, with whichever separator gives the best header."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from stopgen._readers import limits
from stopgen._readers.grid import HEADER_ROWS, Header, find_header, fits_under, read_grid
from stopgen._readers.table import Row, Table
from stopgen._readers.text_file import TextFile

NAME = "delimited text"

# The field limit of `csv` holds for the whole process. A second copy of its parser has its own.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(limits.MAX_LINE)


def recognises(file: TextFile) -> bool:
    return True


def read(file: TextFile) -> Table:
    headers = {mark: header for mark in ",;\t| " if (header := _header(file, mark))}
    if not headers:
        file.origin.is_unknown = True
        return read_grid(file.origin, [], None)
    separator = max(headers, key=lambda mark: (headers[mark], -headers[mark].line))
    start = headers[separator].line  # nothing above it is parsed: a title may hold a stray quote
    titles, *below = _reader(file.head[start - 1 : start + 9], separator)
    limits.check_shape(file.origin.name, file.line_count, len(titles))
    is_named = separator != " " and len(titles) > 1 and headers[separator].roles > 0
    file.origin.is_unknown = not (is_named or fits_under(titles, below))
    rows = _rows(file, separator, start)
    # R's write.table numbers the rows, in a column that the header has no cell for.
    may_be_from_r = separator == "\t" or (separator == " " and file.head[start - 1][0] == '"')
    is_numbered = all(len(row) == len(titles) + 1 and row[0].isdigit() and row[-1] for row in below)
    if may_be_from_r and below and is_numbered:
        rows = chain([(start, ["", *next(rows)[1]])], rows)
        text = "The header is one cell short, so the first column is taken as row names."
        file.origin.note(text, start)
    return read_grid(file.origin, rows, headers[separator], separator)


def _header(file: TextFile, separator: str) -> Header | None:
    if separator != "," and not any(separator in line for line in file.head):
        return None
    rows = [
        (number, next(_reader([line], separator)))
        for number, line in enumerate(file.head[:HEADER_ROWS], 1)
        if separator != " " or not re.search(r"[,;|]|\S\t\S", line)
    ]
    return find_header(rows, file.origin.options)


def _rows(file: TextFile, separator: str, start: int) -> Iterator[Row]:
    # Strict, since a quote that is never closed would swallow all the runs after it.
    reader = _reader(islice(file.lines(), start - 1, None), separator, strict=True)
    number = start
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num
    except _csv.Error as error:
        advice = "close the quote, and double any quote inside a value"
        raise file.origin.error(f"the quotes do not pair up ({error}): {advice}", number) from None


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    if separator == " ":
        lines = (line.replace("\t", " ").strip().removeprefix("# ") for line in lines)
    elif separator != "\t":
        lines = (line[:-1].rstrip(" ") + "\n" if line[-2:] == " \n" else line for line in lines)
    return _csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
