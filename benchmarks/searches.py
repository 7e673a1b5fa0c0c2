"""The best result at equal evaluations, by several ways to restart, on four real problems.

The weights of the restart score were fitted on none of them. Each seed's run is recorded as far as
some rule wants it, so that all rules get the same runs in the same order. On each problem,
stopgen's replay is checked against a live campaign.
"""

import argparse
import itertools
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import cma
import numpy as np
import optuna
from deap import algorithms, base, tools
from pymoo.algorithms.soo.nonconvex.de import DE
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

import stopgen
import stopgen_cma
import stopgen_deap
import stopgen_pymoo

sys.path.append(str(Path(__file__).parent.parent / "examples"))
from problems import parity, trees
from search import crowding

PATIENCE, SEEDS, SEARCHES, LONG_RUNS = 30, 150, 40, 12

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Rows(list):
    """For each generation the best error so far, the median and the evaluations so far.

    It serves as DEAP's statistics, and as a callback of pymoo or pycma.
    """

    def __init__(self):
        self.fields, self.evaluations = [], 0  # DEAP's logbook asks for the first

    def __bool__(self):
        return True  # or DEAP and pycma would not use it while it is empty

    def add(self, errors, evaluations):
        best = min(*errors, self[-1][0] if len(self) else np.inf)
        self.append((best, float(np.median(errors)), evaluations))

    def counting(self, evaluate, individual):
        self.evaluations += 1
        return evaluate(individual)

    def compile(self, population):
        self.add([-one.fitness.values[0] for one in population], self.evaluations)
        return {}

    def __call__(self, optimiser):
        if isinstance(optimiser, cma.CMAEvolutionStrategy):
            self.evaluations += len(optimiser.fit.fit)
            self.add(optimiser.fit.fit, self.evaluations)
        else:
            self.add(optimiser.pop.get("F")[:, 0], optimiser.evaluator.n_eval)


# Each problem's run takes what stands for `attach`, a seed, its last generation and its rows.


def even_parity(attach, seed, last, rows):
    toolbox = base.Toolbox()
    vars(toolbox).update(vars(parity.toolbox), evaluate=partial(rows.counting, parity.evaluate))
    trees.evolve(toolbox, partial(attach(algorithms.eaSimple), stats=rows), seed, last, 100)


BITS, LINKS = 48, 6
_rng = np.random.default_rng(0)
NEIGHBOURS = np.array(
    [[bit, *_rng.permutation(np.delete(np.arange(BITS), bit))[:LINKS]] for bit in range(BITS)]
)
PAYOFFS, PLACES = _rng.random((BITS, 2 ** (LINKS + 1))), 2 ** np.arange(LINKS + 1)


class Bits(list):
    def __init__(self, bits):
        super().__init__(bits)
        self.fitness = trees.Maximised()

    def __deepcopy__(self, memo):
        twin = Bits(self)
        twin.fitness.wvalues = self.fitness.wvalues
        return twin


def payoff(bits):
    return (PAYOFFS[np.arange(BITS), np.array(bits)[NEIGHBOURS] @ PLACES].mean(),)


def nk_landscape(attach, seed, last, rows):
    toolbox = base.Toolbox()
    toolbox.register("evaluate", rows.counting, payoff)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=2 / BITS)
    random.seed(seed)
    population = [Bits(random.choices([0, 1], k=BITS)) for _ in range(40)]
    attach(algorithms.eaSimple)(population, toolbox, 0.5, 0.3, last, stats=rows, verbose=False)


class SoundWave(Problem):
    """Fit the six parameters of a frequency-modulated wave to its 101 samples."""

    def __init__(self):
        super().__init__(n_var=6, xl=-6.4, xu=6.35)
        self.wanted = self.waves(np.array([[1, 5, -1.5, 4.8, 2, 4.9]]))

    def waves(self, x):
        a1, w1, a2, w2, a3, w3 = x.T[..., None]
        t = np.linspace(0, 2 * np.pi, 101)
        return a1 * np.sin(w1 * t + a2 * np.sin(w2 * t + a3 * np.sin(w3 * t)))

    def _evaluate(self, x, out):
        out["F"] = ((self.waves(x) - self.wanted) ** 2).sum(axis=1)


def sound_wave(attach, seed, last, rows):
    attach(minimize)(SoundWave(), DE(pop_size=20), ("n_gen", last + 1), seed=seed, callback=rows)


def packing(attach, seed, last, rows, evaluations=None):
    """Given the `evaluations`, pycma restarts by itself, and doubles its population each time."""
    start = partial(np.random.default_rng(seed).uniform, 0, np.pi, 20)
    options = {"seed": seed + 1, "verbose": -9, "eval_final_mean": False}
    options |= {"maxfevals": evaluations} if evaluations else {"maxiter": last + 1}
    attach(cma.fmin2)(crowding, start, 0.3, options, callback=rows, restarts=9 * bool(evaluations))


@dataclass
class Case:
    """A problem. Its budget is about ten runs of `enough` generations. `horizon` may be longer."""

    run: Callable
    attach: Callable
    sign: int  # from an error to what the table shows
    enough: int
    horizon: int
    budget: int
    recorded: dict = field(default_factory=dict)

    def rows(self, seed, last):
        """A run's rows, up to generation `last` or to where it ends by itself."""
        asked, rows = self.recorded.get(seed, (-1, []))
        for generation in range(last + 1):
            if generation > asked:  # a seeded run takes the same path again
                asked, rows = min(max(4 * asked, self.enough), last), Rows()
                self.run(lambda stock: stock, seed, asked, rows)
                self.recorded[seed] = asked, rows
            if generation < len(rows):
                yield rows[generation]
            else:
                return


CASES = {
    "Even-4-parity, DEAP GP": Case(even_parity, stopgen_deap.attach, -1, 50, 50, 40_000),
    "NK landscape, DEAP GA": Case(nk_landscape, stopgen_deap.attach, -1, 100, 1000, 26_000),
    "Sound wave, pymoo DE": Case(sound_wave, stopgen_pymoo.attach, 1, 150, 150, 30_000),
    "Packing, pycma": Case(packing, stopgen_cma.attach, -1, 500, 500, 60_000),
}

# Each rule takes the runs of one search, and yields the rows of each that it lets be made.


def by_stopgen(runs, horizon):
    campaign = stopgen.Campaign(horizon=horizon, goal="restart", direction="min")

    def judged(rows):
        with campaign.start_run() as run:
            for generation, row in enumerate(rows):
                yield row
                if run.report(generation, best=row[0], median=row[1]):
                    return

    return map(judged, runs)


def by_stagnation(runs, horizon):
    def judged(rows):
        bests = []
        for row in rows:
            yield row
            bests.append(row[0])
            if len(bests) > PATIENCE and bests[-1 - PATIENCE] == row[0]:
                return

    return map(judged, runs)


def by_halving(runs, horizon):
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=horizon // 10)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)

    def judged(rows):
        trial = study.ask()
        for generation, row in enumerate(rows):
            yield row
            if generation % (horizon // 10) == 0:  # which includes every rung
                trial.report(row[0], generation)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    return
        study.tell(trial, row[0])

    return map(judged, runs)


RULES = {
    "stopgen": by_stopgen,
    "Full-length restarts": lambda runs, horizon: runs,
    f"Patience of {PATIENCE}": by_stagnation,
    "Successive halving": by_halving,
}


def best_within(budget, runs):
    best = np.inf
    for rows in runs:
        for error, _, evaluations in rows:
            if evaluations > budget:
                return best
            best = min(best, error)
        budget -= evaluations
    return best


def results(case, scale):
    """For each way to search, the best error of each search."""
    found, seeds = {}, max(round(SEEDS * scale), 2)
    long_runs, budget = range(max(round(LONG_RUNS * scale), 1)), case.budget * min(10 * scale, 1)
    for name, rule in RULES.items():
        found[name] = []
        for search in range(max(round(SEARCHES * scale), 1)):
            drawn = np.random.default_rng(search).permutation(seeds).tolist()
            order = itertools.chain(drawn, itertools.count(seeds))
            runs = (case.rows(seed, case.horizon) for seed in order)
            found[name].append(best_within(budget, rule(runs, case.horizon)))
    found["One long run"] = [
        best_within(budget, [case.rows(seed, 11 * case.enough)]) for seed in long_runs
    ]
    if case.run is packing:
        found["pycma's restarts"] = []
        for seed in long_runs:
            packing(lambda stock: stock, seed, None, rows := Rows(), budget)
            found["pycma's restarts"].append(best_within(budget, [rows]))
    return found


def check_live(case, runs):
    campaign = stopgen.Campaign(horizon=case.horizon, goal="restart")
    for seed in range(runs):
        case.run(partial(case.attach, campaign=campaign), seed, case.horizon, Rows())
    replayed = by_stopgen((case.rows(seed, case.horizon) for seed in range(runs)), case.horizon)
    if [len([*rows]) - 1 for rows in replayed] != [r.generation for r in campaign.records()]:
        sys.exit("the live campaign differs from its replay")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the problems whose name holds this text")
    parser.add_argument("--scale", type=float, default=1, help="a share of the work, for a test")
    args = parser.parse_args()
    print("| Problem | Rule | Searches | Mean | Median | Worst |\n" + "| --- " * 6 + "|")
    for name, case in CASES.items():
        if args.only in name:
            check_live(case, max(round(20 * args.scale), 3))
            for rule, errors in results(case, args.scale).items():
                figures = (f"{case.sign * of(errors):.4g}" for of in (np.mean, np.median, max))
                print(f"| {name} | {rule} | {len(errors)} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
