"""Tells the user's hooks and the log about a campaign's runs."""

from collections import deque
from collections.abc import Callable
from functools import partial

from stopgen._errors import logger, warn
from stopgen._persistence.entries import RunEntry
from stopgen._persistence.journal import Listener
from stopgen._runs.record import Outcome, RunRecord, as_reported, latest_outcome
from stopgen._units import Unit


class Hooks(Listener):
    """Hears of the runs that one Campaign object, or a worker's copy of it, started.

    Runs of separately opened campaigns are left to their own hooks, or every job of an array would
    report every run.
    """

    def __init__(self, origin: str, unit: Unit) -> None:
        self.origin, self._unit = origin, unit
        self.run_ended: list[Callable[[RunRecord], object]] = []
        self.cap_changed: list[Callable[[int, str], object]] = []
        self.cap: int | None = None
        self._due: deque[Callable[[], object]] = deque()

    def notice(self, old: RunEntry | None, new: RunEntry) -> None:
        if new.origin != self.origin:
            return
        record = new.record
        if old is None and not record.audit and record.cap != self.cap:
            self.cap = record.cap
            logger.info("cap %s: %s", self._unit.brief(record.cap), record.reason)
            cap = self._unit.shown(record.cap)
            self._due.extend(partial(hook, cap, record.reason) for hook in self.cap_changed)
        outcome = latest_outcome(record)
        if outcome is not Outcome.RUNNING and (
            old is None or latest_outcome(old.record) is not outcome
        ):
            record = as_reported(record)
            logger.debug(
                "run %r: %s at generation %s", record.id, record.outcome, record.generation
            )
            self._due.extend(partial(hook, record) for hook in self.run_ended)

    def fire(self) -> None:
        """Call the hooks that are due. The campaign must not be locked, as they may use it."""
        while self._due:
            try:
                call = self._due.popleft()
            except IndexError:  # another thread was quicker
                return
            try:
                call()
            except Exception as error:
                warn(f"a hook failed, and the campaign goes on: {error!r}")

    def clear(self) -> None:
        self.run_ended, self.cap_changed = [], []
        self._due.clear()
