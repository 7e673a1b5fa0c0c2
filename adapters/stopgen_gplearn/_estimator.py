"""A scikit-learn estimator whose fits are runs of a campaign."""

from collections.abc import Callable, Mapping
from typing import Any

from gplearn.genetic import BaseSymbolic
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from stopgen import Campaign
from stopgen_gplearn._attach import attach


def _if_the_estimator_has(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return available_if(lambda self: hasattr(self.estimator, name))  # type: ignore[no-any-return]


class StopgenEstimator(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Wraps a gplearn estimator, so that each fit, and each fit of a clone, is a run of a campaign.

    It works in a `Pipeline`, `cross_val_score` and `GridSearchCV`, where the wrapped estimator's
    parameters have names such as `estimator__population_size`.

    Args:
        estimator: A gplearn regressor, classifier or transformer. A clone of it is fitted.
        campaign: Gives the caps and keeps the records. A campaign is for one set-up, so in a
            search over parameters give a function from the estimator to its campaign.
        target, tolerance, solved, keep, test: As for `attach`.
        validation_score: The `score` of `attach`, a name that scikit-learn has taken.

    Attributes:
        estimator_: The fitted gplearn estimator, which holds nothing of stopgen.
        record_: The `RunRecord` of the fit.
        winner_: The first success, or without a target the best program; else None.
    """

    keep: Any = None  # older pickles lack these
    test: Any = None

    def __init__(
        self,
        estimator: Any,
        campaign: Campaign | Callable[[Any], Campaign],
        *,
        target: ArrayLike | Callable[[Any], object] | None = None,
        tolerance: ArrayLike = 0,
        solved: Callable[[Any], object] | None = None,
        validation_score: Callable[[Any], float] | None = None,
        keep: Callable[[Any], object] | None = None,
        test: Callable[[Any], Mapping[str, object]] | None = None,
    ) -> None:
        self.estimator, self.campaign = estimator, campaign
        self.target, self.tolerance = target, tolerance
        self.solved, self.validation_score = solved, validation_score
        self.keep, self.test = keep, test

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, run_id: str | int | None = None
    ) -> "StopgenEstimator":
        """Fit as one run, which `run_id` may name, and return this estimator."""
        if not isinstance(self.estimator, BaseSymbolic):
            raise TypeError(
                f"StopgenEstimator wraps a gplearn estimator, not {type(self.estimator).__name__}: "
                "in a Pipeline or a search, wrap the gplearn step alone"
            )
        estimator = clone(self.estimator)
        fit = attach(
            estimator.fit,
            self.campaign(estimator) if callable(self.campaign) else self.campaign,
            target=self.target,
            tolerance=self.tolerance,
            solved=self.solved,
            score=self.validation_score,
            keep=self.keep,
            test=self.test,
        )
        fit.may_vary = False  # a search would mix its set-ups
        fit(X, y, sample_weight, run_id=run_id, offset=0)  # a clone starts from nothing
        self.estimator_, self.record_, self.winner_ = estimator, fit.run.record, fit.winner
        return self

    @_if_the_estimator_has("predict")
    def predict(self, X: Any) -> Any:
        """Return the fitted estimator's predictions."""
        return self._fitted().predict(X)

    @_if_the_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> Any:
        """Return the fitted classifier's probabilities."""
        return self._fitted().predict_proba(X)

    @_if_the_estimator_has("score")
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the fitted estimator's score."""
        return self._fitted().score(X, y, sample_weight)

    @_if_the_estimator_has("transform")
    def transform(self, X: Any) -> Any:
        """Return the fitted transformer's features."""
        return self._fitted().transform(X)

    @_if_the_estimator_has("transform")
    def fit_transform(self, X: Any, y: Any, sample_weight: Any = None, **options: Any) -> Any:
        """Fit, and return the features of the same data."""
        return self.fit(X, y, sample_weight, **options).transform(X)

    def __getattr__(self, name: str) -> Any:
        """Show what was fitted, such as `classes_`, `n_features_in_` and `run_details_`."""
        if name.endswith("_") and not name.startswith("_") and "estimator_" in vars(self):
            return getattr(self.estimator_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Any:
        return self.estimator.__sklearn_tags__()

    @property
    def _estimator_type(self) -> Any:  # in place of the tags, before scikit-learn 1.6
        return self.estimator._estimator_type  # noqa: SLF001

    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_
