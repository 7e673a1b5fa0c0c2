"""Reads a source of several set-ups without pooling them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from stopgen._readers.options import Options, ReadOptions
from stopgen._readers.sources import Reading, Source
from stopgen._readers.table import distinct
from stopgen._runs.run_set import Runs, RunSet
from stopgen._text import natural_order

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SetUps:
    """Marks a source that yields one set-up at a time, in the order in which to show them."""


class ReadSetUps(list[Runs], SetUps):
    """Set-ups that have been read."""


def read_whole(source: Source, **options: "Unpack[ReadOptions]") -> Runs | ReadSetUps:
    """As `read_runs`, but a study, a store of several campaigns or its export gives them all."""
    if isinstance(source, Runs) and Options.checked(options) == Options():
        return source
    reading = Reading(source, Options.checked(options), whole_stores=True)
    set_ups = ReadSetUps(runs.for_users() for runs in set_ups_of(source, reading))
    return set_ups or reading.run_set().for_users()


def set_ups_of(source: Source, reading: Reading) -> list[RunSet]:
    """Each with a name of its own, or none if the source is just a set of runs."""
    if isinstance(source, SetUps):
        found = reading.run_sets(apart=True)
    elif reading.found_set_ups:  # a store keeps no order
        found = sorted(reading.run_sets(apart=True), key=lambda runs: natural_order(runs.name))
    else:
        return []
    names = distinct(runs.name for runs in found)
    return [replace(runs, name=name) for runs, name in zip(found, names, strict=True)]
