"""The first read of a log, which may hold far more runs than are worth making entries of."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import fields
from operator import attrgetter
from typing import cast

from stopgen._criteria.evidence import Account
from stopgen._curves.curve import Direction
from stopgen._persistence.activity import Activity
from stopgen._persistence.drafts import Draft, entry_of, text_without_curve
from stopgen._persistence.entries import Declaration, RunEntry, rank_of
from stopgen._persistence.run_table import Kind, RunTable
from stopgen._persistence.totals import Totals
from stopgen._runs.record import FINAL, RunRecord

# Runs of one kind may differ in these, so only `Totals.add_cost` may sum them.
_PERSONAL = {
    *("id", "best", "metrics", "note", "reason", "started", "updated", "curve"),
    *("evaluations", "seconds", "last_evaluations", "last_seconds"),
    *("reported_generation", "last_reported_generation"),
}
_ending = attrgetter(*(field.name for field in fields(RunRecord) if field.name not in _PERSONAL))

_PENDING = cast("RunEntry", None)  # the row of a run whose draft is still in hand


class Backlog:
    """Finds each run's best entry, and packs those of the runs that have ended.

    A ledger that loads it is as if it had applied every entry in turn.

    Attributes:
        totals, accounts: Only the costs and prices. The ledger adds the rest, by `kinds`.
        kinds: Of all runs but those in flight.
    """

    def __init__(self, drafts: Iterable[Draft | Declaration]) -> None:
        self.runs, self.totals, self.activity = RunTable(), Totals(), Activity()
        self.accounts: defaultdict[str, Account] = defaultdict(Account)
        self.declarations: list[Declaration] = []
        self.kinds: dict[Hashable, Kind] = {}
        self.curve_directions: set[Direction] = set()
        self.lacks_curves = False
        self._in_hand: dict[str, Draft] = {}  # runs in flight, and those whose curves are kept
        for draft in drafts:
            if isinstance(draft, Draft):
                self._take(draft)
            else:
                self.declarations.append(draft)
        for run_id, draft in self._in_hand.items():
            self.runs[run_id] = entry_of(draft)

    def _take(self, new: Draft) -> None:
        record, runs, in_hand, activity = new.record, self.runs, self._in_hand, self.activity
        run_id = record.id
        if (old := in_hand.get(run_id)) is None and run_id not in runs.places:
            runs.add(run_id, _PENDING)
            for displaced in activity.displaced_by(run_id):
                if displaced in in_hand:
                    self._let_curve_go(displaced)
        else:
            old = old or runs.draft_at(runs.places[run_id])
            is_in_flight = run_id in activity.in_flight
            is_plainly_newer = is_in_flight and new.revision > old.revision
            if not is_plainly_newer and _rank(new) <= _rank(old):
                return
            if not is_in_flight:
                cast("Kind", runs.rows[runs.places[run_id]]).runs -= 1
            if old.record.generation is not None or old.price:
                self._charge(old, -1)
        if record.generation is not None or new.price:
            self._charge(new, 1)
        activity.note(old, new)
        if new.direction is not None:
            self.curve_directions.add(new.direction)
        if run_id in activity.in_flight:
            in_hand[run_id] = new
        elif record.curve is None:
            runs.pack(run_id, self._counted(new), new.text)
            in_hand.pop(run_id, None)
        else:
            runs.pack(run_id, self._counted(new), text_without_curve(new))
            in_hand[run_id] = new

    def _charge(self, draft: Draft, weight: int) -> None:
        """These sums are made in the ledger's own order, so that they round as its do."""
        self.totals.add_cost(draft.record, draft.account is None, weight)
        if draft.price and draft.account is not None:
            self.accounts[draft.account].spent += draft.price * weight

    def _counted(self, draft: Draft) -> Kind:
        record = draft.record
        rule = None if record.audit_rate is None else record.reason  # which names the user's own
        key = _ending(record), draft.account, rule
        if (kind := self.kinds.get(key)) is None:
            kind = self.kinds[key] = Kind(entry_of(draft, curve=None))
        kind.runs += 1
        return kind

    def _let_curve_go(self, run_id: str) -> None:
        record = self._in_hand[run_id].record
        if (record.last_outcome or record.outcome) in FINAL:
            del self._in_hand[run_id]
            self.lacks_curves = True


def _rank(draft: Draft) -> tuple[bool, float, int, float]:
    return rank_of(draft.record, draft.revision)
