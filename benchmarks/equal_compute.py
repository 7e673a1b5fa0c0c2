"""The proof's part "best": with no target, which rule finds the best model in the same CPU time?

A budget is a number of average full-length runs. Each rule takes recorded runs in a shuffled order
until their CPU time and its own have used the budget up. The model with the best training fitness
wins, whether or not its run was stopped, and only then is its held-out score looked up.
"""

import sys
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from deap import algorithms
from optuna.pruners import SuccessiveHalvingPruner
from scipy import stats

import stopgen
import stopgen_deap
from recordings import BEST, SECONDS, Recorder, by_optuna, by_stagnation, by_stopgen, of_seeds

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from problems import diabetes

HORIZON, SEEDS, SHUFFLES, LIVE_RUNS = 100, 1000, 100, 40
BUDGETS = 10, 30, 100
TOP, TOLERANCE = 0.25, 0.005
GOAL = {"goal": "best", "top": TOP, "tolerance": TOLERANCE}
HELD_OUT = SECONDS + 1


class HeldOutRecorder(Recorder):
    """Adds a column: the held-out score of the run's fittest program so far."""

    def __init__(self):
        super().__init__("max", bound=np.inf)
        self.held_out = None

    def compile(self, population):
        previous_error = self.error
        super().compile(population)
        if self.error < previous_error:
            fittest = max(population, key=lambda program: program.fitness.values)
            self.held_out = diabetes.held_out_score(fittest)
        self.rows[-1] += (self.held_out,)
        self.since = time.process_time()
        return {}


def recording(seed):
    recorder = HeldOutRecorder()
    diabetes.evolve(partial(algorithms.eaSimple, stats=recorder), seed, ngen=HORIZON)
    return np.array(recorder.rows)


def to_the_horizon(recordings, horizon, direction, seed):
    return (horizon for _ in recordings)


def rules(budget):
    """stopgen plans for the runs that the budget would pay for without stops."""
    halving = partial(by_optuna, pruner=SuccessiveHalvingPruner)
    return {
        "full length": to_the_horizon,
        "stopgen": partial(by_stopgen, planned_runs=budget, **GOAL),
        "stagnation": partial(by_stagnation, patience=30),
        "halving": halving,
        "halving from 10": partial(halving, min_resource=10),
    }


class Result(NamedTuple):
    """What one campaign found. `top_runs` and `lost` leave out the run that the budget cut."""

    training: float
    held_out: float
    runs: int
    top_runs: int
    lost: int
    own_seconds: float
    out_of_seeds: bool


def spend(seconds, recordings, ends, bar):
    """Take runs to their `ends` until the time is up. A top run's final fitness reaches `bar`."""
    reached, top_runs, lost, own_seconds = [], 0, 0, 0.0
    for rows in recordings:
        start = time.process_time()
        end = next(ends)
        own = time.process_time() - start
        own_seconds, seconds = own_seconds + own, seconds - own
        if rows[end][SECONDS] > seconds:
            reached += [row for row in rows if row[SECONDS] <= seconds][-1:]
            break
        seconds -= rows[end][SECONDS]
        reached.append(rows[end])
        if rows[-1][BEST] >= bar:
            top_runs += 1
            lost += rows[-1][BEST] - rows[end][BEST] > TOLERANCE
    winner = max(reached, key=lambda row: row[BEST])
    out_of_seeds = len(reached) == len(recordings)
    return Result(
        winner[BEST], winner[HELD_OUT], len(reached), top_runs, lost, own_seconds, out_of_seeds
    )


def campaigns(rule, recordings, seconds, shuffles):
    """A `Result` of arrays, with an entry for each shuffle. All rules get the same shuffles."""
    bar, results = np.quantile([rows[-1][BEST] for rows in recordings], 1 - TOP), []
    for seed in range(shuffles):
        order = np.random.default_rng(seed).permutation(len(recordings))
        drawn = [recordings[index] for index in order]
        results.append(spend(seconds, drawn, rule(drawn, HORIZON, "max", seed), bar))
    return Result(*np.array(results).T)


def margin(values):
    """Half the width of the mean's 90% interval."""
    return stats.t.ppf(0.95, len(values) - 1) * stats.sem(values)


def mean(values, form):
    return f"{values.mean():{form}} ± {margin(values):{form.lstrip('+')}}".replace("-", "−")


def share(parts, wholes):
    """The ratio of the totals, with its margin by the delta method."""
    if not wholes.any():
        return "–"
    ratio = parts.sum() / wholes.sum()
    return f"{ratio:.1%} ± {margin(parts - ratio * wholes) / wholes.mean():.1%}"


def cells(found, full, seconds):
    def score(values, baseline):
        gain = "" if found is full else mean(values - baseline, "+.3f")
        return f"{values.mean():.3f}".replace("-", "−"), gain

    return [
        mean(found.runs, ".0f") + (", out of seeds" if found.out_of_seeds.any() else ""),
        *score(found.training, full.training),
        *score(found.held_out, full.held_out),
        share(found.lost, found.top_runs),
        f"{found.own_seconds.mean() / seconds:.0%}",
    ]


def live_check(recordings):
    """Run a campaign through the adapter, and fail unless its ends and winners are the replay's."""
    ends = list(by_stopgen(recordings, HORIZON, "max", seed=0, **GOAL))
    replayed = [(end, rows[end][HELD_OUT]) for rows, end in zip(recordings, ends, strict=True)]
    campaign = stopgen.Campaign(horizon=HORIZON, planned_runs=len(recordings), seed=0, **GOAL)
    ea_simple, live = stopgen_deap.attach(algorithms.eaSimple, campaign), []
    for seed in range(len(recordings)):
        diabetes.evolve(ea_simple, seed, ngen=HORIZON)
        live.append((ea_simple.run.record.generation, diabetes.held_out_score(ea_simple.winner)))
    if live != replayed:
        sys.exit("Diabetes: the live campaign differs from its replay")
    stopped = sum(record.outcome == "stopped" for record in campaign.records())
    return f"Live, {stopped} of {len(recordings)} runs stopped, each as in its replay."


def compare(scaled, folder):
    """`scaled` gives the number of seeds or shuffles to use in place of the full number."""
    recordings = of_seeds(recording, scaled(SEEDS), folder and folder / "Diabetes")
    finals = np.array([rows[-1] for rows in recordings])
    print(
        "| Budget | Rule | Runs | Training R² | Gain | Held-out R² | Gain | Top runs lost "
        "| Rule's own CPU |\n| ---: | --- |" + " ---: |" * 7
    )
    for budget in BUDGETS:
        seconds, full = budget * finals[:, SECONDS].mean(), None
        for label, rule in rules(budget).items():
            found = campaigns(rule, recordings, seconds, max(scaled(SHUFFLES), 2))
            full = full or found
            row = [str(budget) if found is full else "", label, *cells(found, full, seconds)]
            print(f"| {' | '.join(row)} |", flush=True)
    print(f"\nA full-length run takes {finals[:, SECONDS].mean():.2f} s on average.")
    print(live_check(recordings[:LIVE_RUNS]))
