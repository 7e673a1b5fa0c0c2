"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from stopgen._readers import limits, names
from stopgen._readers.table import RawTable, Record, table_of_records
from stopgen._readers.text_file import NO_ROW, TextFile

_OBJECT = re.compile(r'[^{"]*\{ *"[^"]+" *:')  # perhaps after a time stamp
_REMARKS = ("//", "#", "```")


def is_json(file: TextFile) -> bool:
    """By its start, or among other output by objects that have a generation."""
    if re.match(r'\s*(\[\s*\{\s*|\{ *)["}]', _without_remarks(file.head[:50])):
        return True
    objects = [line for line in file.head if _OBJECT.match(line) and line.rstrip().endswith("}")]
    keys = (re.findall(r'"(\w+)":', line) for line in objects)
    return sum(bool(names.candidates(each, "generation")) for each in keys) > 1


def read_json(file: TextFile) -> RawTable:
    try:
        table = table_of_records(file.origin, _objects(file), separator=",")
    except RecursionError:
        raise file.origin.error("this is nested too deeply to be a table") from None
    table.header_line = int(table.lines[0])
    return table


def document(file: TextFile) -> Any:
    """The whole file as one value."""
    limits.check(file.origin.name, file.size, limits.MAX_JSON_DOCUMENT, "bytes in one JSON value")
    return _parsed(file, _without_remarks(file.lines()), line=1)


def _objects(file: TextFile) -> Iterator[Record]:
    if re.match(r"\s*\[\s*\{", _without_remarks(file.head)):
        items, file.origin.line_noun = document(file), "record"
        for number, item in enumerate(items, 1):
            if not isinstance(item, dict):
                example = '{"solved": true, "generation": 12}'
                raise file.origin.error(f"each row must be an object, such as {example}", number)
            yield number, item
        return
    for number, line in enumerate((line.strip().removesuffix(",") for line in file.lines()), 1):
        if not line or line.startswith(_REMARKS):
            continue
        if line.startswith("{") or _OBJECT.match(line):
            yield number, _parsed(file, line[line.index("{") :], number)
        else:
            file.origin.note(NO_ROW, number)


def _without_remarks(lines: Iterable[str]) -> str:
    return "".join("\n" if line.lstrip().startswith(_REMARKS) else line for line in lines)


def _parsed(file: TextFile, text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON ({error.msg}): correct or remove it"
        raise file.origin.error(problem, line + error.lineno - 1) from None
    except (ValueError, RecursionError):
        raise file.origin.error("a value is too long or too deep", line) from None
