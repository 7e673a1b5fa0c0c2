"""Results as tables, in text, Markdown, LaTeX, CSV and HTML. Users' text stays text in each."""

import csv
import html
import io
import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stopgen._text import plain_data, printable

Cell = str | int | float | None

CSV_HEADER = "source,table,row,column,value\n"

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "]": "{]}", "*": "{*}", "²": "$^2$"},
    **{"μ": r"$\mu$", "σ": r"$\sigma$", "ε": r"$\varepsilon$", "χ": r"$\chi$", "Δ": r"$\Delta$"},
    **{"−": "$-$", "±": r"$\pm$", "∞": r"$\infty$", "–": "--"},
}


@dataclass(frozen=True)
class Table:
    """The first cell of each row is its label. Numbers are shown to so many `digits`."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    digits: int = 4

    def grid(self) -> list[list[str]]:
        return [[figure(cell, self.digits) for cell in row] for row in (self.header, *self.rows)]


class Result(ABC):
    """What every analysis returns: typed fields, which also print and export as tables."""

    warnings: tuple[str, ...]

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _tables(self) -> Iterator[Table]: ...

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain data, ready for JSON."""
        result: dict[str, Any] = plain_data(self)
        return result

    def __str__(self) -> str:
        parts = [printable(self._title())]
        for table in self._tables():
            note = [_wrapped(table.note, "  ")] if table.note else []
            parts.append("\n".join([printable(table.title), *_aligned(table.grid()), *note]))
        return "\n\n".join(parts + [_wrapped(f"Warning: {text}", "") for text in self.warnings])

    def to_markdown(self) -> str:
        parts = [f"## {_markdown(self._title())}"]
        for table in self._tables():
            header, *rows = ([_markdown(cell) for cell in row] for row in table.grid())
            rule = ["---"] + ["---:"] * (len(header) - 1)
            lines = (f"| {' | '.join(row)} |" for row in (header, rule, *rows))
            parts += [f"### {_markdown(table.title)}", "\n".join(lines), _markdown(table.note)]
        parts += [f"**Warning:** {_markdown(text)}" for text in self.warnings]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_latex(self) -> str:
        """One `table` environment each. They need no package."""
        lines = [f"% {printable(self._title())}"]
        lines += [rf"\par\textbf{{Warning:}} {_latex(text)}\par" for text in self.warnings]
        for table in self._tables():
            header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in table.grid())
            lines += [
                r"\begin{table}\centering",
                rf"\caption{{{_latex(f'{table.title} ({self._title()}). {table.note}'.strip())}}}",
                rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}",
                *(r"\hline", header, r"\hline", *rows, r"\hline"),
                r"\end{tabular}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def to_csv(self) -> str:
        """One row a figure, at full precision, so that the files of several results join up."""
        text = io.StringIO()
        writer, source = csv.writer(text, lineterminator="\n"), self._title()
        for table in self._tables():
            for label, *cells in table.rows:
                for column, cell in zip(table.header[1:], cells, strict=True):
                    if cell not in (None, ""):
                        writer.writerow(map(_inert, (source, table.title, label, column, cell)))
            if table.note:
                writer.writerow(map(_inert, (source, table.title, "", "Note", table.note)))
        writer.writerows(map(_inert, (source, "Warnings", "", "", each)) for each in self.warnings)
        return CSV_HEADER + text.getvalue()

    def _repr_html_(self) -> str:
        warnings = "".join(f"<p><b>Warning:</b> {_html(text)}</p>" for text in self.warnings)
        return (
            f"<h3>{_html(self._title())}</h3>{''.join(map(table_html, self._tables()))}{warnings}"
        )


def table_html(table: Table) -> str:
    header, *rows = ([_html(cell) for cell in row] for row in table.grid())
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    body = "".join(
        f'<tr><th scope="row">{label}</th>{"".join(f"<td>{cell}</td>" for cell in cells)}</tr>'
        for label, *cells in rows
    )
    note = f"<p><small>{_html(table.note)}</small></p>" if table.note else ""
    caption = f"<caption>{_html(table.title)}</caption>"
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{note}"


def figure(cell: Cell, digits: int = 4) -> str:
    """Counts in full, other numbers to these digits, and a dash for what is not known."""
    if isinstance(cell, str):
        return printable(cell)
    if cell is None or math.isnan(cell):
        return "–"
    if math.isinf(cell):
        return "∞" if cell > 0 else "−∞"
    if isinstance(cell, int) or 10 ** (digits - 1) <= abs(cell) < 1e15:
        return f"{round(cell):,}"
    return f"{cell:.{digits}g}"


def level(confidence: float) -> tuple[str, str]:
    """The headers of an interval's two columns."""
    return f"{100 * confidence:g}% low", f"{100 * confidence:g}% high"


def _aligned(grid: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    for label, *cells in grid:
        padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        yield "  ".join(["", label.ljust(widths[0]), *padded]).rstrip()


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(printable(text), 80, initial_indent=indent, subsequent_indent=indent)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in printable(text))


def _html(text: str) -> str:
    return html.escape(printable(text))


def _inert(cell: Cell) -> Cell:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip().startswith(tuple("=+-@")) + printable(cell)
