"""Keeps passwords out of what stopgen shows: those of URLs, connections and commands."""

import re

HIDDEN = "***"

# A connection's other parameters. An & before anything else is taken to be part of the password.
_PARAMETER = (
    r"(?:host|hostaddr|port|dbname|user|passfile|password|options|service|replication|keepalives"
    r"|krbsrvname|(?:ssl|gss|require)\w*|\w+_\w+)="
)

# In each pattern, group 1 leads up to a password, and group 2 is that.
_IN_A_LOCATION = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        rf"(password\s*=)((?:(?!&{_PARAMETER}).)*)",
        r"(://[^:/]*:)(.*)(?=@)",
        r"^(?!.*://|[a-z]:[\\/])([^:]*:)(.*)(?=@)",  # the scheme is mistyped, or missing
        r"^(?!.*@)([^:/]*://[^:/?\[]*:)(?!\d*(?:[,/?]|$))([^/]*)",  # the @ is missing
    )
]

# Among other words, a password ends at a space. The bounds keep the search of a long text quick.
_IN_A_TEXT = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"([?&]\w{{0,9}}password=)((?:(?!&{_PARAMETER})\S)+)",
        r"(--password[= ]|\b(?:host|dbname|user)=\S{1,100} password=)('[^']{0,300}'|\S+)",
        r"((?::/|//)[^\s:/@]{0,100}:)(\S{1,300})(?=@)",
    )
]


def passwords_in(location: str) -> list[str]:
    """What may be a password in one URL or argument, however that is mistyped."""
    return [match[2] for pattern in _IN_A_LOCATION for match in pattern.finditer(location)]


def safe_location(location: str) -> str:
    """One URL or argument, fit to show. Rescue files are kept under this form of a store's URL.

    >>> safe_location("postgresql://me:open sesame@db/runs")
    'postgresql://me:***@db/runs'
    """
    return _hidden(location, _IN_A_LOCATION)


def without_passwords(text: str) -> str:
    """Any text, such as an error's message, fit to show.

    >>> without_passwords("cannot open mysql://me:sesame@db/data as me@db")
    'cannot open mysql://me:***@db/data as me@db'
    """
    return _hidden(text, _IN_A_TEXT) if "@" in text or "password" in text.lower() else text


def _hidden(text: str, patterns: list[re.Pattern[str]]) -> str:
    for pattern in patterns:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
