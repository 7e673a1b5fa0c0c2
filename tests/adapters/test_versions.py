"""A framework that is missing or too old is refused, and the oldest one allowed is tested."""

import re
import subprocess
import sys
from importlib import import_module

import pytest

from simulation import ROOT
from stopgen import Adapter

PINS = (ROOT / "tests" / "adapters" / "oldest.txt").read_text(encoding="utf-8")
OLDEST = dict(re.findall(r"^(\w+)==(\S+)", PINS, re.M))
JUST_TOO_OLD = {"deap": "1.3", "pymoo": "0.6.1.2", "pygad": "3.7.0", "gplearn": "0.4.1"}
JUST_TOO_OLD |= {"cma": "3.2.1"}
FRAMEWORKS = sorted(path.name.removeprefix("stopgen_") for path in ROOT.glob("adapters/stopgen_*"))

each_framework = pytest.mark.parametrize("name", FRAMEWORKS)


@each_framework
def test_the_oldest_version_that_is_tested_is_the_oldest_that_installs(name):
    bounds = re.findall(
        rf'"{name}>=([\d.]+)', (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    )
    assert min(bounds) == OLDEST[name].removesuffix(".0")


@each_framework
def test_an_older_version_is_refused(name, monkeypatch):
    import_module(f"stopgen_{name}")
    monkeypatch.delitem(sys.modules, f"stopgen_{name}")
    oldest = OLDEST[name].removesuffix(".0")
    monkeypatch.setattr(f"{name}.__version__", JUST_TOO_OLD[name])
    with pytest.raises(
        ImportError, match=f"needs {name} {oldest} or later, and {JUST_TOO_OLD[name]}"
    ):
        import_module(f"stopgen_{name}")


def test_a_missing_framework_names_its_extra():
    script = f"""if True:
        import sys
        for name in {FRAMEWORKS}:
            sys.modules[name] = None
            try:
                __import__("stopgen_" + name)
            except ImportError as error:
                print(error)
    """
    errors = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert re.findall(r'pip install "\.\[(\w+)\]"', errors) == FRAMEWORKS


@pytest.mark.parametrize("found", ["3.8", "3.8.0", "3.8.0.dev1", "3.8rc1", "3.10", "10.0+local"])
def test_versions_compare_as_numbers(found, monkeypatch):
    monkeypatch.setattr("pygad.__version__", found)
    Adapter.require("pygad", "3.8.0")
    with pytest.raises(ImportError, match=r'pip install "pygad>=10\.0\.1"'):
        Adapter.require("pygad", "10.0.1")
