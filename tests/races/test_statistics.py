"""The parts of a race against independent tools, and its promises by simulation."""

import numpy as np
import pytest
from scipy import stats

from stopgen._races import boundary, model, rules
from stopgen._races.plan import RacePlan
from stopgen._races.ranks import Results, lead_of

QUANTILES = (np.arange(2000) + 0.5) / 2000
NORMAL = stats.norm.ppf(QUANTILES)


def plan(rivals, seeds, control=None):
    unset = dict.fromkeys(["metric", "direction", "unit", "cap"])
    sizes = {"seeds": seeds, "rivals": rivals, "blocks": 1, "margin": 0.06, "alpha": 0.05}
    return RacePlan(by=("a",), within=(), across=(), control=control, **unset, **sizes)


def raced(rule, draws):
    def first(place, seeds):
        values = draws[place : place + 1, :seeds]
        return Results(values, values, np.ones_like(values))

    looks = boundary.looks(draws.shape[1])
    results = {place: first(place, 2) for place in range(len(draws))}
    while wanted := [place for place, urgency in rule.urgency(results).items() if urgency >= 1]:
        for place in wanted:
            results[place] = first(place, looks[looks > results[place].seeds][0])
    return rule.claims(results)


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_lead_is_mann_and_whitneys(decimals):
    rng = np.random.default_rng(1)
    ahead, behind = rng.normal(size=17).round(decimals), rng.normal(1, size=9).round(decimals)
    lead = lead_of(ahead[None], behind[None])
    test = stats.mannwhitneyu(behind, ahead, use_continuity=False, method="asymptotic")
    assert lead.excess + 0.5 == pytest.approx(test.statistic / (17 * 9))
    assert 2 * stats.norm.sf(lead.z) == pytest.approx(test.pvalue)
    assert lead_of(behind[None], ahead[None]).z == 0


def test_runs_that_are_very_good_or_very_bad_get_the_score_test():
    lead = lead_of(np.linspace(0, 1, 50)[None], np.array([[-1.0] + [2.0] * 6]))
    assert lead.robust_z == pytest.approx((6 / 7 - 0.5) / np.sqrt(0.25 / 7))
    assert lead.robust_z < lead.z


def test_one_look_has_the_normal_boundary_and_several_a_higher_one():
    one, several = boundary.control_boundary(6, 6), boundary.control_boundary(100, 6)
    assert one.height(0.05) == pytest.approx(1.96, abs=1e-3)
    assert one.chance(6) == pytest.approx(2 * stats.norm.sf(6))

    counts = boundary.looks(100)[5:]
    steps = np.random.default_rng(2).normal(size=(20_000, 100))
    z = np.abs(steps.cumsum(axis=1)[:, counts - 1]) / np.sqrt(counts)
    crossed = (z > several.height(0.05) * boundary.control_shape(counts, 100)).any(axis=1)
    assert crossed.mean() == pytest.approx(0.049, abs=0.004)


def test_the_posterior_is_that_of_the_gaussian_processes():
    rng, levels = np.random.default_rng(3), [(a, b) for a in range(4) for b in "xyz"]
    means, variances = rng.normal(size=12), rng.uniform(0.05, 0.5, 12)
    found = model.GridModel(levels).posterior(np.arange(12), means, variances)

    factors = [model._likeness(column) for column in zip(*levels, strict=True)]
    apart = model._standardised(sum(map(model._standardised, factors)))
    kernels = apart, model._standardised(factors[0] * factors[1]), np.eye(12)
    weights, fitted, covariances = [], [], []
    for mix, spread in ((m, s) for m in model._MIXES for s in model._SPREADS):
        prior = spread**2 * np.tensordot(mix, kernels, 1) + 1
        gain = prior @ np.linalg.inv(prior + np.diag(variances))
        weights.append(stats.multivariate_normal(cov=prior + np.diag(variances)).pdf(means))
        fitted.append(gain @ means)
        covariances.append(prior - gain @ prior + np.outer(fitted[-1], fitted[-1]))
    mean = np.average(fitted, axis=0, weights=weights)
    covariance = np.average(covariances, axis=0, weights=weights) - np.outer(mean, mean)
    assert found.mean == pytest.approx(mean)
    assert np.diag(found.own) + found.shared @ found.shared.T == pytest.approx(covariance)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("best", "others", "rivals", "trials"),
    [
        (NORMAL - 0.22, NORMAL, 9, 100),
        (1.0 * (QUANTILES > 0.41), 1.0 * (QUANTILES > 0.3), 4, 150),
        (np.where(QUANTILES < 0.562, -9 - QUANTILES, 9 + QUANTILES), NORMAL, 2, 400),
    ],
    ids=["a spike", "a plateau", "very good or very bad"],
)
def test_the_only_good_set_up_is_seldom_called_behind(best, others, rivals, trials):
    rng, broken, dropped = np.random.default_rng(4), 0, 0
    rule = rules.Best(plan(rivals, 30), [{place: (place,) for place in range(rivals)}])
    for trial in range(trials):
        good = trial % rivals
        draws = np.array([rng.choice(best if p == good else others, 30) for p in range(rivals)])
        standings = raced(rule, draws).standings
        broken += standings.pop(good) == "behind"
        dropped += "behind" in standings.values()
    assert broken <= 0.05 * trials < dropped


@pytest.mark.slow
@pytest.mark.parametrize("pool", [NORMAL, 1.0 * (QUANTILES > 0.3)], ids=["no ties", "a plateau"])
def test_set_ups_that_equal_the_control_seldom_get_a_verdict(pool):
    rng, verdicts = np.random.default_rng(5), []
    for _ in range(400):
        rule = rules.AgainstControl(plan(4, 30, "0"), dict.fromkeys(range(4), 0))
        draws = rng.choice(pool, (4, 30)) - [[0], [0], [0], [1.5]]
        verdicts.append([test.adjusted_p <= 0.05 for test in raced(rule, draws).tests])
    *equals, better = np.transpose(verdicts)
    assert np.any(equals, axis=0).mean() <= 0.05
    assert better.mean() > 0.95
