"""The rank-1 fit of greatest Poisson likelihood: the one whose slice sums are the observed ones."""

import math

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
from fewbits.tensor._observations import Observations, has_negative
from fewbits.tensor._poisson_maximum import (
    is_matrix,
    no_maximum,
    require_maximum,
    shows_maximum,
)

# A mean that falls to this share of its smallest slice sum may be on its way to zero.
_VANISHING = 1e-7
# On a long chain the means fall too slowly to show that, so after these iterations ask the graph.
_PATIENCE = 20
# Increments carry the rounding errors of the far larger totals that they were taken from.
_CANCELLED = 1e-9
_LN2 = math.log(2)


def fit_poisson(observations: Observations, settings: Settings) -> Completion:
    positive = settings._replace(positive=True)
    if exact := _descent.fit_if_exact(
        observations, positive, lambda: _least_loss(observations.values)
    ):
        return exact
    scaled, exponent = _descent.rescale(observations, 0.5)  # Sums stay finite.
    sums = _slice_sums(scaled, exponent)
    # A slice that sums to zero has a zero factor, which leaves nothing to fit in its cells.
    cells, closed = _descent.split_by_slices(scaled, sums)
    design = Design(cells, settings.core_limit)
    if closed is not None and (stranded := (sums > 0) & ~design.peeling.live()).any():
        raise no_maximum(
            f"{scaled.name_slice(int(stranded.argmax()))} has a positive sum, but each of its "
            "observations lies in another slice that sums to zero"
        )
    determinacy = find_determinacy(design, closed, positive=True)

    logs, means, iterations, success = _match_sums(
        cells, sums, has_negative(scaled.values), settings
    )
    with np.errstate(over="ignore"):
        loss = means.sum() - sums @ logs - cells.values.sum() * exponent * _LN2
        loss = np.ldexp(loss, exponent)
    advice = "the slice sums are not matched yet. Raise max_iterations"
    convergence = _descent.report(success, iterations, float(loss), advice)
    if not success:
        warn_caller(convergence.message, AccuracyWarning)
    powers = np.rint(logs / _LN2)
    return make_fit(
        determinacy,
        np.exp(logs - powers * _LN2),
        "poisson",
        convergence,
        exponents=powers.astype(np.int64) + _descent.first_mode(scaled, exponent),
    )


def _least_loss(values: Floats) -> float:
    """The loss if every mean equals its value."""
    counts = values[values > 0]
    with np.errstate(over="ignore"):
        return float(np.sum(counts * (1 - np.log(counts))))


def _slice_sums(scaled: Observations, exponent: int) -> Floats:
    sums = per_slice(scaled, scaled.values)
    if has_negative(scaled.values):
        # Increments such as 0.1, 0.2 and -0.3 cancel only up to rounding.
        sizes = np.abs(scaled.values)
        shares = np.divide(sums, per_slice(scaled, sizes), out=np.zeros_like(sums), where=sums != 0)
        cancels = np.abs(shares) <= max(_CANCELLED, 4 * scaled.rounding)
        # What is left over leaves the other modes too, so that all keep one total.
        sums -= per_slice(scaled, sizes * per_entry(scaled, np.add, shares * cancels))
        sums[cancels] = 0
    if has_negative(sums):
        worst = int(sums.argmin())
        raise ValueError(
            'loss="poisson" allows negative values only while no slice sums below zero, but '
            f"{scaled.name_slice(worst)} sums to {np.ldexp(sums[worst], exponent):g}. "
            'Use loss="squared" for data of either sign'
        )
    return sums


def _match_sums(
    cells: Observations, sums: Floats, has_negatives: bool, settings: Settings
) -> tuple[Floats, Floats, int, bool]:
    """The logarithms of the factors by Newton's method, the means, its iterations and success."""
    count = len(cells.values)
    has_maximum = not count or (not has_negatives and np.count_nonzero(cells.values) == count)

    def ask() -> None:
        nonlocal has_maximum
        require_maximum(cells, sums, has_negatives=has_negatives)
        has_maximum = True

    logs, means, iterations, success = _core.tensor_match_sums(
        cells.coordinates,
        sums,
        settings.tolerance or _descent.TOLERANCE,
        settings.max_iterations or _descent.MAX_ITERATIONS,
        None if has_maximum else ask,
        _VANISHING,
        _PATIENCE if not has_negatives and is_matrix(cells) else 0,
    )
    if not (has_maximum or shows_maximum(cells, sums, means)):
        ask()
    return logs, means, iterations, success
