"""How much one set-up is to run: its seeds, its limits, and the runs that it should plan for."""

import itertools
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass

from stopgen import _checks
from stopgen._campaign.campaign import coordinator_of
from stopgen._errors import StopgenError, logger
from stopgen._measures.facts import CampaignFacts, loop_end
from stopgen._measures.support import support_of
from stopgen._persistence.ledger import Snapshot
from stopgen._persistence.totals import Totals
from stopgen._running.task import LiveSetUp, is_done
from stopgen._runs.record import FINAL, FINISHED, Outcome
from stopgen._statistics.estimates import Estimates, is_precise

_RUNS_TO_JUDGE_BY = 500
SECONDS_BETWEEN_LOOKS = 0.25  # at the seeds that other workers have
_COPIES_IN_A_ROW = 100

# A new plan costs a refit and an entry in the store, so one stands while the runs to come are
# within this share of it.
_SLACK = 0.2


@dataclass(frozen=True)
class Limits:
    """Each counts the whole campaign, so that a restarted script carries on where it was."""

    until_successes: int | None = None
    until_mu_within: float | None = None
    until_success_rate_within: float | None = None
    max_evaluations: int | None = None
    max_seconds: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                _checks.positive(name, value)

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    @property
    def needs_successes(self) -> bool:
        return any((self.until_successes, self.until_mu_within, self.until_success_rate_within))

    @property
    def is_only_a_budget(self) -> bool:
        return bool(self) and not self.needs_successes

    def share_spent(self, evaluations: float, seconds: float, has_results: bool = False) -> float:
        """Of the compute budget that is nearest to its end; 0 if there is none."""
        if self.max_evaluations and has_results and not evaluations:
            raise StopgenError("max_evaluations needs runs that pass evaluations= to report()")
        budgets = (evaluations, self.max_evaluations), (seconds, self.max_seconds)
        return max((spent / limit for spent, limit in budgets if limit), default=0.0)


def checked_seeds(seeds: int | Iterable[int]) -> Sequence[int]:
    """A range for a number of seeds, and a list for the seeds themselves."""
    if not isinstance(seeds, Iterable):
        return range(_checks.whole("seeds", seeds))
    return list(dict.fromkeys(_checks.whole("a seed", seed) for seed in seeds))


class Quota:
    """Hands out a set-up's unfinished seeds in order, until they run out or a limit is reached.

    It passes over those that another worker has, and comes back to any that this leaves undone.
    It tells the campaign how many runs are to come, so that its stops can begin early.

    Args:
        seeds: From `checked_seeds`, or None for 0, 1, 2 and so on.
        least_plan: The planned runs, if the seeds are fewer.

    Attributes:
        total, to_do: How many seeds there are, and how many were unfinished at first.
        skipped, failed: How many were done without this call, and how many raised in it.
        cut_short: How many ran, but not to their end.
        passed_over: The seeds that other workers have, each with its run's id.
        look_at: The `time.monotonic()` from which those are looked at again.
    """

    def __init__(
        self, set_up: LiveSetUp, seeds: Sequence[int] | None, limits: Limits, least_plan: int = 0
    ) -> None:
        self.set_up, self._limits = set_up, limits
        self._coordinator = coordinator = coordinator_of(set_up.campaign)
        # A list may be one job's share, so only a number tells how many runs there will be.
        self._most_runs = len(seeds) if seeds and isinstance(seeds, range) else None
        if self._most_runs and not limits:
            coordinator.plan(max(self._most_runs, least_plan))
        # A plan of the user's own stands, unless the campaign has got past it.
        self._given_plan = given = coordinator.settings.planned_runs
        self._plans_by_budget = (
            limits.is_only_a_budget
            and coordinator.settings.goal.reads_curves
            and not (given and given > coordinator.snapshot().totals.outcomes.total())
        )
        coordinator.glance()
        self.total, self._seeds = None if seeds is None else len(seeds), seeds
        self._left: Iterator[int]
        if seeds is None:
            self.to_do = 0
            self.skipped = next(n for n in itertools.count() if not coordinator.is_done(str(n)))
            self._left = itertools.count(self.skipped)
        else:
            left = [seed for seed in seeds if not coordinator.is_done(str(seed))]
            self.to_do, self.skipped, self._left = len(left), len(seeds) - len(left), iter(left)
        self.passed_over: dict[int, str] = {}
        self.failed, self.cut_short, self.look_at, self._is_at_a_limit = 0, 0, 0.0, False
        self._handed_out: set[int] = set()
        self._edition = coordinator.edition
        self._spending, self._reaching_the_horizon = _Standstill(), _Standstill()
        self._distinct = _Standstill()
        set_up.let_go()

    @property
    def done(self) -> int:
        return self.skipped + len(self.set_up.results)

    def next_seed(self) -> int | None:
        """The seed to start now. After None, only seeds that were passed over can still come."""
        if self.set_up.is_hopeless:
            self.passed_over.clear()
        elif not self._is_at_a_limit and not self._allows_more():
            self._keep_only_unfinished_seeds()
        if self.set_up.is_hopeless or (seed := self._next_free_seed()) is None:
            self.set_up.let_go()
            return None
        if self._plans_by_budget and not self._is_at_a_limit:
            self._plan_by_budget()
        self._handed_out.add(seed)
        return seed

    def hear(self, seed: int, error: Exception | None) -> None:
        """Count a seed that has come back."""
        if isinstance(error, CancelledError):
            self.cut_short += seed in self.set_up.results
        elif error is not None:
            self.failed += 1
        if (run_id := self.set_up.taken.pop(seed, None)) is not None:
            self._handed_out.discard(seed)
            self._pass_over(seed, run_id)
        elif error is None and seed not in self.set_up.results:
            self.skipped += 1

    def close(self) -> None:
        """Withdraw a plan that was made from the budget, and note if a limit cut one short."""
        if self._plans_by_budget and self._coordinator.settings.planned_runs != self._given_plan:
            self._coordinator.plan(self._given_plan)
        if self._is_at_a_limit and self._coordinator.settings.planned_runs:
            self._coordinator.note_limit()

    def _next_free_seed(self) -> int | None:
        coordinator = self._coordinator
        if self._edition != coordinator.edition:  # the runs of the skipped seeds are set aside
            self._edition, self.skipped, self.passed_over = coordinator.edition, 0, {}
            seeds = itertools.count() if self._seeds is None else self._seeds
            self._left = (seed for seed in seeds if seed not in self._handed_out)
        if self.passed_over and time.monotonic() >= self.look_at:
            coordinator.sync()
            for seed, run_id in list(self.passed_over.items()):
                if not coordinator.is_taken(run_id):
                    del self.passed_over[seed]
                    if not coordinator.is_done(run_id):
                        return seed
                    self.skipped += 1
            self.look_at = time.monotonic() + SECONDS_BETWEEN_LOOKS
        for seed in self._left:
            if is_done(self.set_up.campaign, seed):
                self.skipped += 1
            elif coordinator.is_taken(str(seed)):
                self._pass_over(seed, str(seed))
            else:
                return seed
        return None

    def _pass_over(self, seed: int, run_id: str) -> None:
        logger.info("another worker has %s", self.set_up.name_of(seed))
        if not self._is_at_a_limit:
            self.passed_over[seed] = run_id
            self.look_at = time.monotonic() + SECONDS_BETWEEN_LOOKS

    def _keep_only_unfinished_seeds(self) -> None:
        """A limit ends all but the seeds whose runs it has counted: those cost it nothing more."""
        owed = sorted(self._coordinator.unfinished_seeds().keys() - self._handed_out)
        self._left = iter([seed for seed in owed if self._seeds is None or seed in self._seeds])
        self._is_at_a_limit, self.passed_over = True, {}

    def _plan_by_budget(self) -> None:
        """Plan for as many runs as the budget buys, at the cost so far.

        No run spends more of ε than has been earned, so a wrong plan costs only savings.
        """
        totals = self._coordinator.snapshot().totals
        started, running = totals.outcomes.total(), totals.outcomes[Outcome.RUNNING]
        if (share := self._share_spent(totals)) > 0 and started > running:
            affordable = (started - running / 2) / share  # those in flight count as half done
            runs = max(math.ceil(min(affordable, self._most_runs or math.inf)), started + 1)
            planned = self._coordinator.settings.planned_runs
            if planned is None or abs(runs - planned) > _SLACK * (runs - started):
                self._coordinator.plan(runs)

    def _share_spent(self, totals: Totals) -> float:
        has_results = any(totals.outcomes[outcome] for outcome in FINISHED)
        return self._limits.share_spent(totals.evaluations, totals.seconds, has_results)

    def _allows_more(self) -> bool:
        """Whether no limit has been reached. One that the runs can never meet is refused."""
        if not (limits := self._limits):
            return True
        snapshot = self._coordinator.snapshot()
        totals, mu, rate = snapshot.totals, limits.until_mu_within, limits.until_success_rate_within
        if (
            self._share_spent(totals) >= 1
            or totals.outcomes[Outcome.SOLVED] >= (limits.until_successes or math.inf)
            or ((mu or rate) and self.set_up.campaign.has_enough(mu=mu, success_rate=rate))
        ):
            return False
        self._refuse_what_cannot_come(snapshot)
        return True

    def _refuse_what_cannot_come(self, snapshot: Snapshot) -> None:
        limits, totals = self._limits, snapshot.totals
        outcomes, horizon = totals.outcomes, snapshot.settings.criterion.horizon
        ended = outcomes.total() - outcomes[Outcome.RUNNING]
        if self.total is None and self._distinct.is_lasting(ended, totals.copies, _COPIES_IN_A_ROW):
            raise StopgenError(
                f"the limit cannot be reached, as the last {_COPIES_IN_A_ROW} runs were identical "
                "to earlier ones: seed each run with the seed that the function is given"
            )
        if limits.is_only_a_budget:
            if self._spending.is_lasting(self._share_spent(totals), ended):
                raise StopgenError(
                    f"the budget cannot be spent, as the last {_RUNS_TO_JUDGE_BY} runs added "
                    "nothing to it: they must call report(), with evaluations= for max_evaluations"
                )
            return
        cut_short = sum(outcomes[outcome] for outcome in Outcome if outcome not in FINAL)
        all_end_early = self._reaching_the_horizon.is_lasting(
            outcomes[Outcome.HORIZON] + outcomes[Outcome.GAVE_UP], cut_short
        )
        if ended < _RUNS_TO_JUDGE_BY:
            return
        estimates = Estimates(totals.counts, horizon)
        is_frozen = snapshot.frozen_cap not in (None, horizon)
        if limits.until_success_rate_within and (
            is_frozen or all_end_early or estimates.success_rate is None or loop_end(estimates)
        ):
            raise StopgenError(
                "until_success_rate_within cannot be reached, as runs stop short of the horizon: "
                "lower the horizon to where they stop, or let some go on"
            )
        if (
            limits.until_mu_within
            and estimates.successes >= _RUNS_TO_JUDGE_BY
            and estimates.fit_or_none() is None
        ):
            raise StopgenError("until_mu_within cannot be reached: the successes show no spread")
        wanted = limits.until_mu_within, limits.until_success_rate_within
        if any(wanted) and is_precise(estimates, snapshot.settings.criterion.confidence, *wanted):
            support = support_of(CampaignFacts(snapshot))
            rate = support.rate(horizon)  # more runs narrow an interval, but take no bias away
            if not support.is_sound or rate.most - rate.least > (wanted[1] or 1):
                raise StopgenError(f"that precision cannot be reached. {' '.join(support.doubts)}")


@dataclass
class _Standstill:
    """Notices a figure that stays the same while many runs end."""

    figure: float | None = None
    since_runs: int = 0

    def is_lasting(self, figure: float, runs: int, patience: int = _RUNS_TO_JUDGE_BY) -> bool:
        if figure != self.figure:
            self.figure, self.since_runs = figure, runs
        return runs - self.since_runs >= patience
