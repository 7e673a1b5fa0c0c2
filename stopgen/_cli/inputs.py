"""The options that say how to read the sources, shared by every command."""

import argparse

from stopgen._readers.read import read_groups, read_runs
from stopgen._readers.runs import Runs


def add_input_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("input")
    group.add_argument("--name")
    group.add_argument("--horizon", type=int)
    group.add_argument("--population", type=int)
    group.add_argument("--group-by")


def load(sources: list[str], args: argparse.Namespace) -> list[Runs]:
    options = {name: getattr(args, name) for name in ("name", "horizon", "population")}
    if args.group_by is None:
        return [read_runs(sources, **options)]
    return read_groups(sources, args.group_by, **options)
