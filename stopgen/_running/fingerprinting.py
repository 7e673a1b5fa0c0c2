"""Shows a campaign the fingerprint of the function that is to make its runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from stopgen._campaign.campaign import coordinator_of
from stopgen._fingerprints.parts import of_function
from stopgen._fingerprints.words import Fingerprint
from stopgen._running.task import LiveSetUp


@contextmanager
def fingerprinted(set_up: LiveSetUp) -> Iterator[None]:
    """Check the function on entering. What its runs then change is state, and not set-up."""
    coordinator, take = coordinator_of(set_up.campaign), _taker(set_up)
    coordinator.check_function(before := take())
    try:
        yield
    finally:
        after = take()
        if changed := [name for name, value in before.items() if after.get(name) != value]:
            coordinator.drop_parts(changed)
            set_up.let_go()


def _taker(set_up: LiveSetUp) -> Callable[[], Fingerprint]:
    """A `Program` knows its own parts."""
    function: Any = set_up.function
    inner, factors = (
        (function.func, function.keywords) if isinstance(function, partial) else (function, {})
    )
    if own := getattr(type(inner), "_fingerprint", None):
        parts = own(inner, set_up.campaign, factors)
        return lambda: parts
    return partial(of_function, function)
