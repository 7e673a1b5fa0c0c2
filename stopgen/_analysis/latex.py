"""Tables as LaTeX floats that fit a paper of one column or two, with any text as plain ASCII.

The layout is worked out here, so that the source needs no package and stays easy to edit. A wide
table gets smaller type, down to 8 points, then its quartiles on lines of their own, then wrapped
text, and at last is continued with its other columns.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from stopgen._analysis.tables import Shown, Table
from stopgen._text import printable

_WIDTH, _COLUMN, _HEIGHT = 340.0, 220.0, 540.0  # in points, of the smallest usual pages
_MOST_WAITING_FLOATS = 16  # LaTeX gives up when too many wait for a page
_WRAPPED_EMS = 9.0  # text is wrapped no narrower, if it is that long
_FIGURES = re.compile(r"(?:-?\d(?:e[-+])?|[][/,. ∞−–])+")

_SMALL_GREEK = (
    r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o "
    r"\pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega"
)
_CAPITAL_GREEK = (
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P - \Sigma T \Upsilon \Phi X \Psi "
    r"\Omega"
)
_MATH = {
    **{chr(code): name for code, name in enumerate(_SMALL_GREEK.split(), 0x3B1)},
    **{chr(code): name for code, name in enumerate(_CAPITAL_GREEK.split(), 0x391)},
    **{chr(code): f"_{digit}" for digit, code in enumerate(range(0x2080, 0x208A))},
    **{character: f"^{digit}" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{"<": "<", ">": ">", "|": "|", "−": "-", "⁻": "^-", "⁺": "^+", "°": r"^\circ"},
    **{"±": r"\pm", "×": r"\times", "÷": r"\div", "·": r"\cdot", "√": r"\surd", "∞": r"\infty"},
    **{"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "∈": r"\in", "∑": r"\Sigma"},
    **{"→": r"\to", "←": r"\gets", "↑": r"\uparrow", "↓": r"\downarrow", "†": r"\dagger"},
}
_TEXT = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or a row's end would take them
    **{character: f"${name}$" for character, name in _MATH.items()},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"$": r"\char36{}", '"': r"\texttt{\char34}", "`": r"\`{}"},
    **{"–": "{--}", "—": "{---}", "…": r"\dots{}"},
    **{"\u2018": "{`}", "\u2019": "{'}", "“": "{``}", "”": "{''}", "\u2044": "/"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}"},
    **{"Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "\u0131": r"\i{}", "§": r"$\S$"},
}
_COMBINING_MARKS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327"
_ACCENTS = dict(zip(_COMBINING_MARKS, "`'^~=u.\"rHvdc", strict=True))

# Upper bounds in ems, from Computer Modern at 10 points.
_EMS = {
    **dict.fromkeys("ilj.,:;!'[]|", 0.31),
    **dict.fromkeys(" ftrsI()-", 0.4),
    **dict.fromkeys("0123456789acegoz/*$–_", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("MW—…ÆŒ→←∞", 1.17),
}
_USUAL_EMS = 0.84

# A longer word may break anywhere.
_LONGEST_WORD = 16

_RULE, _GAP = r"\noalign{\vskip2pt\hrule\vskip2pt}", 4.4  # a line, and its height in points
_CLOSING = [_RULE, r"\end{tabular}}"]


class _Size(NamedTuple):
    """A size of type, with its em, its line and the padding of a cell. All are in points."""

    points: int
    em: float
    line: float
    padding: int

    @property
    def command(self) -> str:
        return rf"\fontsize{{{self.points}}}{{{self.line}}}\selectfont"


_NORMAL, _SMALL = _Size(10, 10, 12.5, 6), _Size(9, 9.25, 11.5, 4)
_NOTES, _ASIDE = _Size(8, 8.5, 10, 3), _Size(7, 8, 8.5, 3)
_TIGHT = _NOTES._replace(padding=2)
_CAPTION = _Size(12, 10.4, 14.5, 0)  # at worst, as larger type comes with a wider page

# In the order of choice: the type, whether spreads go below their figures, and whether text wraps.
_STYLES = [
    *((size, False, False) for size in (_NORMAL, _SMALL, _NOTES)),
    *((size, True, False) for size in (_SMALL, _NOTES)),
    *((_TIGHT, is_stacked, True) for is_stacked in (False, True)),
]
_Row = Sequence[Shown]


def document(title: str, tables: Iterable[Table], notes: Sequence[str]) -> str:
    """A float for each table, or more if it outgrows a page. The notes go under the first."""
    floats: list[list[str]] = []
    for table in [*tables] or [Table("", [""], [])]:
        floats += _Pages(table, f"{table.title} ({title})" if table.title else title, notes).floats
        notes = []
    lines = [f"% {printable(title)}"]
    for number, each in enumerate(floats):
        lines += [r"\clearpage"] * (number > 0 and number % _MOST_WAITING_FLOATS == 0) + each
    return "\n".join(lines) + "\n"


class _Layout:
    """Some columns in one style, with each one's width in points. The first holds the labels."""

    def __init__(self, grid: Sequence[_Row], size: _Size, is_stacked: bool, wraps: bool) -> None:
        self.size, (self.header, *rows) = size, grid
        self.rows = [_stacked(row) if is_stacked else [row] for row in rows]
        columns = [*zip(self.header, *(line for row in self.rows for line in row), strict=True)]
        self._natural = [max(_width(cell, size) for cell in column) for column in columns]
        least = [_least_width(column, size) for column in columns] if wraps else self._natural
        room = _WIDTH - (padding := 2 * size.padding * len(columns))
        self.fits = sum(least) <= room
        wanted = [natural - width for natural, width in zip(self._natural, least, strict=True)]
        granted = min((room - sum(least)) / (sum(wanted) or 1), 1) if self.fits else 0
        squeeze = min(room / (sum(least) or 1), 1)
        self._widths = [w * squeeze + more * granted for w, more in zip(least, wanted, strict=True)]
        self.width = sum(self._widths) + padding
        spare = (_WIDTH - self.width) / (2 * len(columns)) * (self.width > _COLUMN)
        self._padding = min(size.padding + int(spare), _NORMAL.padding)
        self._sides = ["l" if any(any(c[1:]) for c in column) else "r" for column in columns]
        self._sides[0] = "l"

    def opening(self) -> list[str]:
        kinds = "".join(
            f"p{{{width:.0f}pt}}" if self._wraps(column) else self._sides[column]
            for column, width in enumerate(self._widths)
        )
        style = rf"\par\smallskip{{{self.size.command}\tabcolsep={self._padding}pt"
        style += rf"\def\aside{{{_ASIDE.command}}}%"
        return [style, rf"\begin{{tabular}}{{{kinds}}}", _RULE, self.line(self.header), _RULE]

    def line(self, row: _Row) -> str:
        ragged = {"l": r"\raggedright ", "r": r"\raggedleft "}
        cells = [
            ragged[self._sides[column]] * self._wraps(column)
            + (_source(cell) if column else _source(cell, escaped))
            for column, cell in enumerate(row)
        ]
        # In a wrapped cell, \\ only ends a line.
        return " & ".join(cells) + (r" \tabularnewline" if self._wraps(len(row) - 1) else r" \\")

    def heading(self, text: str) -> tuple[str, float]:
        """The line that names a block, and its height."""
        room = max(self.width - 2 * self.size.padding, _COLUMN - 2 * self.size.padding)
        lines = _lines(text, room / self.size.em / 1.1)
        kind = "l" if lines == 1 else f"p{{{room:.0f}pt}}"
        cell = rf"\multicolumn{{{len(self.header)}}}{{{kind}}}{{\itshape {escaped(text)}}} \\"
        return cell, lines * self.size.line

    def height(self, *rows: _Row) -> float:
        def lines(row: _Row) -> int:
            wrapped = (column for column in range(len(row)) if self._wraps(column))
            widths = ((row[column], self._widths[column] / self.size.em) for column in wrapped)
            return max((_lines(" ".join(cell[:4]).strip(), ems) for cell, ems in widths), default=1)

        return self.size.line * sum(map(lines, rows))

    def _wraps(self, column: int) -> bool:
        return self._widths[column] < self._natural[column] - 1e-9


class _Pages:
    """Fills floats from the top, and begins another where one would outgrow the page."""

    def __init__(self, table: Table, title: str, notes: Sequence[str]) -> None:
        shared, blocks = table.labels - 1, table.blocks()
        self._headings = [  # one for each row, and empty but for the first of a block
            _block_name(table.header, row[:shared]) * (place == 0)
            for block in blocks
            for place, row in enumerate(block)
        ]
        header = [Shown(printable(name)) for name in table.header]
        grid = [row[shared:] for block in ([header], *blocks) for row in block]
        caption = f"{title}. {table.legend()}".strip()
        self._title, self._width, self.floats = table.title or title, _WIDTH, list[list[str]]()
        room = _HEIGHT - self._height(caption, _CAPTION) - sum(map(self._height, notes))
        parts = [*self._parts(grid, room)]
        if len(parts) == 1 and parts[0].width <= _COLUMN and self._total(parts[0]) < _HEIGHT / 3:
            self._width = _COLUMN
        self._begin(caption)
        for layout in parts:
            if layout is not parts[0] and self._total(layout) <= room:  # then it stays whole
                self._make_room(self._total(layout))
            self._add_rows(layout)
        for note in notes:
            self._make_room(height := self._height(note))
            text = rf"{_NOTES.command}\raggedright {escaped(note)}"
            self._add([rf"\par\smallskip{{{text}\par}}"], height)

    def _parts(self, grid: Sequence[_Row], room: float) -> Iterator[_Layout]:
        """The columns in groups that fit side by side. All have one type, and the labels."""
        start, count = 1, len(grid[0])
        while True:
            for end in range(count, min(start, count - 1), -1):
                part = [[row[0], *row[start:end]] for row in grid]
                if (tightest := _Layout(part, _TIGHT, True, True)).fits:
                    break
            styles = [style for style in _STYLES if end - start == count - 1 or style[0] <= _NOTES]
            fitting = (layout for style in styles if (layout := _Layout(part, *style)).fits)
            yield min(fitting, key=lambda each: max(self._total(each), room), default=tightest)
            if (start := end) == count:
                return

    def _total(self, layout: _Layout) -> float:
        lines = layout.height(layout.header, *(line for row in layout.rows for line in row))
        headings = sum(layout.heading(text)[1] + _GAP for text in self._headings if text)
        return lines + headings + 4 * _GAP

    def _add_rows(self, layout: _Layout) -> None:
        block, is_open = "", False
        for name, row in zip(self._headings, layout.rows, strict=True):
            block = name or block
            heading, extra = layout.heading(block)
            height = layout.height(*row)
            if is_open and height + (extra + _GAP) * bool(name) > self._room:
                self._add(_CLOSING, 0)
                is_open = False
            if not is_open:
                top = layout.height(layout.header) + 4 * _GAP
                self._make_room(top + extra + height + _GAP)
                self._add(layout.opening(), top)
            if name or (block and not is_open):
                self._add([_RULE] * is_open + [heading], extra + _GAP)
            *upper, last = map(layout.line, row)
            self._add([*(f"{line}[-2pt]" for line in upper), last], height)  # near its spread
            is_open = True
        self._add(_CLOSING * is_open, 0)

    def _make_room(self, height: float) -> None:
        if height > self._room:
            self._begin(f"{self._title}, continued.")

    def _begin(self, caption: str) -> None:
        kind = "table" if self._width == _COLUMN else "table*"  # which spans two columns
        opening = rf"\begin{{{kind}}}[!htbp]\centering\sloppy"
        self.floats.append([opening, rf"\caption{{{escaped(caption)}}}", rf"\end{{{kind}}}"])
        self._room = _HEIGHT - self._height(f"Table 100: {caption}", _CAPTION)

    def _add(self, lines: list[str], height: float) -> None:
        self.floats[-1][-1:-1] = lines
        self._room -= height

    def _height(self, text: str, size: _Size = _NOTES) -> float:
        return _GAP + size.line * _lines(text, self._width / size.em)


def _block_name(header: Sequence[str], labels: _Row) -> str:
    """A word speaks for itself, and a number needs its factor."""
    pairs = [(name, cell.text) for name, cell in zip(header, labels, strict=False) if cell.text]
    return ", ".join(text if text[0].isalpha() else f"{name} = {text}" for name, text in pairs)


def _stacked(row: _Row) -> Sequence[_Row]:
    """The figures, and below them any spreads, and then any remarks."""
    asides = [Shown("", c.spread) for c in row], [Shown("", remark=c.remark) for c in row]
    figures = [cell._replace(spread="", remark="") for cell in row]
    return [figures, *(line for line in asides if any(map(any, line)))]


def _figures(text: str) -> str:
    return "".join(map(_letter, _brief(text))) if _FIGURES.fullmatch(text) else escaped(text)


def _brief(figures: str) -> str:
    """With a real minus sign. A power stays on the line, as marks are set above it."""
    return re.sub(r"e\+?(-?)0*", r"e\1", figures).replace("-", "−")


def _source(cell: Shown, typeset: Callable[[str], str] = _figures) -> str:
    text = rf"\textbf{{\boldmath {typeset(cell.text)}}}" if cell.is_bold else typeset(cell.text)
    text += cell.marks and rf"\textsuperscript{{{escaped(cell.marks)}}}"
    asides = (rf"{{\aside {_figures(each)}}}" for each in (cell.spread, cell.remark) if each)
    return " ".join(filter(None, [text, *asides]))


def _width(cell: Shown, size: _Size) -> float:
    """At most, in points."""

    def ems(text: str) -> float:
        return _ems(_brief(text) if _FIGURES.fullmatch(text) else text)

    asides = sum(ems(each) + 0.4 * bool(cell.text) for each in (cell.spread, cell.remark) if each)
    em = size.em * (1.16 if cell.is_bold else 1)
    return ems(cell.text) * em + (0.85 * _ems(cell.marks) + asides) * _ASIDE.em


def _least_width(column: Sequence[Shown], size: _Size) -> float:
    """A header may wrap at any space, and other text once it is long. Figures never do."""
    header, *cells = column
    widths = (
        _width(cell, size)
        if _FIGURES.fullmatch(cell.text) or any(cell[1:])
        else size.em * max(_unbreakable_ems(cell.text), min(_ems(cell.text), _WRAPPED_EMS))
        for cell in cells
    )
    return max([size.em * _unbreakable_ems(header.text), *widths])


def _lines(text: str, width: float) -> int:
    """At most how many lines the text takes, at this width in ems."""
    lines, used = 1, 0.0
    for word in map(_ems, text.split(" ")):
        if used and used + word > width + 1e-9:
            lines, used = lines + 1, 0.0
        extra = max(math.ceil(word / max(width, 1) - 1e-9) - 1, 0)
        lines, used = lines + extra, used + word - extra * width + _ems(" ")
    return lines


def escaped(text: str) -> str:
    """The text for LaTeX. A character that its fonts lack is spelled out, as in <U+4E2D>."""
    words = []
    for word in _settable(text).split(" "):
        # Two hyphens or quotes in a row would be joined, as in --horizon.
        letters = [
            _letter(character) + "{}" * (character == after and character in "-'")
            for character, after in zip(word, f"{word} "[1:], strict=True)
        ]
        words.append((r"\hskip0pt{}" if len(word) > _LONGEST_WORD else "").join(letters))
    return " ".join(words)


@lru_cache(maxsize=4096)
def _ems(text: str) -> float:
    """At most how wide the text is on one line."""
    return sum(_EMS.get(character, _USUAL_EMS) for character in _settable(text))


def _unbreakable_ems(text: str) -> float:
    """The width of its widest part that must stay on one line."""
    words = _settable(text).split(" ")
    return max(_ems(word) if len(word) <= _LONGEST_WORD else 4.0 for word in words)


@lru_cache(maxsize=4096)
def _settable(text: str) -> str:
    return "".join(map(_stand_in, unicodedata.normalize("NFC", printable(text))))


def _stand_in(character: str) -> str:
    """The character itself, a look-alike such as μ for the micro sign, or its code."""
    for candidate in character, unicodedata.normalize("NFKC", character):
        if all(map(_letter, candidate)):
            return candidate
    return f"<U+{ord(character):04X}>"


def _letter(character: str) -> str:
    """Empty if there is no way to set it."""
    if character in _TEXT or character.isascii():
        return _TEXT.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if not (base.isascii() and base.isalpha() and marks and set(marks) <= _ACCENTS.keys()):
        return ""
    for mark in marks:
        base = f"\\{_ACCENTS[mark]}{{{base}}}"
    return base
