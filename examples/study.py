"""From nothing to a paper's table and figures: three tournament sizes on two problems, with DEAP.

Stop it at any time and run it again to carry on. `python study.py 50` extends it to 50 seeds.
"""

import copy
import random
import sys
from pathlib import Path

from deap import algorithms, base, creator, tools

import stopgen
import stopgen_deap

POPULATION, QUEENS, TRAPS = 100, 12, 6

creator.create("Faults", base.Fitness, weights=(-1.0,))
creator.create("Candidate", list, fitness=creator.Faults)


def trap(toolbox):
    """Blocks of four bits. Each scores 4 if it is all ones, and otherwise leads towards zeros."""

    def shortfall(bits):
        blocks = (sum(bits[start : start + 4]) for start in range(0, len(bits), 4))
        return (sum(0 if ones == 4 else ones + 1 for ones in blocks),)

    toolbox.register("genes", lambda: random.choices([0, 1], k=4 * TRAPS))
    toolbox.register("evaluate", shortfall)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)


def queens(toolbox):
    """One queen in each row and column. Those that share a diagonal are faults."""

    def clashes(rows):
        diagonals = [{row + way * column for column, row in enumerate(rows)} for way in (1, -1)]
        return (2 * QUEENS - sum(map(len, diagonals)),)

    toolbox.register("genes", lambda: random.sample(range(QUEENS), QUEENS))
    toolbox.register("evaluate", clashes)
    toolbox.register("mate", tools.cxPartialyMatched)
    toolbox.register("mutate", tools.mutShuffleIndexes, indpb=0.1)


def clone(candidate):
    """Several times as fast as DEAP's deep copy."""
    twin = creator.Candidate(candidate)
    twin.fitness = copy.copy(candidate.fitness)
    return twin


def evolve(campaign, seed, problem, tournament, target):
    random.seed(seed)
    toolbox = base.Toolbox()
    problem(toolbox)
    toolbox.register("select", tools.selTournament, tournsize=tournament)
    toolbox.register("clone", clone)
    population = [creator.Candidate(toolbox.genes()) for _ in range(POPULATION)]
    ea_simple = stopgen_deap.attach(algorithms.eaSimple, campaign, target=target)
    ea_simple(population, toolbox, cxpb=0.6, mutpb=0.3, ngen=campaign.horizon, verbose=False)


if __name__ == "__main__":
    from stopgen import plots

    study = stopgen.Study(
        "study.db",
        {"problem": {"trap": trap, "queens": queens}, "tournament": [2, 3, 7]},
        horizon={"trap": 100, "queens": 200},
        target={"trap": 1, "queens": 0},
    )
    study.run(evolve, seeds=int(sys.argv[1]) if sys.argv[1:] else 30, workers=2)

    table = study.compare(by="tournament", within="problem")
    print(table)
    Path("table.tex").write_text(table.to_latex(), encoding="utf-8")
    plots.convergence(study, by="tournament", within="problem").savefig("convergence.pdf")
    plots.success_curves(study, by="tournament", within="problem").savefig("success.pdf")
    stopgen.export(study, "runs.csv", overwrite=True)
    print("\nWrote table.tex, convergence.pdf, success.pdf and runs.csv")
