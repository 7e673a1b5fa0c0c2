"""The formats of text files. Each fits `Format`, and is listed in `FORMATS`."""

from typing import Protocol

from stopgen._readers.formats import (
    coco,
    deap_logbook,
    delimited,
    ecj_long,
    ecj_short,
    ioh,
    json_lines,
    patterned,
)
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile


class Format(Protocol):
    NAME: str  # completes "the file is ..."

    def recognises(self, file: TextFile) -> bool:
        """Whether `file.head` is in this format."""

    def read(self, file: TextFile) -> Table:
        """The file's cells, with what the format itself says about their meaning."""


# The first that recognises a file reads it.
FORMATS: tuple[Format, ...] = (
    ioh,
    coco,
    ecj_long,
    ecj_short,
    *patterned.FORMATS,
    deap_logbook,
    json_lines,
    delimited,
)


def format_of(file: TextFile) -> Format:
    if patterns := file.origin.options.pattern:
        return patterned.of_user(patterns)
    return next(known for known in FORMATS if known.recognises(file))
