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
from fewbits.tensor import _descent, _overshoot
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._design import Design
from fewbits.tensor._determinacy import find_determinacy
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._fit import Completion, Convergence, Settings, make_fit
from fewbits.tensor._noisy_signs import estimate_signs, merge_repeats
from fewbits.tensor._observations import Observations

_MOST_STARTS = 8
_MOST_SHRUNKEN_STARTS = 64
# Two shrunken fits are one if they differ by this share of their loss.
_SAME_FIT = 0.1
_ITERATIONS_PER_START = 60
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
    if exact := _descent.fit_if_exact(observations, settings, lambda: 0.0):
        return exact
    scaled, exponent = _descent.rescale(observations, 1)  # Squares stay finite.

    def fit_of(factors: Floats, convergence: Convergence) -> Completion:
        is_zero = per_entry(scaled, np.logical_or, factors == 0)
        links = Design(scaled.subset(~is_zero & (scaled.values != 0)), settings.core_limit)
        known = find_determinacy(links, scaled.subset(is_zero), positive=settings.positive)
        with np.errstate(over="ignore"):
            loss = float(np.ldexp(_overshoot.squared_error(scaled, factors), 2 * exponent))
        convergence = dataclasses.replace(convergence, fun=loss)
        exponents = _descent.first_mode(scaled, exponent)
        return make_fit(known, factors, "squared", convergence, exponents=exponents)

    best, shrunken = _best_minimum(scaled, settings)
    advice = (
        "raise max_iterations, or observe more entries, since with too few the loss can keep "
        "falling as an unobserved entry grows without bound"
    )
    fit = fit_of(best.factors, _descent.report(best.success, best.iterations, best.loss, advice))
    if shrunken is not None:
        probes = _overshoot.probe(fit, scaled)
        if _overshoot.is_swamped(scaled, probes, best.factors, best.loss, shrunken):
            message = (
                "the noise swamps the unobserved entries of the least-squares fit, so this is a "
                "shrunken one, which matches the observations nearly as well. Observe more entries"
            )
            fit = fit_of(shrunken, Convergence(False, message, best.iterations, best.loss))
        elif best.success and (
            ratio := _overshoot.loose_ratio(scaled, probes, best.factors, best.loss)
        ):
            message = (
                f"the fitted entries are {ratio:.2g} times the size of the observed ones, and the "
                "noise leaves that size in doubt: some may be far off. Observe more entries"
            )
            doubtful = dataclasses.replace(fit.convergence, success=False, message=message)
            fit = dataclasses.replace(fit, convergence=doubtful)
    if not fit.convergence.success:
        warn_caller(fit.convergence.message, AccuracyWarning)
    return fit


def _best_minimum(observations: Observations, settings: Settings) -> tuple[_Minimum, Floats | None]:
    """Descend from several starts, until two reach the lowest loss.

    If that fit is larger than the data, shrunken factors are one more start, and are returned too.
    """
    distinct = merge_repeats(observations)
    distinct = distinct.subset(distinct.values > 0 if settings.positive else distinct.values != 0)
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
    log_ratio = _overshoot.log_ratio(observations, best.factors)
    if best.loss and log_ratio > math.log(_overshoot.COMPARED_RATIO):
        shrunken = _best_shrunken(observations, best, guesses, settings)
        best = min(best, _descend(observations, shrunken.copy(), settings, brief), key=_merit)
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
        factors = _overshoot.shrink(observations, signs, minimum.loss, positive=settings.positive)
        moves = per_entry(observations, np.multiply, factors)
        moves -= per_entry(observations, np.multiply, best)
        is_repeat = moves @ moves <= _SAME_FIT * least < math.inf
        if (loss := _overshoot.squared_error(observations, factors)) < least:
            best, least = factors, loss
        if is_repeat:
            break
    return best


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
        distinct.coordinates, len(signs), logs - centre, weights, reduction=1e-4, max_iterations=100
    )
    factors: Floats = signs * np.exp(solution + centre / len(distinct.layout.shape))
    return factors


def _descend(
    observations: Observations, factors: Floats, settings: Settings, limit: int
) -> _Minimum:
    """It changes `factors`."""
    iterations, success = _core.tensor_descend(
        observations.coordinates,
        observations.layout.shape,
        observations.values,
        factors,
        settings.positive,
        settings.tolerance or _descent.TOLERANCE,
        limit,
    )
    loss = _overshoot.squared_error(observations, factors)
    overshoot = _overshoot.log_ratio(observations, factors) - math.log(_overshoot.SUSPECT_RATIO)
    return _Minimum(loss, factors, iterations, success, max(overshoot, 0))
