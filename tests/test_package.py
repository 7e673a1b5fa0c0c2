import ast
import re
import subprocess
import sys
import zipfile
from graphlib import TopologicalSorter

import pytest

import stopgen
from simulation import ROOT

LAYERS = [
    {"_passwords"},
    {"_errors", "_console", "_checks", "_text", "_patterns", "_drafts"},
    {"_units", "_fingerprints"},
    {"_statistics"},
    {"_curves"},
    {"_criteria", "_stores"},
    {"_runs"},
    {"_persistence"},
    {"_measures"},
    {"_summary"},
    {"_campaign"},
    {"_kit", "_running", "_readers"},
    {"_analysis", "_races", "_export", "_programs"},
    {"_views", "_studies"},
    {"plots", "testing", "_cli", "_pickles"},
    {"__init__", "__main__"},
]


def imported_modules(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_point_one_way():
    rank = {name: number for number, layer in enumerate(LAYERS) for name in layer}
    for file in (ROOT / "stopgen").rglob("*.py"):
        own = file.relative_to(ROOT / "stopgen").with_suffix("").parts[0]
        for package, *inner in (name.split(".") for name in imported_modules(file)):
            assert not package.startswith(
                ("stopgen_", "deap", "pymoo", "pygad", "gplearn", "cma")
            ), file
            assert package != "stopgen" or rank[inner[0]] <= rank[own], file


def test_no_modules_import_each_other():
    files = {
        ".".join(file.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): file
        for file in (ROOT / "stopgen").rglob("*.py")
    }
    needs = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported_modules(f)}
        for module, f in files.items()
    }
    TopologicalSorter(needs).prepare()  # raises CycleError, which names the modules


def test_adapters_import_only_stopgens_public_names():
    examples = [ROOT / "examples" / "scipy_de_adapter.py"]
    for file in [*(ROOT / "adapters").rglob("*.py"), *examples]:
        text, own = file.read_text(encoding="utf-8"), file.parent.name
        for name in [*imported_modules(file), *re.findall(r"\bstopgen\.\w+", text)]:
            package, _, inner = name.partition(".")
            assert package != "stopgen" or inner in ("", *stopgen.__all__), (file, name)
            assert package == own or not package.startswith("stopgen_"), (file, name)


def test_the_wheel_is_typed_whole_and_installs_no_package_named_adapters(tmp_path):
    command = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    packages = {"stopgen", *(path.name for path in (ROOT / "adapters").glob("stopgen_*"))}
    assert {name.partition("/")[0] for name in names if "dist-info" not in name} == packages
    assert {f"{package}/py.typed" for package in packages} <= names
    page = (file for file in (ROOT / "stopgen/_views/page").rglob("*.*") if file.suffix != ".pyc")
    assert {file.relative_to(ROOT).as_posix() for file in page} <= names
    assert "stopgen/testing/_contract.py" in names


def printed_by(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True)


def test_a_first_run_imports_nothing_slow_that_it_does_not_need():
    script = "import sys, stopgen; stopgen.Campaign(horizon=9).start_run().report(3, True, best=1)"
    loaded = set(printed_by(f"{script}; print(*sys.modules)").split())
    libraries = {"scipy", "rich", "charset_normalizer", "matplotlib", "pandas", "psycopg"}
    frameworks = {"deap", "pymoo", "stopgen_deap"}
    own = {f"stopgen._{name}" for name in ("analysis", "readers.read", "running", "views")}
    assert "stopgen._campaign" in loaded
    assert not loaded & (libraries | frameworks | own)


def test_late_imports_leave_the_random_state_and_the_clocks_of_runs_alone():
    script = """if True:
        import pickle, random, sys, numpy, stopgen
        states = lambda: pickle.dumps((random.getstate(), numpy.random.get_state()))
        before, campaign = states(), stopgen.Campaign(horizon=99, method="curves", direction="min")
        for seed in range(60):
            run, modules, generation = campaign.start_run(), len(sys.modules), 0
            while not run.report(generation, generation == seed % 9, best=-generation):
                generation += 1
            assert len(sys.modules) == modules
        from stopgen import *
        print(report(campaign).runs, "scipy.special" in sys.modules, states() == before)
    """
    assert printed_by(script).split() == ["60", "True", "True"]


def test_names_that_are_imported_late_are_like_any_other():
    script = """if True:
        import sys, stopgen
        sys.stdout.reconfigure(encoding="ascii")
        assert set(stopgen.__all__) <= set(dir(stopgen)) and not hasattr(stopgen, "reprot")
        campaign = stopgen.Campaign(horizon=99)
        for seed in range(30):
            campaign.start_run().report(seed * 7 % 30, True)
        print(stopgen.report(campaign))
    """
    assert "sigma" in printed_by(script)


def test_only_the_contract_tests_need_pytest():
    script = "import sys; sys.modules['pytest'] = None; import stopgen, stopgen.testing"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    ("missing", "code", "extra"),
    [
        ("matplotlib", "import stopgen.plots", "plot"),
        ("starlette", "import stopgen._views.page.server", "serve"),
        ("psycopg", "stopgen.Campaign('postgresql://127.0.0.1/runs', horizon=9)", "postgres"),
    ],
)
def test_a_missing_extra_is_named(missing, code, extra):
    script = f"import sys, stopgen; sys.modules[{missing!r}] = None; {code}"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert f'extra "{extra}"' in result.stderr.splitlines()[-1]
