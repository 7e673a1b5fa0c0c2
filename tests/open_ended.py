"""Campaigns without a target, for the tests of what is shown of them."""

import re

import numpy as np

from curve_pools import Pool, quartic
from simulation import NEVER

TOLERANCE = 0.01


def creeping(late=0.0, size=500):
    """Errors that level off, each at its own height. The share `late` then drops below them all."""
    rng, generations = np.random.default_rng(4), np.arange(51)
    best = 2 + rng.random((size, 1)) + 10 * 0.6**generations
    drops = (rng.random((size, 1)) < late) & (generations >= rng.integers(35, 50, (size, 1)))
    return Pool(best - 2 * drops, best + 0.8**generations, np.full(size, NEVER))


def real():
    """Runs of DEAP's GP, with their target forgotten."""
    best = np.fmin.accumulate(quartic().best[:, :61], axis=1)
    return Pool(best, quartic().median[:, :61], np.full(len(best), NEVER))


def best_campaign(pool, rows, store=None, **options):
    """A campaign that has made these runs of the pool, and their records."""
    options = {"goal": "best", "tolerance": TOLERANCE, "planned_runs": len(rows), **options}
    campaign = pool.campaign(store, **options)
    return campaign, pool.play(campaign, rows)


def words_of_success(text):
    return re.findall(r"(?i)succe\w+|solved|μ|σ|koza", text)
