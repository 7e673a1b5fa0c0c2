"""A table as plain data. result.py writes it as text, Markdown or HTML, and latex.py as LaTeX."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from itertools import groupby
from typing import NamedTuple

from stopgen._statistics.types import Interval
from stopgen._text import printable

Value = str | int | float | Interval | None

_LARGEST_IN_A_PAPER = 1e6  # from here on, powers of ten


@dataclass(frozen=True)
class Marked:
    """A figure with what a paper prints around it.

    Attributes:
        key: For a row's label, the letter by which marks name that row.
        out_of: Makes it a count, such as 23/30.
        spread: Its quartiles or its interval.
        remark: A few words, such as "2 missing".
        marks: Set as a superscript. The table's note says what they mean.
        digits: In place of the table's.
    """

    value: Value
    _: KW_ONLY
    key: str = ""
    out_of: int | None = None
    spread: Interval | None = None
    remark: str = ""
    marks: str = ""
    is_bold: bool = False
    digits: int | None = None


Cell = Value | Marked


class Shown(NamedTuple):
    """A cell as text."""

    text: str
    spread: str = ""
    remark: str = ""
    marks: str = ""
    is_bold: bool = False


@dataclass(frozen=True)
class Table:
    """Rows of figures under a header. The title, if any, and the note make its caption.

    Attributes:
        digits: How many a number is shown to, unless its column's header is among `formats`.
        labels: How many cells at the start of each row name it. With several, rows that share all
            but the last form a block.
        bold: What a bold cell is, such as "the best of its block".
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 4
    labels: int = 1
    formats: Mapping[str, str] = field(default_factory=dict)
    bold: str = "the best"

    def blocks(self) -> list[list[list[Shown]]]:
        """The rows as text, block by block."""
        specs = [self.formats.get(name) for name in self.header]
        rows = ([*map(self._shown, row, specs)] for row in self.rows)
        return [[*block] for _, block in groupby(rows, lambda row: row[: self.labels - 1])]

    def legend(self, bold: str = "Bold") -> str:
        """The note, and what bold means. A format that lacks bold names its own sign for it."""
        cells = (cell for row in self.rows for cell in row)
        has_bold = any(isinstance(cell, Marked) and cell.is_bold for cell in cells)
        return f"{self.note} {bold} marks {self.bold}.".lstrip() if has_bold else self.note

    def figures(self) -> Iterator[tuple[Value, str, Value]]:
        """Each known figure at full precision, after the names of its row and column."""
        for row in self.rows:
            names = [c.value if isinstance(c, Marked) else c for c in row[: self.labels]]
            label = names[0] if self.labels == 1 else ", ".join(filter(None, map(figure, names)))
            for column, cell in zip(self.header[self.labels :], row[self.labels :], strict=True):
                yield from ((label, *each) for each in _parts(column, cell))

    def _shown(self, cell: Cell, spec: str | None) -> Shown:
        if not isinstance(cell, Marked):
            return Shown(figure(cell, self.digits, spec))
        digits, (low, high) = cell.digits or self.digits, cell.spread or (0, 0)
        text = figure(cell.value, digits, spec, _LARGEST_IN_A_PAPER)
        is_wide = high - low > (abs(low) + abs(high)) / 10  # so that two digits say enough
        spread = figure(cell.spread or "", 2 if is_wide else digits, spec, _LARGEST_IN_A_PAPER)
        text = f"({cell.key}) {text}" if cell.key else text
        text += "" if cell.out_of is None else f"/{cell.out_of:,}"
        remark = cell.remark and f"({printable(cell.remark)})"
        return Shown(text, spread, remark, printable(cell.marks), cell.is_bold)


def figure(cell: Value, digits: int = 4, spec: str | None = None, largest: float = 1e15) -> str:
    """Counts in full, other numbers to these digits, and a dash for what is not known."""
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Interval):
        return f"[{', '.join(figure(end, digits, spec, largest) for end in cell)}]"
    if cell is None or math.isnan(cell):
        return "–"
    if math.isinf(cell):
        return "∞" if cell > 0 else "−∞"
    if spec is not None:
        text = format(cell, spec)
        return text if re.search("[1-9]", text) else text.removeprefix("-")
    if isinstance(cell, int) or 10 ** (digits - 1) <= abs(cell) < largest:
        return f"{round(cell):,}"
    return f"{cell:.{digits}g}"


def bound_headings(confidence: float) -> tuple[str, str]:
    """The headers of an interval's two columns."""
    return f"{100 * confidence:g}% low", f"{100 * confidence:g}% high"


def _parts(name: str, cell: Cell) -> Iterator[tuple[str, Value]]:
    if isinstance(cell, Marked):
        yield from _parts(name, cell.value)
        for part in "out_of", "spread", "remark", "marks":
            yield from _parts(f"{name} {part.replace('_', ' ')}", getattr(cell, part))
    elif isinstance(cell, Interval):
        yield from zip((f"{name} low", f"{name} high"), cell, strict=True)
    elif cell not in (None, ""):
        yield name, cell
