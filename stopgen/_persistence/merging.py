"""Brings the entries of many writers into the order of their times."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import TypeVar

_Item = TypeVar("_Item")

_time = itemgetter(0)


def merged(streams: Sequence[Iterator[list[tuple[float, _Item]]]]) -> Iterator[_Item]:
    """The items of streams that come in batches, each item with a time that never falls.

    It does what `heapq.merge` does, but by sorting many at once, which is several times quicker.
    """
    reached = [(-math.inf, number) for number in range(len(streams))]
    pool: list[tuple[float, _Item]] = []
    left_over = 0
    while reached:
        number = reached[0][1]
        if batch := next(streams[number], None):
            pool += batch
            heapq.heapreplace(reached, (batch[-1][0], number))
        else:
            heapq.heappop(reached)
        if len(pool) > 2 * left_over or not reached:
            pool.sort(key=_time)
            sure = bisect_right(pool, reached[0][0] if reached else math.inf, key=_time)
            yield from map(itemgetter(1), pool[:sure])
            del pool[:sure]
            left_over = len(pool)
