"""What the gplearn adapter does beyond the contract."""

import pickle
from contextlib import nullcontext

import numpy as np
import pytest
from gplearn.genetic import SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from joblib import parallel_backend

from adapter_drivers import Objective
from adapter_drivers.for_gplearn import X, Y, as_metric, snapshot
from stopgen import Campaign, StopgenWarning, run_campaign
from stopgen_gplearn import attach

HORIZON, NEVER = 5, -1.0
FEATURES = np.random.default_rng(0).uniform(-1, 1, size=(20, 2))
VALUES = np.sin(3 * FEATURES[:, 0]) + FEATURES[:, 1] ** 3


def small(last=HORIZON, kind=SymbolicRegressor, **options):
    defaults = {"population_size": 15, "tournament_size": 3, "random_state": 3}
    return kind(generations=last + 1, init_depth=(2, 3), **defaults | options)


def fitted(estimator, campaign=None, target=NEVER, **call):
    fit = attach(estimator.fit, campaign or Campaign(horizon=HORIZON), target=target)
    assert fit(FEATURES, VALUES, **call) is estimator
    return fit


def capped_at(cap):
    return Campaign(horizon=HORIZON, frozen_cap=cap)


def test_stepping_with_warm_start_equals_one_fit():
    stepped = small(warm_start=True)
    for generations in (1, 2, 3):
        stepped.set_params(generations=generations).fit(FEATURES, VALUES)
    assert snapshot(stepped) == snapshot(small(2).fit(FEATURES, VALUES))


@pytest.mark.parametrize(
    "options", [{"low_memory": True}, {"max_samples": 0.7}, {"parsimony_coefficient": "auto"}]
)
def test_options_and_weights_keep_the_prefix(options):
    estimator, weights = small(**options), np.arange(1.0, 21)
    fitted(estimator, capped_at(2), sample_weight=weights)
    assert snapshot(estimator) == snapshot(small(2, **options).fit(FEATURES, VALUES, weights))


def test_a_random_state_object_ends_where_it_would_without_stopgen():
    ours, theirs = np.random.RandomState(1), np.random.RandomState(1)
    fitted(small(random_state=ours), capped_at(2))
    small(2, random_state=theirs).fit(FEATURES, VALUES)
    assert ours.rand() == theirs.rand()


def test_worker_processes_keep_the_prefix():
    estimator = small(n_jobs=2)
    with parallel_backend("multiprocessing"):  # unlike the default, its workers end with the fit
        fitted(estimator, capped_at(1))
    assert snapshot(estimator) == snapshot(small(1).fit(FEATURES, VALUES))


def test_verbose_output_has_one_header(capsys):
    fitted(small(verbose=1), capped_at(2))
    starts = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert starts[2:] == ["Gen", "0", "1", "2"]


def test_a_classifier_predicts_as_a_shorter_fit_does():
    labels = np.where(VALUES > 0, "up", "down")
    ours, theirs = small(kind=SymbolicClassifier), small(2, SymbolicClassifier)
    attach(ours.fit, capped_at(2), target=NEVER)(FEATURES, labels)
    theirs.fit(FEATURES, labels)
    assert ours.predict_proba(FEATURES).tolist() == theirs.predict_proba(FEATURES).tolist()


def test_a_transformer_maximises_its_metric():
    def transformer(last=HORIZON, **options):
        return small(last, SymbolicTransformer, hall_of_fame=5, n_components=2, **options)

    history = transformer().fit(FEATURES, VALUES).run_details_["best_fitness"]
    best, generation = max(history), int(np.argmax(history))
    assert 0 < generation < HORIZON, "this seed does not improve"
    ours, theirs = transformer(), transformer(generation).fit(FEATURES, VALUES)
    record = fitted(ours, target=best).run.record
    assert (record.outcome, record.generation, record.best) == ("solved", generation, best)
    assert ours.transform(FEATURES).tolist() == theirs.transform(FEATURES).tolist()

    record = fitted(transformer(stopping_criteria=best), target=2).run.record
    assert (record.outcome, record.generation) == ("gave_up", generation)


def test_size_is_that_of_the_best_program_of_the_whole_run():
    estimator = small(tournament_size=1)  # no selection, so the best program gets lost
    record = fitted(estimator).run.record
    lengths = estimator.run_details_["best_length"]
    expected = lengths[np.argmin(estimator.run_details_["best_fitness"])]
    assert expected != lengths[-1], "this seed keeps its best program"
    assert record.metrics == {"size": expected}


def test_size_is_that_of_the_winner_even_if_another_is_better():
    estimator = small()
    best_size = small(0).fit(FEATURES, VALUES)._program.length_
    fit = attach(estimator.fit, capped_at(0), solved=lambda program: program.length_ != best_size)
    fit(FEATURES, VALUES)
    assert fit.run.record.metrics["size"] == len(fit.winner.program) != best_size


@pytest.mark.parametrize("fatal", [None, 20])
def test_the_estimator_keeps_its_own_settings(fatal):
    objective = Objective(lambda number, value: 1 / 0 if number == fatal else value)
    estimator = small(metric=as_metric(objective))
    before = estimator.get_params()
    with nullcontext() if fatal is None else pytest.raises(ZeroDivisionError):
        attach(estimator.fit, capped_at(2), target=NEVER)(X, Y)
    assert estimator.get_params() == before


def test_a_warm_start_resumes_its_run():
    campaign, estimator = Campaign(horizon=HORIZON), small(2)
    with pytest.warns(StopgenWarning, match=f"generations={HORIZON + 1}"):
        fitted(estimator, campaign, run_id="a")
    estimator = pickle.loads(pickle.dumps(estimator)).set_params(warm_start=True)
    with pytest.raises(ValueError, match="give the run_id"):
        fitted(estimator, campaign)
    with pytest.raises(ValueError, match="generations must"):
        fitted(estimator, campaign, run_id="a")
    fitted(estimator.set_params(generations=HORIZON + 1), campaign, run_id="a")

    whole = small()
    expected, (record,) = fitted(whole).run.record, campaign.records()
    assert snapshot(estimator) == snapshot(whole)
    for field in ("outcome", "generation", "evaluations", "best", "metrics"):
        assert getattr(record, field) == getattr(expected, field)


def test_an_offset_shifts_the_generations():
    estimator = small()
    record = fitted(estimator, run_id="a", offset=HORIZON - 1).run.record
    assert (record.generation, estimator.run_details_["generation"]) == (HORIZON, [0, 1])


def test_one_estimator_serves_run_campaign():
    estimator, campaign = small(), capped_at(1)
    run_campaign(
        campaign,
        lambda campaign, seed: fitted(estimator.set_params(random_state=seed), campaign),
        [4, 9],
        progress=False,
    )
    assert [(one.id, one.evaluations) for one in campaign.records()] == [("4", 30), ("9", 30)]


def test_an_unknown_metric_leaves_the_campaign_as_it_was():
    campaign = Campaign(horizon=HORIZON)
    with pytest.raises(ValueError, match=r"'pearson'.*got 'person'"):
        fitted(small(metric="person"), campaign)
    assert campaign.records() == []
    campaign.declare_target("none has been stored")


def test_only_a_fit_method_can_be_attached():
    estimator = small()
    for wrong in (estimator, estimator.predict, SymbolicRegressor.fit):
        with pytest.raises(TypeError, match=r"attach\(estimator.fit"):
            attach(wrong, Campaign(horizon=HORIZON), target=0)
