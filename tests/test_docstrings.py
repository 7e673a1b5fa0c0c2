"""The API reference is made from the docstrings, so they must be whole."""

import dataclasses
import importlib
import inspect
import re

import pytest

MODULES = ["stopgen", "stopgen.plots", "stopgen.testing"]
MODULES += [f"stopgen_{name}" for name in ("deap", "pymoo", "pygad", "gplearn", "cma")]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}


def functions():
    for name, thing in PUBLIC.items():
        if inspect.isfunction(thing):
            yield name, thing
        elif inspect.isclass(thing):
            for key, member in inspect.getmembers(thing, inspect.isroutine):
                is_ours = (getattr(member, "__module__", None) or "").startswith("stopgen")
                if is_ours and not key.startswith(("_", "test_")):
                    yield f"{name}.{key}", member


def test_each_function_says_what_it_returns():
    silent = {
        name
        for name, function in functions()
        if function.__annotations__.get("return") not in (None, "None")
        and not re.search(r"\breturns?\b", inspect.getdoc(function) or "", re.I)
    }
    assert sorted(silent) == []


@pytest.mark.parametrize("name", [n for n, t in PUBLIC.items() if dataclasses.is_dataclass(t)])
def test_each_result_names_its_fields(name):
    fields = (f.name for f in dataclasses.fields(PUBLIC[name]) if f.metadata.get("json", True))
    words = set(re.findall(r"\w+", PUBLIC[name].__doc__))
    assert [field for field in fields if field[0] != "_" and field not in words] == []
