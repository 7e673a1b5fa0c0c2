"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from stopgen._readers import limits
from stopgen._readers.table import Record, Table, table_of_records
from stopgen._readers.text_file import TextFile

NAME = "JSON"

_REMARKS = ("//", "#", "```")


def recognises(file: TextFile) -> bool:
    return re.match(r'\s*(\[\s*)?\{\s*["}]', _without_remarks(file.head[:50])) is not None


def read(file: TextFile) -> Table:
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
    lines = enumerate((line.strip().removesuffix(",") for line in file.lines()), 1)
    items: Iterable[tuple[int, Any]]
    if _without_remarks(file.head).lstrip().startswith("["):
        items = enumerate(document(file), 1)
        file.origin.unit = "record"
    else:
        items = ((n, _parsed(file, s, n)) for n, s in lines if s and not s.startswith(_REMARKS))
    for number, item in items:
        if not isinstance(item, dict):
            example = '{"solved": true, "generation": 12}'
            raise file.origin.error(f"each row must be an object, such as {example}", number)
        yield number, item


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
