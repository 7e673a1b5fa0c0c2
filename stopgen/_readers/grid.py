"""Finds the table among the rows of a text file or a sheet, less titles, remarks and gaps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, dropwhile, islice

from stopgen._readers import names, spelling
from stopgen._readers.options import Options
from stopgen._readers.spelling import Value
from stopgen._readers.table import NO_ROW, Origin, Row, Table, table_of_rows

HEADER_ROWS = 200  # how far down a header is looked for

_UNIT = re.compile(r"[(\[].*[)\]]|[#%]|m?s|secs?|seconds|min|h|count|gens?|generations", re.I)
_RULE = re.compile(r"[-=:+| ]{3,}|```\w*")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")


@dataclass(order=True)
class Header:
    """A row that may hold the column names. The likelier of two compares as the greater."""

    has_generation: bool
    has_several_columns: bool
    fits_the_rows_below: bool
    roles: int
    line: int = field(compare=False)


def find_header(head: Iterable[Row], options: Options) -> Header | None:
    rows = [(line, cells) for line, cells in head if not _is_blank(cells)]
    best = None
    for index, (line, cells) in enumerate(rows):
        texts = [text for text in _texts(cells) if text]
        has_numbers = any(map(_is_number, texts))
        if has_numbers and best and best.has_generation and best.has_several_columns:
            break  # the data have begun, and a later header must not hide them
        roles = {names.role_of(text, options) for text in texts[:500]} - {None}
        if not has_numbers or len(roles) > 1:
            fits = any(len(below) == len(cells) for _, below in rows[index + 1 : index + 4])
            is_split = len(texts) > 1 or (fits and len(cells) > 1)
            header = Header("generation" in roles, is_split, fits, len(roles), line)
            best = max(best or header, header)
    return best


def fits_under(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Whether any row has a cell for each title, and half of those are figures, not words."""
    figures = (
        sum(map(_is_figure, filter(None, row))) for row in rows if 0 <= len(row) - len(titles) <= 1
    )
    return not any(map(_is_number, titles)) and any(2 * n >= len(titles) for n in figures)


def read_grid(
    origin: Origin, rows: Iterable[Row], header: Header | None, separator: str = ""
) -> Table:
    """The table under a header. A sheet has no separator."""
    if header is None:
        advice = "such as run, solved and generation, or name your own with --generation-column"
        raise origin.error(f"no header was found: add a row of column names, {advice}", 1)
    rows = dropwhile(lambda row: row[0] < header.line, rows)
    (_, written), *below = islice(rows, 6)
    titles = _texts(written)
    titles[0] = re.sub(r"^#\s+", "", titles[0])
    if below and _holds_units(titles, *(_texts(cells) for _, cells in below)):
        line, cells = below.pop(0)
        origin.note("The row is taken as units, not as a run.", line)
        for index, text in enumerate(_texts(cells)[: len(titles)]):
            if (unit := text.strip("()[]")) and names.candidates([titles[index]], "seconds"):
                titles[index] += f" ({unit})"
    gaps: list[int] = []
    is_numbered = any(len(c) == len(written) and _is_number(_texts(c)[0]) for _, c in below)
    body = _body(origin, written, chain(below, rows), separator, gaps, is_numbered)
    table = table_of_rows(origin, titles, body, header_line=header.line, separator=separator)
    table.blank_line = min(gaps, default=None)
    return table


def _body(
    origin: Origin,
    header: Sequence[Value],
    rows: Iterable[Row],
    separator: str,
    gaps: list[int],
    is_numbered: bool,
) -> Iterator[Row]:
    """The rows of data. Adds to `gaps` the lines of the empty rows that might have been runs."""
    width, gap, has_begun = len(header), None, False
    # In the place of a success, any words may be how the user marks a failure.
    may_be_printed = separator and width > 1 and not names.tells_of_success(str(header[0]))
    for line, cells in rows:
        start = cells[0] if len(cells) == width else None
        is_plainly_data = (
            isinstance(start, str)
            and start != header[0]
            and (start[:1].isdigit() if is_numbered else start[:1].isalnum())
        )
        # A lone column with an empty cell is how pandas writes a missing value.
        if not is_plainly_data and not (width == 1 and cells == [""]):
            if _is_blank(cells):
                gap = gap or line
                if len(cells) > 1 and any(cell is not None for cell in cells):
                    gaps.append(line)
                continue
            if cells == header or _is_remark(origin, line, cells, width):
                continue
            if may_be_printed and _is_other_output(cells, width, separator, is_numbered):
                origin.note(NO_ROW, line)
                continue
            cells = _fitted(origin, line, cells, width, separator)
        if gap and has_begun:
            gaps.append(gap)
        gap, has_begun = None, True
        yield line, cells


def _is_remark(origin: Origin, line: int, cells: Sequence[Value], width: int) -> bool:
    """Whether a row is a comment, or a rule such as Markdown has."""
    if not isinstance(cells[0], str) or not _COMMENT.match(cells[0]):
        return all(isinstance(cell, str) and (not cell or _RULE.fullmatch(cell)) for cell in cells)
    if len(cells) < width or _is_blank(cells[1:]):
        return True
    is_run = re.fullmatch(r"#\d+", cells[0])
    origin.note(f"A row after # is {'read as a run' if is_run else 'left out'}.", line)
    return not is_run


def _is_other_output(cells: Sequence[Value], width: int, separator: str, is_numbered: bool) -> bool:
    """Whether a line is something else that a program printed. `is_numbered`: rows start so."""
    if not is_numbered:
        return len(cells) == 1 and " " in str(cells[0]).strip()
    figures = sum(map(_is_figure, cells))
    has_spaces = " " in "".join(_texts(cells))
    is_prose = 2 * figures < len(cells) if separator == " " else has_spaces and not figures
    is_odd = [not _is_figure(cells[0]), len(cells) != width, is_prose]
    return sum(is_odd) >= 2


def _fitted(
    origin: Origin, line: int, cells: Sequence[Value], width: int, separator: str
) -> Sequence[Value]:
    if not _is_blank(cells[width:]) or (len(cells) < width and separator == " "):
        raise origin.error(
            f"there are {len(cells)} cells, but the header has {width}: give each column a name "
            "and each row a cell for it, and put quotes around any value that holds the separator",
            line,
        )
    if len(cells) < width and separator:
        origin.note("The row is short, so its last cells count as empty.", line)
    return [*cells[:width], *[""] * (width - len(cells))]


def _texts(cells: Sequence[Value]) -> list[str]:
    return [spelling.label(cell) or "" for cell in cells]


def _is_blank(cells: Sequence[Value]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _is_number(text: str) -> bool:
    return spelling.number(text) is not None and any(map(str.isdigit, text))


def _is_figure(cell: Value) -> bool:
    return spelling.number(cell) is not None or spelling.flag(cell) is not None


def _holds_units(titles: list[str], row: list[str], *below: list[str]) -> bool:
    """Whether a row has words over columns of numbers, and no figure or verdict of its own."""
    if any(_is_number(text) or (len(text) > 1 and spelling.flag(text) is not None) for text in row):
        return False
    # Elsewhere than in these columns, a dash or a word may be how the user marks a failure.
    never_blank = {"", *names.candidates(titles, "run"), *names.candidates(titles, "solved")}
    if not names.candidates(titles, "generation"):  # every row would count as one
        never_blank.update(filter(names.may_be_fitness, titles))
    for index, (title, text) in enumerate(zip(titles, row, strict=False)):
        under = (cells[index] for cells in below if index < len(cells))
        is_over_numbers = spelling.number(text) is None and any(map(_is_number, under))
        if title in never_blank and (text == "-" or is_over_numbers) and not _RULE.match(text):
            return True
        if is_over_numbers and _UNIT.fullmatch(text):
            return True
    return False
