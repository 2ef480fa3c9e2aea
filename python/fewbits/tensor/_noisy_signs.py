"""The signs of the factors, from observations of which the smaller ones may have the wrong sign.

Gauss-Jordan elimination in order of decreasing size would discard each contradiction as it came,
but is cubic. Here the sparse solver takes the longest run of largest observations that agree, and
the rest vote on what that leaves open.
"""

import numpy as np
from numpy.typing import NDArray

from fewbits import _core
from fewbits._typing import Flags, Floats
from fewbits.tensor._descent import per_entry
from fewbits.tensor._design import Design, Signs
from fewbits.tensor._observations import Observations, has_negative

# The search for the run stops when it knows the length to within this share.
_RUN_PRECISION = 1 / 32


def merge_repeats(observations: Observations) -> Observations:
    """Each entry once, with the mean of its values. Entries are told apart by a 64-bit hash."""
    hashes = _core.tensor_hashes(observations.coordinates, observations.layout.size)
    ordered = np.sort(hashes)
    if not np.count_nonzero(ordered[1:] == ordered[:-1]):
        return observations
    _, firsts, entries = np.unique(hashes, return_index=True, return_inverse=True)
    means = np.bincount(entries, observations.values) / np.bincount(entries)
    return observations.subset(firsts)._replace(values=means)


def estimate_signs(
    observations: Observations, trust: Floats, core_limit: int
) -> tuple[Flags, bool]:
    """Which factor elements are negative, and whether every observation agrees with that."""
    if not has_negative(observations.values):
        return np.zeros(observations.layout.size, np.bool_), True
    ranked = observations.subset(order := np.argsort(-trust))
    length, signs = _agreeing_run(ranked, core_limit)
    if length == len(order):
        return signs.negative, True
    groups = _rigid_groups(ranked, signs)
    disagrees = per_entry(ranked, np.logical_xor, signs.negative) != (ranked.values < 0)
    sizes = np.bincount(groups)[groups]
    flips = _core.vote_on_signs(
        groups[ranked.coordinates],
        len(groups),
        np.where(disagrees, -1, 1) * trust[order] ** 2,
        np.argsort(-per_entry(ranked, np.add, np.log(sizes)), kind="stable"),
    )
    return signs.negative ^ flips[groups], False


def _agreeing_run(ranked: Observations, core_limit: int) -> tuple[int, Signs]:
    """About the most leading observations whose signs some factors match, and those factors."""

    def solve(length: int) -> Signs:
        return Design(ranked.subset(np.arange(length)), core_limit).signs

    low, high = 0, len(ranked.values) + 1
    length, best = high - 1, solve(0)
    while high - low > max(1, _RUN_PRECISION * low):
        signs = solve(length)
        if len(signs.contradicted):
            high = length
        else:
            low, best = length, signs
            # Once most coordinates are tied together, votes settle the rest as well.
            if np.count_nonzero(signs.free) < ranked.layout.size / 4:
                break
        length = (low + high) // 2
    return low, best


def _rigid_groups(ranked: Observations, signs: Signs) -> NDArray[np.uint32]:
    """By coordinate, the first one of its mode that every solution flips together with it."""
    layout = ranked.layout
    groups = []
    for words, offset in zip(layout.split(signs.null_words), layout.offsets, strict=True):
        _, firsts, inverse = np.unique(words, return_index=True, return_inverse=True)
        groups.append(firsts[inverse] + offset)
    return np.concatenate(groups).astype(np.uint32)
