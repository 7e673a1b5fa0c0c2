"""How people write a number, a truth value, or nothing, in one cell."""

import math
import re
import unicodedata

from stopgen._runs.record import Outcome

Value = str | float | int | bool | None

BLANKS = frozenset(
    {"", "-", "--", "–", "—", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "none", "null", "never"}
    | {"unsolved", "not solved", "not found", "failed", "dnf"}
)
TRUTHS = {"true": 1.0, "false": 0.0}

# With the words that spreadsheets write in German, French, Spanish, Italian and Portuguese.
_YES = "true t yes y solved success successful succeeded found ✓ ✔ wahr ja vrai oui verdadero sí si"
_NO = "false f no n unsolved fail failed failure unsuccessful ✗ ✘ falsch nein faux non falso não"
_FLAGS = {
    **dict.fromkeys([*_YES.split(), "vero", "verdadeiro", "sim"], True),
    **dict.fromkeys([*_NO.split(), "not_solved", "not_found", "timeout"], False),
    **{outcome.value: outcome is Outcome.SOLVED for outcome in Outcome},
}

EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1.234 and 1,234 each have two readings
_EITHER_WAY = re.compile(EITHER_WAY)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([., '\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d*))?")
COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def number(value: Value, decimal: str = ".") -> float | None:
    """NaN for a blank, and None for anything else that is no number.

    `decimal` settles only the forms that have two readings.
    """
    if value is None:
        return math.nan
    if isinstance(value, bool):
        return None
    text = unicodedata.normalize("NFKC", COLOURS.sub("", str(value))).strip().replace("−", "-")
    if text.lower() in BLANKS:
        return math.nan
    if "_" in text:  # float() would take 1_2 for 12
        return None
    is_decimal = not isinstance(value, str) or (decimal in text and _EITHER_WAY.fullmatch(text))
    if not is_decimal and (grouped := _GROUPED.fullmatch(text)):
        text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def word(value: Value) -> str:
    return re.sub(r"[\s-]+", "_", (label(value) or "").lower())


def flag(value: Value) -> bool | None:
    """None for what is neither yes nor no."""
    if (known := _FLAGS.get(word(value))) is not None:
        return known
    return {0.0: False, 1.0: True}.get(math.nan if (n := number(value)) is None else n)


def label(value: Value) -> str | None:
    """A cell as text, or None if it is empty."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", COLOURS.sub("", value)).strip() or None
    if isinstance(value, float):
        return None if math.isnan(value) else str(plain_number(value))
    return None if value is None else str(value)


def plain_number(value: float) -> float | int:
    """12 for 12.0."""
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value
