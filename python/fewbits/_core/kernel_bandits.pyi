from collections.abc import Callable

from fewbits._simulation import Batch
from fewbits._typing import Floats, Integers

# The family, a row of data for each action, a function from rows and columns to a block, and the
# start and the pieces of a profile.
type _Kernel = tuple[
    int, Floats, Callable[[Integers, Integers], Floats] | None, tuple[float, Floats] | None
]
# horizon, rule, alpha, beta, growth, norm_bound, (user_std, noise_std), bound, dropout
type _Settings = tuple[
    int, int, float, float, float, float, tuple[float, float] | None, float | None, float
]
# phases, rounds, leader, variance, active, lower, upper
type _State = tuple[int, int, int, float, Integers, Floats, Floats]
# From (averages, users, min_users, centre, radius, seed) to (means, variance, numbers sent).
type _Channel = Callable[[Floats, int, int, Floats, float, int], tuple[Floats, float, int]]

HUGE: float
NEGLIGIBLE_DECAY: float
PIECE_TERMS: int
PIECES_PER_OCTAVE: int

def start(kernel: _Kernel, settings: _Settings, /) -> _State: ...
def recruits(settings: _Settings, /) -> list[tuple[int, int]]: ...
def plan(
    kernel: _Kernel, settings: _Settings, state: _State, /
) -> tuple[Integers, Integers, int, int, Floats, float]: ...
def learn(
    kernel: _Kernel,
    settings: _Settings,
    state: _State,
    actions: Integers,
    counts: Integers,
    feedback: tuple[int, Floats, Floats, float],
    /,
) -> _State: ...
def cross_covariances(
    family: int,
    profile: tuple[float, Floats] | None,
    length: float | tuple[float, ...],
    left: Floats,
    right: Floats,
    /,
) -> Floats: ...
def linear_shortcut[F](general: F, /) -> F: ...
def information_gain(kernel: _Kernel, rounds: int, ridge: float, growth: float, /) -> float: ...
def student_quantile(tail: float, freedom: float, /) -> float:
    """For tests."""

def simulate(
    algorithm: str,
    kernel: _Kernel,
    settings: _Settings,
    values: Floats,
    noise: tuple[float, float],
    dropout: float,
    channel: _Channel | None,
    times: Integers,
    batch: Batch,
    /,
) -> Floats: ...
