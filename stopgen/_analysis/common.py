"""What the analyses of one set-up share: its warnings, its cap and its title."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from stopgen._campaign.pilot import is_pilot_id
from stopgen._criteria.policy import Decision
from stopgen._measures import main_measure
from stopgen._measures.facts import RunFacts, evidence_of
from stopgen._measures.measure import Caveat, Topic
from stopgen._runs.run_set import RunSet
from stopgen._statistics.estimates import Estimates
from stopgen._summary.summarise import with_wait
from stopgen._text import plural
from stopgen._units import Unit


def caveats_of(facts: RunFacts) -> list[Caveat]:
    """How the runs ended, which a summary says in its rows, and then the summary's warnings."""
    runs, measure = facts.runs, main_measure(facts.has_target)
    caveats = measure.notes(runs)
    if runs.criterion and (pilots := sum(map(is_pilot_id, runs.columns.optional.get("id", ())))):
        caveats += Topic.RUNS.warnings(f"These include {plural(pilots, 'pilot run')}.")
    return caveats + measure.warnings(facts)


def decided(runs: RunSet, decide: Callable[[Estimates], Decision]) -> Decision:
    """The decision on that evidence. Its reason names the run in flight, if that holds it up."""
    evidence, row = evidence_of(runs), runs.columns.rows_before_any_in_flight()
    awaited = next((record.id for record in runs.columns.take(slice(row, None)).records()), None)
    return with_wait(decide(evidence), awaited, evidence.successes, runs.estimates.successes)


def runs_in_words(runs: int, successes: int, horizon: int, unit: Unit) -> str:
    return f"{plural(runs, 'run')}, {successes:,} solved, horizon {unit.brief(horizon)}"


def once_each(warnings: Sequence[tuple[str, Iterable[str]]], of_all: str = "") -> Iterator[str]:
    """The warnings of several set-ups, each once, after the names of those that it is about."""
    about = defaultdict(list)
    for name, texts in warnings:
        for text in texts:
            about[text].append(name)
    for text, names in about.items():
        yield (of_all if len(names) == len(warnings) else f"{'; '.join(names)}: ") + text
