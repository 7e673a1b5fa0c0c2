"""The formats of text files. Each is one module that fits `Format`, and is listed in `FORMATS`."""

from typing import Protocol

from stopgen._readers.formats import deap_logbook, delimited, ecj_long, ecj_short, ioh, json_lines
from stopgen._readers.table import Table
from stopgen._readers.text_file import TextFile


class Format(Protocol):
    NAME: str  # completes "the file is ..."

    def recognises(self, file: TextFile) -> bool:
        """Whether `file.head` is in this format."""

    def read(self, file: TextFile) -> Table:
        """The file's cells, with what the format itself says about their meaning."""


# The first that recognises a file reads it.
FORMATS: tuple[Format, ...] = (ioh, json_lines, ecj_long, ecj_short, deap_logbook, delimited)
