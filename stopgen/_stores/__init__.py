"""Where campaigns are kept."""

import os
import re
from pathlib import Path

from stopgen._stores.base import Store
from stopgen._stores.folder import FolderStore
from stopgen._stores.postgres import PostgresStore
from stopgen._stores.sqlite import SQLiteStore

Location = str | os.PathLike[str]

_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
_CONNECTION = re.compile(
    r"""(?!\./) (?:
        .* \w\w:/                                        # a scheme, wherever it stands
      | (?:.*[\s?&;])? (?:password|dbname) \s* =         # a connection in words
      | (?![a-z]:[\\/]) [^/]* (?://[^/]*)? : .* @       # user:password@, but not a Windows drive
    )""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


def resolve(location: Location) -> str:
    """A form of the location that means the same from any working directory."""
    if not isinstance(location, str | os.PathLike):
        raise TypeError(
            f"store must be a path or a PostgreSQL URL, got a {type(location).__name__}"
        )
    text = os.fspath(location)
    if is_server(text):
        return text
    if is_mistyped_url(text):  # not repeated, as it may hold a password
        kind = f" {url[1]!r}" if (url := _URL.match(text)) else ""
        raise ValueError(
            f"unknown kind of store{kind}: give a path ending in .db, a folder, or PostgreSQL's "
            "connection as a URL that starts with postgresql://. If it is a path, start it with ./"
        )
    if text in ("", ":memory:"):
        raise ValueError(f"{text!r} is no path: give one, or None to stay in memory")
    return str(Path(text).expanduser().resolve())


def is_server(location: str) -> bool:
    return location.startswith(("postgresql://", "postgres://"))


def is_mistyped_url(location: str) -> bool:
    """Whether a location that is no server's looks more like a connection than like a path."""
    return bool(_CONNECTION.match(location)) and not os.path.lexists(location)


def is_store(location: str) -> bool:
    """Whether the location is a store, as opposed to a table or a folder of logs."""
    return is_server(location) or SQLiteStore.suits(location) or FolderStore.exists(location)


def open_store(location: str, campaign: str, read_only: bool = False) -> Store:
    """The store for a resolved location. Nothing is touched until it is used."""
    if is_server(location):
        return PostgresStore(location, campaign, read_only)
    if SQLiteStore.suits(location):
        return SQLiteStore(location, campaign, read_only)
    return FolderStore(location, campaign, read_only)
