"""Tables as LaTeX floats that fit the page of an `article`, with any text as plain ASCII.

The layout is worked out here, so that the source needs no package and stays easy to edit. A wide
table gets smaller type, then wrapped text, and at last is continued with its other columns.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stopgen._text import printable

_WIDTH, _HEIGHT = 324.0, 440.0  # in points: less than the page, so that 12-point type fits too
_MOST_WAITING_FLOATS = 16  # LaTeX gives up when too many wait for a page
_WRAPPED_EMS = 9.0  # text is wrapped no narrower, if it is that long
_NUMBER = re.compile(r"-?\d[\d,]*(\.\d+)?(e[-+]\d+)?")
_Grid = Sequence[Sequence[str]]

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


class _Size(NamedTuple):
    """A size of type, with its em, its line and the padding of a cell in points."""

    command: str
    em: float
    line: float
    padding: int


_NORMAL, _NOTES = _Size("", 10, 12, 6), _Size(r"\footnotesize", 8.5, 9.5, 3)
_SIZES = _NORMAL, _Size(r"\small", 9.25, 11, 4), _NOTES, _Size(r"\scriptsize", 8, 8, 2)


def joined(title: str, floats: Sequence[str]) -> str:
    lines = [f"% {printable(title)}"]
    for number, text in enumerate(floats):
        lines += [r"\clearpage"] * (number > 0 and number % _MOST_WAITING_FLOATS == 0) + [text]
    return "\n".join(lines) + "\n"


def floats(title: str, caption: str, grid: _Grid, labels: int, notes: Sequence[str]) -> list[str]:
    """One table, in as many floats as it takes, with the notes under its end.

    Args:
        title: Heads the floats after the first, which has the `caption`.
        grid: The header and the rows. Each begins with so many `labels`.
    """
    pages = _Pages(title, caption)
    for part in _parts(grid, labels):
        pages.add_rows(_Layout(part, labels))
    for note in notes:
        pages.add_note(note)
    return ["\n".join([*lines, r"\end{table}"]) for lines in pages.floats]


class _Layout:
    """The largest type in which the columns fit, and each one's width in ems."""

    def __init__(self, grid: _Grid, labels: int) -> None:
        self.grid, self.labels = grid, labels
        columns = [*zip(*grid, strict=True)]
        self._natural = [max(map(_cell_ems, column)) for column in columns]
        least = [_least_ems(column) for column in columns]
        choices = [(size, self._natural) for size in _SIZES[:3]]
        choices += [(size, least) for size in _SIZES[2:]]
        for self.size, widths in choices:
            room = (_WIDTH - 2 * self.size.padding * len(columns)) / self.size.em
            if sum(widths) <= room:
                break
        self.fits = sum(widths) <= room
        wanted = [natural - width for natural, width in zip(self._natural, widths, strict=True)]
        granted = min((room - sum(widths)) / (sum(wanted) or 1), 1) if self.fits else 0
        squeeze = min(room / (sum(widths) or 1), 1)
        self.widths = [w * squeeze + more * granted for w, more in zip(widths, wanted, strict=True)]

    def opening(self) -> list[str]:
        size = self.size
        kinds = "".join(
            f"p{{{width:.1f}em}}" if self._wraps(column) else "l" if column < self.labels else "r"
            for column, width in enumerate(self.widths)
        )
        smaller = [rf"{size.command}\setlength{{\tabcolsep}}{{{size.padding}pt}}%"]
        header = [rf"\begin{{tabular}}{{{kinds}}}", r"\hline", self.line(self.grid[0]), r"\hline"]
        return smaller * (size != _NORMAL) + header

    def line(self, row: Sequence[str]) -> str:
        cells = [
            (r"\raggedright " if column < self.labels else r"\raggedleft ") * self._wraps(column)
            + (_cell(cell) if column >= self.labels else escaped(cell))
            for column, cell in enumerate(row)
        ]
        # In a wrapped cell, \\ only ends a line.
        return " & ".join(cells) + (r" \tabularnewline" if self._wraps(len(row) - 1) else r" \\")

    def height(self, row: Sequence[str]) -> float:
        return 1.15 * self.size.line * max(map(_lines, row, self.widths))

    def _wraps(self, column: int) -> bool:
        return self.widths[column] < self._natural[column] - 1e-9


class _Pages:
    """Fills floats from the top, and begins another where one would outgrow the page."""

    def __init__(self, title: str, caption: str) -> None:
        self._title, self.floats = title, list[list[str]]()
        self._begin(caption)

    def add_rows(self, layout: _Layout) -> None:
        header, *rows = layout.grid
        shared, block = layout.labels - 1, None
        self._open(layout, rows[0] if rows else header)
        for row in rows:
            if layout.height(row) > self._room and block is not None:
                self._close()
                self._open(layout, row)
                block = None
            if row[:shared] == block:
                row = [""] * shared + [*row[shared:]]
            else:
                self._add([r"\hline"] * (block is not None), 0.4)
                block = row[:shared]
            self._add([layout.line(row)], layout.height(row))
        self._close()

    def add_note(self, note: str) -> None:
        self._make_room(height := 3 + _NOTES.line * _lines(note, _WIDTH / _NOTES.em))
        self._add([rf"\par\smallskip{{\footnotesize\raggedright {escaped(note)}\par}}"], height)

    def _open(self, layout: _Layout, first_row: Sequence[str]) -> None:
        height = layout.height(layout.grid[0]) + 8
        self._make_room(height + layout.height(first_row))
        self._add([r"\par\smallskip{%", *layout.opening()], height)

    def _close(self) -> None:
        self._add([r"\hline", r"\end{tabular}}"], 0)

    def _make_room(self, height: float) -> None:
        if height > self._room:
            self._begin(f"{self._title}, continued.")

    def _begin(self, caption: str) -> None:
        self.floats.append(
            [r"\begin{table}[!htbp]\centering\sloppy\renewcommand{\arraystretch}{1.15}"]
        )
        self._room = _HEIGHT
        height = 10 + _NORMAL.line * _lines(f"Table 100: {caption}", _WIDTH / _NORMAL.em)
        self._add([rf"\caption{{{escaped(caption)}}}"], height)

    def _add(self, lines: list[str], height: float) -> None:
        self.floats[-1] += lines
        self._room -= height


def _parts(grid: _Grid, labels: int) -> Iterator[_Grid]:
    """The columns in groups that fit side by side. Each group repeats the labels."""
    start, count = labels, len(grid[0])
    while True:
        for end in range(count, min(start, count - 1), -1):
            part = [[*row[:labels], *row[start:end]] for row in grid]
            if _Layout(part, labels).fits:
                break
        yield part
        if (start := end) == count:
            return


def _cell(text: str) -> str:
    """Numbers get a real minus sign, and a power of ten in place of an e."""
    if not _NUMBER.fullmatch(text):
        return escaped(text)
    digits, _, power = text.replace("-", "$-$", text[0] == "-").partition("e")
    return digits + (rf"${{\times}}10^{{{int(power)}}}$" if power else "")


def _cell_ems(text: str) -> float:
    is_number = _NUMBER.fullmatch(text) is not None
    return _ems(text) + is_number * (0.4 * text.startswith("-") + 1.5 * ("e" in text))


def _least_ems(column: Sequence[str]) -> float:
    """A header may wrap at any space, and other text once it is long. Numbers never do."""
    header, *cells = column
    widths = (
        _cell_ems(cell)
        if _NUMBER.fullmatch(cell)
        else max(_unbreakable_ems(cell), min(_ems(cell), _WRAPPED_EMS))
        for cell in cells
    )
    return max([_unbreakable_ems(header), *widths])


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


def _ems(text: str) -> float:
    """At most how wide the text is on one line."""
    return sum(_EMS.get(character, _USUAL_EMS) for character in _settable(text))


def _unbreakable_ems(text: str) -> float:
    """The width of its widest part that must stay on one line."""
    words = _settable(text).split(" ")
    return max(_ems(word) if len(word) <= _LONGEST_WORD else 4.0 for word in words)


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
