"""A campaign with a random history, against a model that keeps a plain list of what happened."""

import random
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import stopgen
from simulation import NEVER
from stopgen import Campaign, Run, SetupMismatchError, Stagnation
from stopgen._measures import warnings_of
from stopgen._measures.facts import RunFacts
from stopgen._runs.run_set import run_set_of

GOALS = {
    "keep": {},
    "paper": {"method": "paper"},
    "curves": {"method": "curves"},
    "own rule": {"rule": Stagnation(4)},
    "restart": {"goal": "restart", "method": "guarded"},
    "restart by curves": {"goal": "restart", "method": "curves"},
    "best": {"goal": "best", "tolerance": 0.5},
}
UNFINISHED = {"budget", "interrupted", "crashed", "running"}
POPULATION = 10


@dataclass
class Truth:
    """One run. Its `path` seeds its fitness and its success."""

    id: str
    path: int
    horizon: int
    cap: int
    is_observed: bool
    has_target: bool
    budget: int | None = None
    outcome: str = "running"
    generation: int | None = None
    repeated: int = 0
    bests: list[float] = field(default_factory=list)
    handle: Run | None = None
    next: int = 0

    @property
    def success(self):
        rng = random.Random(self.path)
        return int(rng.lognormvariate(1.5, 0.5)) if rng.random() < 0.6 else NEVER

    @property
    def limit(self):
        return self.horizon if self.budget is None else min(self.horizon, self.budget)

    def fitness(self, generation):
        if self.success == NEVER:
            return 9 + self.path % 97 / 50 - min(generation, 2)
        return 9 * max(1 - (generation + 1) / (self.success + 1), 0)


def solved_by(runs, generation):
    """Kaplan-Meier's P(generation), one generation at a time."""
    unsolved = 1.0
    for g in range(generation + 1):
        if at_risk := sum(run.generation >= g for run in runs):
            solved = sum(run.generation == g and run.outcome == "solved" for run in runs)
            unsolved *= 1 - solved / at_risk
    return 1 - unsolved


class History(RuleBasedStateMachine):
    def __init__(self, goal):
        super().__init__()
        self.folder, self.runs, self.goal = Path(tempfile.mkdtemp()), [], goal
        self.settings = {"horizon": 16, "epsilon": 0.2, "observe": False}
        self.campaign = self.opened()

    def opened(self):
        store = self.folder / "runs"
        return Campaign(store, seed=1, direction="min", **GOALS[self.goal], **self.settings)

    def teardown(self):
        self.campaign.close()
        shutil.rmtree(self.folder)

    def with_handles(self):
        return [run for run in self.runs if run.handle]

    def resumable(self):
        return [run for run in self.runs if run.outcome in UNFINISHED and not run.handle]

    def new_run(self, budget=None):
        handle = self.campaign.start_run(f"r{len(self.runs)}", budget=budget)
        horizon, observe = self.settings["horizon"], self.settings["observe"]
        run = Truth(
            handle.id, self.paths.getrandbits(30), horizon, handle.cap, observe, self.goal != "best"
        )
        run.budget, run.handle = budget, handle
        self.runs.append(run)
        return run

    def advance(self, run, steps):
        for generation in range(run.next, run.next + steps):
            if generation == run.next and generation < (run.generation or 0):
                run.repeated += run.generation - generation + 1
            solved = generation == run.success and run.has_target
            run.generation, run.bests[generation:] = generation, [run.fitness(generation)]
            evaluations = POPULATION * (generation + 1)
            if run.handle.report(generation, solved, best=run.bests[-1], evaluations=evaluations):
                run.outcome, run.handle = self.ending(run, solved), None
                return
        run.next += steps

    def ending(self, run, solved):
        if solved:
            return "solved"
        ends = {"horizon": self.settings["horizon"], "capped": run.cap, "budget": run.budget}
        return next((name for name, end in ends.items() if end == run.generation), "stopped")

    @initialize(seed=st.integers(0, 999), runs=st.sampled_from([30, 3]))
    def begin(self, seed, runs):
        self.paths = random.Random(seed)
        self.whole_runs(runs)

    @rule(runs=st.sampled_from([15, 4]))
    def whole_runs(self, runs):
        for _ in range(runs):
            self.advance(self.new_run(), 999)
        self.check()

    @rule(budget=st.none() | st.integers(1, 12), steps=st.integers(0, 14))
    def start(self, budget, steps):
        self.advance(self.new_run(budget), steps)
        self.check()

    @rule(
        how=st.sampled_from(["crashed", "interrupted", "budget", "gave_up"]),
        steps=st.integers(1, 3),
    )
    def break_off(self, how, steps):
        run = (self.with_handles() or [self.new_run()])[0]
        self.advance(run, steps)
        if run.handle:
            run.handle.finish(how)
            run.outcome, run.handle = how, None
        self.check()

    @precondition(resumable)
    @rule(
        how=st.sampled_from(["another path", "afresh", "checkpoint", "on"]),
        steps=st.integers(1, 40),
    )
    def resume(self, how, steps):
        run = self.paths.choice(self.resumable())
        run.handle, run.outcome, run.budget = self.campaign.start_run(run.id), "running", None
        assert run.handle.cap == run.cap
        reached = -1 if run.generation is None else run.generation
        run.next = {"on": reached + 1, "checkpoint": max(reached - 1, 0)}.get(how, 0)
        if run.next == 1:  # which would be taken for a loop that counts from 1
            run.next = 0
        run.path += how == "another path"
        self.advance(run, steps)
        self.check()

    @rule(cap=st.none() | st.integers(2, 9))
    def freeze(self, cap):
        self.campaign.unfreeze() if cap is None else self.campaign.freeze(cap)

    @rule(
        longer=st.sampled_from([20, 0]),
        epsilon=st.sampled_from([0.2, 0.05]),
        observe=st.sampled_from([False, False, True]),
        goal=st.none() | st.sampled_from([*GOALS]),
    )
    def reopen(self, longer, epsilon, observe, goal):
        for run in self.with_handles():
            if run.generation is not None:  # the others stay in flight, as if they had been killed
                run.handle.finish("interrupted")
                run.outcome = "interrupted"
            run.handle = None
        before = self.campaign.summary()
        self.campaign.close()
        after = self.opened().summary()
        for name in "success_rate", "generations_saved", "successes_forgone", "generations":
            assert getattr(after, name) == pytest.approx(getattr(before, name)), name

        horizon, old_goal = self.settings["horizon"] + longer, self.goal
        self.settings = {"horizon": horizon, "epsilon": epsilon, "observe": observe}
        self.goal = goal or self.goal
        if self.goal != "best" and not all(run.has_target for run in self.runs):
            with pytest.raises(SetupMismatchError, match="without a target"):
                self.opened()
            self.goal = old_goal
        self.campaign = self.opened()
        self.check()

    def check(self):
        summary, read = self.campaign.summary(), run_set_of(stopgen.read_runs(self.campaign))
        runs = [run for run in self.runs if run.generation is not None]
        assert +Counter(summary.outcomes) == Counter(run.outcome for run in self.runs)
        assert summary.generations == sum(run.generation + 1 for run in runs)
        assert (summary.evaluations or 0) == POPULATION * summary.generations
        assert summary.generations_abandoned == sum(run.repeated for run in runs)
        in_flight = {run.id for run in self.runs if run.outcome == "running"}
        assert {record.id for record in summary.in_flight} == in_flight
        assert summary.recommendation.split()[0] in str(summary)
        expected = tuple(warnings_of(RunFacts(read, summary.criterion)))
        # A search need not warn of a rate that it does not quote.
        assert expected == summary.warnings or (
            summary.search and expected == (*summary.warnings, summary.withheld)
        )
        crashed = sum(run.outcome == "crashed" for run in self.runs)
        is_warned = any("crashed or got lost" in text for text in summary.warnings)
        assert crashed or not is_warned
        if self.goal == "best":
            assert is_warned == (crashed > self.settings["epsilon"] * len(self.runs))

        self.check_saving(summary, runs)
        if self.goal == "best":
            finished = [run for run in runs if run.outcome not in UNFINISHED - {"budget"}]
            reported = stopgen.report(self.campaign).results
            assert summary.results.best == reported.best
            if not (self.settings["observe"] or reported.is_observed):
                assert summary.generations_saved == pytest.approx(reported.generations_saved)
            assert summary.results.best == min((min(run.bests) for run in finished), default=None)
        else:
            assert stopgen.report(self.campaign).success_rate == pytest.approx(summary.success_rate)
            self.check_rates(summary, runs)

    def check_rates(self, summary, runs):
        assert summary.successes == sum(run.outcome == "solved" for run in runs)
        if summary.success_rate is None:
            assert not summary.identified
        else:
            low, high = summary.success_rate_interval
            assert low - 1e-9 <= summary.success_rate <= high + 1e-9
        if summary.asymptotic_success_rate is not None:
            assert summary.asymptotic_success_rate >= summary.success_rate_at_reach
        is_plain = not any(run.outcome in ("stopped", "gave_up") for run in runs)
        if is_plain and summary.success_rate_at_reach is not None:
            assert summary.success_rate_at_reach == pytest.approx(solved_by(runs, summary.reach))
        if not summary.successes:
            assert not summary.successes_forgone

    def check_saving(self, summary, runs):
        saved = summary.generations_saved
        if self.settings["observe"]:
            spent = sum(run.generation + 1 for run in runs if run.is_observed)
            assert summary.share_saved == (pytest.approx(saved / spent) if spent else None)
            return
        if saved is None:
            return
        cut = [run for run in runs if run.outcome in ("capped", "stopped")]
        most = sum(max(run.limit - run.generation, 0) for run in cut)
        assert 0 <= saved <= most + 1e-6
        assert 0 <= (summary.successes_forgone or 0) <= len(cut) + 1e-6
        if runs:
            assert summary.share_saved == pytest.approx(saved / (saved + summary.generations))
        if not any(run.outcome in ("stopped", "gave_up") for run in runs):
            furthest = max((run.generation for run in runs), default=0)
            going = [1 - solved_by(runs, g) for g in range(furthest + 1)]
            further = sum(
                sum(going[run.generation : min(run.limit, furthest)]) / going[run.generation]
                for run in cut
            )
            has_solved = any(run.outcome == "solved" for run in runs)
            is_exact = self.goal == "best" and not has_solved
            assert saved == pytest.approx(most if is_exact else further)


@pytest.mark.parametrize("goal", GOALS)
def test_the_summary_remembers_the_whole_history(goal):
    quick = settings(
        max_examples=3,
        stateful_step_count=10,
        phases=[Phase.generate],
        suppress_health_check=[*HealthCheck],
    )
    run_state_machine_as_test(lambda: History(goal), settings=quick)
