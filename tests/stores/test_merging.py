import heapq

from hypothesis import given
from hypothesis import strategies as st

from stopgen._persistence.merging import merged


@given(st.lists(st.lists(st.integers(0, 50)).map(sorted)), st.integers(1, 5))
def test_it_agrees_with_heapq_and_keeps_each_streams_order(times, size):
    streams = [[(t, (t, n, i)) for i, t in enumerate(own)] for n, own in enumerate(times)]
    batched = [iter([own[i : i + size] for i in range(0, len(own), size)]) for own in streams]
    items = list(merged(batched))
    assert [item[0] for item in items] == list(heapq.merge(*times))
    for number, own in enumerate(streams):
        assert [item for item in items if item[1] == number] == [item for _, item in own]
