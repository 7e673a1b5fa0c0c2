"""What the workers of a race do in tests. It lives here so that they can import it."""

import random
import time

FACTORS = {"rate": [1, 2, 3, 4], "kind": ["a", "b"]}


def evolve(campaign, seed, rate, kind):
    """A rate of 3 and the kind "b" succeed soonest. Some runs take longer by the clock."""
    rng = random.Random(f"{rate}/{kind}/{seed}")
    end = round(rng.lognormvariate(3 + 0.4 * abs(rate - 3) + 0.4 * (kind == "a"), 0.5))
    time.sleep(0.003 * (rng.random() < 0.2))
    with campaign.start_run() as run:
        run.report(min(end, 60), end <= 60, evaluations=10 * (min(end, 60) + 1))


def lingering(campaign, seed, rate, kind, needed):
    """Past the `needed` seeds of its set-up, it is slow to return once its run has ended."""
    time.sleep(0.02)
    evolve(campaign, seed, rate, kind)
    if seed >= needed[rate, kind]:
        time.sleep(60)
