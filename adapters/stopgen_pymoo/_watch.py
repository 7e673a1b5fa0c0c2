"""Follows one algorithm through one run.

It stands in for `algorithm.display`, the one member that hears of every generation and of the end,
goes into checkpoints, and stays out of `save_history`. Callbacks and terminations are left alone.
"""

from dataclasses import dataclass
from typing import Any

from stopgen import Campaign, Run, _adapting
from stopgen._adapting import Latest
from stopgen._campaign.campaign import RunId
from stopgen._runs.record import FINAL
from stopgen_pymoo._judge import Judge
from stopgen_pymoo._limits import is_out_of_budget, last_n_gen


@dataclass(frozen=True, eq=False)
class Brief:
    """What an adapter asks of a watch."""

    campaign: Campaign
    judge: Judge
    latest: Latest
    run_id: RunId | None
    offset: int

    def __deepcopy__(self, memo: object) -> "Brief":
        return self


class Watch:
    """A copy or a pickle keeps the run's id, and resumes the run when its algorithm goes on."""

    def __init__(self, display: Any, brief: Brief) -> None:
        self._display = display
        self._briefs = [brief]  # a checkpoint's own adapter, and any that resumes it
        self._run_id, self._offset = brief.run_id, brief.offset
        self._run: Run | None = None
        self._algorithm: Any = None
        self._generation = -1
        self._best: float | None = None
        self._earlier_evaluations = 0
        self._spent_termination: Any = None
        self._is_over = False

    @classmethod
    def of(cls, algorithm: Any, brief: Brief) -> "Watch":
        """The algorithm's watch. It gets one if it has none."""
        watch = algorithm.display
        if not isinstance(watch, cls):
            brief.judge.describe(algorithm.problem)
            watch = algorithm.display = cls(watch, brief)
        elif brief not in watch._briefs:
            watch._join(brief, algorithm.problem)
        return watch

    def start(self, algorithm: Any) -> Run:
        """Start or resume the run, unless it is under way."""
        if self._run is None or self._run.ended:
            self._run = self._new_run(algorithm)
        self._algorithm, self._spent_termination = algorithm, None
        for brief in self._briefs:
            brief.latest.reset(self._run)
        return self._run

    def observe(self, algorithm: Any) -> None:
        """Report the generation that has just been evaluated."""
        termination = algorithm.termination
        if self._is_over or (termination is self._spent_termination and not algorithm.has_next()):
            return  # an ask/tell loop may go on for as long as it likes
        run = self._run
        if run is None or (run.ended and not self._has_finished()):
            run = self.start(algorithm)
        if not run.ended:
            self._report(run, algorithm)
        if self._has_finished():
            self._is_over = True
            if algorithm.has_next():
                termination.terminate()
                termination.update(algorithm)  # or pymoo would run one more generation

    def close(self) -> None:
        """The algorithm has terminated. If stopgen did not end the run, say what did."""
        algorithm, self._algorithm = self._algorithm, None
        if algorithm is not None and self._run is not None:
            if _has_lost_its_strategy(algorithm):
                self._run.finish("interrupted", "pymoo cannot resume CMA-ES from a copy")
            spent = is_out_of_budget(algorithm.termination, algorithm.n_gen - 1)
            self._run.finish("budget" if spent else "gave_up")
            self._spent_termination, self._is_over = algorithm.termination, self._has_finished()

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
        state = vars(self) | {"_run": None, "_algorithm": None}
        if self._is_over or self._has_finished():  # a saved result should not need the campaign
            state |= {"_briefs": [], "_is_over": True}
        return state

    def _join(self, brief: Brief, problem: Any) -> None:
        if self._briefs and not _adapting.is_same_campaign(
            self._briefs[0].campaign, brief.campaign
        ):
            raise ValueError(
                f"this algorithm's run belongs to {self._briefs[0].campaign!r}: resume it there, "
                "or start with a new algorithm"
            )
        if brief.run_id is not None and str(brief.run_id) != str(self._run_id):
            raise ValueError(
                f"this algorithm is run {self._run_id!r}, not {brief.run_id!r}: leave run_id out"
            )
        if brief.offset not in (0, self._offset):
            raise ValueError("a checkpointed algorithm knows its generation: leave offset out")
        if self._briefs:
            brief.campaign.declare_target(brief.judge.describe(problem))
        self._briefs.append(brief)
        brief.latest.reset(self._run)

    def _new_run(self, algorithm: Any) -> Run:
        brief, n_gen = self._briefs[-1], algorithm.n_gen or 1
        if self._generation < 0 and n_gen > 1:
            _adapting.check_resumable(brief.campaign, "algorithm", self._run_id)
        lead = self._next_generation(n_gen) - n_gen
        limit = last_n_gen(algorithm.termination)
        run = _adapting.start_run(
            brief.campaign,
            brief.judge.describe(algorithm.problem),
            self._run_id,
            None if limit is None else limit + lead,
            advice=f'("n_gen", {brief.campaign.horizon - lead})',
        )
        self._run_id = run.id
        if self._generation < 0 and self._offset:  # a new algorithm carries on an earlier one's run
            self._earlier_evaluations, self._best = run.record.evaluations or 0, run.record.best
        return run

    def _next_generation(self, n_gen: int) -> int:
        """pymoo repeats an `n_gen` after a checkpoint that was saved from a callback."""
        return max(self._generation + 1, self._offset + n_gen - 1)

    def _report(self, run: Run, algorithm: Any) -> None:
        judge = self._briefs[-1].judge
        value, winner = judge.assess(algorithm)
        self._generation = self._next_generation(algorithm.n_gen)
        self._best = judge.better(value, self._best)
        evaluations = _evaluations(algorithm.evaluator)
        if winner is not None:
            for brief in self._briefs:
                brief.latest.winner = winner
        run.report(
            self._generation,
            winner is not None,
            # None were counted if an ask/tell loop evaluates by its own means.
            evaluations=self._earlier_evaluations + evaluations if evaluations else None,
            best=self._best,
        )

    def _has_finished(self) -> bool:
        return self._run is not None and self._run.ended and self._run.record.outcome in FINAL


def _has_lost_its_strategy(algorithm: Any) -> bool:
    """A copy of a running CMAES has no `es`, and ends at once as if it had converged."""
    return hasattr(algorithm, "next_X") and getattr(algorithm, "es", None) is None


def _evaluations(evaluator: Any) -> int:
    while hasattr(evaluator, "wrapped"):  # epsilon constraint handling's own counter stays at 0
        evaluator = evaluator.wrapped
    return int(evaluator.n_eval)
