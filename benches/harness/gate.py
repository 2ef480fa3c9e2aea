"""One gate: check every contender, race them in interleaved rounds, and fail below a floor."""

from collections.abc import Mapping

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

from harness import table
from harness.goals import BELOW_FLOOR, Measurement, Row, Standing, Target
from harness.timing import Contender, MissingPeerError, Stopwatch

BUDGET_SECONDS = 0.6


class Gate:
    def __init__(self, benchmark: BenchmarkFixture, tier: str, rows: list[Row]) -> None:
        self._benchmark = benchmark
        self._rows = rows
        self.tier = tier

    @property
    def timed(self) -> bool:
        """False under --benchmark-disable, where a gate should leave out its slow peers."""
        return self._benchmark.enabled

    def __call__(
        self,
        work: str,
        ours: Contender,
        *targets: Target,
        reference: Contender | None = None,
        budget: float = BUDGET_SECONDS,
    ) -> None:
        """Add a row for each target. Each contender's rounds take about `budget` seconds."""
        if ours.check is None:
            raise ValueError(f"{work}: our result must have a check")
        alternatives = [target.alternative for target in targets if target.alternative]
        rivals = [rival for target in (*targets, *alternatives) for rival in target.rivals]
        watches = {
            contender: Stopwatch(contender)
            for contender in dict.fromkeys([ours, reference, *rivals])
            if isinstance(contender, Contender)
        }
        if not self.timed:
            return

        self._race(watches[ours], [watches[each] for each in watches if each is not ours], budget)
        times = {
            each: Measurement(
                each.name, watch.best * each.scale + each.allowance, scaled=each.scale != 1
            )
            for each, watch in watches.items()
        }
        self._benchmark.extra_info.update({time.name: time.cost for time in times.values()})
        self.judge(
            *(
                Row(
                    work,
                    self.tier,
                    times[ours],
                    _standing(target, times),
                    _standing(target.alternative, times) if target.alternative else None,
                    times[reference] if reference else None,
                )
                for target in targets
            )
        )

    def judge(self, *rows: Row) -> None:
        """Put `rows` in the table, and fail if one is below its floor."""
        self._rows.extend(rows)
        if failed := [row for row in rows if row.verdict == BELOW_FLOOR]:
            pytest.fail("\n".join(map(table.markdown_row, failed)), pytrace=False)

    def _race(self, ours: Stopwatch, others: list[Stopwatch], budget: float) -> None:
        for watch in (ours, *others):
            watch.plan(budget)
        rounds = max(ours.rounds, 1)

        def run_others() -> None:
            for watch in others:
                watch.run_round()

        def between_rounds() -> None:
            run_others()
            if ours.lead_in:
                step()

        # pytest-benchmark makes one call more than it times, and tears down after it too.
        step = ours.stepper(rounds * ours.calls_per_batch + 1 + (rounds + 1) * ours.lead_in)
        self._benchmark.pedantic(
            step, teardown=between_rounds, rounds=rounds, iterations=ours.calls_per_batch
        )
        ours.best = min(ours.best, self._benchmark.stats["min"])
        while any(watch.rounds for watch in others):
            run_others()


def _standing(target: Target, times: Mapping[Contender, Measurement]) -> Standing:
    measured = [times[rival] for rival in target.rivals if isinstance(rival, Contender)]
    missing = [str(rival) for rival in target.rivals if isinstance(rival, MissingPeerError)]
    best = min(measured, key=lambda time: time.cost, default=None)
    return Standing(best, target.goal, list(dict.fromkeys(missing)))
