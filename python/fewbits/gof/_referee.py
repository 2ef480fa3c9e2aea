"""Monte Carlo p-values, the central test, and how simulated tests share their replicates."""

import math
from collections import defaultdict
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewbits import _core
from fewbits._seeding import Rng
from fewbits._simulation import simulate
from fewbits._typing import Floats, Integers
from fewbits._validation import as_count, as_counts
from fewbits.gof._categories import Categories
from fewbits.gof._input import labels_and_values

REPLICATES = 999
MOST_REPLICATES = 10**8


@dataclass(frozen=True)
class Verdict:
    """The outcome of a test. What the reference rules out has statistic inf and p-value 0."""

    statistic: float
    pvalue: float
    users: int
    replicates: int


def identity_test(
    counts: Any,
    q: Any,
    *,
    replicates: int = REPLICATES,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Verdict:
    """Test whether the samples behind `counts` were drawn from `q`, however few they are.

    The statistic is an unbiased estimate of the sum of (p - q)^2 / max(q, 1/k'), where k' symbols
    are possible under q. Its null law is simulated, so the p-value is valid at any sample size.

    Args:
        counts: How often each symbol was seen: an array, or a Series or mapping that may leave out
            unseen labels.
        q: The reference probabilities: an array, a Series or a mapping.
        replicates: The least p-value that chance can give is 1 / (replicates + 1).
    """
    categories = Categories.of_vector(q, "q")
    _, chances = labels_and_values(q)
    labels, values = labels_and_values(counts)
    if labels is None and categories.labels is not None:
        if set(categories.labels) != set(range(categories.count)):
            raise ValueError("counts must have labels when q does, got a plain sequence")
        categories, chances = Categories(categories.count), q
    table = categories.arrange(labels, as_counts(values, "counts"), "counts")
    size = categories.count
    channel = _core.gof.Channel(size, size, (size - 1).bit_length(), None)
    null = categories.distribution(chances, "q")
    return judge(channel, null, table[np.newaxis], replicates, rng, executor, progress)


def total_users(counts: Integers) -> int:
    # A sum of floats cannot wrap round, and below the limit it is exact.
    total = np.add.reduce(counts, None, float)
    if total >= _core.gof.MOST_USERS:
        raise ValueError(f"counts must add up to less than 2**53, got {total:g}")
    return int(total)


def as_replicates(replicates: object) -> int:
    return as_count(replicates, "replicates", minimum=1, maximum=MOST_REPLICATES)


def judge(
    channel: _core.gof.Channel,
    null: Floats,
    table: Integers,
    replicates: int,
    rng: Rng,
    executor: Executor | None,
    progress: bool | None,
) -> Verdict:
    """Test a table with a row for each group against the law `null` of the cells."""
    replicates = as_replicates(replicates)
    users = total_users(table)
    if users < 2:
        raise ValueError(f"a test needs at least 2 users, got {users}")
    statistic, tie_floor = channel.score(null, np.ascontiguousarray(table.T))
    is_possible = math.isfinite(statistic)
    scores = simulate(
        _core.gof.sample_scores,
        (channel, null, np.array([users]) if len(table) == 1 else table.sum(axis=1)),
        math.ceil(replicates / channel.tables_per_draw) if is_possible else 0,
        rng=rng,
        executor=executor,
        progress=progress,
        row_shape=(channel.tables_per_draw,),
    ).ravel()[:replicates]
    reached = 1 + int(np.count_nonzero(scores >= tie_floor)) if is_possible else 0
    return Verdict(statistic, reached / (replicates + 1), users, replicates)


def most_exceedances(level: float, replicates: int) -> int:
    """How many replicates may reach the statistic of a test that rejects."""
    estimate = int(level * (replicates + 1))
    reached = max(
        count for count in range(estimate - 1, estimate + 2) if count / (replicates + 1) <= level
    )
    if reached < 1:
        raise ValueError(
            f"level must be at least 1 / (replicates + 1) = {1 / (replicates + 1):.3g}, got {level}"
        )
    return reached - 1


def share_replicates(nulls: Floats, rows: list[int], replicates: int) -> list[list[int]]:
    """Blocks of trials with one null law. Each trial is given by its row of `nulls`.

    Sharing leaves each trial's law exact. In blocks of a quarter of the replicates, it adds about
    a quarter to the variance of the trials' mean.
    """
    alike = defaultdict(list)
    laws = [null.tobytes() for null in nulls]
    for row in sorted(rows):
        alike[laws[row]].append(row)
    size = replicates // 4 + 1
    return [
        trials[start : start + size]
        for trials in alike.values()
        for start in range(0, len(trials), size)
    ]
