"""How much input is read. Sizes are checked before anything is parsed."""

from stopgen._errors import InputError

MAX_ROWS = 20_000_000  # lines in a file, and rows in all sources together
MAX_COLUMNS = 2_000
MAX_CELLS = 400_000_000
MAX_LINE = 4 * 2**20
MAX_FILE = 4 * 2**30  # after decompression
MAX_FILES = 200_000
MAX_JSON_DOCUMENT = 256 * 2**20  # unlike JSON Lines, it is parsed in one piece
MAX_WORKBOOK = 512 * 2**20  # after decompression
MAX_WORKBOOK_RATIO = 200
MAX_SHEET_ROWS = 1_048_576


def check(origin: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{origin} has more than {limit:,} {unit}, which is the limit")


def check_shape(origin: str, rows: int, columns: int) -> None:
    check(origin, rows, MAX_ROWS, "rows")
    check(origin, columns, MAX_COLUMNS, "columns")
    check(origin, rows * columns, MAX_CELLS, "cells")
