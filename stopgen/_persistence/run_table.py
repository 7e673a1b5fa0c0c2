"""A campaign's runs by id and in start order, with those that are long over packed small."""

import marshal
import zlib
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, cast

from stopgen._persistence.drafts import Draft, draft_of, entry_of
from stopgen._persistence.entries import RunEntry

_TEXTS_IN_A_BLOCK = 128


@dataclass(eq=False, slots=True)
class Kind:
    """Runs that ended alike, so that one `example` stands for them in all sums but the costs."""

    example: RunEntry
    runs: int = 0


class RunTable(Mapping[str, RunEntry]):
    """Each run's entry. A packed one is kept as compressed text, and is read again on request.

    Attributes:
        places: Each run's place in the start order.
        rows: By place, the entry, or the kind of a packed run.
    """

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.rows: list[RunEntry | Kind] = []
        self._text_numbers = array("q")  # by place
        self._blocks: list[bytes] = []
        self._loose: list[str] = []  # the texts of the next block
        self._last_opened: tuple[int, list[str]] = -1, []

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[str]:
        return iter(self.places)

    def __contains__(self, run_id: object) -> bool:
        return run_id in self.places

    def __getitem__(self, run_id: str) -> RunEntry:
        row = self.rows[place := self.places[run_id]]
        return entry_of(self.draft_at(place)) if isinstance(row, Kind) else row

    def get(self, run_id: str, default: Any = None) -> Any:
        return self[run_id] if run_id in self.places else default

    def __setitem__(self, run_id: str, entry: RunEntry) -> None:
        if (place := self.places.get(run_id)) is None:
            self.add(run_id, entry)
        else:
            self.rows[place] = entry

    def last(self, count: int) -> list[RunEntry]:
        """The last runs to start, in start order."""
        return [self[run_id] for run_id in islice(reversed(self.places), count)][::-1]

    def add(self, run_id: str, row: RunEntry | Kind) -> None:
        """Give a new run the next place."""
        place = len(self.rows)
        self.rows.append(row)
        self._text_numbers.append(0)
        self.places[run_id] = place

    def pack(self, run_id: str, kind: Kind, text: str) -> None:
        place, loose = self.places[run_id], self._loose
        self._text_numbers[place] = len(self._blocks) * _TEXTS_IN_A_BLOCK + len(loose)
        self.rows[place] = kind
        loose.append(text)
        if len(loose) == _TEXTS_IN_A_BLOCK:
            self._blocks.append(zlib.compress(marshal.dumps(loose), 1))
            self._loose = []

    def draft_at(self, place: int) -> Draft:
        """That of a packed run."""
        block, number = divmod(self._text_numbers[place], _TEXTS_IN_A_BLOCK)
        opened, texts = self._last_opened
        if block == len(self._blocks):
            texts = self._loose
        elif block != opened:
            texts = marshal.loads(zlib.decompress(self._blocks[block]))
            self._last_opened = block, texts
        return cast("Draft", draft_of(texts[number]))

    def unpack(self) -> None:
        """Hold every entry whole, for those who will go through them all."""
        if self._blocks or self._loose:
            self.rows = [*self.values()]
            self._blocks, self._loose = [], []
