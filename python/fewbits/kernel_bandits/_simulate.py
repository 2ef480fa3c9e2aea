"""The agent, or a baseline, against simulated users."""

import functools
import inspect
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits import _simulation
from fewbits._core import kernel_bandits as _native
from fewbits._results import FrozenArrays, frozen
from fewbits._secure import byte_source
from fewbits._seeding import Rng
from fewbits._typing import Flags, Floats, Integers
from fewbits._validation import as_between, as_choice, as_count
from fewbits.kernel_bandits._input import HUGE, in_order
from fewbits.kernel_bandits._privacy import Central, Local, Mechanism, Privacy, mix
from fewbits.kernel_bandits._problem import Problem, Settings

_ALGORITHMS = ("dpbe", "gp-ucb", "bpe")
_SETTINGS = list(inspect.signature(Problem).parameters)[2:]
_USUAL_NOISE = (0.1, 0.01)
_CHECKPOINTS = 96
_TOTALS = 4
_MOST_GP_UCB_ACTIONS = 8192
_SHARES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(FrozenArrays):
    """Each array but `times` has a row for each run."""

    algorithm: str
    rule: str | None
    alpha: float | None
    privacy: Privacy | None
    true_user_std: float
    true_noise_std: float
    """These two made the simulated users, whatever the agent was told."""
    regret: Floats
    """The sum, over the rounds, of the best value less the value played."""
    users: Integers
    """How many reported."""
    communication: Integers
    """The numbers that users sent in phases that closed."""
    kept_best: Flags
    survivors: Integers
    times: Integers
    curves: Floats
    """The regret after each of `times` rounds."""

    def __repr__(self) -> str:
        rule = f" with rule {self.rule!r}" if self.rule else ""
        return (
            f"<Simulation of {self.algorithm}{rule}, {len(self.regret)} runs of {self.times[-1]} "
            f"rounds: mean regret {self.regret.mean():.6g} with {self.users.mean():.6g} users, "
            f"best action kept in {self.kept_best.sum()}; true_user_std={self.true_user_std:g}, "
            f"true_noise_std={self.true_noise_std:g}>"
        )


def simulate(
    actions: ArrayLike,
    values: ArrayLike,
    horizon: int,
    runs: int = 1,
    *,
    algorithm: str = "dpbe",
    true_user_std: float | None = None,
    true_noise_std: float | None = None,
    dropout: float = 0.0,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Simulation:
    """Run `DPBE(actions, horizon, **settings)` on users whose mean feedback is `values`.

    Their bias and noise have the deviations `true_user_std` and `true_noise_std`. Those default to
    `user_std` and `noise_std`, or to 0.1 and 0.01 if the agent is told neither, which suits values
    of size about 1; the result records them. Each recruit sends nothing with probability `dropout`,
    and a phase with too few reports is abandoned.

    `algorithm` may also be a baseline, "gp-ucb" or "bpe", which hears a new user in every round.
    """
    if unknown := settings.keys() - _SETTINGS:
        raise TypeError(f"settings must be among {', '.join(_SETTINGS)}, got {min(unknown)!r}")
    algorithm = as_choice(algorithm, "algorithm", _ALGORITHMS)
    problem = Problem(actions, horizon, **settings)
    means = in_order(values, "values", problem.names).copy()
    user_std, noise_std = problem.settings.noise or _USUAL_NOISE
    if true_user_std is not None:
        user_std = as_between(true_user_std, "true_user_std", 0, HUGE)
    if true_noise_std is not None:
        noise_std = as_between(true_noise_std, "true_noise_std", 0, HUGE)
    noise, dropout = (user_std, noise_std), as_between(dropout, "dropout", 0, 1)
    is_dpbe = algorithm == "dpbe"
    chosen = problem.settings if is_dpbe else _for_baseline(algorithm, problem, noise, dropout)
    channel = functools.partial(_through, problem.privacy) if problem.privacy else None
    times = _checkpoints(chosen.horizon)
    rows = _simulation.simulate(
        _native.simulate,
        (algorithm, problem.prepared, chosen, means, noise, dropout, channel, times),
        as_count(runs, "runs", minimum=1),
        rng=rng,
        executor=executor,
        progress=progress,
        row_shape=(_TOTALS + len(times),),
    )
    users, communication, kept_best, survivors = rows[:, :_TOTALS].T.astype(np.int64, order="C")
    return Simulation(
        algorithm,
        problem.rule if is_dpbe else None,
        chosen.alpha if is_dpbe else None,
        problem.privacy,
        *noise,
        rows[:, -1].copy(),
        users,
        communication,
        kept_best > 0,
        survivors,
        times,
        rows[:, _TOTALS:],
    )


def _for_baseline(
    algorithm: str, problem: Problem, noise: tuple[float, float], dropout: float
) -> Settings:
    """A baseline that is not told the noise is given the truth."""
    settings, count = problem.settings, len(problem.points)
    if problem.privacy or dropout:
        raise ValueError(
            f"{algorithm} has neither privacy nor dropout, got {problem.privacy!r} and {dropout}"
        )
    if algorithm == "bpe" and not settings.norm_bound:
        raise ValueError("norm_bound must be given for bpe, got None")
    if algorithm == "gp-ucb" and count > _MOST_GP_UCB_ACTIONS:
        raise ValueError(
            f"actions must number at most {_MOST_GP_UCB_ACTIONS} for gp-ucb, got {count}"
        )
    return settings._replace(noise=settings.noise or noise)


@functools.lru_cache(maxsize=16)
def _checkpoints(horizon: int) -> Integers:
    times = np.geomspace(1, horizon, _CHECKPOINTS).round().astype(np.int64)
    return frozen(np.unique(np.append(times[:-1], horizon)))


def _through(
    privacy: Privacy,
    by_action: Floats,
    users: int,
    min_users: int,
    centre: Floats,
    radius: float,
    seed: int,
) -> tuple[Floats, float, int]:
    """All users' averages through the real mechanism: the mean, its variance, the numbers each."""
    mechanism, source = Mechanism(privacy, users, min_users, centre, radius), byte_source(seed)
    averages = by_action.reshape(len(centre), -1).T
    totals: NDArray[Any]
    if isinstance(privacy, Central):
        totals = mechanism.noisy_total(averages, source)
    elif isinstance(privacy, Local):
        totals = mechanism.randomize(averages, source).sum(axis=0)
    else:
        words = mechanism.randomize(averages, source)
        groups = np.array_split(
            words, min(len(centre), 1 + words.size * mechanism.shares // _SHARES_AT_ONCE), axis=1
        )
        totals = np.concatenate([mix(mechanism.split(each, source)).sum(axis=1) for each in groups])
    return *mechanism.decode(totals, len(averages)), len(centre) * mechanism.shares
