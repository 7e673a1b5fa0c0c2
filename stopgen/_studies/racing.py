"""The schedule of a race: it runs each round's seeds, and lets spare workers run ahead."""

import heapq
import math
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from dataclasses import replace
from operator import itemgetter

from stopgen._analysis.design import in_words
from stopgen._campaign.campaign import coordinator_of
from stopgen._campaign.coordinator import Coordinator
from stopgen._errors import NotEnoughDataError, StopgenError
from stopgen._races.answer import stored_race
from stopgen._races.plan import Declared
from stopgen._races.race import Race
from stopgen._races.result import RaceResult
from stopgen._readers.campaigns import read_campaign
from stopgen._running.quota import SECONDS_BETWEEN_LOOKS, Limits
from stopgen._running.runner import tell_what_ran
from stopgen._running.scheduler import Cancel, Done, Scheduler, Start, Wait
from stopgen._running.task import LiveSetUp, is_done
from stopgen._runs.record import FINISHED
from stopgen._runs.set_up import RACE
from stopgen._text import shortened

_Seed = tuple[int, int]  # a campaign's place, and one of its seeds

_LEAST_URGENCY_TO_RUN_AHEAD = 0.05
_TRIES_AFTER_A_KILL = 3  # as one killed process fails every seed in flight


class Racing:
    """Drives a `Race`. What it runs ahead counts only once the race asks for it."""

    def __init__(
        self, race: Race, set_ups: Sequence[LiveSetUp], scheduler: Scheduler, budget: Limits
    ) -> None:
        self._race, self._set_ups, self._scheduler, self._budget = race, set_ups, scheduler, budget
        self._places = {set_up: place for place, set_up in enumerate(set_ups)}
        self._flying: dict[_Seed, Start] = {}
        self._tries = Counter[_Seed]()
        self._first_error: Exception | None = None
        self._has_cancelled, self._status = False, ""
        self._spent = [self._spent_by(place) for place in range(len(set_ups))]
        self._declared_before = [runs.set_up.get(RACE) for runs in race.runs]
        for set_up in set_ups:
            set_up.may_fail_alone = True
        self._begin()

    def run(self, progress: bool) -> RaceResult:
        try:
            self._scheduler.run(self, progress)
        except Exception:
            if not self._race.yardsticks:  # it has chosen nothing, so a refusal leaves no mark
                for place, part in enumerate(self._declared_before):
                    self._coordinator(place).declare_race(part)
            raise
        finally:
            failed = sum(map(len, self._race.failed))
            skipped = len(self._asked - self._awaited - self._tries.keys())
            is_late = self._scheduler.is_out_of_time and not self._race.is_decided
            tell_what_ran(
                len(self._tries), failed, skipped, progress, " The time was up." * is_late
            )
        self._declare(self._counts_so_far())
        try:
            return stored_race([read_campaign(s.campaign) for s in self._set_ups], self._race.plan)
        except NotEnoughDataError as error:
            raise self._first_error or error from None

    def next(self, can_start: bool) -> Start | Wait | Cancel | Done:
        while can_start and not self._race.is_decided:
            seed = self._next_of_the_round()
            if seed is None and not self._awaited:
                self._end_round()
            elif self._is_budget_spent():
                return Done()
            elif seed := seed or next(self._ahead, None):
                self._flying[seed] = Start(self._set_ups[seed[0]], seed[1])
                return self._flying[seed]
            else:
                return Wait(self._look_at if self._taken else math.inf)
        if not self._race.is_decided:
            return Wait()
        if self._has_cancelled:
            return Done()
        self._has_cancelled = True
        return Cancel([*self._flying.values()])

    def hear(self, start: Start, error: Exception | None) -> None:
        place = self._places[start.set_up]
        seed, coordinator = (place, start.seed), self._coordinator(place)
        del self._flying[seed]
        self._spent[place] = self._spent_by(place)
        was_taken = start.set_up.taken.pop(start.seed, None) is not None
        if not (was_taken or isinstance(error, CancelledError)):
            self._tries[seed] += 1
            self._note_failure(seed, error)
        elif not was_taken and self._has_result(seed):  # it was cancelled after its run
            self._tries[seed] += 1
        if coordinator.edition != self._editions[place]:  # its earlier runs were set aside
            self._race = Race(self._race.plan, self._race.runs)
            self._begin()
        elif seed in self._awaited:
            self._queue.appendleft(seed)

    def progress(self) -> tuple[int, int | None, str]:
        race = self._race
        if not self._status and (standings := race.claims().standings):
            leaders = [race.rivals[p].factors for p, word in standings.items() if word == "leads"]
            name = shortened(in_words(leaders[0])).replace("[", "(")  # the bar reads markup
            counts = Counter(standings.values())
            lead = f"{len(leaders):,} leading" if leaders[1:] else f"{name} leads"
            self._status = f"{lead}, {counts['contends']:,} contending, {counts['behind']:,} behind"
        done, full = len(self._asked) - len(self._awaited), race.plan.most * len(race.runs)
        return done, None, f"{self._status or 'opening'}; {done / full:.0%} of all runs"

    def _note_failure(self, seed: _Seed, error: Exception | None) -> None:
        """A seed has failed if it is not done, unless it is to be tried again."""
        coordinator, run_id = self._coordinator(seed[0]), str(seed[1])
        if coordinator.is_done(run_id):
            return
        if error is None and coordinator.record(run_id) is None:
            raise StopgenError("a race finds each run by its seed: give the run no run_id")
        if not isinstance(error, BrokenExecutor) or self._tries[seed] >= _TRIES_AFTER_A_KILL:
            self._race.failed[seed[0]].add(seed[1])
            self._first_error = self._first_error or error

    def _begin(self) -> None:
        self._editions = [self._coordinator(place).edition for place in self._places.values()]
        self._asked, self._awaited = set[_Seed](), set[_Seed]()
        self._declare(None)
        self._begin_round()

    def _begin_round(self) -> None:
        race = self._race
        new = [
            (number, campaign)
            for rival, wanted in zip(race.rivals, race.wanted, strict=True)
            for number in range(rival.seeds, wanted)
            for campaign in rival.campaigns
        ]
        # A rival's problems stay together, so that a budget ends few seeds halfway.
        new.sort(key=itemgetter(0))
        self._queue = deque((campaign, race.plan.listed[number]) for number, campaign in new)
        self._asked.update(self._queue)
        self._awaited.update(self._queue)
        self._taken, self._look_at = list[_Seed](), 0.0
        self._ahead, self._status = self._seeds_ahead(), ""

    def _end_round(self) -> None:
        race = self._race
        for rival, wanted in zip(race.rivals, race.wanted, strict=True):
            for place in rival.campaigns if wanted > rival.seeds else ():
                race.runs[place] = read_campaign(self._set_ups[place].campaign)
        try:
            race.count(race.wanted)
        except NotEnoughDataError as error:
            raise self._first_error or error from None
        self._begin_round()

    def _next_of_the_round(self) -> _Seed | None:
        """The next that is free to start. Those that are found to be over are ticked off."""
        if self._taken and time.monotonic() >= self._look_at:
            self._queue, self._taken = deque([*self._queue, *self._taken]), []
        while self._queue:
            if (seed := self._queue.popleft()) in self._flying:
                continue
            if self._is_over(seed):
                self._awaited.discard(seed)
            elif self._is_taken(seed):
                self._taken.append(seed)
                self._look_at = time.monotonic() + SECONDS_BETWEEN_LOOKS
            else:
                return seed
        return None

    def _seeds_ahead(self) -> Iterator[_Seed]:
        """The seeds of the next two looks, the likeliest to be asked for first."""
        race = self._race
        likely = [
            (-urgency / (1 + number - race.wanted[place]), place, number)
            for place, urgency in race.urgency.items()
            if urgency >= _LEAST_URGENCY_TO_RUN_AHEAD
            for number in range(race.wanted[place], self._furthest(race.wanted[place]))
        ]
        heapq.heapify(likely)
        while likely:
            _, place, number = heapq.heappop(likely)
            for seed in ((c, race.plan.listed[number]) for c in race.rivals[place].campaigns):
                if not (seed in self._flying or self._is_over(seed) or self._is_taken(seed)):
                    yield seed

    def _furthest(self, wanted: int) -> int:
        """Many workers may go further, so that all have work."""
        two_looks = self._race.next_look(self._race.next_look(wanted))
        return min(max(two_looks, wanted + self._scheduler.workers), self._race.plan.most)

    def _is_over(self, seed: _Seed) -> bool:
        set_up = self._set_ups[seed[0]]
        return seed[1] in self._race.failed[seed[0]] or is_done(set_up.campaign, seed[1])

    def _has_result(self, seed: _Seed) -> bool:
        record = self._coordinator(seed[0]).record(str(seed[1]))
        return record is not None and record.outcome in FINISHED

    def _is_taken(self, seed: _Seed) -> bool:
        return self._coordinator(seed[0]).is_taken(str(seed[1]))

    def _counts_so_far(self) -> list[int]:
        """For each rival, the last look for which all seeds are in, though its round is not."""
        race, counts = self._race, []
        for rival, wanted in zip(race.rivals, race.wanted, strict=True):
            count = rival.seeds
            while count < wanted and all(
                self._is_over((campaign, race.plan.listed[count])) for campaign in rival.campaigns
            ):
                count += 1
            counts.append(race.last_look(count))
        return counts

    def _declare(self, counts: Sequence[int] | None) -> None:
        race = self._race
        for number, rival in enumerate(race.rivals):
            for place in rival.campaigns:
                own = Declared(race.plan)
                if counts is not None:
                    failed = race.failed[place] & {*race.plan.listed[: counts[number]]}
                    own = replace(own, counted=counts[number], failed=tuple(sorted(failed)))
                self._coordinator(place).declare_race(own.to_json())
                self._set_ups[place].let_go()

    def _is_budget_spent(self) -> bool:
        if not self._budget:
            return False
        evaluations, seconds = map(sum, zip(*self._spent, strict=True))
        return self._budget.share_spent(evaluations, seconds, bool(self._race.yardsticks)) >= 1

    def _spent_by(self, place: int) -> tuple[float, float]:
        if not self._budget:
            return 0, 0
        totals = self._coordinator(place).snapshot().totals
        self._set_ups[place].let_go()
        return totals.evaluations, totals.seconds

    def _coordinator(self, place: int) -> Coordinator:
        return coordinator_of(self._set_ups[place].campaign)
