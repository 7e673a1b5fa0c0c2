"""Text in an exported table, marked with an apostrophe where it would be read as something else."""

import re

from stopgen._readers import spelling

# Control characters, and what would pass for an escape in a workbook's XML.
_AWKWARD = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff\ud800-\udfff]|(?<=x[0-9A-Fa-f]{4})_"
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def quote(text: str, *, formulas: bool = False, numbers: bool = False) -> str:
    """Mark text if need be, given whether its cell could be run as a formula or hold a number."""
    is_plain = (
        spelling.label(text) == text
        and not text.startswith(("'", "#", "`"))
        and not re.search(_AWKWARD, text)
        and not (formulas and text.startswith(_FORMULA_STARTS))
        and not (numbers and (spelling.number(text) is not None or text.lower() in spelling.TRUTHS))
    )
    if is_plain:
        return text
    return "'" + re.sub(rf"\\|\s\Z|{_AWKWARD}", lambda match: f"\\u{ord(match[0]):04x}", text)


def unquote(value: spelling.Value) -> str | None:
    if isinstance(value, str) and value.startswith("'"):
        return re.sub(r"\\u([0-9a-f]{4})", lambda match: chr(int(match[1], 16)), value[1:])
    return spelling.label(value)
