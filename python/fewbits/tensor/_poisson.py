"""The rank-1 fit of greatest Poisson likelihood: the one whose slice sums are the observed ones."""

import dataclasses

import numpy as np

from fewbits import _core
from fewbits._results import warn_caller
from fewbits._typing import Floats
from fewbits.tensor import _descent
from fewbits.tensor._descent import per_entry, per_slice
from fewbits.tensor._design import Design
from fewbits.tensor._determinacy import find_determinacy
from fewbits.tensor._errors import AccuracyWarning
from fewbits.tensor._fit import Completion, Settings, make_fit
from fewbits.tensor._observations import Observations
from fewbits.tensor._poisson_maximum import (
    is_matrix,
    no_maximum,
    require_maximum,
    shares,
    shows_maximum,
)

_SWEEPS_TO_START = 2
_LARGEST_LOG_STEP = 4.0
# A mean that falls to this share of its smallest slice sum may be on its way to zero.
_VANISHING = 1e-7
# On a long chain the means fall too slowly to show that, so after these iterations ask the graph.
_PATIENCE = 20
# Increments carry the rounding errors of the far larger totals that they were taken from.
_CANCELLED = 1e-9


def fit_poisson(observations: Observations, settings: Settings) -> Completion:
    positive = dataclasses.replace(settings, positive=True)
    if exact := _descent.fit_if_exact(
        observations, positive, lambda: _least_loss(observations.values)
    ):
        return exact
    scaled, exponent = _descent.rescale(observations, 0.5)  # Sums stay finite.
    sums = _slice_sums(scaled, exponent)
    # A slice that sums to zero has a zero factor, which leaves nothing to fit in its cells.
    is_open = per_entry(scaled, np.logical_and, sums > 0)
    cells = scaled.subset(is_open)
    design = Design(cells, settings.core_limit)
    stranded = (sums > 0) & ~design.peeling.live
    if stranded.any():
        raise no_maximum(
            f"{scaled.name_slice(int(stranded.argmax()))} has a positive sum, but each of its "
            "observations lies in another slice that sums to zero"
        )
    determinacy = find_determinacy(design, scaled.subset(~is_open), positive=True)

    logs, iterations, success = _match_sums(cells, sums, bool((scaled.values < 0).any()), settings)
    means = np.exp(per_entry(cells, np.add, logs))
    with np.errstate(over="ignore"):
        loss = means.sum() - sums @ logs - cells.values.sum() * exponent * np.log(2)
        loss = np.ldexp(loss, exponent)
    advice = "the slice sums are not matched yet. Raise max_iterations"
    convergence = _descent.report(success, iterations, float(loss), advice)
    if not success:
        warn_caller(convergence.message, AccuracyWarning)
    powers = np.rint(logs / np.log(2)).astype(np.int64)
    return make_fit(
        determinacy,
        np.exp(logs - powers * np.log(2)),
        "poisson",
        convergence,
        exponents=powers + _descent.first_mode(scaled, exponent),
    )


def _least_loss(values: Floats) -> float:
    """The loss if every mean equals its value."""
    counts = values[values > 0]
    with np.errstate(over="ignore"):
        return float(np.sum(counts * (1 - np.log(counts))))


def _slice_sums(scaled: Observations, exponent: int) -> Floats:
    sums = per_slice(scaled, scaled.values)
    if (scaled.values < 0).any():
        # Increments such as 0.1, 0.2 and -0.3 cancel only up to rounding.
        sizes = np.abs(scaled.values)
        shares = np.divide(sums, per_slice(scaled, sizes), out=np.zeros_like(sums), where=sums != 0)
        cancels = np.abs(shares) <= max(_CANCELLED, 4 * scaled.rounding)
        # What is left over leaves the other modes too, so that all keep one total.
        sums -= per_slice(scaled, sizes * per_entry(scaled, np.add, shares * cancels))
        sums[cancels] = 0
    if (sums < 0).any():
        worst = int(sums.argmin())
        raise ValueError(
            'loss="poisson" allows negative values only while no slice sums below zero, but '
            f"{scaled.name_slice(worst)} sums to {np.ldexp(sums[worst], exponent):g}. "
            'Use loss="squared" for data of either sign'
        )
    return sums


def _match_sums(
    cells: Observations, sums: Floats, has_negatives: bool, settings: Settings
) -> tuple[Floats, int, bool]:
    """The logarithms of the factors by Newton's method, its iterations, and its success."""
    live = sums > 0
    logs = np.zeros(len(sums))
    if not live.any():
        return logs, 0, True
    tolerance = settings.tolerance or _descent.TOLERANCE
    limit = settings.max_iterations or _descent.MAX_ITERATIONS
    has_maximum = not has_negatives and bool(cells.values.all())
    for _ in range(_SWEEPS_TO_START):
        _rescale_slices(cells, sums, logs)
    iterations, misfit = 0, np.inf
    while iterations < limit and not misfit <= tolerance:
        iterations += 1
        means = np.exp(per_entry(cells, np.add, logs))
        asks_graph = iterations == _PATIENCE and not has_negatives and is_matrix(cells)
        if not has_maximum and (asks_graph or shares(cells, sums, means).min() < _VANISHING):
            require_maximum(cells, sums, has_negatives=has_negatives)
            has_maximum = True
        fitted = per_slice(cells, means)
        shortfall = sums - fitted
        misfit = float(np.abs(shortfall[live] / sums[live]).max())
        step, _ = _core.tensor_newton_step(
            cells.coordinates, means, fitted, shortfall, _descent.LEAST_DAMPING, min(0.1, misfit)
        )
        changes = per_entry(cells, np.add, step)
        share = min(1.0, _LARGEST_LOG_STEP / max(np.abs(changes).max(), 1.0))
        slope = shortfall @ step
        # Halve the step until the likelihood gains enough of what its slope promises.
        while share > 1e-9 and means @ (np.expm1(share * changes) - share * changes) > (
            0.9 * share * slope
        ):
            share /= 2
        logs += share * step
        # Newton's method hardly weighs a slice that is far smaller than the rest.
        _rescale_slices(cells, sums, logs)
        if np.abs(logs).max() > 2000 or not means.all():
            break
    if not (has_maximum or shows_maximum(cells, sums, np.exp(per_entry(cells, np.add, logs)))):
        require_maximum(cells, sums, has_negatives=has_negatives)
    return logs, iterations, misfit <= tolerance


def _rescale_slices(cells: Observations, sums: Floats, logs: Floats) -> None:
    """One sweep of iterative proportional fitting."""
    means = np.exp(per_entry(cells, np.add, logs))
    for column in cells.coordinates.T:
        fitted = np.bincount(column, means, len(sums))
        ratios = np.divide(sums, fitted, out=np.ones(len(sums)), where=fitted > 0)
        logs += np.log(ratios)
        means *= ratios.take(column)
