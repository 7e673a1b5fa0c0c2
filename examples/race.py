"""Which of twelve DEAP GP set-ups finds the quartic soonest? A race tells, within a minute.

Stop it at any time and run it again to carry on. `python race.py 200` gives it more seeds.
"""

import copy
import sys

from deap import algorithms, tools

import stopgen
import stopgen_deap
from problems import quartic, trees

FACTORS = {"population": [25, 50, 100, 200], "tournament": [2, 4, 7]}
EVALUATIONS = 4_000  # a generation costs more in a larger population, so runs count these


def evolve(campaign, seed, population, tournament):
    toolbox = copy.copy(quartic.toolbox)
    toolbox.register("select", tools.selTournament, tournsize=tournament)
    ea_simple = stopgen_deap.attach(
        algorithms.eaSimple, campaign, target=quartic.TARGET, tolerance=quartic.TOLERANCE
    )
    trees.evolve(toolbox, ea_simple, seed, ngen=EVALUATIONS, population_size=population)


if __name__ == "__main__":
    from stopgen import plots

    study = stopgen.Study("race.db", FACTORS, horizon=EVALUATIONS, unit="evaluations")
    seeds = int(sys.argv[1]) if sys.argv[1:] else 100
    result = study.race(evolve, by=["population", "tournament"], seeds=seeds, workers=2)
    print(result)
    plots.race(result).savefig("race.png", dpi=150)
    print("\nWrote race.png")
