"""Tables with a header: CSV and its kin, a workbook's sheet, and a DataFrame."""

import importlib.util
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from stopgen._errors import InputError
from stopgen._readers import limits, names
from stopgen._readers.cells import RawColumn, Value, flag_in, number_in, packed, plain, text_in
from stopgen._readers.options import Options
from stopgen._readers.table import Origin, RawTable, Row, distinct, listed, shown, table_of_rows
from stopgen._readers.text_file import NO_ROW, TextFile
from stopgen._text import printable

# The field limit of `csv` holds for the whole process. A second copy of its parser has its own.
_spec: Any = importlib.util.find_spec("_csv")
_csv = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_csv)
_csv.field_size_limit(limits.MAX_LINE)

Cells = Sequence[Value]

_HEADER_ROWS = 200  # how far down a header is looked for

_UNIT = re.compile(r"[(\[].*[)\]]|[#%]|m?s|secs?|seconds|min|h|count|gens?|generations", re.I)
_RULE = re.compile(r"[-=:+| ]{3,}|```\w*")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")


@dataclass(order=True)
class _Header:
    """A row that may hold the column names. The likelier of two compares as the greater."""

    has_generation: bool
    has_several_columns: bool
    fits_the_rows_below: bool
    roles: int
    line: int = field(compare=False)


def read_delimited(file: TextFile) -> RawTable:
    """With whichever separator gives the best header."""
    headers = {mark: header for mark in ",;\t| " if (header := _header(file, mark))}
    if not headers:
        raise file.origin.unknown_format()
    separator = max(headers, key=lambda mark: (headers[mark], -headers[mark].line))
    start = headers[separator].line  # nothing above it is parsed: a title may hold a stray quote
    titles, *below = _reader(file.head[start - 1 : start + 9], separator)
    limits.check_shape(file.origin.name, file.line_count, len(titles))
    is_named = separator != " " and len(titles) > 1 and headers[separator].roles > 0
    file.origin.is_unknown = not (is_named or _fits_under(_named(titles, file.options), below))
    rows = _delimited_rows(file, separator, start)
    # R's write.table numbers the rows, in a column that the header has no cell for.
    may_be_from_r = separator == "\t" or (separator == " " and file.head[start - 1][0] == '"')
    is_numbered = all(len(row) == len(titles) + 1 and row[0].isdigit() and row[-1] for row in below)
    if may_be_from_r and below and is_numbered:
        rows = chain([(start, ["", *next(rows)[1]])], rows)
        text = "The header is one cell short, so the first column is taken as row names."
        file.origin.note(text, start)
    return _table_under(file.origin, rows, headers[separator], separator)


def _header(file: TextFile, separator: str) -> _Header | None:
    if separator != "," and not any(separator in line for line in file.head):
        return None
    rows = [
        (number, next(_reader([line], separator)))
        for number, line in enumerate(file.head[:_HEADER_ROWS], 1)
        if separator != " " or not re.search(r"[,;|]|\S\t\S", line)
    ]
    return _find_header(rows, file.options)


def _delimited_rows(file: TextFile, separator: str, start: int) -> Iterator[Row]:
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


def import_openpyxl(origin: str) -> Any:
    try:
        import openpyxl
    except ImportError:
        advice = 'for workbooks, install stopgen with the extra "xlsx"'
        raise InputError(f"{origin}: {advice}") from None
    return openpyxl


def read_workbook(path: Path, origin: Origin) -> RawTable:
    load = import_openpyxl(origin.name).load_workbook
    try:
        with path.open("rb") as stream, ZipFile(stream) as zipped, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            size = sum(member.file_size for member in zipped.infolist())
            most = max(limits.MAX_WORKBOOK_RATIO * path.stat().st_size, 2**24)
            limits.check(origin.name, size, min(most, limits.MAX_WORKBOOK), "bytes when unpacked")
            sheet, header = _choose_sheet(load(stream, read_only=True, data_only=True), origin)
            parts = (zipped.read(name) for name in zipped.namelist() if "worksheets/" in name)
            has_formulas = any(b"f>" in part for part in parts)
            formulas = load(stream, read_only=True)[sheet.title] if has_formulas else None
            origin.name, origin.line_noun = f"{origin.name}, sheet {shown(sheet.title)}", "row"
            return _table_under(origin, _sheet_rows(origin, sheet, formulas), header)
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:  # openpyxl lets the errors of zip, zlib and XML through
        problem = f"is not a readable xlsx workbook ({printable(str(error))[:100]})"
        raise InputError(f"{origin.name} {problem}: save it again as xlsx or CSV") from None


def _choose_sheet(book: Any, origin: Origin) -> tuple[Any, _Header | None]:
    titles = every = [sheet.title for sheet in book.worksheets]
    wanted = origin.options.sheet
    origin.options.use("sheet")
    if wanted is not None and len(titles := names.matching(every, wanted)) != 1:
        problem = f"there is no sheet {shown(wanted)}"
        raise origin.error(f"{problem}: give --sheet one of {listed(every)}")
    heads = ((title, islice(_sheet_rows(origin, book[title]), _HEADER_ROWS)) for title in titles)
    headers = {title: _find_header(head, origin.options) for title, head in heads}
    likely = [title for title, header in headers.items() if header and header.has_generation]
    likely = likely or [title for title, header in headers.items() if header] or titles[:1]
    if len(likely) > 1:
        problem = f"the sheets {listed(likely)} could each hold the runs"
        raise origin.error(f"{problem}: choose with --sheet")
    return book[likely[0]], headers[likely[0]]


def _sheet_rows(origin: Origin, sheet: Any, formulas: Any = None) -> Iterator[Row]:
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


def _find_header(head: Iterable[Row], options: Options) -> _Header | None:
    rows = [(line, cells) for line, cells in head if not _is_blank(cells)]
    best = None
    for index, (line, cells) in enumerate(rows):
        texts = _named([text for text in _texts(cells) if text], options)
        has_numbers = any(map(_is_number, texts))
        if has_numbers and best and best.has_generation and best.has_several_columns:
            break  # the data have begun, and a later header must not hide them
        roles = {names.role_of(text, options) for text in texts[:500]} - {None}
        if not has_numbers and sum(bool(names.numbered(t, "generation")) for t in texts[:20]) > 1:
            roles.add("generation")  # each has a column
        if not has_numbers or len(roles) > 1:
            fits = any(len(below) == len(cells) for _, below in rows[index + 1 : index + 4])
            is_split = len(texts) > 1 or (fits and len(cells) > 1)
            header = _Header("generation" in roles, is_split, fits, len(roles), line)
            best = max(best or header, header)
    return best


def _named(titles: list[str], options: Options) -> list[str]:
    """Columns that are only counted, as in "gen,1,2,3", are runs, or beside runs generations."""
    numbers = {t: int(float(t)) for t in titles if re.fullmatch(r"\d{1,9}(\.0+)?", t)}
    words = [title for title in titles if title and title not in numbers]
    is_counted = len(words) == 1 and set(np.diff([*numbers.values()])) == {1}
    role = names.role_of(words[0], options) if is_counted else None
    prefix = {"generation": "run", "run": "gen"}.get(role or "")
    return [f"{prefix}{numbers[t]}" if prefix and t in numbers else t for t in titles]


def _fits_under(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Whether any row has a cell for each title, and half of those are figures, not words."""
    fitting = (row for row in rows if 0 <= len(row) - len(titles) <= 1)
    figures = (sum(map(_is_figure, filter(None, row))) for row in fitting)
    return not any(map(_is_number, titles)) and any(2 * n >= len(titles) for n in figures)


def _table_under(
    origin: Origin, rows: Iterable[Row], header: _Header | None, separator: str = ""
) -> RawTable:
    """The table under a header, less titles, remarks and gaps. A sheet has no separator."""
    if header is None:
        advice = "such as run, solved and generation, or name your own with --generation-column"
        raise origin.error(f"no header was found: add a row of column names, {advice}", 1)
    rows = dropwhile(lambda row: row[0] < header.line, rows)
    (_, written), *below = islice(rows, 6)
    titles = _named(_texts(written), origin.options)
    titles[0] = re.sub(r"^#\s+", "", titles[0])
    if below and _holds_units(titles, *(_texts(cells) for _, cells in below)):
        line, cells = below.pop(0)
        origin.note("The row is taken as units, not as a run.", line)
        for index, text in enumerate(_texts(cells)[: len(titles)]):
            if (unit := text.strip("()[]")) and names.candidates([titles[index]], "seconds"):
                titles[index] += f" ({unit})"
    body = _body(origin, written, chain(below, rows), separator)
    return table_of_rows(origin, titles, body, header_line=header.line, separator=separator)


def _body(origin: Origin, header: Cells, rows: Iterator[Row], mark: str) -> Iterator[Row]:
    """The rows of data, whose cells `mark` separates."""
    head = list(islice(rows, 5))
    is_numbered = any(len(c) == len(header) and _is_number(_texts(c)[0]) for _, c in head)
    width, gap, has_begun = len(header), None, False
    may_start_a_row = str.isdigit if is_numbered else str.isalnum
    # In the place of a success, any words may be how the user marks a failure.
    may_be_printed = mark and width > 1 and not names.tells(str(header[0]), "success")
    for line, cells in chain(head, rows):
        start = cells[0] if len(cells) == width and isinstance(cells[0], str) else ""
        is_plainly_data = start != header[0] and may_start_a_row(start[:1])
        # A lone column with an empty cell is how pandas writes a missing value.
        if not is_plainly_data and not (width == 1 and cells == [""]):
            if _is_blank(cells):
                gap = gap or line
                if len(cells) > 1 and any(cell is not None for cell in cells):
                    origin.blank_line = origin.blank_line or gap
                continue
            if cells == header or _is_remark(origin, line, cells, width):
                continue
            if may_be_printed and _is_other_output(cells, width, mark, is_numbered):
                origin.note(NO_ROW, line)
                continue
            cells = _fitted(origin, line, cells, width, mark)
        if gap and has_begun:
            origin.blank_line = origin.blank_line or gap
        gap, has_begun = None, True
        yield line, cells


def _is_remark(origin: Origin, line: int, cells: Cells, width: int) -> bool:
    """Whether a row is a comment, or a rule such as Markdown has."""
    if not isinstance(cells[0], str) or not _COMMENT.match(cells[0]):
        return all(isinstance(cell, str) and (not cell or _RULE.fullmatch(cell)) for cell in cells)
    if len(cells) < width or _is_blank(cells[1:]):
        return True
    is_run = re.fullmatch(r"#\d+", cells[0])
    origin.note(f"A row after # is {'read as a run' if is_run else 'left out'}.", line)
    return not is_run


def _is_other_output(cells: Cells, width: int, separator: str, is_numbered: bool) -> bool:
    """Whether a line is something else that a program printed. `is_numbered`: rows start so."""
    if not is_numbered:
        return len(cells) == 1 and " " in str(cells[0]).strip()
    figures = sum(map(_is_figure, cells))
    has_spaces = " " in "".join(_texts(cells))
    is_prose = 2 * figures < len(cells) if separator == " " else has_spaces and not figures
    return sum([not _is_figure(cells[0]), len(cells) != width, is_prose]) >= 2


def _fitted(origin: Origin, line: int, cells: Cells, width: int, separator: str) -> Cells:
    if not _is_blank(cells[width:]) or (len(cells) < width and separator == " "):
        problem = f"there are {len(cells)} cells, but the header has {width}"
        advice = "give each column a name and a cell, and quote any value that holds the separator"
        raise origin.error(f"{problem}: {advice}", line)
    if len(cells) < width and separator:
        origin.note("The row is short, so its last cells count as empty.", line)
    return [*cells[:width], *[""] * (width - len(cells))]


def _texts(cells: Cells) -> list[str]:
    return [text_in(cell) or "" for cell in cells]


def _is_blank(cells: Cells) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _is_number(text: str) -> bool:
    return number_in(text) is not None and any(map(str.isdigit, text))


def _is_figure(cell: Value) -> bool:
    return number_in(cell) is not None or flag_in(cell) is not None


def _holds_units(titles: list[str], row: list[str], *below: list[str]) -> bool:
    """Whether a row has words over columns of numbers, and no figure or verdict of its own."""
    if any(_is_number(text) or (len(text) > 1 and flag_in(text) is not None) for text in row):
        return False
    # Elsewhere than in these columns, a dash or a word may be how the user marks a failure.
    never_blank = {"", *names.candidates(titles, "run"), *names.candidates(titles, "solved")}
    if not names.candidates(titles, "generation"):  # every row would count as one
        never_blank.update(filter(names.may_be_fitness, titles))
    for index, (title, text) in enumerate(zip(titles, row, strict=False)):
        under = (cells[index] for cells in below if index < len(cells))
        is_over_numbers = number_in(text) is None and any(map(_is_number, under))
        if title in never_blank and (text == "-" or is_over_numbers) and not _RULE.match(text):
            return True
        if is_over_numbers and _UNIT.fullmatch(text):
            return True
    return False


def is_frame(source: object) -> bool:
    """Known without importing pandas."""
    return all(hasattr(type(source), name) for name in ("columns", "iloc", "index"))


def read_frame(frame: Any, origin: Origin) -> RawTable:
    limits.check_shape(origin.name, *frame.shape)
    origin.line_noun = "row at position"
    paths = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    titles = [".".join(text for part in path if (text := str(part).strip())) for path in paths]
    series = [frame.iloc[:, position] for position in range(len(titles))]
    for level, name in enumerate(frame.index.names):
        if name is not None and str(name) not in titles:
            titles.append(str(name))
            series.append(frame.index.get_level_values(level))
    titles = distinct(_named(titles, origin.options))
    rows: Any = np.arange(len(frame))
    if any(names.role_of(title, origin.options) in ("run", "solved") for title in titles):
        # Without such a column, a row of nothing but NaN is a run that found nothing.
        rows = rows[np.any([~np.asarray(column.isna()) for column in series], axis=0)]
    cells = (RawColumn([_chunk(column.take(rows))]) for column in series)
    return RawTable(origin, dict(zip(titles, cells, strict=True)), rows, separator=",")


def _chunk(series: Any) -> Any:
    if series.dtype.kind == "m":
        return np.asarray(series / np.timedelta64(1, "s"), dtype=np.float64)
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        values = series.to_numpy(dtype=np.float64)
        if series.dtype.kind == "f" or (np.abs(values) < 2**53).all():
            return values
    pairs = zip(series.to_numpy(dtype=object), np.asarray(series.isna()), strict=True)
    return packed([None if missing else plain(value) for value, missing in pairs])
