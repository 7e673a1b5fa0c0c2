"""Seeded campaigns. `random.Random` draws their runs, as its stream is the same everywhere."""

import math
import random

from stopgen import Campaign

HORIZON, RUNS = 100, 150


def played(store=None, *, runs=RUNS, in_flight=1, mishaps=(), draws=1, **settings):
    """A campaign in which 70% of runs can succeed, and a fifth meet one of the `mishaps`."""
    campaign, rng = Campaign(store, horizon=HORIZON, seed=7, **settings), random.Random(draws)
    waiting, running = [_run(campaign, number, rng, mishaps) for number in range(runs)], []
    while waiting or running:
        while waiting and len(running) < in_flight:
            running.append(waiting.pop(0))
        running = [run for run in running if next(run, False)]
    return campaign


def _run(campaign, number, rng, mishaps):
    """Yields True after each generation but the last."""
    success = int(rng.lognormvariate(2.8, 0.5)) if rng.random() < 0.7 else math.inf
    end = int(5 + 40 * rng.random()) if mishaps and rng.random() < 0.2 else math.inf
    run, size = campaign.start_run(number), int(5 + 30 * rng.random())
    for generation in range(HORIZON + 1):
        solved, evaluations = generation == success, 50 + 40 * generation
        if run.report(generation, solved, evaluations=evaluations, best=0 if solved else size / 8):
            break
        if generation == end:
            run.finish(mishaps[number % len(mishaps)])
            break
        yield True
    run.log(size=size)


def without_a_target(store=None, *, runs=30, draws=1, **settings):
    """Whole runs, whose fitness falls to a level of its own."""
    rng = random.Random(draws)
    campaign = Campaign(store, horizon=20, goal="best", direction="min", observe=True, **settings)
    for number in range(runs):
        run, level = campaign.start_run(number), rng.random()
        for generation in range(21):
            best = level + 0.5**generation
            run.report(generation, evaluations=10 * (generation + 1), best=best, median=best + 1)
    return campaign
