"""Any text as ASCII that pdflatex sets without a package, and about how wide it comes out."""

import unicodedata

from stopgen._text import printable

_SMALL_GREEK = (
    r"\alpha \beta \gamma \delta \varepsilon \zeta \eta \theta \iota \kappa \lambda \mu \nu \xi o "
    r"\pi \rho \varsigma \sigma \tau \upsilon \varphi \chi \psi \omega"
)
_CAPITAL_GREEK = (
    r"A B \Gamma \Delta E Z H \Theta I K \Lambda M N \Xi O \Pi P - \Sigma T \Upsilon \Phi X \Psi "
    r"\Omega"
)
_MATH = {
    **{chr(code): name for code, name in enumerate(_SMALL_GREEK.split(), 0x3B1)},
    **{chr(code): name for code, name in enumerate(_CAPITAL_GREEK.split(), 0x391)},
    **{chr(code): f"_{digit}" for digit, code in enumerate(range(0x2080, 0x208A))},
    **{character: f"^{digit}" for digit, character in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    **{"<": "<", ">": ">", "|": "|", "−": "-", "⁻": "^-", "⁺": "^+", "°": r"^\circ"},
    **{"±": r"\pm", "×": r"\times", "÷": r"\div", "·": r"\cdot", "√": r"\surd", "∞": r"\infty"},
    **{"≤": r"\le", "≥": r"\ge", "≠": r"\ne", "≈": r"\approx", "∈": r"\in", "∑": r"\Sigma"},
    **{"→": r"\to", "←": r"\gets", "↑": r"\uparrow", "↓": r"\downarrow", "†": r"\dagger"},
}
_TEXT = {
    **{character: f"\\{character}" for character in "&%#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # or a row's end would take them
    **{character: f"${name}$" for character, name in _MATH.items()},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{
        "$": r"\char36{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        "–": "{--}",
        "—": "{---}",
        "…": r"\dots{}",
    },
    **{"\u2018": "{`}", "\u2019": "{'}", "“": "{``}", "”": "{''}", "\u2044": "/"},
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}", "ø": r"\o{}"},
    **{"Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}", "\u0131": r"\i{}", "§": r"$\S$"},
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
        "`'^~=u.\"rHvdc",
        strict=True,
    )
)

# Upper bounds in ems, from Computer Modern at 10 points.
_EMS = {
    **dict.fromkeys("ilj.,:;!'[]|", 0.31),
    **dict.fromkeys(" ftrsI()-", 0.4),
    **dict.fromkeys("0123456789acegoz/*$–_", 0.5),
    **dict.fromkeys("bdhknpquvxy", 0.56),
    **dict.fromkeys("MW—…ÆŒ→←∞", 1.17),
}
_USUAL_EMS = 0.84

# A longer word may break anywhere.
_LONGEST_WORD = 16


def escaped(text: str) -> str:
    """The text for LaTeX. A character that its fonts lack is spelled out, as in <U+4E2D>."""
    words = []
    for word in _settable(text).split(" "):
        # Two hyphens or quotes in a row would be joined, as in --horizon.
        letters = [
            _letter(character) + "{}" * (character == after and character in "-'")
            for character, after in zip(word, f"{word} "[1:], strict=True)
        ]
        words.append((r"\hskip0pt{}" if len(word) > _LONGEST_WORD else "").join(letters))
    return " ".join(words)


def ems(text: str) -> float:
    """At most how wide the text is on one line."""
    return sum(_EMS.get(character, _USUAL_EMS) for character in _settable(text))


def unbreakable_ems(text: str) -> float:
    """The width of its widest part that must stay on one line."""
    words = _settable(text).split(" ")
    return max(ems(word) if len(word) <= _LONGEST_WORD else 4.0 for word in words)


def _settable(text: str) -> str:
    return "".join(map(_stand_in, unicodedata.normalize("NFC", printable(text))))


def _stand_in(character: str) -> str:
    """The character itself, a look-alike such as μ for the micro sign, or its code."""
    for candidate in character, unicodedata.normalize("NFKC", character):
        if all(map(_letter, candidate)):
            return candidate
    return f"<U+{ord(character):04X}>"


def _letter(character: str) -> str:
    """Empty if there is no way to set it."""
    if character in _TEXT or character.isascii():
        return _TEXT.get(character, character)
    base, *marks = list(unicodedata.normalize("NFD", character))
    if not (base.isascii() and base.isalpha() and marks and set(marks) <= _ACCENTS.keys()):
        return ""
    for mark in marks:
        base = f"\\{_ACCENTS[mark]}{{{base}}}"
    return base
