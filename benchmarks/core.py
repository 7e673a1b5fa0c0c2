"""The speed of the fit and of an in-memory campaign."""

import random
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import surpyval
from deap import algorithms, base, creator, tools

import stopgen
from measuring import CURVE_STOPS, check, fastest, finish
from promise import played

sys.path.append(str(Path(__file__).parent.parent / "tests"))
import workloads


def first_successes(runs, horizon):
    rng = np.random.default_rng(0)
    times = np.floor(rng.lognormal(np.log(horizon / 10), 0.6, runs)).astype(int)
    return np.where(rng.random(runs) < 0.5, times, horizon + 1)


def fit_speed(runs):
    times = first_successes(runs, 200)
    solved = times <= 200
    estimator = stopgen.Estimator()
    estimator.update_many(np.minimum(times, 200), solved)
    left, right = np.where(solved, times, 201.0), np.where(solved, times + 1, np.inf)
    ours, theirs = fastest(
        lambda: (estimator + stopgen.Estimator()).fit(),  # a copy has no cached fit
        lambda: surpyval.LogNormal.fit(xl=left, xr=right, lfp=True),
    )
    check(f"surpyval's fit over stopgen's, {runs:,} runs", theirs / ours, at_least=30)


def campaign_of(runs, horizon=200, **options):
    return partial(played, first_successes(runs, horizon), horizon, seed=0, **options)


def seconds_a_run(campaign, seeds):
    start = time.process_time()
    for seed in seeds:
        workloads.curved_run(campaign, seed)
    return (time.process_time() - start) / len(seeds)


def flat_with_curves(label, options):
    """A small campaign follows each tenth of the large one, so that a busy spell hits both."""
    new = partial(stopgen.Campaign, horizon=100, direction="min", seed=0, **options)
    large, many, few = new(), [], []
    for first in range(0, 100_000, 10_000):
        many.append(seconds_a_run(large, range(first, first + 10_000)))
        few.append(seconds_a_run(new(), range(1_000)))
    ratio = np.mean(many) / np.median(few)
    check(f"{label}: a run among 100,000 over one among 1,000", ratio, at_most=1.1)


def onemax(generations):
    creator.create("Fitness", base.Fitness, weights=(1.0,))
    creator.create("Bits", list, fitness=creator.Fitness)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", lambda bits: (sum(bits),))
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    toolbox.register("select", tools.selTournament, tournsize=3)
    population = [creator.Bits(random.choices((0, 1), k=100)) for _ in range(100)]
    return lambda: algorithms.eaSimple(population, toolbox, 0.5, 0.2, generations, verbose=False)


if __name__ == "__main__":
    fit_speed(1_000)
    fit_speed(100_000)
    generations, keep, short, restart, far = fastest(
        onemax(50),
        campaign_of(1_000),
        campaign_of(300),
        campaign_of(1_000, goal="restart"),
        campaign_of(1_000, horizon=100_000),
    )
    generation = generations / 50
    check("a whole run over a OneMax generation, 1,000 runs", keep / 1000 / generation, at_most=0.1)
    check("the same, 300 runs", short / 300 / generation, at_most=0.1)
    check("the same, 1,000 restarts", restart / 1000 / generation, at_most=0.1)
    check("a run at horizon 100,000 over one at 200", far / keep, at_most=500)
    (million,) = fastest(campaign_of(1_000_000), repeats=1)
    check("a run among 1,000,000 over one among 1,000", million / 1000 / keep, at_most=1.1)
    for label, options in {"curves kept": {}, **CURVE_STOPS}.items():
        flat_with_curves(label, options)
    finish()
