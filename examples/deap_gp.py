"""A campaign of DEAP GP runs. The one change to the usual script is `attach`."""

from deap import algorithms

import stopgen
import stopgen_deap
from problems import quartic

HORIZON = 150

campaign = stopgen.Campaign(horizon=HORIZON, epsilon=0.05, seed=1)
ea_simple = stopgen_deap.attach(
    algorithms.eaSimple, campaign, target=quartic.TARGET, tolerance=quartic.TOLERANCE
)

solutions = []
for seed in range(100):
    quartic.evolve(ea_simple, seed, ngen=HORIZON)
    if ea_simple.run.record.solved:
        solutions.append(ea_simple.winner)

print(campaign.summary())
print("Smallest solution:", min(solutions, key=len))
