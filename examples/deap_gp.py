"""A campaign of DEAP GP runs in which the stuck ones stop. The one change is `attach`."""

import textwrap

from deap import algorithms

import stopgen
import stopgen_deap
from problems import quartic

HORIZON, RUNS = 150, 30

campaign = stopgen.Campaign(horizon=HORIZON, method="curves", planned_runs=RUNS, seed=1)
ea_simple = stopgen_deap.attach(
    algorithms.eaSimple, campaign, target=quartic.TARGET, tolerance=quartic.TOLERANCE
)

solutions = []
for seed in range(RUNS):
    quartic.evolve(ea_simple, seed, ngen=HORIZON)
    if ea_simple.run.record.solved:
        solutions.append(ea_simple.winner)

print(campaign.summary())
print("Smallest solution:", min(solutions, key=len))
if stops := [record.note for record in campaign.records() if record.outcome == "stopped"]:
    print(textwrap.fill(f"One run was {stops[-1]}", width=80))
