import numpy as np
from numpy.typing import NDArray

from fewbits._simulation import Batch

def sample_equal_collector(
    types: int, distinct: int, urns: int, batch: Batch
) -> NDArray[np.int64]: ...
def sample_collector(
    probabilities: NDArray[np.float64],
    copies: NDArray[np.int64],
    distinct: int,
    urns: int,
    batch: Batch,
) -> NDArray[np.int64]:
    """The probabilities are positive, ascend and sum to 1."""

def sample_group_collector(
    needs: NDArray[np.int64],
    counts: NDArray[np.int64],
    distinct: int,
    group: int,
    urns: int,
    batch: Batch,
) -> NDArray[np.int64]:
    """Of `counts[i]` types, `needs[i]` copies are wanted. The needs ascend."""

def sample_occupancy(types: int, draws: int, batch: Batch) -> NDArray[np.int64]: ...
def sample_birthday(types: int, batch: Batch) -> NDArray[np.int64]: ...
def sample_polya(
    start: NDArray[np.int64], replacement: NDArray[np.int64], steps: int, batch: Batch
) -> NDArray[np.int64]: ...
def sample_integers(law: str, counts: list[int], real: float, batch: Batch) -> NDArray[np.int64]:
    """For tests: below(bound), poisson(real), binomial(trials, real), geometric(real) or
    hypergeometric(good, bad, draws)."""

def sample_reals(law: str, shape: float, batch: Batch) -> NDArray[np.float64]:
    """For tests: uniform, exponential, vector exponential, normal, gamma or log gamma."""
