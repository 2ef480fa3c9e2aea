"""Policies for bandits with noisy probes. A rule is a position in `probe_bandits.POLICIES`."""

from collections.abc import Hashable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from fewbits._seeding import Rng
from fewbits._simulation import Batch
from fewbits._typing import Floats, Integers

type _Reals = list[float]
type _Counts = list[int]
type _Ids = dict[Any, str]

MAX_PAIRS: int
MAX_ROUNDS: int
MAX_REWARD: float
VARIANCES: tuple[float, float]

@final
class Policy:
    """It draws as the first run of a simulation with this key does. `saved` is from `save`."""

    def __init__(
        self,
        actions: int,
        probes: int,
        rule: int,
        exploration: float,
        key: Sequence[int],
        saved: dict[str, Any] | None,
    ) -> None: ...
    def ask(self) -> tuple[int, int]: ...
    def ask_batch(self) -> tuple[int, int, int]: ...
    def tell(self, action: int, probe: int, reward: float, /) -> None: ...
    def tell_with_ids(
        self, action: int, probe: int, reward: float, seen: _Ids, fresh: _Ids, /
    ) -> None:
        """Also adds `fresh` to `seen`, with no signal handled in between."""

    def tell_log(
        self,
        actions: NDArray[np.uint32],
        probes: NDArray[np.uint32],
        rewards: Floats,
        seen: _Ids,
        fresh: _Ids,
        /,
    ) -> None:
        """What another thread tells meanwhile may be lost."""

    def rounds(self) -> int: ...
    def statistics(self) -> tuple[_Counts, _Reals, _Reals, _Counts, _Reals, _Counts]:
        """The actions' pulls, means and errors; the probes' pulls, variances and freedom."""

    def recommend(self) -> tuple[int, int]: ...
    def save(self) -> dict[str, Any]: ...

@final
class RoundDraws:
    """For tests: what a randomised `Policy` draws after this many rounds."""

    def __init__(self, key: Sequence[int], round: int) -> None: ...
    def normal(self) -> float: ...
    def gamma(self, shape: float, /) -> float: ...

def first_bad_variance(values: Floats, /) -> float | None:
    """The first value that is neither 0 nor within `VARIANCES`."""

def bound_parts(means: Floats, variances: Floats, /) -> tuple[float, float]: ...
def spaced_times(horizon: int, /) -> Integers: ...
def sample_runs(
    means: Floats, variances: Floats, rule: int, exploration: float, times: Integers, batch: Batch
) -> Integers:
    """For each run, the bits of its regret at the times, and then the pulls of each pair."""

def short_simulation[Result](
    simulation: type[Result],
    policy: str,
    rule: int,
    exploration: float,
    horizon: int,
    runs: int,
    rng: Rng,
    means: object,
    variances: object,
    actions: Sequence[Hashable] | None,
    probes: Sequence[Hashable] | None,
    /,
) -> Result | None:
    """None, with no key drawn, unless the job is short and its input clean."""

def sample_trace(
    means: Floats, variances: Floats, rule: int, exploration: float, horizon: int, batch: Batch
) -> Floats:
    """For each run and round, the action, the probe, and the reward less the best mean."""
