"""A campaign of gplearn regressions. The one change is `attach` around `regressor.fit`."""

import numpy as np
from gplearn.genetic import SymbolicRegressor

import stopgen
import stopgen_gplearn

HORIZON = 12

X = np.random.default_rng(0).uniform(-1, 1, size=(20, 2))
y = X[:, 0] * X[:, 1] + X[:, 0]
regressor = SymbolicRegressor(
    population_size=20,
    generations=HORIZON + 1,  # gplearn counts the initial population
    tournament_size=7,
    function_set=("add", "mul"),
    const_range=None,
    init_depth=(1, 2),
)

campaign = stopgen.Campaign(horizon=HORIZON, epsilon=0.2, seed=1)
fit = stopgen_gplearn.attach(regressor.fit, campaign, target=0, tolerance=1e-9)

solutions = []
for seed in range(60):
    regressor.set_params(random_state=seed)
    fit(X, y)
    if fit.run.record.solved:
        solutions.append(fit.winner)

print(campaign.summary())
print("Smallest solution:", min(solutions, key=lambda program: program.length_))
