"""Finds the table among the rows of a text file or a sheet, less titles, remarks and gaps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from stopgen._errors import InputError
from stopgen._readers import names, spelling
from stopgen._readers.options import Options, option
from stopgen._readers.spelling import Value
from stopgen._readers.table import Note, Row, Table, table_of

_UNIT = re.compile(r"[(\[].*[)\]]|[#%]|m?s|secs?|seconds|min|h|count|gens?|generations", re.I)
_RULE = re.compile(r"[-=:+| ]{3,}|```\w*")
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")


class Header(NamedTuple):
    """The greater of two is the likelier."""

    has_generation: bool
    has_several_columns: bool
    fits_the_rows_below: bool
    roles: int
    minus_line: int

    @property
    def line(self) -> int:
        return -self.minus_line


def find_header(head: Sequence[Row], options: Options) -> Header | None:
    rows = [(line, cells) for line, cells in head if not _is_blank(cells)]
    best = None
    for index, (line, cells) in enumerate(rows):
        texts = [text for text in map(spelling.label, cells) if text]
        roles = {names.role_of(text, options) for text in texts[:500]} - {None}
        has_numbers = any(map(_is_number, texts))
        if has_numbers and best and best.has_generation and best.has_several_columns:
            break  # the data have begun, and a later header must not hide them
        if has_numbers and len(roles) < 2:
            continue
        fits = any(len(below) == len(cells) for _, below in rows[index + 1 : index + 4])
        is_split = len(texts) > 1 or (fits and len(cells) > 1)
        header = Header("generation" in roles, is_split, fits, len(roles), -line)
        best = header if best is None else max(best, header)
    return best


def read_grid(
    origin: str,
    rows: Iterable[Row],
    header: Header | None,
    unit: str = "line",
    may_be_short: bool = True,
) -> Table:
    if header is None:
        raise InputError(
            f"{origin}, {unit} 1: no header was found: add a row of column names, such as "
            f"run, solved and generation, or name your own with {option('generation_column')}"
        )
    rows = dropwhile(lambda row: row[0] < header.line, rows)
    written = next(rows)[1]
    titles = [spelling.label(cell) or "" for cell in written]
    titles[0] = re.sub(r"^#\s+", "", titles[0])
    below, notes = list(islice(rows, 5)), []
    if below and _holds_units(titles, below[0][1], below[1:]):
        line, cells = below.pop(0)
        notes.append(Note(f"{origin}, {unit} {line}", "The row is taken as units, not as a run."))
        units = [(spelling.label(cell) or "").strip("()[]") for cell in cells]
        units += [""] * len(titles)
        titles = [
            f"{title} ({unit})" if unit and names.candidates([title], "seconds") else title
            for title, unit in zip(titles, units, strict=False)
        ]
    body = _Body(f"{origin}, {unit}", written, may_be_short)
    table = table_of(origin, titles, body.rows(chain(below, rows)))
    table.header_line, table.unit, table.blank_line = header.line, unit, body.blank_line
    table.notes += notes + body.notes
    return table


class _Body:
    """Picks the rows of data out of all that follows the header."""

    def __init__(self, place: str, header: Sequence[Value], may_be_short: bool) -> None:
        self._place, self._header, self._may_be_short = place, header, may_be_short
        self._gap: int | None = None
        self.blank_line: int | None = None
        self.notes: list[Note] = []

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        width, has_begun = len(self._header), False
        for row in rows:
            line, cells = row
            start = cells[0] if len(cells) == width else None
            is_plainly_data = (
                isinstance(start, str) and start.isdigit() and start != self._header[0]
            )
            if not is_plainly_data:
                if not self._is_data(line, cells):
                    continue
                row = line, self._fitted(line, cells)
            if self._gap and has_begun:
                self.blank_line = self.blank_line or self._gap
            self._gap, has_begun = None, True
            yield row

    def _is_data(self, line: int, cells: Sequence[Value]) -> bool:
        if len(self._header) == 1 and list(cells) == [""]:
            return True  # how pandas writes a missing value in a lone column
        if _is_blank(cells):
            self._gap = self._gap or line
            if len(cells) > 1 and any(cell is not None for cell in cells):
                self.blank_line = self.blank_line or line
            return False
        if not isinstance(start := cells[0], str):
            return list(cells) != list(self._header)
        if list(cells) == list(self._header):
            return False
        if _COMMENT.match(start):
            if len(cells) < len(self._header) or _is_blank(cells[1:]):
                return False
            if re.fullmatch(r"#\d+", start) is None:
                self.notes.append(Note(f"{self._place} {line}", "A row after # is left out."))
                return False
            self.notes.append(Note(f"{self._place} {line}", "A row after # is read as a run."))
        return not all(isinstance(c, str) and (not c or _RULE.fullmatch(c)) for c in cells)

    def _fitted(self, line: int, cells: Sequence[Value]) -> Sequence[Value]:
        width = len(self._header)
        if len(cells) == width:
            return cells
        if not _is_blank(cells[width:]) or (len(cells) < width and not self._may_be_short):
            raise InputError(
                f"{self._place} {line}: there are {len(cells)} cells, but the header has {width}: "
                "give each column a name and each row a cell for it, and put quotes around any "
                "value that holds the separator"
            )
        if len(cells) < width and cells[-1] is not None and self._place.endswith("line"):
            self.notes.append(
                Note(f"{self._place} {line}", "The row is short, so its last cells count as empty.")
            )
        return [*cells[:width], *[""] * (width - len(cells))]


def _is_blank(cells: Sequence[Value]) -> bool:
    return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in cells)


def _is_number(text: str) -> bool:
    return spelling.number(text) is not None and any(map(str.isdigit, text))


def _holds_units(titles: list[str], cells: Sequence[Value], below: Sequence[Row]) -> bool:
    """Whether a row has words over columns of numbers, and no figure or verdict of its own."""
    texts = [spelling.label(cell) or "" for cell in cells]
    if any(
        _is_number(text) or (len(text) > 1 and spelling.flag(text) is not None) for text in texts
    ):
        return False
    # Elsewhere than in these columns, a dash or a word may be how the user marks a failure.
    never_blank = {"", *names.candidates(titles, "run"), *names.candidates(titles, "solved")}
    for index, (title, text) in enumerate(zip(titles, texts, strict=False)):
        under = (spelling.label(row[index]) or "" for _, row in below if index < len(row))
        is_over_numbers = spelling.number(text) is None and any(map(_is_number, under))
        if title in never_blank and (text == "-" or is_over_numbers) and not _RULE.match(text):
            return True
        if is_over_numbers and _UNIT.fullmatch(text):
            return True
    return False
