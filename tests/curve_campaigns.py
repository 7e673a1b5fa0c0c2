"""Seeded runs with fitness curves, and campaigns that are fed them."""

import numpy as np

from stopgen import Campaign, Stagnation

HORIZON = 120


def errors(seed, generations=HORIZON + 1):
    """Each generation's best and median. The best may get worse, and half the runs stall."""
    rng = np.random.default_rng(seed)
    chance = np.where(np.arange(generations) > rng.choice([15, generations]), 0.03, 0.25)
    floor = np.maximum(40 - np.cumsum((rng.random(generations) < chance) * 2.5), 0)
    best = floor + (floor > 0) * (rng.random(generations) < 0.2)
    return best, best + rng.random(generations) * 9


def fed(target=0, runs=60, sign=1, store=None, **settings):
    """A campaign of `errors`, as fitness to maximise if `sign` is -1."""
    settings = {"horizon": HORIZON, "direction": "min" if sign == 1 else "max", **settings}
    if "rule" not in settings:
        settings["observe"] = True
    campaign = Campaign(store, seed=1, **settings)
    for seed in range(runs):
        run = campaign.start_run(f"r{seed}")
        for generation, (best, median) in enumerate(zip(*errors(seed), strict=True)):
            fitness = {"best": sign * best, "median": sign * median}
            if run.report(generation, best <= target, evaluations=50 * (generation + 1), **fitness):
                break
    return campaign


def with_stops(**settings):
    return fed(rule=Stagnation(12), **settings)
