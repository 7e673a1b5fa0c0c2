"""A store in a folder, for job arrays on a shared file system. It takes no locks."""

import hashlib
import os
import re
import secrets
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO, FileIO
from pathlib import Path

from stopgen._errors import StoreError
from stopgen._stores.base import FIRST_FORMAT, News, Portions, Store

_VERSION_FOLDER = re.compile(r"stopgen-v(\d+)")

# An unfinished last line is a write in progress at first, and a torn one after this long.
_TORN_AFTER_SECONDS = 2.0

# The files are read side by side, and share this much memory.
_BYTES_IN_HAND, _LEAST_PORTION, _LARGEST_PORTION = 3 << 20, 1 << 12, 1 << 15

# Looking for news takes a call for each file.
_MANY_FILES, _REST_FOR_EACH_FILE = 100, 0.0005

# By a file's name: the bytes read, their checksum, and when it had last changed before that.
_Cursor = dict[str, tuple[int, int, int]]
_UNREAD = 0, 0, 0


class FolderStore(Store):
    """Each writer appends lines, each with its checksum, to a file of its own."""

    def __init__(self, location: str, campaign: str, read_only: bool) -> None:
        super().__init__(location, campaign, read_only)
        self._campaigns = Path(location, f"stopgen-v{FIRST_FORMAT}")
        self._folder = self._campaigns / _folder_name(campaign)
        self._opened = False
        self._file: FileIO | None = None
        self._file_name, self._file_owner = "", -1
        self._read: _Cursor = {}

    @staticmethod
    def exists(location: str) -> bool:
        return Path(location).is_dir() and bool(_versions(Path(location)))

    @property
    def rest_seconds(self) -> float:
        files = len(self._read)
        return files * _REST_FOR_EACH_FILE if files >= _MANY_FILES else 0.0

    def append(self, entries: Sequence[str], durable: bool) -> None:
        data = b"".join(
            b"%08x %b\n" % (zlib.crc32(body), body) for body in map(str.encode, entries)
        )
        with self._open():
            if durable and self._file and _was_replaced(self._file):  # as tools that sync do
                self._file.close()
                self._file, self._file_owner = None, -1
            if self._file is None:
                if self._file_owner != os.getpid():
                    self._file_name, self._file_owner = f"{secrets.token_hex(8)}.log", os.getpid()
                self._file = FileIO(self._folder / self._file_name, "a")
                if self._file.tell():
                    data = b"\n" + data  # in case the last write was cut short
            while data:
                data = data[self._file.write(data) :]
            # Even a start: if NFS held it back, other machines would see only the quick runs.
            os.fsync(self._file.fileno())

    @property
    def cursor(self) -> _Cursor:
        return self._read

    def read_from(self, cursor: _Cursor) -> News:
        self._read = cursor
        return self.read_new(verify=True)

    def read_new(self, verify: bool = False) -> News:
        news, portions = News(), Portions(_BYTES_IN_HAND, _LEAST_PORTION, _LARGEST_PORTION)
        with self._open():
            absent = self.read_only and not self._folder.exists()
            names = [] if absent else os.listdir(self._folder)  # noqa: PTH208
        if self._read.keys() - set(names):
            raise self._replaced()
        folder = str(self._folder)  # a Path would cost more than reading a small file
        for name in names:
            if name.endswith(".log") and not name.startswith("."):
                size, changed = _size_and_change(path := f"{folder}/{name}")
                offset, checksum, known = self._read.get(name, _UNREAD)
                if size != offset or changed != known:
                    if verify and offset and _checksum_to(path, offset) != checksum:
                        raise self._replaced()
                    news.streams.append(self._entries(name, path, changed, portions, news))
        return news

    def raise_format(self, version: int) -> None:
        with self._open():  # the entries stay where they are, as other workers are writing there
            marker = Path(self.location, f"stopgen-v{version}")
            marker.mkdir(exist_ok=True)
            # Copying a store may drop an empty folder.
            (marker / "format.txt").write_bytes(b"%d\n" % version)

    def rewind(self) -> None:
        self._read.clear()

    def campaigns(self) -> list[str]:
        with self._open():
            names = self._campaigns.glob("*/name.txt")
            return sorted(name.read_bytes().decode(errors="replace") for name in names)

    def close(self) -> None:
        file, self._file, self._opened = self._file, None, False
        if file is not None:
            file.close()

    def _entries(
        self, name: str, path: str, changed: int, portions: Portions, news: News
    ) -> Iterator[str]:
        """A file's new lines. It is closed between portions, as thousands may be read together."""
        try:
            for portion in portions:
                offset, checksum, _ = self._read.get(name, _UNREAD)
                lines, is_last = _lines_at(path, offset, portion)
                entries = _entries_in(lines)
                if len(entries) < len(lines):
                    self._report_damage(name, offset, lines, news)
                if lines and not lines[-1].endswith(b"\n"):
                    lines.pop()
                yield from entries
                data = b"".join(lines)
                self._read[name] = offset + len(data), zlib.crc32(data, checksum), changed
                if is_last:
                    return
        except OSError as error:
            news.damage.append(f"{self._folder / name} cannot be read ({error.strerror})")

    def _report_damage(self, name: str, offset: int, lines: list[bytes], news: News) -> None:
        file = self._folder / name
        for line in lines:
            if line.strip() and not _entries_in([line]):
                age = time.time() - file.stat().st_mtime
                if line.endswith(b"\n") or age > _TORN_AFTER_SECONDS:
                    news.damage.append(f"{file} has a damaged record at byte {offset}")
            offset += len(line)

    @contextmanager
    def _open(self) -> Iterator[None]:
        try:
            if not self._opened:
                self._prepare()
                self._opened = True
            yield
        except OSError as error:
            self.close()
            raise StoreError(f"cannot use {self.location}: {error}") from error

    def _prepare(self) -> None:
        root = Path(self.location)
        if root.is_file():
            raise StoreError(
                f"{root} is a file: a store is a folder, or a file ending in .db or .sqlite"
            )
        versions = _versions(root) if root.exists() else []
        self._check_version(max(versions, default=0))
        if self.read_only:
            if not versions:
                raise StoreError(f"there is no store at {root}")
            return
        if not versions and root.suffix.lower() in (".csv", ".tsv", ".jsonl", ".json", ".xlsx"):
            raise StoreError(f"{root} names a table: use a .db store, and `stopgen export` later")
        self._folder.mkdir(parents=True, exist_ok=True)
        label, name = self._folder / "name.txt", self.campaign.encode()
        if not label.exists() or label.read_bytes() != name:
            draft = self._folder / f".{secrets.token_hex(8)}"
            draft.write_bytes(name)
            draft.replace(label)


def _size_and_change(path: str) -> tuple[int, int]:
    try:  # on Windows the size in a listing is stale while the file is open
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return -1, -1  # reading it will tell what is wrong
    return status.st_size, status.st_ctime_ns


def _checksum_to(path: str, end: int) -> int:
    checksum = 0
    with suppress(OSError), FileIO(path) as file:
        while data := file.read(min(end - file.tell(), _BYTES_IN_HAND)):
            checksum = zlib.crc32(data, checksum)
    return checksum


def _lines_at(path: str, offset: int, portion: int) -> tuple[list[bytes], bool]:
    """The lines in about so many bytes, and whether the file ends there, perhaps within a line."""
    file = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))  # twice as quick as `open`
    try:
        os.lseek(file, offset, os.SEEK_SET)
        data = os.read(file, portion)
    finally:
        os.close(file)
    if len(data) < portion:
        return BytesIO(data).readlines(), True
    if whole := data[: data.rfind(b"\n") + 1]:
        return BytesIO(whole).readlines(), False
    return _lines_at(path, offset, 2 * portion)


def _entries_in(lines: list[bytes]) -> list[str]:
    """Those whose checksums are right."""
    return [
        body.decode("utf-8", "replace")
        for line in lines
        if (body := line[9:].rstrip(b"\r\n")) and line[:9] == b"%08x " % zlib.crc32(body)
    ]


def _was_replaced(file: FileIO) -> bool:
    return not os.path.samestat(os.fstat(file.fileno()), Path(str(file.name)).stat())


def _versions(root: Path) -> list[int]:
    matches = (_VERSION_FOLDER.fullmatch(path.name) for path in root.glob("stopgen-v*"))
    return [int(match[1]) for match in matches if match]


def _folder_name(campaign: str) -> str:
    """Readable, safe on any file system, and distinct for distinct names."""
    readable = re.sub(r"[^a-z0-9]+", "-", campaign.lower()).strip("-")[:40] or "campaign"
    return f"{readable}-{hashlib.sha256(campaign.encode()).hexdigest()[:12]}"
