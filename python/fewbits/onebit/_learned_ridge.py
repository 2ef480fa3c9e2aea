"""Variational Bayes: a variance beside each parameter, and a learned prior for each factor."""

import numpy as np

from fewbits._progress import Progress
from fewbits._typing import Floats
from fewbits.onebit._records import Moments
from fewbits.onebit._state import SIDES, Outcome, State, balancing_maps

# The prior stays weak for the first sweeps, or it would remove factors not yet found.
_WARM_SWEEPS = 10
_SETTLING_SWEEPS = 3
# Rotating the factors speeds up the first sweeps, but is not exact for independent parameters.
_ROTATING_SWEEPS = 25
# The first precision of the prior, and its floor, which bounds the logits of separable data.
_PRECISIONS = {"logistic": (0.8, 0.25), "probit": (1.3, 0.4)}
_MOST_PRECISION = 1e4
_INTERCEPT_PRECISION = 1 / 16
# The biases' prior counts this many more of size 1, so that few data cannot rule them out.
_EXTRA_BIASES = 0.1
# The root mean square change of an item's logits in one step.
_LONGEST_STEP = 1.5
# A factor is dropped when its means make up less than this share of its second moments.
_LEAST_SHARE = 1e-4


def learn(state: State, tol: float, max_sweeps: int, bar: Progress) -> Outcome:
    first, floor = _PRECISIONS[state.link.name]
    precisions = np.full((2, state.rank + 1), first)
    sums = [_sums_after(state.moments(side), np.eye(state.rank + 2)) for side in SIDES]
    for sweep in range(1, max_sweeps + 1):
        bar.report(sweep - 1)
        # Undamped, the mean and variance of an item whose labels are all alike go round in a cycle.
        variance_rate = min(max(15 / sweep, 1 / 16), 1 / 2)
        decrease, damped, moments = _sweep(state, sums, precisions, variance_rate)
        if sweep >= _WARM_SWEEPS + _SETTLING_SWEEPS and decrease <= tol * state.count:
            return Outcome(True, sweep, state.loss())
        maps = [np.eye(state.rank + 2)] * 2
        if sweep <= _ROTATING_SWEEPS:
            maps = balancing_maps(*(_second_moments(each) for each in moments))
        if sweep >= _WARM_SWEEPS:
            maps = _rescaled_and_pruned(maps, moments, floor)
            learned = list(map(_next_precisions, moments, precisions, maps, strict=True))
            precisions = np.clip(learned, floor, _MOST_PRECISION)
        state.transform(maps)
        sums = list(map(_sums_after, damped, maps, strict=True))
    return Outcome(False, max_sweeps, state.loss())


def _sweep(
    state: State, sums: list[tuple[Floats, Floats]], precisions: Floats, rate: float
) -> tuple[float, list[Moments], list[Moments]]:
    """Update both sides, given their `_sums_after` the last sweep.

    Returns the predicted decrease of the objective, the new moments, and the moments had the
    variances gone all the way, from which the prior is learned.
    """
    decrease, damped, undamped = 0.0, [], []
    squares = sums[1][0]
    for side in SIDES:
        metric = squares / state.sides[1 - side].seen
        metric[-1] = 1
        _, gain = state.update(side, precisions[side], metric, _LONGEST_STEP, variance_rate=rate)
        decrease += gain
        moments, before = state.moments(side), sums[side][1]
        variances = np.maximum(before + (moments.variances - before) / rate, 1e-12)
        damped.append(moments)
        undamped.append(Moments(moments.gram, variances, moments.longest))
        squares = moments.squares
        if state.biases:
            _move_intercept(state, side, undamped[side], float(precisions[side, -1]))
    return decrease, damped, undamped


def _move_intercept(state: State, side: int, moments: Moments, precision: float) -> None:
    """A Newton step for the intercept, with the side's fresh biases profiled out."""
    determined = max(moments.items - precision * moments.variances[-1], 0.0)
    descent = precision * moments.gram[-1, -2] - _INTERCEPT_PRECISION * state.intercept
    step = float(min(max(descent / (precision * determined + _INTERCEPT_PRECISION), -1), 1))
    state.intercept += step
    state.records[side][:, 0, state.rank] -= step * determined / moments.items


def _second_moments(moments: Moments) -> Floats:
    """The mean of E u u' over a side's factors u."""
    return (moments.gram[:-2, :-2] + np.diag(moments.variances[:-1])) / moments.items


def _sums_after(moments: Moments, basis: Floats) -> tuple[Floats, Floats]:
    """The summed squared means, and the summed variances, of the factors and bias after a map."""
    basis = basis[:, :-1]
    squares = ((moments.gram @ basis) * basis).sum(axis=0)
    return np.maximum(squares, 1e-20), moments.variances @ basis[:-1] ** 2


def _rescaled_and_pruned(maps: list[Floats], moments: list[Moments], floor: float) -> list[Floats]:
    """`maps`, then the best split of each factor's size between the sides, less dead factors."""
    squares, variances = np.swapaxes(list(map(_sums_after, moments, maps, strict=True)), 0, 1)[
        ..., :-1
    ]
    counts = [each.items for each in moments]
    # Sizes are in units of the largest variance that the prior may have.
    sizes = floor * (squares + variances) / np.reshape(counts, (2, 1))
    product = sizes[0] * sizes[1]
    # Below the limit all splits are as good. Above it, both sides have the same total excess.
    ratio = counts[1] / counts[0]
    pressed = (1 - ratio + np.sqrt((1 - ratio) ** 2 + 4 * ratio * product)) / 2
    wanted = np.where(product > 1, pressed, np.sqrt(product))
    scales = np.append(np.sqrt(wanted / sizes[0]), [1, 1])
    kept = np.append((squares > _LEAST_SHARE * variances).any(axis=0), [True, True])
    return [(maps[0] * scales)[:, kept], (maps[1] / scales)[:, kept]]


def _next_precisions(moments: Moments, precisions: Floats, basis: Floats) -> Floats:
    """MacKay's update after a map, within a factor of 2 of the slower but steadier one of EM."""
    squares, variances = _sums_after(moments, basis)
    undetermined = (precisions * moments.variances**2) @ basis[:-1, :-1] ** 2 / variances
    extra = np.append(np.zeros(len(squares) - 1), _EXTRA_BIASES)
    steady = (moments.items + extra) / (squares + extra + variances)
    fast = (moments.items + extra - undetermined) / (squares + extra)
    learned: Floats = np.clip(fast, steady / 2, steady * 2)
    return learned
