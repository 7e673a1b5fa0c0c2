import heapq
from itertools import accumulate

from hypothesis import given
from hypothesis import strategies as st

from stopgen._persistence.connection import merged
from stopgen._persistence.entries import Declaration


@given(st.integers(1, 5), st.lists(st.lists(st.integers(0, 50))))
def test_it_agrees_with_heapq_and_keeps_each_streams_order(size, times):
    streams = [
        [Declaration(str(n), i, t) for i, t in enumerate(own)] for n, own in enumerate(times)
    ]
    batched = [iter([own[i : i + size] for i in range(0, len(own), size)]) for own in streams]
    entries = [entry for batch in merged(batched) for entry in batch]
    latest = [list(accumulate(own, max)) for own in times]  # a writer's clock may go back
    assert [latest[int(entry.key)][entry.value] for entry in entries] == list(heapq.merge(*latest))
    for number, own in enumerate(streams):
        assert [entry for entry in entries if entry.key == str(number)] == own
