"""Campaigns of every goal, method and unit, and the runs that they are given."""

import math
import random

from released import users
from released.readings import figures, reading
from stopgen import Campaign, Stagnation

LAST, RUNS = 24, 40
HORIZONS = {"generations": LAST, "evaluations": 10 * (LAST + 1), "seconds": (LAST + 1) / 8}
PATIENCE = {"generations": 6, "evaluations": 60, "seconds": 0.75}

CAMPAIGNS = {
    f"{goal} {method}": {"goal": goal, "method": method}
    for goal in ("keep", "restart")
    for method in ("guarded", "lognormal", "paper", "curves")
}
CAMPAIGNS |= {
    "absolute": {"error": "absolute", "epsilon": 0.6, "min_cap": 3, "confidence": 0.8},
    "observed": {"observe": True, "method": "curves"},
    "running on": {"stop_at_success": False},
    "own class": {"rule": users.StopsAt(8)},
}
for unit in HORIZONS:
    CAMPAIGNS[f"best {unit}"] = {"goal": "best", "top": 0.4, "tolerance": 0.01, "unit": unit}
    CAMPAIGNS[f"stagnation {unit}"] = {"rule": Stagnation(PATIENCE[unit], 0.01), "unit": unit}
for unit in "evaluations", "seconds":
    CAMPAIGNS[f"keep {unit}"] = {"unit": unit}
    CAMPAIGNS[f"restart {unit}"] = {"goal": "restart", "method": "curves", "unit": unit}
    CAMPAIGNS[f"running on {unit}"] = {"stop_at_success": False, "method": "curves", "unit": unit}

EXPORTED = ["keep curves", "running on seconds", "best generations", "best evaluations"]
EXPORTED += ["stagnation generations", "own class"]
RESCUED = ["keep curves", "best evaluations", "stagnation generations", "running on seconds"]
SUFFIXES = ["csv", "tsv", "jsonl", "xlsx"]


def opened(store, name):
    options = {"epsilon": 0.3, "planned_runs": 2 * RUNS, "seed": 7} | CAMPAIGNS[name]
    if "rule" in options:
        del options["epsilon"]
    horizon = HORIZONS[options.get("unit", "generations")]
    return Campaign(
        store, name=name, horizon=horizon, direction="min", config={"size": 10}, **options
    )


def play(campaign, number, interrupted_at=None, first=0):
    """One run. Two in three can succeed, most of them early, and the others level off."""
    rng = random.Random(number)
    level, success = 1 + rng.random(), int(rng.lognormvariate(1.5, 0.5))
    if number % 3 == 2 or campaign.criterion.goal == "best":
        success = math.inf
    run = campaign.start_run(number)
    for generation in range(first, LAST + 1):
        best = 0 if generation >= success else round(level + 4 * 0.5**generation, 2)
        spent = {"evaluations": 10 * (generation + 1), "seconds": (generation + 1) / 8}
        if run.report(generation, generation == success, best=best, median=best + 1, **spent):
            break
        if generation == interrupted_at:
            run.finish("interrupted", "a note")
            break
    run.log(size=number % 7)
    return run.record


def facts(campaign):
    """All that the campaign shows of its runs."""
    summary = figures(campaign.summary().to_dict())
    del summary["seconds_left"]
    return {"records": reading(campaign.records()), "summary": summary}
