"""What analyses return, and its tables in each format. Users' text stays text in all of them."""

import csv
import html
import io
import re
import textwrap
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from stopgen._analysis import latex
from stopgen._analysis.tables import Shown, Table, Value
from stopgen._text import plain_data, printable

if TYPE_CHECKING:
    import pandas

CSV_HEADER = "source,table,row,column,value\n"


class Result(ABC):
    """What every analysis returns: typed fields, which also print and export as tables."""

    warnings: tuple[str, ...]

    @abstractmethod
    def _title(self) -> str: ...

    @abstractmethod
    def _tables(self) -> Iterator[Table]: ...

    def _all_tables(self) -> Iterator[Table]:
        """With any details that are not printed. The CSV has these, and each needs a title."""
        return self._tables()

    def _opening(self) -> str:
        """Plain words that come before the tables."""
        return ""

    def to_dict(self) -> dict[str, Any]:
        """Returns the fields as plain data, ready for JSON."""
        result: dict[str, Any] = plain_data(self)
        return result

    def __str__(self) -> str:
        parts = [printable(self._title()), *filter(None, [_wrapped(self._opening(), "")])]
        parts += map(table_text, self._tables())
        return "\n\n".join(parts + [_wrapped(f"Warning: {text}", "") for text in self.warnings])

    def to_markdown(self) -> str:
        """Returns the tables and the warnings as Markdown."""
        parts = [f"## {_markdown(self._title())}", _markdown(self._opening())]
        parts += map(_table_markdown, self._tables())
        parts += [f"**Warning:** {_markdown(text)}" for text in self.warnings]
        return "\n\n".join(filter(None, parts)) + "\n"

    def to_latex(self) -> str:
        """Returns floats that need no package, and fit a paper of one column or two.

        The warnings are notes under the first. A table that outgrows a page is continued.
        """
        notes = [f"Warning: {text}" for text in self.warnings]
        return latex.document(self._title(), self._tables(), notes)

    def to_csv(self) -> str:
        """Returns one row a figure, at full precision, so that several results' files join up."""
        text = io.StringIO()
        writer, source = csv.writer(text, lineterminator="\n"), self._title()
        for table in self._all_tables():
            writer.writerows(map(_inert, (source, table.title, *row)) for row in table.figures())
            if table.note:
                writer.writerow(map(_inert, (source, table.title, "", "Note", table.note)))
        writer.writerows(map(_inert, (source, "Warnings", "", "", each)) for each in self.warnings)
        return CSV_HEADER + text.getvalue()

    def to_dataframe(self) -> "pandas.DataFrame":
        """Returns the figures of `to_csv` as a pandas DataFrame, with the warnings in `attrs`."""
        source = self._title()
        rows = [
            (source, table.title, *row) for table in self._all_tables() for row in table.figures()
        ]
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


def once_each(warnings: Sequence[tuple[str, Iterable[str]]], of_all: str = "") -> Iterator[str]:
    """The warnings of several set-ups, each once, after the names of those that it is about."""
    about = defaultdict(list)
    for name, texts in warnings:
        for text in texts:
            about[text].append(name)
    for text, names in about.items():
        yield (of_all if len(names) == len(warnings) else f"{'; '.join(names)}: ") + text


def table_text(table: Table) -> str:
    """For a terminal. A star stands for bold, and marks are in brackets."""
    columns = []
    for place, (heading, *cells) in enumerate(zip(table.header, *_rows(table), strict=True)):
        align = str.ljust if place < table.labels else str.rjust
        texts = [*map(_aside, cells)]
        room = max(map(len, texts), default=0)
        width = max([len(printable(heading)) - room, *(len(cell.text) for cell in cells)])
        lines = (align(c.text, width) + t.ljust(room) for c, t in zip(cells, texts, strict=True))
        columns.append([align(printable(heading), width).ljust(width + room), *lines])
    lines = ("  ".join(["", *row]).rstrip() for row in zip(*columns, strict=True))
    return "\n".join([printable(table.title), *lines, _wrapped(table.legend("*"), "  ")]).strip(
        "\n"
    )


def _aside(cell: Shown) -> str:
    """What follows the figure."""
    parts = [cell.spread, cell.marks and f"({cell.marks})", cell.remark]
    return " ".join(["*" if cell.is_bold else " ", *filter(None, parts)]).rstrip()


def _table_markdown(table: Table) -> str:
    rule = ["---"] * table.labels + ["---:"] * (len(table.header) - table.labels)
    rows = ([_tagged(cell, _markdown, "**{}**") for cell in row] for row in _rows(table))
    lines = (f"| {' | '.join(row)} |" for row in ([*map(_markdown, table.header)], rule, *rows))
    title = table.title and f"### {_markdown(table.title)}"
    parts = title, "\n".join(lines), _markdown(table.legend())
    return "\n\n".join(filter(None, parts))


def table_html(table: Table) -> str:
    """With a `tbody` for each block. Each figure names its column, for a narrow screen."""

    def line(row: Sequence[Shown]) -> str:
        cells = [_tagged(cell, _html, "<b>{}</b>") for cell in row]
        labels = "".join(f'<th scope="row">{cell}</th>' for cell in cells[: table.labels])
        named = [*zip(map(_html, table.header), cells, strict=True)][table.labels :]
        figures = "".join(f'<td data-label="{name}">{cell}</td>' for name, cell in named)
        return f"<tr>{labels}{figures}</tr>"

    head = "".join(f'<th scope="col">{_html(name)}</th>' for name in table.header)
    body = "".join(f"<tbody>{''.join(map(line, block))}</tbody>" for block in table.blocks())
    note = table.legend() and f"<p><small>{_html(table.legend())}</small></p>"
    caption = table.title and f"<caption>{_html(table.title)}</caption>"
    return f"<table>{caption}<thead><tr>{head}</tr></thead>{body}</table>{note}"


def _rows(table: Table) -> Iterator[list[Shown]]:
    """Only the first of a block names it."""
    shared = table.labels - 1
    for first, *others in table.blocks():
        yield first
        yield from ([Shown("")] * shared + row[shared:] for row in others)


def _tagged(cell: Shown, escaped: Callable[[str], str], bold: str) -> str:
    text = bold.format(escaped(cell.text)) if cell.is_bold else escaped(cell.text)
    text += cell.marks and f"<sup>{escaped(cell.marks)}</sup>"
    return " ".join([text, *map(escaped, filter(None, [cell.spread, cell.remark]))])


def _wrapped(text: str, indent: str) -> str:
    return textwrap.fill(
        printable(text), 80, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", printable(text))


def _html(text: str) -> str:
    return html.escape(printable(text))


def _inert(cell: Value) -> Value:
    """Keep a spreadsheet from taking text for a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" * cell.lstrip().startswith(tuple("=+-@")) + printable(cell)
