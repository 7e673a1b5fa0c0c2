"""stopgen for gplearn: `attach` for `estimator.fit`, and `StopgenEstimator` for scikit-learn."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter, stable_pickles

Adapter.require("gplearn", "0.4.2", 'in your clone of stopgen, run `pip install ".[gplearn]"`')

from stopgen_gplearn._attach import AttachedFit, attach
from stopgen_gplearn._estimator import StopgenEstimator

__all__ = ["StopgenEstimator", "attach"]

stable_pickles("stopgen_gplearn", estimator=StopgenEstimator, fit=AttachedFit)
