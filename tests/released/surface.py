"""The public surface, as a list of facts about each name, command and JSON output."""

import argparse
import dataclasses
import importlib
import inspect
import json
from itertools import product
from unittest import mock

import pygad
import pytest
from deap.algorithms import eaSimple
from gplearn.genetic import SymbolicRegressor
from pymoo.optimize import minimize

import stopgen_deap
import stopgen_gplearn
import stopgen_pygad
import stopgen_pymoo
from released import seeded
from released.commands import stopgen
from released.readings import is_public
from stopgen import Campaign

MODULES = ["stopgen", "stopgen.plots", "stopgen.testing"]
MODULES += [f"stopgen_{name}" for name in ("deap", "gplearn", "pygad", "pymoo")]

# Users are handed these, and do not construct them.
HANDED_OUT = {"Comparison", "Fit", "Outcome", "Plan", "Replay", "Report", "Run", "Runs", "Summary"}
HANDED_OUT |= {"BestPlan", "BestReplay", "StudyComparison", "StudyReport"}
PROTOCOLS = {f"__{name}__" for name in ("add", "call", "enter", "exit", "iter", "len")}
PROTOCOLS |= {"_repr_html_"}

REQUIRED = " is required"


def breaks(old, new):
    """The facts that no longer hold, and the new demands. All else may be added."""
    found = [f"{owner} is gone" for owner in old if owner not in new]
    for owner in old.keys() & new.keys():
        before, now = set(old[owner]), set(new[owner])
        found += [f"{owner}: lost {fact}" for fact in before - now if not fact.endswith(REQUIRED)]
        found += [f"{owner}: {fact} now" for fact in now - before if fact.endswith(REQUIRED)]
    return sorted(found)


def python_surface():
    surface = {}
    for module in map(importlib.import_module, MODULES):
        surface[module.__name__] = sorted(module.__all__)
        for name in module.__all__:
            surface |= facts(f"{module.__name__}.{name}", getattr(module, name))
    for name, instance in _adapters().items():
        surface |= _members(name, type(instance), vars(instance))
    return surface


def facts(name, thing):
    if not inspect.isclass(thing):
        return {f"{name}()": _parameters(thing)} if callable(thing) else {}
    surface = _members(name, thing)
    surface[name] += [
        f"is a {base.__name__}" for base in thing.__mro__[1:] if _is_public_base(base)
    ]
    if thing.__name__ not in HANDED_OUT and not issubclass(thing, Exception):
        surface[f"{name}()"] = _parameters(thing)
    return surface


def _adapters():
    """What `attach` returns has no public name, and some attributes exist only on an instance."""
    campaign = Campaign(horizon=9)
    ga = pygad.GA(9, 2, lambda ga, genes, index: 0, sol_per_pop=4, num_genes=10)
    return {
        "an attached DEAP loop": stopgen_deap.attach(eaSimple, campaign, target=0),
        "an attached gplearn fit": stopgen_gplearn.attach(
            SymbolicRegressor().fit, campaign, target=0
        ),
        "an attached PyGAD run": stopgen_pygad.attach(ga.run, campaign, target=0),
        "an attached pymoo minimize": stopgen_pymoo.attach(minimize, campaign, target=0),
        "a Monitor": stopgen_deap.Monitor(campaign, target=0),
    }


def _is_ours(kind):
    return kind.__module__.startswith("stopgen")


def _is_public_base(base):
    return base.__name__ == "StopgenError" or not (
        _is_ours(base) or base.__name__ in ("object", "ABC")
    )


def _members(name, kind, attributes=()):
    members = dict.fromkeys([*attributes, *getattr(kind, "__members__", ())])
    if dataclasses.is_dataclass(kind):
        members |= dict.fromkeys(field.name for field in dataclasses.fields(kind))
    for base in filter(_is_ours, reversed(kind.__mro__)):
        members |= vars(base)
    public = sorted(key for key in members if is_public(key) or key in PROTOCOLS)
    methods = [key for key in public if inspect.isfunction(members[key])]
    surface = {name: [f"{key}()" if key in methods else key for key in public]}
    for key in methods:
        if key == "__call__" or key not in PROTOCOLS:  # Python passes the others' arguments
            surface[f"{name}.{key}()"] = _parameters(members[key], skip=1)
    return surface


def _parameters(function, skip=0):
    found = []
    for position, p in enumerate([*inspect.signature(function).parameters.values()][skip:]):
        if not is_public(p.name):
            continue
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            found.append("**" if p.kind is p.VAR_KEYWORD else f"* at {position}")
            continue
        found += [f"{p.name} at {position}"] * (p.kind is not p.KEYWORD_ONLY)
        found += [f"{p.name} by name"] * (p.kind is not p.POSITIONAL_ONLY)
        default = p.default.__name__ if inspect.isfunction(p.default) else repr(p.default)
        found.append(p.name + (REQUIRED if p.default is p.empty else f" = {default}"))
    return found


def command_surface():
    """Read from the parser itself, as the layout of --help depends on Python's version."""
    with (
        mock.patch.object(
            argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=EOFError
        ) as parse,
        pytest.raises(EOFError),
    ):
        stopgen()
    return flags("stopgen", parse.call_args.args[0])


def flags(command, parser):
    surface, position = {command: []}, 0
    for action in parser._actions:
        names = action.option_strings or [f"argument {(position := position + 1)}"]
        known = [f" takes {action.nargs if action.nargs is not None else 1}"]
        known += [f" may be {choice}" for choice in action.choices or ()]
        known += [f" = {action.default!r}"] * (action.default not in (None, argparse.SUPPRESS))
        known += [REQUIRED] * action.required
        surface[command] += [name + fact for name in names for fact in known]
        if isinstance(action.choices, dict):
            for name, inner in action.choices.items():
                surface |= flags(f"{command} {name}", inner)
    return surface


def json_surface(folder):
    """From runs and options that leave no part of an output empty."""
    store = folder / "runs.db"
    seeded.played(store, runs=20, frozen_cap=seeded.HORIZON, name="other", draws=2).close()
    campaign = seeded.played(store, runs=100, frozen_cap=seeded.HORIZON)
    best = folder / "best.db"
    for draws, name in enumerate(["default", "other"]):
        seeded.without_a_target(best, name=name, draws=draws).close()
    study = folder / "study.db"
    for draws, (problem, elite) in enumerate(product("abc", [1, 2, 3])):
        config = {"problem": problem, "elite": elite}
        seeded.played(study, runs=12, name=f"{problem}{elite}", config=config, draws=draws).close()
    commands = {
        "report": (store, "--name default"),
        "plan": (store, "--name default --error absolute --epsilon 0.45 --budget-evaluations 5e4"),
        "compare": (store, "--metric size --baseline 20"),
        "replay": (store, "--name other"),
        "replay by curves": (store, "--name other --method curves --direction min --patience 9"),
        "report without a target": (best, "--name default"),
        "plan without a target": (best, "--name default --budget-evaluations 5e4"),
        "compare without a target": (best, ""),
        "replay without a target": (best, "--name default --patience 9"),
        "report of a study": (study, ""),
        "compare by a factor": (study, "--by elite --within problem"),
    }
    outputs = {
        name: json.loads(stopgen(name.split()[0], source, *more.split(), "--json"))
        for name, (source, more) in commands.items()
    }
    with campaign.start_run() as run:
        run.report(0)
        outputs["Summary.to_dict()"] = campaign.summary().to_dict()
    return {name: sorted(set(keys(data))) for name, data in outputs.items()}


def keys(data, path=""):
    if isinstance(data, dict):
        for key, value in data.items():
            yield f"{path}.{key}"
            yield from keys(value, f"{path}.{key}")
    elif isinstance(data, list):
        for value in data:
            yield from keys(value, f"{path}[]")
