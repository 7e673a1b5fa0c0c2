"""stopgen for pymoo: `attach` for `minimize`, and a callback and a termination for ask/tell."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter

Adapter.require("pymoo", "0.6.1.3", 'in your clone of stopgen, run `pip install ".[pymoo]"`')

from stopgen_pymoo import _adapter, _display, _old_pickles
from stopgen_pymoo._attach import attach
from stopgen_pymoo._hooks import StopgenCallback, StopgenTermination

__all__ = ["StopgenCallback", "StopgenTermination", "attach"]

_old_pickles.provide("_watch", Watch=_display.ReportingDisplay, Brief=_adapter.PymooAdapter)
