"""gplearn inside scikit-learn: pipelines, clones and searches."""

import pickle

import numpy as np
import pytest
from gplearn.functions import make_function
from gplearn.genetic import SymbolicClassifier, SymbolicRegressor, SymbolicTransformer
from joblib import parallel_backend
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from adapter_drivers.for_gplearn import snapshot
from stopgen import Campaign, SetupMismatchError
from stopgen_gplearn import StopgenEstimator, attach

X = np.random.default_rng(0).uniform(-1, 1, size=(24, 2))
Y = np.sin(3 * X[:, 0]) + X[:, 1] ** 3
HORIZON, CAP = 4, 2


def small(last=HORIZON, kind=SymbolicRegressor, **options):
    defaults = {"population_size": 12, "tournament_size": 3, "init_depth": (2, 3)}
    return kind(generations=last + 1, random_state=3, **defaults | options)


@pytest.fixture
def campaign():
    return Campaign(horizon=HORIZON, frozen_cap=CAP)


def endings(campaign):
    return [(record.outcome, record.generation) for record in campaign.records()]


def test_in_a_pipeline_it_predicts_as_a_shorter_fit_does(campaign):
    ours = make_pipeline(StandardScaler(), StopgenEstimator(small(), campaign, target=-1))
    theirs = make_pipeline(StandardScaler(), small(CAP)).fit(X, Y)
    assert ours.fit(X, Y).predict(X).tolist() == theirs.predict(X).tolist()
    assert campaign.records() == [ours[-1].record_]
    assert ours[-1].run_details_["generation"] == [0, 1, 2]
    assert is_regressor(ours) and not hasattr(ours, "transform")
    assert b"stopgen" not in pickle.dumps(ours[-1].estimator_)


def test_a_clone_is_unfitted_and_reports_to_the_same_campaign(campaign):
    model = StopgenEstimator(small(), campaign, target=1e9).fit(X, Y, np.arange(1.0, 25))
    twin = clone(model)
    with pytest.raises(NotFittedError):
        twin.predict(X)
    assert twin.fit(X, Y, run_id="twin").winner_.raw_fitness_ == campaign.record("twin").best
    assert endings(campaign) == [("solved", 0)] * 2
    assert model.record_.best == small(0).fit(X, Y, np.arange(1.0, 25))._program.raw_fitness_


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_fold_is_a_run(jobs, tmp_path):
    campaign = Campaign(tmp_path / "runs.db", horizon=HORIZON, frozen_cap=CAP)
    model = StopgenEstimator(small(), campaign, target=-1)
    with parallel_backend("multiprocessing"):  # unlike the default, its workers end with the call
        scores = cross_val_score(model, X, Y, cv=3, n_jobs=jobs, error_score="raise")
    assert scores.tolist() == cross_val_score(small(CAP), X, Y, cv=3).tolist()
    assert endings(campaign) == [("capped", CAP)] * 3


def test_a_classifier_is_scored_as_one(campaign):
    labels = np.where(Y > 0, "up", "down")
    ours = StopgenEstimator(small(kind=SymbolicClassifier), campaign, target=-1)
    theirs = small(CAP, SymbolicClassifier)
    scores = [cross_val_score(one, X, labels, cv=2, scoring="roc_auc") for one in (ours, theirs)]
    assert is_classifier(ours) and scores[0].tolist() == scores[1].tolist()


def test_a_transformer_feeds_the_next_step(campaign):
    def transformer(last):
        return small(last, SymbolicTransformer, hall_of_fame=5, n_components=2)

    ours = make_pipeline(StopgenEstimator(transformer(HORIZON), campaign, target=2), Ridge())
    theirs = make_pipeline(transformer(CAP), Ridge())
    assert ours.fit(X, Y).predict(X).tolist() == theirs.fit(X, Y).predict(X).tolist()
    assert endings(campaign) == [("capped", CAP)]


def test_a_search_keeps_a_campaign_for_each_set_up():
    campaigns = {size: Campaign(horizon=HORIZON, frozen_cap=0) for size in (8, 10)}
    model = StopgenEstimator(small(), lambda one: campaigns[one.population_size], target=-1)
    grid = {"estimator__population_size": [8, 10]}
    GridSearchCV(model, grid, cv=2, refit=False, error_score="raise").fit(X, Y)
    assert [[run.evaluations for run in one.records()] for one in campaigns.values()] == [
        [8, 8],
        [10, 10],
    ]


def test_a_search_that_mixes_set_ups_in_one_campaign_is_refused(campaign):
    model, grid = StopgenEstimator(small(), campaign, target=-1), [2, 4]
    with pytest.raises(SetupMismatchError, match="tournament_size was 2 and is now 4"):
        GridSearchCV(model, {"estimator__tournament_size": grid}, cv=2, error_score="raise").fit(
            X, Y
        )
    assert len(campaign.records()) == 2


def test_seeds_and_copies_of_a_function_are_one_set_up(campaign):
    own = make_function(function=lambda x: -x, name="minus", arity=1)
    model = StopgenEstimator(small(function_set=("add", own)), campaign, target=-1)
    search = GridSearchCV(model, {"estimator__random_state": [1, 2]}, cv=2, error_score="raise")
    assert search.fit(X, Y).best_estimator_.record_ == campaign.records()[4]


def test_a_validation_score_stands_for_the_fitness():
    campaign = Campaign(horizon=HORIZON, goal="best", direction="min")
    model = StopgenEstimator(small(), campaign, validation_score=lambda one: one.length_).fit(X, Y)
    assert model.record_.best == model.winner_.length_


def test_only_the_gplearn_step_can_be_wrapped(campaign):
    pipeline = make_pipeline(StandardScaler(), small())
    with pytest.raises(TypeError, match="wrap the gplearn step"):
        StopgenEstimator(pipeline, campaign, target=0).fit(X, Y)
    with pytest.raises(TypeError, match="StopgenEstimator"):
        attach(pipeline.fit, campaign, target=0)


def test_a_subclass_can_attach_the_fit_that_it_overrides(campaign):
    class Stopped(SymbolicRegressor):
        def fit(self, X, y):
            return attach(super().fit, campaign, target=-1)(X, y)

    assert snapshot(small(kind=Stopped).fit(X, Y)) == snapshot(small(CAP).fit(X, Y))
    assert endings(campaign) == [("capped", CAP)]


def test_an_assigned_fit_survives_pickling(campaign):
    model = small()
    model.fit = attach(model.fit, campaign, target=-1)
    pickle.loads(pickle.dumps(model)).fit(X, Y)
    pickle.loads(pickle.dumps(model.fit))(X, Y)
    assert endings(campaign) == [("capped", CAP)] * 2
