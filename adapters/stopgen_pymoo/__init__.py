"""stopgen for pymoo: `attach` for `minimize`, and a callback and a termination for ask/tell."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter, stable_pickles

Adapter.require("pymoo", "0.6.1.3", 'in your clone of stopgen, run `pip install ".[pymoo]"`')

from stopgen_pymoo._attach import AttachedMinimize, StopgenCallback, StopgenTermination, attach
from stopgen_pymoo._display import ReportingDisplay
from stopgen_pymoo._evaluations import Advance, AfterEvaluating, Evaluations
from stopgen_pymoo._judge import Judge, PymooAdapter

__all__ = ["StopgenCallback", "StopgenTermination", "attach"]

stable_pickles(
    "stopgen_pymoo",
    adapter=PymooAdapter,
    advance=Advance,
    after_evaluating=AfterEvaluating,
    callback=StopgenCallback,
    display=ReportingDisplay,
    evaluations=Evaluations,
    judge=Judge,
    minimize=AttachedMinimize,
    termination=StopgenTermination,
)
