"""A DEAP logbook: the object, or as it is printed among the program's other output."""

import re
from collections.abc import Iterator
from typing import Any

from stopgen._readers import names
from stopgen._readers.table import Origin, RawTable, distinct, table_of_records, table_of_rows
from stopgen._readers.text_file import TextFile, TextRow

_STATISTICS = frozenset({"nevals", "evals", "avg", "mean", "std", "min", "max"})
_CELL = re.compile(r"\[[^\[\]]*\]|\((?:[^()]|\([^()]*\))*\)|\S+")
# What logging, srun or a progress bar leaves at the start of a line.
_BEFORE_HEADER = re.compile(r"^[^\t]{0,200}[\d:.\]][^\t]{0,200}?(?<![A-Za-z_])(?=gen *\t)")
_BEFORE_ROW = re.compile(r"(.*\D)(\d{1,20})")
_VALUE = re.compile(r"[-+\d\[(]|nan|inf")


def is_logbook(source: object) -> bool:
    return isinstance(source, list) and hasattr(source, "chapters")


def read_logbook(logbook: Any, origin: Origin) -> RawTable:
    origin.line_noun = "entry"
    return table_of_records(origin, enumerate(_entries(logbook, origin)), rows="generations")


def _entries(logbook: Any, origin: Origin) -> list[dict[str, Any]]:
    entries = [dict(entry) for entry in logbook]
    for title, chapter in logbook.chapters.items():
        if len(chapter) not in (0, len(entries)):
            problem = f"the chapter {title!r} has {len(chapter)} of the {len(entries)} entries"
            raise origin.error(f"{problem}: record every chapter in every generation")
        for entry, own, part in zip(entries, logbook, _entries(chapter, origin), strict=False):
            entry[title] = {name: value for name, value in part.items() if name not in own}
    return entries


def is_printed(file: TextFile) -> bool:
    header = next(filter(None, map(_header_in, file.head)), "")
    roles = {names.role_of(word, file.options) for word in header.split()}
    return bool(header) and roles.isdisjoint({"run", "solved"})


def read_printed(file: TextFile) -> RawTable:
    log = _PrintedLogbook(file)
    titles = distinct(log.titles())
    rows = log.rows(titles.index("gen") if "gen" in titles else log.words.index("gen"))
    rows = file.complete_rows(rows, len(titles))
    facts: Any = {"header_line": log.header_line, "rows": "generations", "digits": 6}
    table = table_of_rows(file.origin, titles, rows, **facts)
    for name in list(table.columns):
        if "." in name and name.rpartition(".")[2] in titles:
            del table.columns[name]  # DEAP repeats the logbook's own columns in every chapter
    return table


def _header_in(line: str) -> str:
    """A logbook's header, less any other output before it. Empty if the line holds none."""
    words = (line := _BEFORE_HEADER.sub("", line) if "gen" in line else "").split()
    is_header = "gen" in words and not _STATISTICS.isdisjoint(words)
    return line if is_header and not re.search(r"[,;|:=]|(?<!\S)\d+(?!\S)", line) else ""


class _PrintedLogbook:
    """Tells a logbook's rows from other output, by the first header in the file."""

    def __init__(self, file: TextFile) -> None:
        index = next(index for index, line in enumerate(file.head) if _header_in(line))
        self._file, self._header = file, _header_in(file.head[index])
        self._is_stamped = self._header != file.head[index]
        self._has_tabs = "\t" in self._header.strip()
        self.header_line, self.words = index + 1, self.split(self._header)

    def split(self, line: str) -> list[str]:
        if self._has_tabs and "\t" in line:
            return [cell.strip() for cell in line.split("\t")]
        return _CELL.findall(line)

    def titles(self) -> list[str]:
        """Each column's name after its chapters', which stand above it over rules of dashes."""
        titles, starts, end = list(self.words), [], 0
        for word in self.words:
            starts.append(self._header.expandtabs().index(word, end))
            end = starts[-1] + len(word)
        above = [s.expandtabs() for s in self._file.head[: self.header_line - 1] if s.strip()]
        while len(above) > 1 and re.fullmatch(r"\s*-[-\s]*", rules := above.pop()):
            captions = above.pop()
            for rule in re.finditer("-+", rules):
                caption = captions[rule.start() : rule.end()]
                if caption.strip().center(len(rule[0])).rstrip() != caption.rstrip():
                    continue  # a title that the program underlined
                for index, start in enumerate(starts):
                    if caption.strip() and rule.start() <= start < rule.end():
                        titles[index] = f"{caption.strip()}.{titles[index]}"
        return titles

    def rows(self, generation: int) -> Iterator[TextRow]:
        """The lines with a whole number in the column at position `generation`."""
        origin, width, last = self._file.origin, len(self.words), -1
        for number, line in enumerate(self._file.lines(), 1):
            cells = self.split(line)
            if len(cells) == width and not cells[0].isdigit() and generation == 0 and "\t" in line:
                cells[0] = self._generation_after_prefix(number, cells, last)
            if len(cells) <= generation or not cells[generation].isdecimal():
                if (header := _header_in(line)) and self.split(header) != self.words:
                    raise origin.error("the columns change: put each log in its own file", number)
            elif self._could_be_row(line, cells):
                last = int(cells[generation])
                yield number, cells

    def _generation_after_prefix(self, line: int, cells: list[str], last: int) -> str:
        """The first cell as it is, unless it is other output with a row's generation after it."""
        match = _BEFORE_ROW.fullmatch(cells[0])
        if match is None or not all(map(_VALUE.match, cells[1:])):
            return cells[0]
        prefix, digits = match.groups()
        is_apart, is_next = prefix.endswith(" "), int(digits) == last + 1
        if prefix.replace(" ", "").isalpha():  # "Run 7" is something else
            return digits if is_next and not is_apart else cells[0]
        if is_next or (self._is_stamped if is_apart else digits == "0"):
            return digits
        if not is_apart and digits.endswith(str(last + 1)):
            problem = "other output runs into the row's generation: remove that output"
            raise self._file.origin.error(problem, line)
        return cells[0]

    def _could_be_row(self, line: str, cells: list[str]) -> bool:
        if self._has_tabs and "\t" in line:
            return True
        words, fits = sum(cell.isalpha() for cell in cells), len(cells) == len(self.words)
        return words <= len(cells) / 2 if fits else not (self._has_tabs or words)
