"""stopgen for gplearn: `attach` for `estimator.fit`, and `StopgenEstimator` for scikit-learn."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter

Adapter.require("gplearn", "0.4.2", 'in your clone of stopgen, run `pip install ".[gplearn]"`')

from stopgen_gplearn._attach import AttachedFit, attach  # noqa: F401  # old pickles name it here
from stopgen_gplearn._estimator import StopgenEstimator

__all__ = ["StopgenEstimator", "attach"]
