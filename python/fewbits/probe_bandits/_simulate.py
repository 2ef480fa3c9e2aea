"""Runs of a policy against normal rewards."""

import math
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits import _core, _simulation
from fewbits._core.probe_bandits import short_simulation
from fewbits._results import FrozenArrays
from fewbits._seeding import Rng, draw_key
from fewbits._simulation import Batch
from fewbits._typing import Floats, Integers
from fewbits._validation import as_count, as_positive, as_unsigned
from fewbits.probe_bandits._bound import LowerBound, lower_bound
from fewbits.probe_bandits._input import (
    Instance,
    Values,
    as_exploration,
    as_instance,
    as_rule,
    check_pairs,
)

_LONGEST_TRACE = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(FrozenArrays):
    """Regret is the sum over rounds of the action's gap in mean and the probe's gap in variance."""

    policy: str
    actions: Sequence[Hashable]
    """The labels of the means, or their positions."""
    probes: Sequence[Hashable]
    means: Floats
    variances: Floats
    times: Integers
    """Rising numbers of rounds. The last is the horizon."""
    curves: Floats
    """Regret so far, by run and time."""
    pulls: Integers
    """By run, action and probe."""

    @property
    def horizon(self) -> int:
        return int(self.times[-1])

    @property
    def lower_bound(self) -> LowerBound:
        return lower_bound(self.means, self.variances)

    @property
    def regret(self) -> Floats:
        """At the horizon, by run."""
        return self.curves[:, -1]

    def confidence_band(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Student's interval for the expected regret at each time; NaN from a single run."""
        return _interval(self.curves, level)

    def confidence_interval(self, level: float = 0.95) -> tuple[float, float]:
        """The same at the horizon."""
        low, high = _interval(self.regret, level)
        return float(low), float(high)

    def __repr__(self) -> str:
        return (
            f"Simulation({self.policy!r}, {len(self.actions)} actions, {len(self.probes)} probes, "
            f"horizon={self.horizon}, runs={len(self.curves)}: "
            f"mean regret {self.regret.mean():.4g}, "
            f"C ln N = {self.lower_bound * math.log(self.horizon):.4g})"
        )


class Trace(NamedTuple):
    """What was played in each round, and what it returned. Labels come in arrays of objects."""

    actions: NDArray[Any]
    probes: NDArray[Any]
    rewards: Floats


def simulate(
    means: Values,
    variances: Values,
    horizon: int,
    runs: int = 1,
    policy: str = "ucb+",
    *,
    exploration: float = 1.0,
    times: ArrayLike | None = None,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Independent runs, in which action a with probe p returns N(means[a], variances[p]).

    Regret is recorded at up to 61 logarithmically spaced rounds, or else at `times` and the
    horizon. `policy` and `exploration` are as in `ProbeBandit`.
    """
    rule, exploration = as_rule(policy), as_exploration(exploration)
    horizon = as_count(horizon, "horizon", minimum=1, maximum=_core.probe_bandits.MAX_ROUNDS)
    runs = as_count(runs, "runs", minimum=1)
    may_be_short = times is None and executor is None and progress is None
    job = (Simulation, policy, rule, exploration, horizon, runs, rng)
    if may_be_short and (result := short_simulation(*job, means, variances, None, None)):
        return result
    means, variances, actions, probes = _playable(means, variances)
    if may_be_short and (result := short_simulation(*job, means, variances, actions, probes)):
        return result
    grid = _grid(times, horizon)
    rows = _simulation.simulate(
        _core.probe_bandits.sample_runs,
        (means, variances, rule, exploration, grid),
        runs,
        rng=rng,
        executor=executor,
        progress=progress,
        row_shape=(len(grid) + len(actions) * len(probes),),
    )
    curves = rows[:, : len(grid)].view(np.float64).copy()
    pulls = np.ascontiguousarray(rows[:, len(grid) :]).reshape(runs, len(actions), len(probes))
    return Simulation(policy, actions, probes, means, variances, grid, curves, pulls)


def trace(
    means: Values,
    variances: Values,
    horizon: int,
    policy: str = "ucb+",
    *,
    exploration: float = 1.0,
    rng: Rng = None,
) -> Trace:
    """Every round of the first run that `simulate` makes of the same arguments.

    A `ProbeBandit` with the same settings and seed, told these rewards, asks for these pairs.
    """
    instance = _playable(means, variances)
    problem = instance.means, instance.variances, as_rule(policy), as_exploration(exploration)
    horizon = as_count(horizon, "horizon", minimum=1, maximum=_LONGEST_TRACE)
    batch = Batch(draw_key(rng), 0, 1)
    actions, probes, rewards = _core.probe_bandits.sample_trace(*problem, horizon, batch)[0].T
    return Trace(
        _labels_at(actions, instance.actions),
        _labels_at(probes, instance.probes),
        rewards + instance.means.max(),
    )


def _playable(means: Values, variances: Values) -> Instance:
    instance = as_instance(means, variances)
    check_pairs(len(instance.means), len(instance.variances))
    return instance


def _interval(by_run: Floats, level: float) -> tuple[Floats, Floats]:
    from scipy.special import stdtrit

    level = as_positive(level, "level", below=1)
    runs, mean = len(by_run), by_run.mean(axis=0)
    # Squaring the deviations could overflow or underflow.
    norm = np.hypot.reduce(by_run - mean, axis=0)
    factor = stdtrit(runs - 1, (1 + level) / 2) / math.sqrt(max(runs * (runs - 1), 1))
    return mean - factor * norm, mean + factor * norm


def _grid(times: ArrayLike | None, horizon: int) -> Integers:
    if times is None:
        return _core.probe_bandits.spaced_times(horizon)
    grid = as_unsigned(times, "times", horizon + 1, np.int64)
    if grid.ndim != 1 or 0 in grid[:1].tolist() or np.count_nonzero(grid[1:] <= grid[:-1]):
        raise ValueError(f"times must be a rising vector of positive counts, got {grid}")
    return np.concatenate((grid[grid < horizon], [horizon]))


def _labels_at(positions: Floats, labels: Sequence[Hashable]) -> NDArray[Any]:
    indices = positions.astype(np.int64)
    return indices if isinstance(labels, range) else np.fromiter(labels, object)[indices]
