"""Shares memory among streams that are read side by side."""

from collections.abc import Iterator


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
