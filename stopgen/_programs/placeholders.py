"""Fills {seed} and its like into a command, and leaves all other braces alone."""

import re
from collections.abc import Iterable, Mapping

# As in str.format, perhaps with a format: {seed:03d}. ${seed} belongs to a shell.
_PLACEHOLDER = re.compile(r"(?<!\$)\{([^{}:]+)(?::([^{}]*))?\}")


def names_in(templates: Iterable[str]) -> set[str]:
    return {match[1] for template in templates for match in _PLACEHOLDER.finditer(template)}


def filled(template: str, values: Mapping[str, object]) -> str:
    def value_of(match: re.Match[str]) -> str:
        if match[1] not in values:
            return match[0]
        try:
            return format(values[match[1]], match[2] or "")
        except (TypeError, ValueError) as error:
            raise ValueError(f"{match[0]} cannot show {values[match[1]]!r}: {error}") from None

    return _PLACEHOLDER.sub(value_of, template)
