"""Warnings about a campaign, in plain words."""

from collections.abc import Iterator
from dataclasses import replace

from stopgen._persistence.snapshot import Snapshot
from stopgen._runs.record import Outcome
from stopgen._statistics.estimates import Estimates
from stopgen._statistics.fit import Fit
from stopgen._statistics.stops import Stops
from stopgen._text import plural

_FEWEST_SUCCESSES = 10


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


def slip_warnings(estimates: Estimates) -> Iterator[str]:
    """Signs of a mistake in the user's own script."""
    if estimates.runs >= 3 and estimates.counts.solved[0] >= 0.9 * estimates.runs:
        yield (
            "Nearly every run was solved in its initial population. Check the target, whether "
            "higher or lower fitness is better, and that each run starts from a new population."
        )
    if not (counts := estimates.counts).gave_up:
        return
    last = replace(counts, stops=Stops()).endings(None).last_generation
    at_last = sum(runs for (end, _), runs in counts.gave_up.items() if end == last)
    if at_last >= max(3, counts.gave_up.total() / 2) and last < (estimates.horizon or 0):
        yield (
            f"{at_last:,} runs gave up at generation {last}, and no run went further. They count "
            f"as failures up to the horizon of {estimates.horizon}. If your loop simply ends "
            f"there, the success rate is only that by generation {last}: give budget={last}, or "
            "lower the horizon."
        )


def horizon_warning(estimates: Estimates, fit: Fit | None) -> Iterator[str]:
    measured = estimates.successes >= _FEWEST_SUCCESSES and estimates.success_rate is not None
    if fit and measured and not fit.identified:
        yield (
            "The horizon is too short to tell the asymptotic SR, as successes may still come "
            f"after it. The measured success rate stands; for SR, try {fit.suggested_horizon:,}."
        )


def crash_warning(sound: Estimates, broken: int, runs: int) -> str:
    rate = with_failures(sound, broken)
    return (
        f"{broken:,} of {plural(runs, 'run')} crashed or got lost, and the estimates take those to "
        "be like the others."
        + ("" if rate is None else f" Counted as failures, the success rate is {rate:.3f}.")
    )


def with_failures(sound: Estimates, failures: int) -> float | None:
    # Few capped runs reach the horizon, so failures censored there would weigh far too much.
    if sound.success_rate is None:
        return None if sound.runs else 0.0
    return sound.success_rate * sound.runs / (sound.runs + failures)
