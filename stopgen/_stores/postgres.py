"""A store on a PostgreSQL server, for machines that share no disk."""

import re
import socket
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from stopgen._errors import StoreError
from stopgen._passwords import HIDDEN, passwords_in, safe_location
from stopgen._stores.base import FIRST_FORMAT, NumberedStore

if TYPE_CHECKING:
    import psycopg

# So that a server that has gone silent cannot hang a run. The URL may override them.
_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "3",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}
ANSWER_SECONDS = 20.0

_SCHEMA = f"""
    SELECT pg_advisory_xact_lock(hashtext('stopgen'));
    CREATE TABLE IF NOT EXISTS stopgen_format (version integer NOT NULL);
    INSERT INTO stopgen_format SELECT {FIRST_FORMAT} WHERE NOT EXISTS (TABLE stopgen_format);
    CREATE TABLE IF NOT EXISTS stopgen_entries (
        position bigint GENERATED ALWAYS AS IDENTITY,
        campaign text NOT NULL,
        entry text NOT NULL,
        PRIMARY KEY (campaign, position)
    )
"""

# The lock makes a campaign's positions visible in order, or a reader could pass one for good.
_APPEND = """
    WITH turn AS MATERIALIZED (
        SELECT pg_advisory_xact_lock(hashtext('stopgen'), hashtext(%(name)s))
    )
    INSERT INTO stopgen_entries (campaign, entry)
    SELECT %(name)s, entry FROM turn, unnest(%(entries)s::text[]) AS entry
"""
_RAISE_FORMAT = "UPDATE stopgen_format SET version = %(version)s WHERE version < %(version)s"
_READ = """
    SELECT position, entry FROM stopgen_entries
    WHERE campaign = %(name)s AND position >= %(first)s ORDER BY position LIMIT %(page)s
"""
_JOINED = """
    SELECT max(position), string_agg(entry, '' ORDER BY position) FROM (
        SELECT position, entry FROM stopgen_entries
        WHERE campaign = %(name)s AND position > %(after)s AND position < %(before)s
        ORDER BY position LIMIT %(page)s
    ) AS page
"""
# Hops from name to name along the index, where DISTINCT would read all of it.
_NAMES = """
    WITH RECURSIVE names (name) AS (
        SELECT min(campaign) FROM stopgen_entries
        UNION ALL
        SELECT (SELECT min(campaign) FROM stopgen_entries WHERE campaign > name)
        FROM names WHERE name IS NOT NULL
    )
    SELECT name FROM names WHERE name IS NOT NULL
"""

_LACKS_RIGHTS = ("42501", "3F000")  # no privilege, and no schema that the user may use
_RIGHTS = (
    "To make its tables the user needs `GRANT USAGE, CREATE ON SCHEMA public TO <user>`, which "
    "PostgreSQL 15 and later do not give by default. Where another user made them, it needs "
    "`GRANT SELECT, INSERT, UPDATE ON stopgen_entries, stopgen_format TO <user>`"
)

_QUOTED_QUERY = re.compile(r"\nLINE \d+:.*\n *\^")
_NEEDS_ENCODING = re.compile(r"[@/?&\s]|%(?![0-9A-Fa-f]{2})")


class PostgresStore(NumberedStore):
    def __init__(self, location: str, campaign: str, read_only: bool) -> None:
        super().__init__(safe_location(location), campaign, read_only)
        self._url = location
        self._connection: psycopg.Connection[Any] | None = None

    def append(self, entries: Sequence[str], durable: bool) -> None:
        self._execute(_APPEND, name=self.campaign, entries=list(entries))

    def raise_format(self, version: int) -> None:
        self._execute(_RAISE_FORMAT, version=version)

    def campaigns(self) -> list[str]:
        return sorted(name for (name,) in self._execute(_NAMES))

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def _rows_from(self, position: int, most: int) -> list[tuple[int, str]]:
        return self._execute(_READ, name=self.campaign, first=position, page=most)

    def _joined(self, after: int, before: int, most: int) -> tuple[int | None, bytes]:
        (page,) = self._execute(_JOINED, name=self.campaign, after=after, before=before, page=most)
        return page[0], (page[1] or "").encode()

    def _execute(self, query: str, **values: object) -> list[Any]:
        try:
            import psycopg
        except ImportError:
            raise StoreError(
                'PostgreSQL needs psycopg: install stopgen with the extra "postgres"'
            ) from None
        while True:
            was_open = self._connection is not None
            try:
                return self._ask(self._connection or self._connect(), query, values)
            except (psycopg.Error, ValueError) as error:
                dropped = self._connection is not None and self._connection.closed
                self.close()
                cause = self._scrubbed(error)
                if getattr(error, "sqlstate", None) in _LACKS_RIGHTS:
                    cause += f". {_RIGHTS}"
            except BaseException:
                self.close()
                raise
            if not (was_open and dropped):  # an idle connection that was dropped gets one new try
                raise StoreError(f"cannot use {self.location}: {cause}")

    def _ask(
        self, server: "psycopg.Connection[Any]", query: str, values: dict[str, object] | None = None
    ) -> list[Any]:
        """A stalled server keeps its connection alive and its own time limits unenforced."""
        # Once this copy is closed, a timer that Ctrl-C has left behind can reach no other socket.
        with socket.fromfd(server.fileno(), socket.AF_INET, socket.SOCK_STREAM) as line:
            timer = threading.Timer(ANSWER_SECONDS / (1 if self.patient else 10), _hang_up, [line])
            timer.daemon = True
            try:
                with suppress(RuntimeError):  # no thread can start while Python exits
                    timer.start()
                cursor = server.execute(query, values)
                return cursor.fetchall() if cursor.description else []
            finally:
                timer.cancel()
                if timer.is_alive():
                    timer.join()

    def _connect(self) -> "psycopg.Connection[Any]":
        import psycopg.conninfo

        given = psycopg.conninfo.conninfo_to_dict(self._url)
        options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "utf8"}
        # Nothing is prepared, as a pooler may hand each statement to another session.
        self._connection = server = psycopg.connect(
            autocommit=True, prepare_threshold=None, **options
        )
        if self._ask(server, "SELECT to_regclass('stopgen_format')")[0][0] is None:
            if self.read_only:
                raise StoreError(f"{self.location} holds no stopgen campaign")
            self._ask(server, _SCHEMA)
        self._check_version(self._ask(server, "SELECT max(version) FROM stopgen_format")[0][0])
        return server

    def _scrubbed(self, error: Exception) -> str:
        """The driver quotes the parts of a URL that it cannot parse, a password's included."""
        message = " ".join(_QUOTED_QUERY.sub("", str(error)).split())
        for password in filter(None, passwords_in(self._url)):
            if _NEEDS_ENCODING.search(password):  # the driver may quote any piece of it
                return "the connection failed; percent-encode the password's special characters"
            message = message.replace(password, HIDDEN).replace(unquote(password), HIDDEN)
        return message


def _hang_up(line: socket.socket) -> None:
    with suppress(OSError):
        line.shutdown(socket.SHUT_RDWR)
