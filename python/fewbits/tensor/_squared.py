"""The rank-1 fit of least squared error: signs, then logarithms, then a descent."""

import dataclasses
import math
import operator
import warnings
from typing import NamedTuple

import numpy as np

from fewbits import _core
from fewbits.tensor import _descent, _overshoot
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._design import Design, solve_logs
from fewbits.tensor._determinacy import find_determinacy
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._fit import Completion, Settings, make_fit
from fewbits.tensor._noisy_signs import estimate_signs, merge_repeats
from fewbits.tensor._observations import Flags, Floats, Observations

_MOST_STARTS = 8
_ITERATIONS_PER_START = 60
_SWEEPS_TO_START = 5
_LIGHT_DAMPING = 1e-6
_merit = operator.attrgetter("merit")


class _Minimum(NamedTuple):
    loss: float
    factors: Floats
    iterations: int
    success: bool
    overshoot: float
    """How far the tensor's size is past the suspect ratio to the data's, as a logarithm."""

    @property
    def merit(self) -> float:
        """The loss, with handicaps: a runaway or an overshoot can undercut a sound minimum."""
        return self.loss * (1 if self.success else 1.03) * (1 + 0.1 * min(self.overshoot, 3))


def fit_squared(observations: Observations, settings: Settings) -> Completion:
    if exact := _descent.fit_if_exact(observations, settings, "squared", lambda: 0.0):
        return exact
    scaled, exponent = _descent.rescale(observations, 1)  # Squares stay finite.
    best = _best_minimum(scaled, settings)
    is_zero = per_entry(scaled, np.logical_or, best.factors == 0)
    links = Design(scaled.subset(~is_zero & (scaled.values != 0)), settings.core_limit)
    determinacy = find_determinacy(links, scaled.subset(is_zero), positive=settings.positive)
    advice = (
        "raise max_iterations, or observe more entries, since with too few the loss can keep "
        "falling as an unobserved entry grows without bound"
    )
    with np.errstate(over="ignore"):
        loss = float(np.ldexp(best.loss, 2 * exponent))
    convergence = _descent.report(best.success, best.iterations, loss, advice)
    exponents = _descent.first_mode(scaled, exponent)
    fit = make_fit(determinacy, best.factors, "squared", convergence, exponents=exponents)
    if best.success and (ratio := _overshoot.loose_ratio(scaled, best.factors, best.loss, fit)):
        message = (
            f"the fitted entries are {ratio:.2g} times the size of the observed ones, and the "
            "noise leaves that size in doubt: some may be far off. Observe more entries"
        )
        warnings.warn(message, AccuracyWarning, stacklevel=3)
        doubtful = dataclasses.replace(convergence, success=False, message=message)
        return dataclasses.replace(fit, convergence=doubtful)
    return fit


def _best_minimum(observations: Observations, settings: Settings) -> _Minimum:
    """Descend from several orders of trust in the signs, until two reach the lowest loss."""
    distinct = merge_repeats(observations)
    distinct = distinct.subset(distinct.values > 0 if settings.positive else distinct.values != 0)
    trust = sizes = np.abs(distinct.values)
    rng = np.random.default_rng(0)
    limit = settings.max_iterations or _descent.MAX_ITERATIONS
    brief = min(limit, _ITERATIONS_PER_START)
    minima: list[_Minimum] = []
    for _ in range(_MOST_STARTS):
        negative, all_agree = estimate_signs(distinct, trust, settings.core_limit)
        start = _start(distinct, negative)
        minima.append(found := _descend(observations, start, settings, brief))
        if found.overshoot and found.loss and not all_agree:
            start = _overshoot.shrink(observations, start, found.loss)
            minima[-1] = min(found, _descend(observations, start, settings, brief), key=_merit)
        minima.sort(key=_merit)
        if all_agree or (len(minima) > 1 and minima[1].merit <= minima[0].merit * (1 + 1e-3)):
            break
        trust = sizes * rng.lognormal(0, 0.3, len(sizes))
    best = minima[0]
    if best.success or best.iterations == limit:
        return best
    further = _descend(observations, best.factors, settings, limit - best.iterations)
    return further._replace(iterations=best.iterations + further.iterations)


def _start(distinct: Observations, negative: Flags) -> Floats:
    """Least squares on the logarithms, whose errors are inversely proportional to the values."""
    sizes = np.abs(distinct.values)
    logs = np.log(sizes)
    centre = logs.mean() if len(logs) else 0.0
    weights = np.maximum(sizes**2, 1e-8)
    solution, _, _ = solve_logs(
        distinct, logs - centre, weights, reduction=1e-4, max_iterations=100
    )
    factors = np.exp(solution + centre / len(distinct.layout.shape))
    return np.where(per_slice(distinct, sizes) > 0, np.where(negative, -factors, factors), 0.0)


def _descend(
    observations: Observations, factors: Floats, settings: Settings, limit: int
) -> _Minimum:
    """Alternate sweeps of least squares with damped Newton steps, which change `factors`."""
    values, layout = observations.values, observations.layout
    tolerance = settings.tolerance or _descent.TOLERANCE
    for _ in range(_SWEEPS_TO_START):
        _core.tensor_sweep(observations.coordinates, values, factors, settings.positive)
    damping, change, success, iterations = 1e-3, 1.0, False, 0
    while iterations < limit and not success:
        iterations += 1
        fitted = per_entry(observations, np.multiply, factors)
        residuals = values - fitted
        # The step is relative: each element of the factors is multiplied by 1 + step.
        step, is_convex = _core.tensor_newton_step(
            observations.coordinates,
            fitted * (fitted - residuals),
            per_slice(observations, fitted**2),
            per_slice(observations, fitted * residuals),
            damping,
            min(0.1, max(change, 1e-4)),
        )
        trial = factors * (np.maximum(1 + step, 0) if settings.positive else 1 + step)
        _core.tensor_sweep(observations.coordinates, values, trial, settings.positive)
        moves = per_entry(observations, np.multiply, trial) - fitted
        gain = moves @ (2 * residuals - moves)
        change = _largest_change(layout.split(factors), layout.split(trial))
        # Under heavy damping a step is small wherever the factors are.
        success = is_convex and change <= tolerance and damping <= _LIGHT_DAMPING
        if change <= tolerance or gain >= -1e-15 * (np.abs(fitted) @ np.abs(residuals)):
            factors = trial
            damping = max(damping / 5, _descent.LEAST_DAMPING) if is_convex else damping * 2
        else:
            damping = max(damping * 8, _LIGHT_DAMPING)
    residuals = values - per_entry(observations, np.multiply, factors)
    overshoot = _overshoot.log_ratio(observations, factors) - math.log(_overshoot.SUSPECT_RATIO)
    return _Minimum(float(residuals @ residuals), factors, iterations, success, max(overshoot, 0))


def _largest_change(before: tuple[Floats, ...], after: tuple[Floats, ...]) -> float:
    """The largest move of an element, relative to the largest element of its mode."""
    return max(
        float(np.abs(new - old).max() / np.abs(old).max()) if old.any() else 0.0
        for old, new in zip(before, after, strict=True)
    )
