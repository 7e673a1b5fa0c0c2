"""How run_campaign names the run that the user's function starts, and gets hold of it."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from stopgen._campaign.run_state import RunState


@dataclass
class CurrentSeed:
    """The seed that this thread is working on, and the run that has been started for it."""

    campaign: Hashable  # its `Coordinator.identity`
    run_id: str
    state: RunState | None = None
    refused_id: str | None = None  # a finished run that the function tried to start


_CURRENT: ContextVar[CurrentSeed | None] = ContextVar("stopgen's current seed", default=None)


@contextmanager
def working_on(seed: CurrentSeed) -> Iterator[CurrentSeed]:
    token = _CURRENT.set(seed)
    try:
        yield seed
    finally:
        _CURRENT.reset(token)


def current_seed(campaign: Hashable | None = None) -> CurrentSeed | None:
    """This thread's seed, if it is one of that campaign. By default any campaign will do."""
    seed = _CURRENT.get()
    return seed if seed and campaign in (None, seed.campaign) else None
