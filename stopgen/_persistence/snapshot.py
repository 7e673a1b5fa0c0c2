"""A campaign at one moment: what summaries, views, limits and readers work from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from stopgen._criteria.evidence import Account, Evidence
from stopgen._persistence.ledger import Ledger, Milestone
from stopgen._persistence.settings import Settings
from stopgen._persistence.totals import Totals, horizon_of
from stopgen._runs.finals import Finals
from stopgen._runs.record import Outcome, RunRecord
from stopgen._runs.set_up import SetUp


@dataclass(frozen=True, eq=False, kw_only=True)
class Snapshot:
    """A copy of a ledger's sums, which later runs leave as it is.

    Its cost does not grow with the runs, unless `records` were asked for. `outage` and `damage`
    say what is wrong with the store, and `rescued` which runs have yet to reach it. `finals` leaves
    out pilot runs, and is kept only where there is no target. `awaited` names the run in flight
    that holds up learning.
    """

    name: str
    settings: Settings
    set_up: SetUp
    frozen_cap: int | None
    totals: Totals
    evidence: Evidence
    accounts: Mapping[str, Account]
    milestones: tuple[Milestone, ...]
    in_flight: tuple[RunRecord, ...]
    recent_ends: tuple[float, ...]
    outage: str | None
    damage: tuple[str, ...]
    finals: Finals | None
    records: tuple[RunRecord, ...]
    rescued: str | None = None
    awaited: str | None = None


def records_with_horizons(ledger: Ledger, settings: Settings) -> Iterator[RunRecord]:
    """Without a target, a report counts each cap's saving against the horizon of its day."""
    horizon, has_target = settings.criterion.horizon, settings.goal.has_target
    for entry in ledger.runs.values():
        record, own = entry.record, horizon_of(entry.account or "")
        is_earlier = not has_target and own < horizon and record.outcome is Outcome.CAPPED
        yield replace(record, earlier_horizon=own) if is_earlier else record
