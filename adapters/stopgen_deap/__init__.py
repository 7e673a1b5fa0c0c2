"""stopgen for DEAP: `attach` for the stock loops, `Monitor` for your own."""

try:
    import deap as _deap  # noqa: F401
except ModuleNotFoundError as error:
    raise ImportError(
        'stopgen_deap needs DEAP: in your clone of stopgen, run `pip install ".[deap]"`'
    ) from error

from stopgen_deap._attach import attach
from stopgen_deap._monitor import Monitor

__all__ = ["Monitor", "attach"]
