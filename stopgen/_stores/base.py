"""The interface that every store implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from stopgen._errors import StoreError

FORMAT_VERSION = 1


@dataclass
class News:
    """Entries not read before, and a line on each place that was damaged."""

    entries: list[str] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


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

    @abstractmethod
    def append(self, entries: Sequence[str], durable: bool) -> None:
        """Add entries. They outlive this process, and if `durable`, this machine's crash too."""

    @abstractmethod
    def read_new(self) -> News:
        """What any writer has added since the last call."""

    @abstractmethod
    def rewind(self) -> None:
        """Make the next `read_new` start from the beginning."""

    @abstractmethod
    def campaigns(self) -> list[str]:
        """The names of all campaigns at this location, sorted."""

    @abstractmethod
    def close(self) -> None:
        """Release files and connections."""

    def _check_version(self, version: int) -> None:
        if version > FORMAT_VERSION:
            raise StoreError(
                f"{self.location} has store format {version}, and this stopgen reads up to "
                f"{FORMAT_VERSION}: upgrade stopgen"
            )
