"""stopgen for DEAP: `attach` for the stock loops, `Monitor` for your own."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter, stable_pickles

Adapter.require("deap", "1.4", 'in your clone of stopgen, run `pip install ".[deap]"`')

from stopgen_deap._attach import AttachedLoop, attach
from stopgen_deap._monitor import Indicator, Monitor, Reporter

__all__ = ["Monitor", "attach"]

stable_pickles(
    "stopgen_deap", indicator=Indicator, loop=AttachedLoop, monitor=Monitor, reporter=Reporter
)
