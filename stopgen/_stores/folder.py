"""A store in a folder, for job arrays on a shared file system. It takes no locks."""

import hashlib
import os
import re
import secrets
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from stopgen._errors import StoreError
from stopgen._stores.base import FORMAT_VERSION, News, Store, StoreReplacedError

_VERSION_FOLDER = re.compile(r"stopgen-v(\d+)")

# An unfinished last line is a write in progress at first, and a torn one after this long.
_TORN_AFTER_SECONDS = 2.0


class FolderStore(Store):
    """Each writer appends lines, each with its checksum, to a file of its own."""

    def __init__(self, location: str, campaign: str, read_only: bool) -> None:
        super().__init__(location, campaign, read_only)
        self._campaigns = Path(location, f"stopgen-v{FORMAT_VERSION}")
        self._folder = self._campaigns / _folder_name(campaign)
        self._opened = False
        self._file: FileIO | None = None
        self._file_name, self._file_owner = "", -1
        self._offsets: dict[str, int] = {}
        self._reported: set[tuple[str, int]] = set()

    @staticmethod
    def exists(location: str) -> bool:
        return Path(location).is_dir() and bool(_versions(Path(location)))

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
            if durable:
                os.fsync(self._file.fileno())

    def read_new(self) -> News:
        news, offsets = News(), {}
        with self._open():
            absent = self.read_only and not self._folder.exists()
            files = [] if absent else list(os.scandir(self._folder))
            if self.read_only and self._offsets.keys() - {file.name for file in files}:
                raise StoreReplacedError(f"{self.location} has been replaced")
            for file in files:
                if not file.name.endswith(".log") or file.name.startswith("."):
                    continue
                try:
                    if file.stat().st_size > self._offsets.get(file.name, 0):
                        offsets[file.name] = self._read(Path(file), news)
                except OSError as error:
                    self._report(Path(file), -1, f"cannot be read ({error.strerror})", news)
        self._offsets.update(offsets)
        return news

    def rewind(self) -> None:
        self._offsets.clear()

    def campaigns(self) -> list[str]:
        with self._open():
            names = self._campaigns.glob("*/name.txt")
            return sorted(name.read_bytes().decode(errors="replace") for name in names)

    def close(self) -> None:
        file, self._file, self._opened = self._file, None, False
        if file is not None:
            file.close()

    def _read(self, path: Path, news: News) -> int:
        """Take a file's new lines, and return where the next read starts."""
        offset = self._offsets.get(path.name, 0)
        entries: list[str] = []
        news.streams.append(entries)
        with path.open("rb") as file:
            file.seek(offset)
            for line in file:
                whole, body = line.endswith(b"\n"), line[9:].rstrip(b"\r\n")
                if body and line[:9] == b"%08x " % zlib.crc32(body):
                    entries.append(body.decode(errors="replace"))
                elif line.strip() and (
                    whole or time.time() - path.stat().st_mtime > _TORN_AFTER_SECONDS
                ):
                    self._report(path, offset, f"has a damaged record at byte {offset}", news)
                if not whole:
                    break
                offset += len(line)
        return offset

    def _report(self, path: Path, offset: int, problem: str, news: News) -> None:
        if (path.name, offset) not in self._reported:
            self._reported.add((path.name, offset))
            news.damage.append(f"{path} {problem}")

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


def _was_replaced(file: FileIO) -> bool:
    return not os.path.samestat(os.fstat(file.fileno()), Path(str(file.name)).stat())


def _versions(root: Path) -> list[int]:
    matches = (_VERSION_FOLDER.fullmatch(path.name) for path in root.glob("stopgen-v*"))
    return [int(match[1]) for match in matches if match]


def _folder_name(campaign: str) -> str:
    """Readable, safe on any file system, and distinct for distinct names."""
    readable = re.sub(r"[^a-z0-9]+", "-", campaign.lower()).strip("-")[:40] or "campaign"
    return f"{readable}-{hashlib.sha256(campaign.encode()).hexdigest()[:12]}"
