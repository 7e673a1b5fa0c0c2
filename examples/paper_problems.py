"""Run a campaign on one of the paper's four problems, in DEAP, and print its summary."""

import argparse
from functools import partial

from deap import algorithms

import stopgen
import stopgen_deap
from problems import ant, multiplexer, parity, quartic

PROBLEMS = {"ant": ant, "multiplexer": multiplexer, "parity": parity, "quartic": quartic}


def one_run(campaign, seed, *, problem, population_size):
    ea_simple = stopgen_deap.attach(
        algorithms.eaSimple, campaign, target=problem.TARGET, tolerance=problem.TOLERANCE
    )
    size = {} if population_size is None else {"population_size": population_size}
    problem.evolve(ea_simple, seed, ngen=campaign.horizon, **size)


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=PROBLEMS)
    parser.add_argument("--runs", type=positive, default=100, help="default: 100")
    parser.add_argument("--horizon", type=positive, default=100, help="default: 100")
    parser.add_argument("--population", type=positive, help="default: the problem's own")
    options = parser.parse_args()

    campaign = stopgen.Campaign(name=options.problem, horizon=options.horizon, seed=1)
    run = partial(one_run, problem=PROBLEMS[options.problem], population_size=options.population)
    stopgen.run_campaign(campaign, run, seeds=options.runs)
    print(campaign.summary())


if __name__ == "__main__":
    main()
