"""Results as tables, in text, Markdown, LaTeX, CSV and HTML. Users' text stays text in each."""

import csv
import html
import io
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stopgen._analysis import latex
from stopgen._statistics.types import Interval
from stopgen._text import plain_data, printable

if TYPE_CHECKING:
    import pandas

Cell = str | int | float | Interval | None

CSV_HEADER = "source,table,row,column,value\n"


@dataclass(frozen=True)
class Table:
    """Rows of figures under a header.

    Attributes:
        digits: How many a number is shown to, unless its column's header is among `formats`.
        labels: How many cells at the start of each row name it. With several, rows that share all
            but the last form a block.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 4
    labels: int = 1
    formats: Mapping[str, str] = field(default_factory=dict)

    def grid(self) -> list[list[str]]:
        """The header and the rows as text."""
        specs = [self.formats.get(name) for name in self.header]
        return [
            [figure(cell, self.digits, spec) for cell, spec in zip(row, specs, strict=True)]
            for row in (self.header, *self.rows)
        ]

    def figures(self) -> Iterator[tuple[Cell, str, Cell]]:
        """Each known figure at full precision, after the names of its row and column."""
        for row in self.rows:
            label = row[0] if self.labels == 1 else ", ".join(map(figure, row[: self.labels]))
            for column, cell in zip(self.header[self.labels :], row[self.labels :], strict=True):
                if isinstance(cell, Interval):
                    yield label, f"{column} low", cell.low
                    yield label, f"{column} high", cell.high
                elif cell not in (None, ""):
                    yield label, column, cell


class Result(ABC):
    """What every analysis returns: typed fields, which also print and export as tables."""

    warnings: tuple[str, ...]

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _tables(self) -> Iterator[Table]: ...

    def _opening(self) -> str:
        """Plain words that come before the tables."""
        return ""

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as plain data, ready for JSON."""
        result: dict[str, Any] = plain_data(self)
        return result

    def __str__(self) -> str:
        parts = [printable(self._title()), *filter(None, [_wrapped(self._opening(), "")])]
        for table in self._tables():
            note = [_wrapped(table.note, "  ")] if table.note else []
            parts.append("\n".join([printable(table.title), *_aligned(table), *note]))
        return "\n\n".join(parts + [_wrapped(f"Warning: {text}", "") for text in self.warnings])

    def to_markdown(self) -> str:
        """Returns the tables and the warnings as Markdown."""
        parts = [f"## {_markdown(self._title())}", _markdown(self._opening())]
        for table in self._tables():
            header, *rows = ([_markdown(cell) for cell in row] for row in table.grid())
            rule = ["---"] * table.labels + ["---:"] * (len(header) - table.labels)
            lines = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
            parts += [f"### {_markdown(table.title)}", "\n".join(lines), _markdown(table.note)]
        parts += [f"**Warning:** {_markdown(text)}" for text in self.warnings]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_latex(self) -> str:
        """Returns `table` environments that fit the page of an `article`, and need no package.

        The warnings are notes under the first. A table that is too long or wide is continued.
        """
        floats, notes = [], [f"Warning: {text}" for text in self.warnings]
        for table in self._tables():
            caption = f"{table.title} ({self._title()}). {table.note}".strip()
            floats += latex.floats(table.title, caption, table.grid(), table.labels, notes)
            notes = []
        return latex.joined(self._title(), floats or latex.floats("", "", [[""]], 1, notes))

    def to_csv(self) -> str:
        """Returns one row a figure, at full precision, so that several results' files join up."""
        text = io.StringIO()
        writer, source = csv.writer(text, lineterminator="\n"), self._title()
        for table in self._tables():
            writer.writerows(map(_inert, (source, table.title, *row)) for row in table.figures())
            if table.note:
                writer.writerow(map(_inert, (source, table.title, "", "Note", table.note)))
        writer.writerows(map(_inert, (source, "Warnings", "", "", each)) for each in self.warnings)
        return CSV_HEADER + text.getvalue()

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns the figures of `to_csv` as a pandas DataFrame, with the warnings in `attrs`."""
        source = self._title()
        rows = [(source, table.title, *row) for table in self._tables() for row in table.figures()]
        return data_frame(rows, CSV_HEADER.strip().split(","), self.warnings)

    def _repr_html_(self) -> str:
        warnings = "".join(f"<p><b>Warning:</b> {_html(text)}</p>" for text in self.warnings)
        opening = self._opening() and f"<p>{_html(self._opening())}</p>"
        tables = "".join(map(table_html, self._tables()))
        return f"<h3>{_html(self._title())}</h3>{opening}{tables}{warnings}"


def data_frame(
    rows: Sequence[Sequence[object]], columns: Sequence[str], warnings: Sequence[str]
) -> "pandas.DataFrame":
    import pandas  # whoever wants a DataFrame has it

    frame = pandas.DataFrame(rows, columns=columns)
    frame.attrs["warnings"] = tuple(warnings)
    return frame


def table_html(table: Table) -> str:
    header, *rows = ([_html(cell) for cell in row] for row in table.grid())
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    body = "".join(
        "<tr>"
        + "".join(f'<th scope="row">{label}</th>' for label in row[: table.labels])
        + "".join(f"<td>{cell}</td>" for cell in row[table.labels :])
        + "</tr>"
        for row in rows
    )
    note = f"<p><small>{_html(table.note)}</small></p>" if table.note else ""
    caption = f"<caption>{_html(table.title)}</caption>"
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def figure(cell: Cell, digits: int = 4, spec: str | None = None) -> str:
    """Counts in full, other numbers to these digits, and a dash for what is not known."""
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Interval):
        return f"[{figure(cell.low, digits, spec)}, {figure(cell.high, digits, spec)}]"
    if cell is None or math.isnan(cell):
        return "–"
    if math.isinf(cell):
        return "∞" if cell > 0 else "−∞"
    if spec is not None:
        text = format(cell, spec)
        return text if re.search("[1-9]", text) else text.removeprefix("-")
    if isinstance(cell, int) or 10 ** (digits - 1) <= abs(cell) < 1e15:
        return f"{round(cell):,}"
    return f"{cell:.{digits}g}"


def bound_headings(confidence: float) -> tuple[str, str]:
    """The headers of an interval's two columns."""
    return f"{100 * confidence:g}% low", f"{100 * confidence:g}% high"


def once_each(warnings: Sequence[tuple[str, Iterable[str]]], of_all: str = "") -> Iterator[str]:
    """The warnings of several set-ups, each once, after the names of those that it is about."""
    about = defaultdict(list)
    for name, texts in warnings:
        for text in texts:
            about[text].append(name)
    for text, names in about.items():
        yield (of_all if len(names) == len(warnings) else f"{'; '.join(names)}: ") + text


def _aligned(table: Table) -> Iterator[str]:
    grid = table.grid()
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    for row in grid:
        padded = (
            cell.ljust(width) if column < table.labels else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        yield "  ".join(["", *padded]).rstrip()


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        printable(text), 80, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _html(text: str) -> str:
    return html.escape(printable(text))


def _inert(cell: Cell) -> Cell:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip().startswith(tuple("=+-@")) + printable(cell)
