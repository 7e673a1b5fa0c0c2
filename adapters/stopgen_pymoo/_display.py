"""Follows one algorithm through one run.

It stands in for `algorithm.display`, the one member that hears of every generation and of the end,
goes into checkpoints, and stays out of `save_history`. Callbacks and terminations are left alone.
"""

import inspect
import time
from functools import cache
from types import GeneratorType
from typing import Any

import numpy as np

from stopgen import Run, Tracker
from stopgen_pymoo._budget import WatchedCMA, is_out_of_budget, last_n_gen
from stopgen_pymoo._evaluations import Evaluations
from stopgen_pymoo._judge import PymooAdapter, copied, plain

# These arguments of an algorithm say where it starts, or what it shows and keeps.
_ASIDE = {"x0", "output", "display", "callback", "archive", "evaluator", "return_least_infeasible"}


class _Paused(float):
    """A termination's progress that ends the loop, but lets a checkpoint go on."""

    earlier: float

    def __new__(cls, earlier: float) -> "_Paused":
        paused = super().__new__(cls, 1.0)
        paused.earlier = earlier
        return paused

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        return float, (self.earlier,)


class ReportingDisplay:
    """A copy or a pickle keeps the run's id, and resumes the run when its algorithm goes on."""

    _tracker: Tracker  # a finished run's copy has none, and no adapters

    def __init__(self, algorithm: Any, run_id: str | int | None, offset: int) -> None:
        self._display, self._run_id, self._offset = algorithm.display, run_id, offset
        self.evaluations = Evaluations(algorithm)
        self._adapters: list[PymooAdapter] = []  # a checkpoint's own, and any that resumes it
        self._algorithm: Any = None
        self._generation = -1  # before the offset
        self._spent_termination: Any = None
        self._is_over = False

    @classmethod
    def install(
        cls, algorithm: Any, adapter: PymooAdapter, run_id: str | int | None, offset: int
    ) -> "ReportingDisplay":
        """Have the algorithm report through this adapter from now on."""
        display = algorithm.display
        if not isinstance(display, cls):
            display = cls(algorithm, run_id, offset)
        display.add_adapter(adapter, run_id, offset, algorithm.problem)
        algorithm.display = display
        return display

    @classmethod
    def ensure(
        cls, algorithm: Any, adapter: PymooAdapter, run_id: str | int | None, offset: int
    ) -> "ReportingDisplay":
        """Install, unless this adapter or a copy of it has done so."""
        display = algorithm.display
        if isinstance(display, cls) and display.has_adapter(adapter):
            return display
        return cls.install(algorithm, adapter, run_id, offset)

    def has_adapter(self, adapter: PymooAdapter) -> bool:
        return any(one.judge is adapter.judge for one in self._adapters)

    def add_adapter(
        self, adapter: PymooAdapter, run_id: str | int | None, offset: int, problem: Any
    ) -> None:
        tracker = adapter.track(self._run_id, self._offset)
        if self._adapters:
            tracker.take_over(self._tracker)
        if run_id is not None and str(run_id) != str(self._run_id):
            raise ValueError(
                f"this algorithm is run {self._run_id!r}, not {run_id!r}: leave run_id out"
            )
        if offset not in (0, self._offset):
            raise ValueError("a checkpointed algorithm knows its generation: leave offset out")
        description = adapter.judge.describe(adapter, problem, tracker.needs_fitness)
        if self._adapters:
            adapter.campaign.declare_target(description)
        self._tracker = tracker
        self._adapters.append(adapter)

    def start(self, algorithm: Any, seconds: float = 0) -> Run:
        """Start or resume the run, unless it is under way."""
        tracker, adapter, n_gen = self._tracker, self._adapters[-1], algorithm.n_gen or 1
        if isinstance(progress := algorithm.termination.perc, _Paused):
            algorithm.termination.perc = progress.earlier
        if self._generation < 0 and n_gen > 1:
            tracker.resume("algorithm")
            if not self._offset:
                tracker.evaluations = 0  # its own count covers the generations so far
        elif self._generation < 0:
            share = self.evaluations.share_that_came_evaluated(algorithm)
            tracker.require_offset(
                None if share is None else share > 0.5,
                # A hook comes after the first `tell`, whose caller may have set those values.
                certain=share == 1 and not algorithm.is_initialized,
            )
            tracker.describe(_parts(algorithm))
        shift = self._next_generation(n_gen) - n_gen  # from pymoo's count to the run's
        limit = last_n_gen(algorithm.termination)
        run = tracker.start(
            adapter.judge.directions(algorithm.problem),
            budget=None if limit is None else max(limit + shift, 0),
            advice=lambda last: f'("n_gen", {last - shift})',
            description=adapter.judge.describe(adapter, algorithm.problem, tracker.needs_fitness),
            seconds=seconds,
        )
        self._run_id, self._algorithm, self._spent_termination = run.id, algorithm, None
        self._show()
        self.evaluations.watch(algorithm)
        return run

    def observe(self, algorithm: Any) -> None:
        """Report the generation that has just been evaluated."""
        termination, evaluated = algorithm.termination, self.evaluations.take(algorithm)
        if self._is_over or (termination is self._spent_termination and not algorithm.has_next()):
            return  # an ask/tell loop may go on for as long as it likes
        tracker = self._tracker
        if (run := tracker.run) is None or (run.ended and not tracker.finished):
            is_late = self._generation < 0 and algorithm.n_gen == 1  # as a hook always is
            run = self.start(algorithm, max(time.time() - algorithm.start_time, 0) * is_late)
        has_paused = not run.ended and self._report(algorithm, evaluated) and not tracker.finished
        if has_paused and "interrupted" in (run.record.outcome, run.record.last_outcome):
            termination.perc = _Paused(termination.perc)  # the campaign's time is up
        if isinstance(strategy := getattr(algorithm, "es", None), GeneratorType):
            algorithm.es = WatchedCMA(strategy)
        elif isinstance(strategy, WatchedCMA) and (error := strategy.error):
            run.__exit__(type(error), error, None)
            if not isinstance(error, Exception):  # Ctrl-C must reach the user
                raise error
        if run.ended and tracker.finished:
            self._is_over = True
            if algorithm.has_next():
                termination.terminate()
                termination.update(algorithm)  # or pymoo would run one more generation

    def close(self) -> None:
        """The algorithm has terminated. If stopgen did not end the run, say what did."""
        algorithm, self._algorithm = self._algorithm, None
        if algorithm is not None and (run := self._tracker.run) is not None:
            self.evaluations.release(algorithm)
            # A copy of a running CMAES has no `es`, and ends at once as if it had converged.
            if hasattr(algorithm, "next_X") and getattr(algorithm, "es", None) is None:
                run.finish("interrupted", "pymoo cannot resume CMA-ES from a copy")
            spent = is_out_of_budget(algorithm, algorithm.termination)
            run.finish("budget" if spent else "gave_up")
            self._spent_termination, self._is_over = algorithm.termination, self._tracker.finished

    def __call__(self, algorithm: Any) -> None:
        self._display(algorithm)
        self.observe(algorithm)

    def finalize(self) -> None:
        self.close()
        self._display.finalize()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._display, name)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_algorithm": None}
        if self._is_over or self._tracker.finished:  # a saved result should not need the campaign
            state |= {"_adapters": [], "_is_over": True}
            state.pop("_tracker", None)
        return state

    def _show(self) -> None:
        for adapter in self._adapters:
            adapter.show(self._tracker)

    def _next_generation(self, n_gen: int) -> int:
        """pymoo repeats an `n_gen` after a checkpoint that was saved from a callback."""
        return max(self._generation + 1, n_gen - 1)

    def _report(self, algorithm: Any, evaluated: list[Any]) -> bool:
        judge, tracker = self._adapters[-1].judge, self._tracker
        value, leader, solved = judge.assess(algorithm, evaluated, tracker)
        if solved or not tracker.has_target:
            self._show()  # another algorithm may have started since
        self._generation = generation = self._next_generation(algorithm.n_gen)
        return tracker.report(
            generation,
            [value],
            [leader],
            total_evaluations=self.evaluations.total(algorithm),
            population=judge.population(algorithm),
            solved=solved,
            copy=copied,
            plain=plain,
            front=leader if isinstance(leader, list) and leader else None,
        )


def _parts(algorithm: Any) -> dict[str, object]:
    """The algorithm, the problem, and what the algorithm keeps of its constructors' arguments."""
    problem, kept = algorithm.problem, vars(algorithm)
    bounds = [np.ravel(each).tolist() for each in (problem.xl, problem.xu)]
    parts = {"algorithm": type(algorithm).__name__, "problem": problem, "bounds": bounds}
    kind: type = type(algorithm)
    return parts | {name: kept[name] for name in _arguments(kind) if name in kept}


@cache
def _arguments(kind: type) -> list[str]:
    makers = (vars(base).get("__init__") for base in kind.__mro__)
    names = {
        name
        for each in makers
        if inspect.isfunction(each)
        for name in inspect.signature(each).parameters
    }
    return sorted(names - _ASIDE)
