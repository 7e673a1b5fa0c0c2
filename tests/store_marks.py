"""Marks for the tests that take the `store` fixture."""

import pytest

# For what is the same code in every store. The slow tests still try it in each.
quick_in_one_store = pytest.mark.parametrize(
    "store",
    ["sqlite", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("folder", "postgres"))],
    indirect=True,
)
