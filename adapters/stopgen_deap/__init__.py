"""stopgen for DEAP: `attach` for the stock loops, `Monitor` for your own."""

from stopgen._adapting import missing_framework as _missing_framework

try:
    import deap as _deap  # noqa: F401
except ModuleNotFoundError as error:
    raise _missing_framework("DEAP", "deap") from error

from stopgen_deap._attach import attach
from stopgen_deap._monitor import Monitor

__all__ = ["Monitor", "attach"]
