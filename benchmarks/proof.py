"""Real campaigns on the same seeds, with and without stopgen, as a Markdown table.

Each campaign runs serially in one process, and its CPU time includes stopgen's own.
"""

import argparse
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from deap import algorithms
from pymoo.algorithms.soo.nonconvex.pso import PSO
from pymoo.optimize import minimize
from pymoo.problems import get_problem

import stopgen
import stopgen_deap
import stopgen_pymoo
from promise import played

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from problems import ant, multiplexer, quartic

PATIENCE = 30
STRATEGIES = {
    "horizon": {},
    "stagnation": {},
    "paper": {"method": "paper"},
    "keep": {},
    "keep and stagnation": {},
    "restart": {"goal": "restart"},
    "Luby": {},
}


class Stagnation:
    """DEAP statistics that end the run after so many generations without improvement."""

    def __init__(self, loop):
        self.loop, self.best, self.waited, self.fields = loop, None, 0, []

    def compile(self, population):
        best = max(individual.fitness.wvalues for individual in population)
        self.waited += 1
        if self.best is None or best > self.best:
            self.best, self.waited = best, 0
        elif self.waited >= PATIENCE and not self.loop.run.ended:
            self.loop.run.finish()
        return {}


def deap_run(name, campaign, seed, stagnation, **size):
    problem = {"ant": ant, "multiplexer": multiplexer, "quartic": quartic}[name]
    loop = stopgen_deap.attach(
        algorithms.eaSimple, campaign, target=problem.TARGET, tolerance=problem.TOLERANCE
    )
    ea_simple = partial(loop, stats=Stagnation(loop)) if stagnation else loop
    problem.evolve(ea_simple, seed, ngen=campaign.horizon, **size)


def pymoo_run(name, campaign, seed, stagnation):
    termination = None if stagnation else ("n_gen", campaign.horizon + 1)
    swarm = PSO(pop_size=12, w=0.4, c1=1.0, c2=1.5, adaptive=False, pertube_best=False)
    solve = stopgen_pymoo.attach(minimize, campaign, target=1e-3)
    solve(get_problem(name, n_var=2), swarm, termination, seed=seed)


@dataclass(frozen=True)
class Case:
    run: Callable
    horizon: int
    runs: int


CASES = {
    "Quartic": Case(partial(deap_run, "quartic"), horizon=150, runs=500),
    "Ant": Case(partial(deap_run, "ant"), horizon=100, runs=150),
    "Multiplexer": Case(partial(deap_run, "multiplexer"), horizon=100, runs=100),
    "Rastrigin": Case(partial(pymoo_run, "rastrigin"), horizon=200, runs=300),
    "Quartic, few runs": Case(partial(deap_run, "quartic"), horizon=150, runs=30),
    "Ant, few successes": Case(partial(deap_run, "ant", population_size=40), horizon=100, runs=100),
    "Sphere, nearly all solved": Case(partial(pymoo_run, "sphere"), horizon=200, runs=300),
}


def luby(index):
    """1, 1, 2, 1, 1, 2, 4, ... generations, counting from index 1."""
    size = 1 << (index.bit_length() - 1)
    return size if index == 2 * size - 1 else luby(index - size + 1)


def run_case(name, scale, strategy):
    case = CASES[name]
    campaign = stopgen.Campaign(horizon=case.horizon, seed=0, **STRATEGIES[strategy])
    if strategy in ("horizon", "stagnation"):
        campaign.freeze(case.horizon)
    start = time.process_time()
    for seed in range(max(round(case.runs * scale), 1)):
        if strategy == "Luby":
            campaign.freeze(min(luby(seed + 1) - 1, case.horizon))
        case.run(campaign, seed, stagnation="stagnation" in strategy)
    return time.process_time() - start, campaign.summary(), campaign.records()


def row(name, strategy, result, baseline):
    (seconds, summary, _), (full_seconds, full, _) = result, baseline
    per_success = summary.evaluations / summary.successes if summary.successes else np.inf
    cells = [
        f"{name}: {summary.runs} runs" if strategy == "horizon" else "",
        strategy,
        f"{seconds:.1f} ({seconds / full_seconds:.0%})",
        f"{summary.evaluations / 1000:,.0f}",
        str(summary.successes),
        f"{per_success / 1000:,.{1 + (per_success < 1000)}f}" if summary.successes else "–",
    ]
    estimates = ["", ""]
    if strategy in ("paper", "keep", "restart"):
        saved = "?" if summary.share_saved is None else f"{summary.share_saved:.0%}"
        lost = "?" if summary.successes_forgone is None else f"{summary.successes_forgone:.1f}"
        estimates = [
            f"{saved} / {1 - summary.generations / full.generations:.0%}",
            f"{lost} / {full.successes - summary.successes}",
        ]
    return f"| {' | '.join(cells + estimates)} |"


def agreement(name, records, orders=100):
    """One campaign's loss is a matter of luck, so "keep" replays the full runs in many orders."""
    horizon, rng, figures = CASES[name].horizon, np.random.default_rng(0), []
    times = np.array([run.generation if run.solved else horizon + 1 for run in records])
    generations, successes = (
        np.minimum(times + 1, horizon + 1).sum(),
        max((times <= horizon).sum(), 1),
    )
    for seed in range(orders):
        s = played(rng.permutation(times), horizon, seed=seed).summary()
        if s.share_saved is not None and s.successes_forgone is not None:
            real = 1 - s.generations / generations, (times <= horizon).sum() - s.successes
            figures.append(
                [s.share_saved, real[0], s.successes_forgone / successes, real[1] / successes]
            )
    saved, really_saved, lost, really_lost = np.mean(figures, axis=0)
    return f"| {name} | {saved:.1%} / {really_saved:.1%} | {lost:.1%} / {really_lost:.1%} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of runs")
    parser.add_argument("--problems", nargs="+", choices=CASES, default=CASES, metavar="NAME")
    args = parser.parse_args()
    print(
        "| Problem | Strategy | CPU seconds | Evaluations, thousands | Successes | Thousands a "
        "success | Generations saved: estimated / real | Successes lost: estimated / real |"
    )
    print("| --- | --- |" + " ---: |" * 6)
    with ProcessPoolExecutor() as workers:
        futures = {
            n: {s: workers.submit(run_case, n, args.scale, s) for s in STRATEGIES}
            for n in args.problems
        }
        for name, by_strategy in futures.items():
            for strategy, future in by_strategy.items():
                print(
                    row(name, strategy, future.result(), by_strategy["horizon"].result()),
                    flush=True,
                )
    print("\n| Problem | Saved: estimated / real | Lost: estimated / real |\n| --- | ---: | ---: |")
    for name, by_strategy in futures.items():
        print(agreement(name, by_strategy["horizon"].result()[2]))


if __name__ == "__main__":
    main()
