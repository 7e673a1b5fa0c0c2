"""stopgen for pymoo: `attach` for `minimize`, and a callback and a termination for ask/tell."""

try:
    import pymoo as _pymoo  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        'stopgen_pymoo needs pymoo: in your clone of stopgen, run `pip install ".[pymoo]"`'
    ) from error

from stopgen_pymoo import _adapter, _display, _old_pickles
from stopgen_pymoo._attach import attach
from stopgen_pymoo._hooks import StopgenCallback, StopgenTermination

__all__ = ["StopgenCallback", "StopgenTermination", "attach"]

_old_pickles.provide("_watch", Watch=_display.ReportingDisplay, Brief=_adapter.PymooAdapter)
