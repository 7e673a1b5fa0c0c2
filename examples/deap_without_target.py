"""Symbolic regression on real, noisy data, where no target is known.

The data come with scikit-learn: `pip install scikit-learn`.

The stops and the choice of the winner rest on the training rows alone. The held-out rows are
scored once, at the end.
"""

from deap import algorithms

import stopgen
import stopgen_deap
from problems import diabetes

HORIZON, RUNS = 100, 30

# Let the best quarter of the runs come within 0.005 of the R² that they would reach unstopped.
campaign = stopgen.Campaign(
    horizon=HORIZON, goal="best", top=0.25, tolerance=0.005, planned_runs=RUNS, seed=0
)
ea_simple = stopgen_deap.attach(algorithms.eaSimple, campaign)

models = []
for seed in range(RUNS):
    diabetes.evolve(ea_simple, seed, ngen=HORIZON)
    models.append(ea_simple.winner)
winner = max(models, key=lambda model: model.fitness)

print(campaign.summary())
print("Winner:", winner)
print(f"Training R²: {winner.fitness.values[0]:.3f}")
print(f"Held-out R²: {diabetes.held_out_score(winner):.3f}")
