# SEAM: import these from where this file does, and delete it.
# ruff: noqa
from stopgen._runs.run_set import (
    FACTOR_PREFIX,
    METRIC_PREFIX,
    SET_UP,
    level_cell,
    level_cells,
    runs_frame,
)

__all__ = ["FACTOR_PREFIX", "METRIC_PREFIX", "SET_UP", "level_cell", "level_cells", "runs_frame"]
