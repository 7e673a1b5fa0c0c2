"""DEAP's logbooks: the objects, known without importing DEAP, and their printed text."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from stopgen._errors import InputError
from stopgen._readers import names
from stopgen._readers.options import Options
from stopgen._readers.records import table_of_records
from stopgen._readers.table import Note, Row, Table, distinct, table_of
from stopgen._readers.text_file import TextFile

_STATISTICS = frozenset({"nevals", "evals", "avg", "mean", "std", "min", "max"})
_CELL = re.compile(r"\[[^\[\]]*\]|\((?:[^()]|\([^()]*\))*\)|\S+")
# What logging, srun or a progress bar leaves at the start of a line.
_BEFORE_HEADER = re.compile(r"^[^\t]{0,200}[\d:.\]][^\t]{0,200}?(?<![A-Za-z_])(?=gen *\t)")
_BEFORE_ROW = re.compile(r"(.*\D)(\d{1,20})")
_VALUE = re.compile(r"[-+\d\[(]|nan|inf")
_NUMPY_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")


def is_logbook(source: object) -> bool:
    return isinstance(source, list) and hasattr(source, "chapters")


def read_logbook(logbook: Any, origin: str) -> Table:
    table = table_of_records(origin, enumerate(_entries(logbook, origin)))
    table.unit, table.is_log = "entry", True
    return table


def _entries(logbook: Any, origin: str) -> list[dict[str, Any]]:
    entries = [dict(entry) for entry in logbook]
    for title, chapter in logbook.chapters.items():
        if len(chapter) not in (0, len(entries)):
            raise InputError(
                f"{origin} has {len(entries)} entries, but its chapter {title!r} has "
                f"{len(chapter)}: record every chapter in every generation"
            )
        for entry, own, part in zip(entries, logbook, _entries(chapter, origin), strict=False):
            entry[title] = {name: value for name, value in part.items() if name not in own}
    return entries


def is_printed_logbook(head: list[str], options: Options) -> bool:
    for line in map(_without_prefix, head):
        if _is_header(line):
            return not any(
                names.role_of(word, options) in ("run", "solved") for word in line.split()
            )
    return False


def read_printed_logbook(file: TextFile) -> Table:
    written = file.head()
    head = [*map(_without_prefix, written)]
    index = next(index for index, line in enumerate(head) if _is_header(line))
    text = _Text(file, head[index], is_stamped=head[index] != written[index])
    titles = distinct(_titles(head[: index + 1], text.spans))
    rows = text.rows(titles.index("gen") if "gen" in titles else text.words.index("gen"))
    if text.has_vectors(head[index + 1 :]):
        table = table_of_records(file.origin, ((line, _entry(titles, row)) for line, row in rows))
    else:
        table = table_of(file.origin, titles, rows)
    table.columns = {
        name: cells for name, cells in table.columns.items() if not _is_copy(name, titles)
    }
    table.header_line, table.is_log, table.has_six_digits = index + 1, True, True
    table.notes += text.notes
    return table


def _without_prefix(header: str) -> str:
    return _BEFORE_HEADER.sub("", header) if "gen" in header else header


def _is_header(line: str) -> bool:
    words = line.split()
    return (
        "gen" in words
        and not _STATISTICS.isdisjoint(words)
        and not re.search(r"[,;|:=]|(?<!\S)\d+(?!\S)", line)
    )


class _Text:
    """The rows of a printed logbook, among whatever else the program printed."""

    def __init__(self, file: TextFile, header: str, is_stamped: bool) -> None:
        self._is_stamped = is_stamped
        self._file, self._has_tabs = file, "\t" in header.strip()
        self.words = self._split(header)
        wide, self.spans, end = header.expandtabs(), [], 0
        for word in self.words:
            start = wide.index(word, end)
            self.spans.append((word, start))
            end = start + len(word)
        self.notes: list[Note] = []

    def has_vectors(self, lines: list[str]) -> bool:
        return any(cell[:1] in ("[", "(") for line in lines for cell in self._split(line))

    def rows(self, generation: int) -> Iterator[Row]:
        broken, width, previous = None, len(self.words), ""
        runs: Counter[int] = Counter()
        fingerprint, last = 0, -1
        for number, line in enumerate(self._file.lines(), 1):
            cells = self._split(line)
            if len(cells) == width and not cells[0].isdigit() and generation == 0 and "\t" in line:
                cells[0] = self._generation_after_prefix(number, cells, last)
            if len(cells) <= generation or not cells[generation].isdigit():
                line = _without_prefix(line)
                if _is_header(line) and self._split(line) != self.words:
                    raise self._error(
                        number, "the columns change: put each logbook in its own file"
                    )
                continue
            if not self._could_be_row(line, cells):
                continue
            if broken:
                raise self._error(broken, f"the row does not have the header's {width} columns")
            if len(cells) != width:
                broken = number
                continue
            if (last := int(cells[generation])) == 0 and previous:
                runs[fingerprint] += 1
                fingerprint = 0
            if not line.endswith("\n") and len(line) < len(previous) - 1:
                self._note(number, "The last row is shorter than the others, and may be cut off.")
            fingerprint, previous = hash((fingerprint, *cells)), line
            yield number, cells
        runs[fingerprint] += 1
        if broken:
            self._note(broken, "The last row is cut off, and is left out.")
        if max(runs.values()) > 1:
            self._note(1, "Two runs in the file are the same. If one was printed twice, remove it.")

    def _generation_after_prefix(self, line: int, cells: list[str], last: int) -> str:
        """The first cell as it is, unless it is other output with a row's generation after it."""
        match = _BEFORE_ROW.fullmatch(cells[0])
        if match is None or not all(map(_VALUE.match, cells[1:])):
            return cells[0]
        prefix, digits = match.groups()
        is_apart, is_words = prefix.endswith(" "), prefix.replace(" ", "").isalpha()
        if is_apart and self._is_stamped and not is_words:
            return digits
        if int(digits) == last + 1 and not (is_apart and is_words):  # "Run 7" is something else
            return digits
        if not is_apart and not is_words:
            if digits == "0":
                return digits
            if digits.endswith(str(last + 1)):
                raise self._error(
                    line, "other output runs into the row's generation: remove that output"
                )
        return cells[0]

    def _could_be_row(self, line: str, cells: list[str]) -> bool:
        if self._has_tabs and "\t" in line:
            return True
        if len(cells) == len(self.words):
            return sum(cell.isalpha() for cell in cells) <= len(cells) / 2
        return not self._has_tabs and not any(cell.isalpha() for cell in cells)

    def _split(self, line: str) -> list[str]:
        if self._has_tabs and "\t" in line:
            return [cell.strip() for cell in line.split("\t")]
        return _CELL.findall(line)

    def _error(self, line: int, text: str) -> InputError:
        return InputError(f"{self._file.origin}, line {line}: {text}")

    def _note(self, line: int, text: str) -> None:
        self.notes.append(Note(f"{self._file.origin}, line {line}", text))


def _titles(lines: list[str], spans: list[tuple[str, int]]) -> list[str]:
    """Each column's name after its chapters', which stand over rules of dashes above the header."""
    titles = [word for word, _ in spans]
    above = [line.expandtabs() for line in lines[:-1] if line.strip()]
    while len(above) > 1 and re.fullmatch(r"\s*-[-\s]*", rules := above.pop()):
        captions = above.pop()
        for rule in re.finditer("-+", rules):
            caption = captions[rule.start() : rule.end()]
            if caption.strip().center(len(rule[0])).rstrip() != caption.rstrip():
                continue  # a title that the program underlined
            for index, (_, start) in enumerate(spans):
                if caption.strip() and rule.start() <= start < rule.end():
                    titles[index] = f"{caption.strip()}.{titles[index]}"
    return titles


def _is_copy(name: str, titles: list[str]) -> bool:
    """DEAP repeats the logbook's own columns in every chapter."""
    return "." in name and name.rpartition(".")[2] in titles


def _entry(titles: list[str], cells: Any) -> dict[str, Any]:
    return {
        title: _NUMPY_SCALAR.sub(r"\1", cell)[1:-1].replace(",", " ").split()
        if cell[:1] in ("[", "(")
        else cell
        for title, cell in zip(titles, cells, strict=True)
    }
