"""Minimises the loss plus ridge / 2 times the squares of the factors and biases."""

import math
from typing import NamedTuple

import numpy as np

from fewbits._progress import Progress
from fewbits._typing import Floats
from fewbits.onebit._records import Moments, Records, transformed
from fewbits.onebit._state import SIDES, Outcome, State, balancing_maps

# While no logit moves further than this, the curvature changes so little that a step descends.
_SAFE_CHANGE = {"logistic": 1.0, "probit": 0.1}
_MOST_RELAXATION = 1.7
# A fit that is still going after so many sweeps is creeping along a valley, and takes momentum.
_PLAIN_SWEEPS = 12
# Creeping unbalances the factors only slowly.
_SWEEPS_PER_MAP = 4
_CREEPING_RATE = 0.99
# While a sweep gains more than this share, the quick fall of the first gains may hide a slow tail.
_SETTLED = 1e-4
# The relative error of an objective summed in single precision.
_ROUNDING = 1e-6


def minimise(state: State, ridge: float, tol: float, max_sweeps: int, bar: Progress) -> Outcome:
    """Full Newton steps for as long as the objective confirms them, then a line search."""
    sweeps, success, confirmed = _descend(state, ridge, tol, max_sweeps, math.inf, bar)
    objective = _objective(state, ridge)
    if not objective <= confirmed.bound:
        state.records = confirmed.records
        safe_change = _SAFE_CHANGE[state.link.name]
        # The sweep that was undone does not count.
        more, success, _ = _descend(state, ridge, tol, max_sweeps - sweeps + 1, safe_change, bar)
        sweeps += more - 1
        objective = _objective(state, ridge)
    return Outcome(success, sweeps, objective)


class _Checkpoint(NamedTuple):
    records: list[Records]
    """Before a sweep."""
    bound: float
    """What the objective must be below after it."""


def _descend(
    state: State, ridge: float, tol: float, max_sweeps: int, safe_change: float, bar: Progress
) -> tuple[int, bool, _Checkpoint]:
    """Returns the sweeps made, whether they converged, and the last confirmed point.

    Steps longer than `safe_change` get a line search. If it is infinite, a sweep that fails to
    descend ends the run.
    """
    precisions = np.full(state.rank + 1, ridge)
    checkpoint = _Checkpoint(state.records, math.inf)
    relaxation, previous = 1.0, 0.0
    momentum = _Momentum()
    for sweep in range(1, max_sweeps + 1):
        bar.report(sweep - 1)
        before = [each.copy() for each in state.records]
        moments, objectives, decrease = [state.moments(1)], [], 0.0
        for side in SIDES:
            other = moments[-1]
            # By Cauchy-Schwarz, this metric bounds the change of every logit.
            metric = other.longest + state.biases
            own, gain = state.update(side, precisions, metric, safe_change, relaxation=relaxation)
            objectives.append(own + ridge / 2 * float(other.squares.sum()))
            decrease += gain
            moments.append(state.moments(side))
        if safe_change == math.inf and not objectives[0] <= checkpoint.bound:
            return sweep - 1, False, checkpoint._replace(bound=-math.inf)
        checkpoint = _Checkpoint(before, objectives[0] * (1 + _ROUNDING) - decrease / 10)
        maps = None
        if sweep <= _PLAIN_SWEEPS or sweep % _SWEEPS_PER_MAP == 0:
            maps = _least_penalty_maps(moments[1:], state.biases)
            state.transform(maps)
        rate, previous = decrease / previous if previous else 1.0, decrease
        # A smaller decrease is the steps' own rounding.
        if decrease > _ROUNDING**2 * objectives[1]:
            rate = max(rate, momentum.least_rate)
        # The decreases still to come are about a geometric series.
        ratio = max(rate, _CREEPING_RATE if decrease > _SETTLED * objectives[1] else 0.01)
        if decrease * ratio <= tol * objectives[1] * (1 - min(ratio, 0.999)):
            return sweep, True, checkpoint
        if sweep >= _PLAIN_SWEEPS:
            relaxation = 1.0
            momentum.push(state, maps, ridge, min(objectives[1], checkpoint.bound))
        elif sweep > 5 and rate > 0.5:
            relaxation = min(relaxation + 0.1, _MOST_RELAXATION)
    return max_sweeps, False, checkpoint


class _Momentum:
    """Nesterov's extrapolation between sweeps, which eases off if the objective would rise."""

    def __init__(self) -> None:
        self._last: list[Records] = []
        self._run = 0
        self.least_rate = 0.0
        """How slowly plain sweeps must converge, for momentum to have lasted as it has."""

    def push(self, state: State, maps: list[Floats] | None, ridge: float, ceiling: float) -> None:
        """Go on past the last sweep, which ended with `maps`, if that stays below `ceiling`."""
        reached, earlier = state.records, self._last
        self._last = [each.copy() for each in reached]
        if not earlier:
            # Over-relaxation has just ended, and the fall in the decreases says nothing.
            self.least_rate = _CREEPING_RATE
            return
        last = list(map(transformed, earlier, maps, strict=True)) if maps else earlier
        self._run += 1
        share = np.float32(self._run / (self._run + 3))
        self.least_rate = max(self.least_rate, 1 - (1 - float(share)) ** 2)
        for new, old in zip(reached, last, strict=True):
            np.add(new, share * (new - old), out=old)
        state.records = last
        if not _objective(state, ridge) <= ceiling:
            # The valley has bent, but it is as flat as it was.
            state.records, self._run = reached, self._run * 3 // 4


def _objective(state: State, ridge: float) -> float:
    return state.loss() + ridge / 2 * sum(float(state.moments(s).squares.sum()) for s in SIDES)


def _least_penalty_maps(moments: list[Moments], biases: bool) -> list[Floats]:
    """Maps that keep every logit and lower the penalty. Sweeps alone would do so slowly."""
    grams = [each.gram for each in moments]
    maps = [np.eye(len(gram)) for gram in grams]
    rank = len(grams[0]) - 2

    def compose(steps: list[Floats]) -> None:
        for side, step in enumerate(steps):
            maps[side] = maps[side] @ step
            grams[side] = step.T @ grams[side] @ step

    if biases:
        compose(_shifting_maps(grams[0], grams[1]))
        compose(_shifting_maps(grams[1], grams[0])[::-1])
    compose(balancing_maps(*(gram[:rank, :rank] for gram in grams)))
    return maps


def _shifting_maps(own: Floats, other: Floats) -> list[Floats]:
    """Add the best t to each (u, a) of one side, and take (v, 1) . t from the other's biases."""
    rank = len(own) - 2
    slopes = [*range(rank), rank + 1]
    rows = other[slopes]
    system = rows[:, slopes] + own[-1, -1] * np.eye(rank + 1)
    shift = np.linalg.solve(system, rows[:, rank] - own[-1, :-1])
    maps = [np.eye(rank + 2), np.eye(rank + 2)]
    maps[0][-1, :-1] = shift
    maps[1][slopes, rank] = -shift
    return maps
