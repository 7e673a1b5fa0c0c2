"""The results of runs without a target, in words."""

from stopgen._summary.results import Results
from stopgen._text import UNKNOWN, plural

DIGITS = 6  # as good runs often share their first four
BETTER = {"min": "lower is better", "max": "higher is better", None: "direction not known"}


def fitness_in_words(fitness: float) -> str:
    return f"{fitness:.{DIGITS}g}"


def best_in_words(results: Results) -> str:
    if results.best is None:
        return UNKNOWN
    return f"{fitness_in_words(results.best)} in {best_run_in_words(results)}"


def best_run_in_words(results: Results) -> str:
    name = str(results.best_run)
    return f"{'run ' * (not name.startswith('run'))}{name} ({BETTER[results.direction]})"


def quartiles_in_words(results: Results) -> str:
    if (d := results.final_fitness) is None:
        return UNKNOWN
    low, median, high = map(fitness_in_words, (d.lower_quartile, d.median, d.upper_quartile))
    return f"median {median}, quartiles {low} and {high}, over {plural(d.count, 'finished run')}"


def tolerance_in_words(results: Results) -> str:
    if results.tolerance is None:
        return UNKNOWN
    chosen = ", chosen automatically from the spread of the results"
    return f"{results.tolerance:g}{chosen * results.tolerance_is_automatic}"


def loss_in_words(results: Results) -> str:
    share, limits = results.share_lost, results.share_lost_interval
    if share is None:
        if results.capped and not results.is_observed:
            return f"not known, as a cap ended {plural(results.capped, 'run')} early"
        if results.stopped or results.generations_saved:
            return "not known without the risk, top and tolerance that the stops went by"
        return "nothing so far"
    whom = "all runs" if results.top == 1 else f"the best {100 * results.top:g}% of runs"
    if limits is None:
        return f"{share:.1%} of {whom}" if results.is_observed else "nothing so far"
    return f"an estimated {share:.1%} of {whom} [{limits.low:.1%}, {limits.high:.1%}]"
