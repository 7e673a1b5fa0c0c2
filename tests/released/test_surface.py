"""Names, arguments, flags and JSON keys may be added, and none may go.

The server's routes and keys are pinned with their figures, in test_stores.py.
"""

import argparse

import pytest

import stopgen
import stopgen_pymoo
from released import surface
from released.pins import FIXTURES, changes, pinned
from released.surface import breaks

READ_OPTIONS = """
    name horizon population target tolerance direction gave_up first_generation failure_value rows
    cumulative run_column generation_column solved_column fitness_column evaluations_column
    seconds_column sheet decimal unit goal last_generation_column pattern encoding
"""


# Each has its upgrade step in the changelog. The method now goes by the goal.
CHANGED_DEFAULTS = [
    "stopgen.Campaign(): lost method = 'guarded'",
    "stopgen.StoppingCriterion(): lost method = 'guarded'",
]


def test_python_names_and_arguments():
    assert breaks(pinned("0.2.0/python"), surface.python_surface()) == CHANGED_DEFAULTS


def test_commands_flags_and_choices():
    assert breaks(pinned("0.2.0/commands"), surface.command_surface()) == []


@pytest.mark.slow
def test_json_keys(tmp_path):
    assert breaks(pinned("0.2.0/json_keys"), surface.json_surface(tmp_path)) == []


def test_the_keywords_that_no_signature_shows():
    options = dict.fromkeys(READ_OPTIONS.split())
    assert len(stopgen.read_runs(FIXTURES / "0.1.0/exported.csv", **options)) == 51
    with pytest.raises(TypeError, match="unheard_of"):
        stopgen.read_runs(FIXTURES / "0.1.0/exported.csv", unheard_of=None)


def test_the_pymoo_callback_shows_your_own():
    campaign = stopgen.Campaign(horizon=9)
    assert stopgen_pymoo.StopgenCallback(campaign, target=0, callback=print).callback is print


@pytest.mark.parametrize(
    ("later", "fault"),
    [
        (lambda a, b=1, d=0, *, c=2, e=0: None, None),
        (lambda a=0, b=1, c=2: None, None),
        (lambda a, b=1: None, "lost c by name"),
        (lambda a, d=0, b=1, *, c=2: None, "lost b at 1"),
        (lambda a, *, b=1, c=2: None, "lost b at 1"),
        (lambda a, /, b=1, *, c=2: None, "lost a by name"),
        (lambda a, b=5, *, c=2: None, "lost b = 1"),
        (lambda a, b=1, *, c=2, d: None, "d is required now"),
    ],
)
def test_the_check_of_arguments_can_fail(later, fault):
    found = breaks(surface.facts("f", lambda a, b=1, *, c=2: None), surface.facts("f", later))
    assert f"f(): {fault}" in found if fault else found == []


def test_the_check_of_names_can_fail(monkeypatch):
    monkeypatch.setattr(stopgen.Campaign, "thaw", lambda self: None, raising=False)
    monkeypatch.setattr(stopgen, "__all__", [name for name in stopgen.__all__ if name != "plan"])
    monkeypatch.delattr(stopgen.Campaign, "unfreeze")
    assert breaks(pinned("0.2.0/python"), surface.python_surface()) == sorted(
        [
            *CHANGED_DEFAULTS,
            "stopgen.Campaign.unfreeze() is gone",
            "stopgen.Campaign: lost unfreeze()",
            "stopgen.plan() is gone",
            "stopgen: lost plan",
        ]
    )


def test_the_check_of_flags_can_fail():
    def offering(*choices):
        parser = argparse.ArgumentParser()
        parser.add_argument("--goal", choices=choices)
        return surface.flags("x", parser)

    assert breaks(offering("a"), offering("a", "b")) == []
    assert breaks(offering("a", "b"), offering("a")) == ["x: lost --goal may be b"]


def test_the_check_of_figures_can_fail():
    old = {"a": [{"b": 1.0}]}
    assert changes(old, {"a": [{"b": 1.0, "c": 2}], "d": 3}) == []
    assert changes(old, {"a": [{}]}) == ["/a/0/b is gone"]
    assert changes(old, old | {"a": [{"b": 1.01}]}) == ["/a/0/b was 1.0 and is 1.01"]
