"""stopgen for DEAP: `attach` for the stock loops, `Monitor` for your own."""

# ruff: noqa: E402  # the framework is checked before anything imports it

from stopgen import Adapter

Adapter.require("deap", "1.4", 'in your clone of stopgen, run `pip install ".[deap]"`')

from stopgen_deap._attach import attach
from stopgen_deap._monitor import Monitor

__all__ = ["Monitor", "attach"]
