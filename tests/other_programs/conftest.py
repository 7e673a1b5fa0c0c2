import shutil
import subprocess

import pytest

from programs import missing
from simulation import ROOT


@pytest.fixture(scope="session")
def ga(tmp_path_factory):
    """The example in C, which never flushes its output."""
    if shutil.which("gcc") is None:
        missing("gcc")
    program = tmp_path_factory.mktemp("ga") / "ga"
    source = ROOT / "examples" / "ga.c"
    subprocess.run(["gcc", "-O2", "-Wall", "-Werror", "-o", program, source], check=True)
    return str(program)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
