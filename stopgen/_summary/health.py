"""Warnings about a campaign's store."""

from collections.abc import Iterator

from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._text import plural


def store_warnings(snapshot: Snapshot) -> Iterator[str]:
    """What only the store can tell. Runs that are read from it carry these along."""
    settings, damage = snapshot.settings, snapshot.damage
    if snapshot.outage:
        yield f"The store is not answering, so these figures may be out of date: {snapshot.outage}."
    if damage:
        yield f"Damage was skipped in {plural(len(damage), 'place')}: {damage[0]}."
    if snapshot.rescued:
        yield snapshot.rescued
    others = (account for key, account in snapshot.accounts.items() if key != settings.account)
    rests_on_risks = not settings.goal.has_target and snapshot.totals.outcomes[Outcome.STOPPED]
    if rests_on_risks and any(account.spent for account in others):
        yield (
            "Some runs had their rules under other settings. The loss goes by the risk stated "
            "then, which says little if the goal, top or tolerance has changed."
        )
