"""An adapter for SciPy's `differential_evolution`, and a campaign on Rastrigin's function.

SciPy's callback hears neither of generation 0 nor of the trials that lose. With deferred updating
its `workers` function evaluates a generation at a time, and so sees both. Needs SciPy 1.12.
"""

import numpy as np
from scipy.optimize import OptimizeResult, differential_evolution

import stopgen


class StoppedAtOnce(Exception):
    """Nothing else can stop SciPy at generation 0."""


class AttachedDE(stopgen.Adapter):
    """`differential_evolution` with `updating="deferred"` and `polish=False`."""

    def __call__(
        self, func, bounds, *, maxiter, callback=None, run_id=None, offset=None, **options
    ):
        tracker, points, values = self.track(run_id, offset), [], []

        def evaluate(function, batch):
            scores = [function(point) for point in batch]
            if tracker.evaluations is not None:
                points.extend(batch)
                values.extend(scores)
            elif tracker.report(0, scores, batch):
                best = np.argsort(scores)[0]  # NaN sorts last
                result = OptimizeResult(x=batch[best], fun=scores[best], nit=0, nfev=len(batch))
                raise StoppedAtOnce(result)
            return scores

        def after_generation(intermediate_result):
            state = intermediate_result
            stop = tracker.report(state.nit, values, points, population=state.population_energies)
            del points[:], values[:]
            return (callback is not None and callback(state)) or stop

        options |= {"updating": "deferred", "polish": False, "maxiter": maxiter}
        with tracker.start("min", budget=maxiter, advice=lambda last: f"maxiter={last}"):
            try:
                return differential_evolution(
                    func, bounds, workers=evaluate, callback=after_generation, **options
                )
            except StoppedAtOnce as stop:
                return stop.args[0]
            except RuntimeError as error:  # SciPy hides a ValueError from `workers` behind one
                raise error.__cause__ or error from None


def rastrigin(x):
    return np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x)))


if __name__ == "__main__":
    campaign = stopgen.Campaign(horizon=60, epsilon=0.1, seed=1)
    evolve = AttachedDE(campaign, target=0, tolerance=0.1)
    for seed in range(100):
        evolve(rastrigin, [(-5, 5)] * 2, maxiter=60, popsize=5, tol=0, atol=-1, seed=seed)
    print(campaign.summary())
