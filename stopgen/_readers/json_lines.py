"""JSON Lines, and one JSON array of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

from stopgen._errors import InputError
from stopgen._readers import limits
from stopgen._readers.records import table_of_records
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile

_REMARKS = ("//", "#", "```")


def is_json(head: list[str]) -> bool:
    return re.match(r'(\[\s*)?\{\s*["}]', _start(head)) is not None


def read_json(file: TextFile) -> Table:
    is_array = _start(file.head()).startswith("[")
    try:
        table = table_of_records(file.origin, _array(file) if is_array else _lines(file))
    except RecursionError:
        raise InputError(f"{file.origin} is nested too deeply to be a table") from None
    table.unit, table.header_line = "record" if is_array else "line", int(table.lines[0])
    table.separator = ","
    return table


def parsed(origin: str, text: str, line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{origin}, line {line + error.lineno - 1}: this is not valid JSON ({error.msg}): "
            "correct or remove it"
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{origin}, line {line}: a value is too long or too deep") from None


def _start(head: list[str]) -> str:
    return "".join(line for line in head[:50] if not line.lstrip().startswith(_REMARKS)).lstrip()


def _lines(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(file.lines(), 1):
        if (text := line.strip().removesuffix(",")) and not text.startswith(_REMARKS):
            yield number, _object(file, "line", number, parsed(file.origin, text, number))


def _array(file: TextFile) -> Iterator[tuple[int, dict[str, Any]]]:
    limits.check(file.origin, file.size, limits.MAX_JSON_DOCUMENT, "bytes in one JSON array")
    text = "".join("\n" if line.lstrip().startswith(_REMARKS) else line for line in file.lines())
    for number, item in enumerate(parsed(file.origin, text), 1):
        yield number, _object(file, "record", number, item)


def _object(file: TextFile, unit: str, number: int, item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        raise InputError(
            f"{file.origin}, {unit} {number}: each row must be an object, such as "
            '{"solved": true, "generation": 12}'
        )
    return item
