"""What the workers of a study do in tests. It lives here so that they can import it."""

import itertools
import random

FACTORS = {"problem": ["trap", "queens"], "tournament": [2, 7]}


def evolve(campaign, seed, problem, tournament):
    """A run whose error falls by fits and starts, more often with a larger tournament."""
    rng, error = random.Random(f"{problem}/{tournament}/{seed}"), 1.0
    floor, chance = rng.choice([0, 0, 0.1]), 0.25 + 0.05 * tournament
    with campaign.start_run() as run:
        for generation in itertools.count():
            if rng.random() < chance:
                error = max(error * rng.uniform(0.3, 1), floor)
            costs = {"evaluations": 10 * (generation + 1), "metrics": {"size": 2 * seed + 0.5}}
            if run.report(generation, error < 0.01, best=error, median=2 * error, **costs):
                return problem, tournament, seed
