"""A store in one SQLite file, for the workers of one machine."""

import os
import sqlite3
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from stopgen._errors import StoreError
from stopgen._stores.base import FIRST_FORMAT, NumberedStore

BUSY_SECONDS = 15.0

_MARK = "user.stopgen.files"  # an extended attribute of a write-ahead log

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
        self._files = b"", b""  # the database and its log, as they were on connecting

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
        if connection is None:
            return
        with suppress(OSError):
            if not self.read_only and self._files[0] not in (b"", _identity(self.location)):
                with suppress(sqlite3.Error):  # the file may only have moved, and must be whole
                    connection.execute("PRAGMA wal_checkpoint")
                self._set_aside_a_stray_log(self._files)
        connection.close()
        self._files = b"", b""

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

    def _joined(self, after: int, before: int, most: int) -> tuple[int | None, bytes]:
        with self._database() as database:
            position, text = database.execute(
                "SELECT max(position), CAST(group_concat(entry, '') AS BLOB) FROM ("
                " SELECT position, entry FROM stopgen_entries"
                " WHERE campaign = ? AND position > ? AND position < ? ORDER BY position LIMIT ?)",
                (self.campaign, after, before, most),
            ).fetchone()
        return position, text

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
        files = self._identities()
        if files[0] != self._files[0]:
            self.rewind()
            raise OSError("it was deleted or replaced while in use")
        if files != self._files:
            self.close()

    def _identities(self) -> tuple[bytes, bytes]:
        return _identity(self.location), _identity(f"{self.location}-wal")

    def _set_aside_a_stray_log(self, pair: Sequence[bytes]) -> None:
        """SQLite would apply the log of a replaced database to the new one, and so corrupt it.

        `pair` is a database and its log. Windows lets no open file be replaced.
        """

        def is_stray() -> bool:
            database, log = self._identities()
            return bool(log) and log == pair[-1] and database != pair[0]

        if sys.platform != "win32" and is_stray():
            import fcntl

            with ExitStack() as stack:
                stack.callback(os.close, folder := os.open(Path(self.location).parent, os.O_RDONLY))
                fcntl.flock(folder, fcntl.LOCK_EX)  # or a slower worker would take the new log
                if is_stray():
                    Path(f"{self.location}-shm").unlink(missing_ok=True)
                    Path(f"{self.location}-wal").replace(f"{self.location}-wal.old")

    def _connect(self) -> sqlite3.Connection:
        path = Path(self.location)
        if not self.read_only:
            path.parent.mkdir(parents=True, exist_ok=True)
            if sys.platform == "linux":
                with suppress(OSError):  # there is no log, or it has no mark
                    self._set_aside_a_stray_log(os.getxattr(f"{path}-wal", _MARK).split())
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
        self._files = self._identities()
        if sys.platform == "linux" and not self.read_only:
            with suppress(OSError):  # for workers that connect before this one sees a replacement
                os.setxattr(f"{path}-wal", _MARK, b" ".join(self._files))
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


def _identity(path: str) -> bytes:
    """Tells a file from any that takes its place. It is empty if there is none."""
    try:
        status = os.stat(path)  # noqa: PTH116  # a Path would cost more than the call
    except FileNotFoundError:
        return b""
    return b"%d:%d" % (status.st_dev, status.st_ino)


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
