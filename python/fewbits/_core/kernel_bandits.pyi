from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewbits._simulation import Batch

_Reals: TypeAlias = NDArray[np.float64]
_Integers: TypeAlias = NDArray[np.int64]
# The family, a row of data for each action, a function from rows and columns to a block, and the
# start and the pieces of a profile.
_Kernel: TypeAlias = tuple[
    int, _Reals, Callable[[_Integers, _Integers], _Reals] | None, tuple[float, _Reals] | None
]
# horizon, rule, alpha, beta, growth, norm_bound, (user_std, noise_std), bound, dropout
_Settings: TypeAlias = tuple[
    int, int, float, float, float, float, tuple[float, float] | None, float | None, float
]
# phases, rounds, leader, variance, active, lower, upper
_State: TypeAlias = tuple[int, int, int, float, _Integers, _Reals, _Reals]
# From (averages, users, min_users, centre, radius, seed) to (means, variance, numbers sent).
_Channel: TypeAlias = Callable[[_Reals, int, int, _Reals, float, int], tuple[_Reals, float, int]]

NEGLIGIBLE_DECAY: float
PIECE_TERMS: int
PIECES_PER_OCTAVE: int

def start(kernel: _Kernel, settings: _Settings, /) -> _State: ...
def recruits(settings: _Settings, /) -> list[tuple[int, int]]: ...
def plan(
    kernel: _Kernel, settings: _Settings, state: _State, /
) -> tuple[_Integers, _Integers, int, int, _Reals, float]: ...
def learn(
    kernel: _Kernel,
    settings: _Settings,
    state: _State,
    actions: _Integers,
    counts: _Integers,
    feedback: tuple[int, _Reals, _Reals, float],
    /,
) -> _State: ...
def cross_covariances(kernel: _Kernel, count: int, /) -> _Reals: ...
def information_gain(kernel: _Kernel, rounds: int, ridge: float, growth: float, /) -> float: ...
def student_quantile(tail: float, freedom: float, /) -> float:
    """For tests."""

def simulate(
    algorithm: str,
    kernel: _Kernel,
    settings: _Settings,
    values: _Reals,
    noise: tuple[float, float],
    dropout: float,
    channel: _Channel | None,
    times: _Integers,
    batch: Batch,
    /,
) -> _Reals: ...
