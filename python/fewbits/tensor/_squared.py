"""The rank-1 fit of least squared error: signs, then logarithms, then a descent."""

import dataclasses
import math
import operator
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from fewbits import _core
from fewbits._results import warn_caller
from fewbits._typing import Floats
from fewbits.tensor import _descent
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._design import Design
from fewbits.tensor._determinacy import find_determinacy
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._fit import Completion, Convergence, Settings, make_fit
from fewbits.tensor._noisy_signs import estimate_signs, merge_repeats
from fewbits.tensor._observations import Coordinates, Observations

_MOST_STARTS = 8
_MOST_SHRUNKEN_STARTS = 64
# Two shrunken fits are one if they differ by this share of their loss.
_SAME_FIT = 0.1
_ITERATIONS_PER_START = 60
_START_REDUCTION, _START_ITERATIONS = 1e-4, 100
# The ratio of root mean squares, of all entries to the observed ones, that is suspect. See
# cpp/tensor/overshoot.hpp.
_SUSPECT_RATIO = 2.0
# From this ratio on, the fit is compared with shrunken factors.
_COMPARED_RATIO = 1.1
_LEAST_PROBES = 1 << 14
_merit = operator.attrgetter("merit")


class _Minimum(NamedTuple):
    loss: float
    factors: Floats
    iterations: int
    success: bool
    log_ratio: float
    """The whole tensor's root mean square over the data's, as a logarithm."""

    @property
    def merit(self) -> float:
        """The loss, with handicaps: a runaway or an overshoot can undercut a sound minimum."""
        overshoot = max(self.log_ratio - math.log(_SUSPECT_RATIO), 0)
        return self.loss * (1 if self.success else 1.03) * (1 + 0.1 * min(overshoot, 3))


def fit_squared(observations: Observations, settings: Settings) -> Completion:
    if exact := _descent.fit_if_exact(observations, settings, lambda: 0.0):
        return exact
    scaled, exponent = _descent.rescale(observations, 1)  # Squares stay finite.

    def fit_of(factors: Floats, convergence: Convergence) -> Completion:
        nonzero, zeros = _descent.split_by_slices(scaled, factors)
        links = Design(nonzero.split_zeros()[0], settings.core_limit)
        known = find_determinacy(links, zeros, positive=settings.positive)
        exponents = _descent.first_mode(scaled, exponent)
        return make_fit(known, factors, "squared", convergence, exponents=exponents)

    def unscaled(loss: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.ldexp(loss, 2 * exponent))

    best, shrunken = _best_minimum(scaled, settings)
    advice = (
        "raise max_iterations, or observe more entries, since with too few the loss can keep "
        "falling as an unobserved entry grows without bound"
    )
    fit = fit_of(
        best.factors, _descent.report(best.success, best.iterations, unscaled(best.loss), advice)
    )
    if shrunken is not None:
        is_swamped, ratio = _core.tensor_judge(
            scaled, _probe(fit, scaled), best.factors, best.loss, shrunken, _SUSPECT_RATIO
        )
        if is_swamped:
            message = (
                "the noise swamps the unobserved entries of the least-squares fit, so this is a "
                "shrunken one, which matches the observations nearly as well. Observe more entries"
            )
            loss = unscaled(_core.tensor_squared_error(scaled, shrunken))
            fit = fit_of(shrunken, Convergence(False, message, best.iterations, loss))
        elif best.success and ratio:
            message = (
                f"the fitted entries are {ratio:.2g} times the size of the observed ones, and the "
                "noise leaves that size in doubt: some may be far off. Observe more entries"
            )
            doubtful = dataclasses.replace(fit.convergence, success=False, message=message)
            fit = dataclasses.replace(fit, convergence=doubtful)
    if not fit.convergence.success:
        warn_caller(fit.convergence.message, AccuracyWarning)
    return fit


def _probe(fit: Completion, observations: Observations) -> Coordinates:
    """The entries that `fit` determines, or a uniform sample of them."""
    layout, count = observations.layout, max(len(observations.values), _LEAST_PROBES)
    if (entries := math.prod(layout.shape)) <= count:
        indices = _core.tensor_indices(layout.shape, np.ones(entries, np.bool_))
    else:
        indices = np.random.default_rng(0).integers(layout.shape, size=(count, len(layout.shape)))
    return layout.coordinates(indices.compress(fit.determined(indices), axis=0))


def _best_minimum(observations: Observations, settings: Settings) -> tuple[_Minimum, Floats | None]:
    """Descend from several starts, until two reach the lowest loss.

    If that fit is larger than the data, shrunken factors are one more start, and are returned too.
    """
    distinct = merge_repeats(observations)
    distinct = (
        distinct.subset(distinct.values > 0) if settings.positive else distinct.split_zeros()[0]
    )
    guesses = _guess_signs(distinct, settings.core_limit)
    limit = settings.max_iterations or _descent.MAX_ITERATIONS
    brief = min(limit, _ITERATIONS_PER_START)
    minima: list[_Minimum] = []
    for signs in islice(guesses, _MOST_STARTS):
        minima.append(_descend(observations, _start(distinct, signs), settings, brief))
        minima.sort(key=_merit)
        if len(minima) > 1 and minima[1].merit <= minima[0].merit * (1 + 1e-3):
            break
    best, shrunken = minima[0], None
    if best.loss and best.log_ratio > math.log(_COMPARED_RATIO):
        shrunken = _best_shrunken(observations, best, guesses, settings)
        best = min(best, _descend(observations, shrunken, settings, brief), key=_merit)
    if not best.success and best.iterations < limit:
        further = _descend(observations, best.factors, settings, limit - best.iterations)
        best = further._replace(iterations=best.iterations + further.iterations)
    return best, shrunken


def _best_shrunken(
    observations: Observations, minimum: _Minimum, guesses: Iterator[Floats], settings: Settings
) -> Floats:
    """Shrink from the signs of `minimum` and from further guesses, until two give the best fit.

    Wrong signs can hide in a least-squares fit, behind huge elements, but not in a shrunken one.
    """
    best, least = minimum.factors, math.inf
    for signs in chain([np.sign(minimum.factors)], islice(guesses, _MOST_SHRUNKEN_STARTS)):
        factors = _core.tensor_shrink(observations, signs, minimum.loss, settings.positive)
        is_repeat = least < math.inf and _distance(observations, factors, best) <= _SAME_FIT * least
        if (loss := _core.tensor_squared_error(observations, factors)) < least:
            best, least = factors, loss
        if is_repeat:
            break
    return best


def _distance(observations: Observations, factors: Floats, others: Floats) -> float:
    """The sum of squares by which two fits differ over the observations."""
    fitted = observations._replace(values=per_entry(observations, np.multiply, others))
    return _core.tensor_squared_error(fitted, factors)


def _guess_signs(distinct: Observations, core_limit: int) -> Iterator[Floats]:
    """The factors' signs from ever new orders of trust; only once if all observations agree."""
    trust = sizes = np.abs(distinct.values)
    is_used = per_slice(distinct, sizes) > 0
    rng = None
    while True:
        negative, all_agree = estimate_signs(distinct, trust, core_limit)
        yield np.where(negative, -1.0, 1.0) * is_used
        if all_agree:
            return
        rng = rng or np.random.default_rng(0)
        trust = sizes * rng.lognormal(0, 0.3, len(sizes))


def _start(distinct: Observations, signs: Floats) -> Floats:
    """Least squares on the logarithms, whose errors are inversely proportional to the values."""
    sizes = np.abs(distinct.values)
    logs = np.log(sizes)
    centre = logs.sum() / max(len(logs), 1)
    weights = np.maximum(sizes**2, 1e-8)
    solution, _, _ = _core.tensor_least_squares(
        distinct.coordinates,
        len(signs),
        logs - centre,
        weights,
        _START_REDUCTION,
        _START_ITERATIONS,
    )
    factors: Floats = signs * np.exp(solution + centre / len(distinct.layout.shape))
    return factors


def _descend(
    observations: Observations, factors: Floats, settings: Settings, limit: int
) -> _Minimum:
    tolerance = settings.tolerance or _descent.TOLERANCE
    return _Minimum(
        *_core.tensor_descend(observations, factors, settings.positive, tolerance, limit)
    )
