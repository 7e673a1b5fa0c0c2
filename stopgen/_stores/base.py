"""The interface that every store implements."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from stopgen._errors import StoreError

# A store starts in the first format, and takes a later one only once its entries need that.
FIRST_FORMAT, LATEST_FORMAT = 1, 3

PAGE = 500  # entries a query, so that each is answered in time and takes little memory


@dataclass
class News:
    """Entries not read before, in streams that are each in order, and a line on any damage.

    A stream may read as it goes, so `damage` is whole only once they have all been used up.
    """

    streams: list[Iterable[str]] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


class StoreReplacedError(StoreError):
    """A store found that what it read before is gone: it was deleted and made anew."""


class Store(ABC):
    """An append-only log of one-line ASCII entries for one named campaign.

    A store knows nothing of what entries mean, need not keep their order, and may deliver one
    twice. It connects on first use and again after `close`, raises only `StoreError`, and is used
    by one thread at a time. With `read_only` it creates and changes nothing.
    """

    def __init__(self, location: str, campaign: str, read_only: bool) -> None:
        self.location = location  # safe to show: it holds no password
        self.campaign = campaign
        self.read_only = read_only
        self.patient = True  # off during an outage, so that retries do not hold up a run

    @property
    def rest_seconds(self) -> float:
        """How long to leave between reads that could be done without, where reading is slow."""
        return 0.0

    @abstractmethod
    def append(self, entries: Sequence[str], durable: bool) -> None:
        """Add entries. They outlive this process, and if `durable`, this machine's crash too."""

    @abstractmethod
    def read_new(self) -> News:
        """What any writer has added since the last call."""

    @abstractmethod
    def raise_format(self, version: int) -> None:
        """Mark the store as being of this format at least, so that older releases refuse it."""

    @abstractmethod
    def rewind(self) -> None:
        """Make the next `read_new` start from the beginning."""

    @property
    @abstractmethod
    def cursor(self) -> Any:
        """How far the log has been read, with a checksum of that part."""

    @abstractmethod
    def read_from(self, cursor: Any) -> News:
        """A first read, from another process's cursor on. All before that must be unchanged."""

    @abstractmethod
    def campaigns(self) -> list[str]:
        """The names of all campaigns at this location, sorted."""

    @abstractmethod
    def close(self) -> None:
        """Release files and connections."""

    def _replaced(self) -> StoreReplacedError:
        """A writer goes on with the new store. A reader must not mix it with the old one."""
        if not self.read_only:
            self.rewind()
        return StoreReplacedError(f"{self.location} was deleted or replaced while in use")

    def _check_version(self, version: int) -> None:
        if version > LATEST_FORMAT:
            raise StoreError(
                f"{self.location} has store format {version}, and this stopgen reads up to "
                f"{LATEST_FORMAT}: upgrade stopgen"
            )


class NumberedStore(Store):
    """A store whose entries have rising positions, so that one number tells what is new."""

    _last: tuple[int, str] | None = None
    _checksum = 0

    @abstractmethod
    def _rows_from(self, position: int, most: int) -> list[tuple[int, str]]:
        """The campaign's positions and entries, in order, from this one on."""

    @abstractmethod
    def _joined(self, after: int, before: int, most: int) -> tuple[int | None, bytes]:
        """The last position and all the text of some entries, which is quicker than their rows."""

    def read_new(self) -> News:
        return News([self._entries(self._next_page())])

    @property
    def cursor(self) -> tuple[int, int]:
        return self._last[0] if self._last else 0, self._checksum

    def read_from(self, cursor: tuple[int, int]) -> News:
        self.rewind()
        position = 0
        while (page := self._joined(position, cursor[0], PAGE))[0]:
            position, self._checksum = page[0], zlib.crc32(page[1], self._checksum)
        if last := self._rows_from(cursor[0], 1):
            self._pass(last)
        if self.cursor != cursor:
            raise self._replaced()
        return self.read_new()

    def rewind(self) -> None:
        self._last, self._checksum = None, 0

    def _entries(self, rows: list[tuple[int, str]]) -> Iterator[str]:
        while rows:
            yield from map(itemgetter(1), rows)
            self._pass(rows)
            rows = self._next_page() if len(rows) == PAGE else []

    def _next_page(self) -> list[tuple[int, str]]:
        """It asks for the last entry again, which shows that this is still the same store."""
        if self._last is None:
            return self._rows_from(0, PAGE)
        rows = self._rows_from(self._last[0], PAGE + 1)
        if rows[:1] != [self._last]:
            raise self._replaced()
        return rows[1:]

    def _pass(self, rows: list[tuple[int, str]]) -> None:
        text = "".join([f"{entry}" for _, entry in rows])  # a damaged row may hold no text
        self._last, self._checksum = rows[-1], zlib.crc32(text.encode(), self._checksum)


class Portions:
    """How much each stream may read at a time, so that all together hold about the `total`.

    Every stream is begun at once, to see when it starts. Of a job array's files, only a few are
    then read on at any one time, and those can take large portions.
    """

    def __init__(self, total: int, least: int, most: int) -> None:
        self._total, self._least, self._most = total, least, most
        self._under_way = 0

    def __iter__(self) -> Iterator[int]:
        """The sizes for one stream."""
        yield self._least
        self._under_way += 1
        try:
            while True:
                yield min(max(self._total // self._under_way, self._least), self._most)
        finally:
            self._under_way -= 1
