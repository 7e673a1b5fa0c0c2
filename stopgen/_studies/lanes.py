"""The set-ups of a study at work."""

from collections import Counter
from collections.abc import Sequence

from stopgen._campaign.campaign import Campaign, coordinator_of
from stopgen._running.lane import Lane
from stopgen._running.progress import outcome_counts
from stopgen._running.task import Done, RunFunction, run_seed
from stopgen._runs.record import Outcome


class SetUpLane(Lane):
    """Holds its store only while it has a run in flight, as there may be hundreds of set-ups.

    Attributes:
        outcomes: Of the campaign's runs, when it last let go of the store.
    """

    def __init__(self, campaign: Campaign, function: RunFunction, seeds: list[int]) -> None:
        super().__init__(campaign, function, seeds)
        self.label = campaign.name
        self.outcomes: Counter[Outcome] = Counter()
        self.rest()

    @staticmethod
    def task(
        campaign: Campaign, function: RunFunction, seed: int, attempt: str, planned_runs: int | None
    ) -> Done | str:
        try:
            return run_seed(campaign, function, seed, attempt, planned_runs)
        finally:
            let_go(campaign)

    def rest(self) -> None:
        self.outcomes = let_go(self.campaign)


def let_go(campaign: Campaign) -> Counter[Outcome]:
    """Close the connection, which its next use opens again, and return the outcomes so far."""
    snapshot = coordinator_of(campaign).snapshot()
    if snapshot.outage is None:  # closing would wait for the store
        campaign.close()
    return snapshot.totals.outcomes


def study_status(lanes: Sequence[SetUpLane]) -> str:
    outcomes = sum((lane.outcomes for lane in lanes), Counter[Outcome]())
    finished = sum(lane.done == lane.total for lane in lanes)
    return ", ".join([f"{finished:,} of {len(lanes):,} set-ups", *outcome_counts(outcomes)])
