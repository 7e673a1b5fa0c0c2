"""What depends on the order in which a campaign's entries came."""

from collections import deque

from stopgen._criteria.evidence import RECENT_RUNS
from stopgen._persistence.drafts import Draft
from stopgen._persistence.entries import RunEntry
from stopgen._runs.record import FINAL, Outcome

# The outcomes whose runs someone who watches the campaign may want listed.
LISTED = frozenset(Outcome) - FINAL | {Outcome.STOPPED}

# A run in flight holds up learning until this many others have ended without a word from it, or
# four for each run in flight if that is more.
_PATIENCE = 100

# Curves would take most of a campaign's memory, so those of older runs are left to the store.
# Learning lags behind the runs in flight, so each of those keeps some more at hand.
_CURVES_AT_HAND, _MORE_FOR_EACH_IN_FLIGHT = RECENT_RUNS, 12

_RUNNING = Outcome.RUNNING  # looking up a member is slow


class Activity:
    """Which runs are in flight, and which started or ended of late.

    Attributes:
        in_flight: For each such run, how many others had ended when it was last heard.
        listed: The ids of the campaign's own runs by latest outcome, in the order they came to it.
        recent_ends: The times at which the last runs ended.
    """

    def __init__(self) -> None:
        self.in_flight: dict[str, int] = {}
        self.listed: dict[Outcome, dict[str, None]] = {outcome: {} for outcome in LISTED}
        self.recent_ends: deque[float] = deque(maxlen=100)
        self._ended = 0
        self._at_hand: deque[str] = deque()

    def note(self, old: RunEntry | Draft | None, new: RunEntry | Draft) -> None:
        """Take in the entry that replaces a run's old one."""
        record = new.record
        if record.outcome is _RUNNING:
            self.in_flight[record.id] = self._ended
        elif self.in_flight.pop(record.id, None) is not None:
            self._ended += 1
            self.recent_ends.append(record.updated)
        before = None if old is None else old.record.last_outcome or old.record.outcome
        if before is not (now := record.last_outcome or record.outcome):
            if before in LISTED:
                self.listed[before].pop(record.id, None)
            if now in LISTED and new.account is not None:
                self.listed[now][record.id] = None

    def is_awaited(self, run_id: str) -> bool:
        """Whether learning should wait for this run."""
        patience = max(_PATIENCE, 4 * len(self.in_flight))
        return run_id in self.in_flight and self._ended - self.in_flight[run_id] < patience

    def displaced_by(self, new_id: str) -> list[str]:
        """The runs that this new one leaves too old for any rule to need their curves."""
        self._at_hand.append(new_id)
        most = _CURVES_AT_HAND + _MORE_FOR_EACH_IN_FLIGHT * len(self.in_flight)
        displaced = []
        while len(self._at_hand) > most:
            displaced.append(self._at_hand.popleft())
        return displaced
