"""An adapter for pycma's ask/tell loop, and a campaign of CMA-ES runs on Rastrigin's function."""

import math

import cma

import stopgen


class AttachedCMA(stopgen.Adapter):
    """Runs a `CMAEvolutionStrategy` until stopgen or one of its own rules ends it."""

    def __call__(self, strategy, objective, *, run_id=None, offset=None):
        tracker = self.track(run_id, offset)
        if strategy.countiter:
            tracker.resume("strategy")
        limit = strategy.opts["maxiter"]  # iteration 1 is generation 0
        budget = math.ceil(limit) - 1 if math.isfinite(limit) else None
        with tracker.start("min", budget=budget, advice=lambda last: f"maxiter={last + 1}") as run:
            while not run.ended and not strategy.stop():
                points = strategy.ask()
                values = [objective(point) for point in points]
                strategy.tell(points, list(values))  # it would write over a NaN
                tracker.report(strategy.countiter - 1, values, points)
            if strategy.stop(check=False).keys() & {"maxfevals", "timeout"}:
                run.finish("budget")
        return strategy.result


if __name__ == "__main__":
    campaign = stopgen.Campaign(horizon=80, epsilon=0.1, seed=1)
    optimise = AttachedCMA(campaign, target=0, tolerance=0.1)
    for seed in range(1, 101):
        options = {"seed": seed, "popsize": 20, "maxiter": 81, "verbose": -9}
        optimise(cma.CMAEvolutionStrategy([1, 1], 1, options), cma.ff.rastrigin)
    print(campaign.summary())
