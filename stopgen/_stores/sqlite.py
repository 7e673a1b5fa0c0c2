"""A store in one SQLite file, for the workers of one machine."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from stopgen._errors import StoreError
from stopgen._stores.base import FIRST_FORMAT, NumberedStore

BUSY_SECONDS = 15.0

_WITHOUT_LOCKS = f"mode=ro&vfs={'win32' if os.name == 'nt' else 'unix'}-none"

_SCHEMA = (
    "CREATE TABLE IF NOT EXISTS stopgen_format (version INTEGER NOT NULL)",
    f"INSERT INTO stopgen_format SELECT {FIRST_FORMAT}"
    " WHERE NOT EXISTS (SELECT 1 FROM stopgen_format)",
    "CREATE TABLE IF NOT EXISTS stopgen_entries"
    " (position INTEGER PRIMARY KEY, campaign TEXT NOT NULL, entry TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS stopgen_by_campaign ON stopgen_entries (campaign, position)",
)


class SQLiteStore(NumberedStore):
    def __init__(self, location: str, campaign: str, read_only: bool) -> None:
        super().__init__(location, campaign, read_only)
        self._connection: sqlite3.Connection | None = None
        self._files: tuple[int | None, ...] = ()  # as they were on connecting

    @staticmethod
    def suits(location: str) -> bool:
        return Path(location).suffix.lower() in (".db", ".sqlite", ".sqlite3")

    def append(self, entries: Sequence[str], durable: bool) -> None:
        with self._database() as database:
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            database.execute(f"PRAGMA busy_timeout = {1000 * self._wait:.0f}")
            database.execute("BEGIN IMMEDIATE")
            database.executemany(
                "INSERT INTO stopgen_entries (campaign, entry) VALUES (?, ?)",
                [(self.campaign, entry) for entry in entries],
            )
            database.execute("COMMIT")

    def raise_format(self, version: int) -> None:
        with self._database() as database:
            database.execute("UPDATE stopgen_format SET version = max(version, ?)", (version,))

    def campaigns(self) -> list[str]:
        # Hops from name to name along the index, where DISTINCT would read all of it.
        query = "SELECT min(campaign) FROM stopgen_entries WHERE campaign > ?"
        names = [""]
        with self._database() as database:
            while (name := database.execute(query, names[-1:]).fetchone()[0]) is not None:
                names.append(name)
        return names[1:]

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    @property
    def _wait(self) -> float:
        return BUSY_SECONDS if self.patient else BUSY_SECONDS / 100

    def _rows_from(self, position: int, most: int) -> list[tuple[int, str]]:
        with self._database() as database:
            return database.execute(
                "SELECT position, entry FROM stopgen_entries"
                " WHERE campaign = ? AND position >= ? ORDER BY position LIMIT ?",
                (self.campaign, position, most),
            ).fetchall()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            if self._connection is not None and not self.read_only:
                self._follow_the_files()
            yield self._connection or self._connect()
        except BaseException as error:
            self.close()  # rolls back whatever was begun
            if isinstance(error, sqlite3.Error | OSError):
                raise StoreError(f"cannot use {self.location}: {error}{self._advice()}") from error
            raise

    def _advice(self) -> str:
        if not os.access(self.location, os.F_OK) or _is_writable(Path(self.location)):
            return ""
        return (
            ". It or its folder is read-only: copy it, with any -wal file, to a folder where you "
            "can write"
            + ", or only read it, with read_runs() or the commands"
            * (not self.read_only)
        )

    def _follow_the_files(self) -> None:
        """SQLite would go on writing to a file that is gone, and say nothing.

        Copying the database from within this process drops the process's locks on it, and the
        next worker to leave then deletes the write-ahead log.
        """
        files = self._inodes()
        if files[0] != self._files[0]:
            self.rewind()
            raise OSError("it was deleted or replaced while in use")
        if files != self._files:
            self.close()

    def _inodes(self) -> tuple[int | None, ...]:
        return _inode(self.location), _inode(f"{self.location}-wal")

    def _connect(self) -> sqlite3.Connection:
        path = Path(self.location)
        if not self.read_only:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise StoreError(f"there is no store at {path}")
        options = _options_to_read(path) if self.read_only else "mode=rwc"
        self._connection = database = sqlite3.connect(
            f"{path.as_uri()}?{options}",
            uri=True,
            timeout=self._wait,
            isolation_level=None,
            check_same_thread=False,
        )
        if options == _WITHOUT_LOCKS:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")  # keeps the log's index in memory
        if not database.execute(
            "SELECT 1 FROM sqlite_master WHERE name = 'stopgen_format'"
        ).fetchall():
            if self.read_only:
                raise StoreError(
                    f"{path} holds no stopgen campaign. If it is a copy, it may lack its -wal file"
                )
            _create(database)
        self._check_version(
            database.execute("SELECT max(version) FROM stopgen_format").fetchone()[0]
        )
        self._files = self._inodes()
        return database


def _options_to_read(path: Path) -> str:
    """SQLite makes side files even to read, which it cannot do in an archive."""
    if not Path(f"{path}-wal").exists():
        # With "rw", SQLite may clear away the side files that it makes.
        return "mode=rw" if _is_writable(path) else "immutable=1"
    if Path(f"{path}-shm").exists() or os.access(path.parent, os.W_OK):
        return "mode=ro"
    return _WITHOUT_LOCKS  # no one is writing, or there would be a -shm file


def _is_writable(path: Path) -> bool:
    return all(os.access(each, os.W_OK) for each in (path, path.parent))


def _inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116  # a Path would cost more than the call
    except FileNotFoundError:
        return None


def _create(database: sqlite3.Connection) -> None:
    # With a write-ahead log, readers never block writers. SQLite does not wait for the lock that
    # this switch needs, and workers often create the store at the same moment.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    for statement in ("BEGIN IMMEDIATE", *_SCHEMA, "COMMIT"):
        database.execute(statement)
