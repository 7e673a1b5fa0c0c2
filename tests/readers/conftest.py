from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Saves text or bytes in a new folder. Its scope lets property tests use it."""

    def save(content, name="runs.csv", encoding="utf-8"):
        path = tmp_path_factory.mktemp("input") / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return save


@pytest.fixture(scope="session")
def ends():
    """Whether each run was solved, and its generation."""
    return lambda runs: [(run.solved, run.generation) for run in runs]
