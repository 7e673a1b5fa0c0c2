"""Options that several commands share, and the types that check them."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from stopgen import _checks
from stopgen._criteria.terms import GOAL_NAMES, METHODS
from stopgen._statistics.types import ERRORS

if TYPE_CHECKING:
    from argparse import _SubParsersAction

    Commands = _SubParsersAction[argparse.ArgumentParser]
else:
    Commands = object


def _argument_type(check: Callable[[str, float], Any]) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            number = float(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None
        try:
            return check("it", number)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


probability = _argument_type(_checks.probability)
positive = _argument_type(_checks.positive)
whole = _argument_type(_checks.whole)
count = _argument_type(partial(_checks.whole, minimum=1))

# Each is a keyword of the Python function too. One that is not given keeps that function's default.
_OPTIONS: dict[str, dict[str, Any]] = {
    "epsilon": {"type": probability, "help": "the error to stay under (the campaign's, or 0.05)"},
    "confidence": {"type": probability, "help": "of caps and intervals (the campaign's, or 0.9)"},
    "goal": {
        "choices": GOAL_NAMES,
        "help": "keep the successes, restart for the most per generation, or with no target keep "
        "the best results",
    },
    "method": {"choices": METHODS, "help": "guarded, the default, and curves keep a promise"},
    "error": {"choices": ERRORS, "help": "successes forgone (the default), or the chance of none"},
    "z": {"type": probability, "help": "the wanted probability of one success (0.99)"},
    "per_step": {"type": count, "help": "individuals a later step, if not --population"},
    "mu_within": {"type": positive, "help": "the wanted half-width for μ (0.1)"},
    "success_rate_within": {"type": probability, "help": "the same for the success rate (0.05)"},
    "budget_evaluations": {"type": positive, "help": "split so many evaluations into runs"},
    "budget_seconds": {"type": positive, "help": "split so much time into runs"},
    "budget_generations": {"type": positive, "help": "split so many generations into runs"},
    "top": {"type": positive, "help": "without a target, the share of runs that matter (0.25)"},
    "cap": {"type": whole, "help": "count successes up to here (as far as all campaigns went)"},
    "metric": {"metavar": "NAME", "help": "compare this by ranks: yours, best or seconds"},
    "baseline": {"type": float, "help": "a deterministic method's single value of the metric"},
    "patience": {"type": positive, "help": "also score a stop after so long without a gain"},
    "seed": {"type": whole, "help": "sets the shuffles and the audit runs (0)"},
}


def add_command(
    commands: Commands, name: str, purpose: str, example: str
) -> argparse.ArgumentParser:
    return commands.add_parser(
        name,
        help=purpose,
        description=f"{purpose[0].upper()}{purpose[1:]}.",
        epilog=f"example: {example}",
        allow_abbrev=False,  # or each new option could break someone's script
    )


def add_options(parser: argparse.ArgumentParser, names: str) -> None:
    for name in names.split():
        option = _OPTIONS[name]
        metavar: dict[str, Any] = {"metavar": "N"} if "type" in option else {}
        parser.add_argument(f"--{name.replace('_', '-')}", **metavar, **option)
    parser.set_defaults(option_names=names.split())


def given_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in args.option_names if (value := getattr(args, name)) is not None}
