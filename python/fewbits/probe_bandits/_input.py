"""Checks of the settings and of a simulated instance."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fewbits import _core
from fewbits._labels import has_row_numbers, require_unique, split_labels
from fewbits._typing import Floats
from fewbits._validation import as_between, as_choice, as_finite, as_reals, require_vector

type Values = ArrayLike | Mapping[Any, float]

# In the order of the core's rules.
POLICIES = ("ucb", "ucb+", "batched", "imed", "thompson", "flat-thompson")
MAX_REWARD = _core.probe_bandits.MAX_REWARD
_EXPLORATION = (0.01, 100)


class Instance(NamedTuple):
    means: Floats
    variances: Floats
    actions: Sequence[Hashable]
    probes: Sequence[Hashable]


def as_rule(policy: object) -> int:
    return POLICIES.index(as_choice(policy, "policy", POLICIES))


def as_exploration(value: object) -> float:
    return as_between(value, "exploration", *_EXPLORATION)


def check_pairs(actions: int, probes: int) -> None:
    if actions * probes > _core.probe_bandits.MAX_PAIRS:
        raise ValueError(
            f"actions times probes must be at most {_core.probe_bandits.MAX_PAIRS}, "
            f"got {actions} times {probes}"
        )


def as_instance(means: Values, variances: Values) -> Instance:
    centres, actions = _labelled_vector(means, "means")
    spreads, probes = _labelled_vector(variances, "variances")
    if (wrong := _core.probe_bandits.first_bad_variance(spreads)) is not None:
        low, high = _core.probe_bandits.VARIANCES
        raise ValueError(
            f"variances must be finite and not negative (0, or from {low} to {high}), got {wrong}"
        )
    return Instance(as_finite(centres, "means", MAX_REWARD), spreads, actions, probes)


def _labelled_vector(values: Any, name: str) -> tuple[Floats, Sequence[Hashable]]:
    labels = None
    if type(values) is not np.ndarray and not has_row_numbers(values):
        labels, values = split_labels(values)
        require_unique(labels or (), name)
    vector = as_reals(values, name).copy()
    require_vector(vector, name)
    return vector, tuple(labels) if labels else range(len(vector))
