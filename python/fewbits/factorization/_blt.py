"""Buffered linear Toeplitz strategies (Dvijotham et al. 2024), fitted by closed forms."""

import math
from typing import Any

import numpy as np

from fewbits._typing import Floats
from fewbits._validation import as_count
from fewbits.factorization._exponentials import (
    decoder_terms,
    exponential_sums,
    geometric_sums,
    squared_terms,
    strategy_column,
    strategy_terms,
)
from fewbits.factorization._factorization import Factorization, Parts, assemble
from fewbits.factorization._forms import BufferedToeplitz
from fewbits.factorization._input import as_objective
from fewbits.factorization._toeplitz import Toeplitz, buffered_toeplitz

_LONGEST = 1 << 40
_MOST_BUFFERS = 20
_WORTHWHILE_GAIN = 0.002
_LOG_GAPS = (0.01, 30.0)
_FASTEST_RATE = 20.0
_DERIVATIVE_STEP = 1e-30
_SERIES_BELOW = 1e-3


def blt(T: int, objective: str = "max", *, buffers: int | None = None) -> Factorization:
    """Prefix sums of up to 2**40 cells, by a Toeplitz strategy that a few buffers stream.

    The fit, its errors and its memory do not grow with T. It is a local optimum among such
    strategies, and so has no certificate.

    Args:
        T: The number of cells.
        objective: "max" or "mean".
        buffers: From 1 to 20. By default they are added while one gains over 0.2% in error.
    """
    steps, goal = as_count(T, "T", minimum=1, maximum=_LONGEST), as_objective(objective)
    if buffers is not None:
        rates, _ = _fit(steps, goal, as_count(buffers, "buffers", minimum=1, maximum=_MOST_BUFFERS))
    else:
        rates, error = _fit(steps, goal, max(int(math.log(steps) / 3), 1))
        while len(rates) < 2 * _MOST_BUFFERS:
            more, lower = _fit(steps, goal, len(rates) // 2 + 1)
            if lower > error * (1 - _WORTHWHILE_GAIN):
                break
            rates, error = more, lower
    name = f"buffered Toeplitz (buffers: {len(rates) // 2})"
    return assemble(Parts(name, _BufferedToeplitz(steps, rates)))


class _BufferedToeplitz(Toeplitz):
    def __init__(self, steps: int, rates: Floats) -> None:
        super().__init__(steps)
        form = buffered_toeplitz(np.exp(-rates[::2]), rates)
        self._poles, self._rates = form.poles, form.rates
        self._sensitivities[False] = math.sqrt(_squared_sensitivity(self._rates, steps))

    def unit_mean(self) -> float:
        return float(_unit_error(self._rates, self.cells, "mean"))

    def unit_max(self) -> float:
        return float(_unit_error(self._rates, self.cells, "max"))

    def streaming(self) -> BufferedToeplitz:
        return buffered_toeplitz(self._poles, self._rates)

    def _strategy_column(self) -> Floats:
        return strategy_column(*strategy_terms(self._rates), self._listed_cells())

    def _decoder_column(self) -> Floats:
        return exponential_sums(*decoder_terms(self._rates), self._listed_cells())


def _fit(steps: int, objective: str, buffers: int) -> tuple[Floats, float]:
    """The best rates, and their error. The unknowns are the first log rate and the gaps."""
    from scipy.optimize import minimize

    count = 2 * buffers
    nudges = 1j * _DERIVATIVE_STEP * np.eye(count)

    def rates_of(unknowns: Any) -> Any:
        return np.exp(np.cumsum(unknowns, axis=-1))

    def log_error(unknowns: Floats) -> tuple[float, Floats]:
        rates = rates_of(unknowns + nudges)
        # Past this the poles vanish and collide, so a slope leads back.
        excess = unknowns.sum() - math.log(_FASTEST_RATE)
        if excess > 0:
            return math.log(steps + 1) + 10 + excess, np.ones(count)
        logs = np.log(_squared_sensitivity(rates, steps) * _unit_error(rates, steps, objective))
        return logs[0].real, logs.imag / _DERIVATIVE_STEP

    slowest = math.log(0.5 / steps)
    start = np.r_[slowest, np.full(count - 1, (0.3 - slowest) / (count - 1))]
    bounds = [(math.log(1e-3 / steps), 1.0)] + [_LOG_GAPS] * (count - 1)
    options: Any = {"ftol": 1e-13, "gtol": 1e-8, "maxcor": 30}
    best = minimize(log_error, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return rates_of(best.x), math.exp(best.fun)


def _squared_sensitivity(rates: Any, steps: int) -> Any:
    weights, sums = squared_terms(*strategy_terms(rates))
    return 1 + np.sum(weights * geometric_sums(sums, steps - 1), axis=-1)


def _unit_error(rates: Any, steps: int, objective: str) -> Any:
    weights, sums = squared_terms(*decoder_terms(rates))
    terms = geometric_sums if objective == "max" else _mean_geometric_sums
    return np.sum(weights * terms(sums, steps), axis=-1)


def _mean_geometric_sums(rates: Any, steps: int) -> Any:
    """The mean of those sums over the lengths 1 to `steps`."""
    is_slow = rates.real * steps < _SERIES_BELOW
    safe = np.where(is_slow, 1, rates)
    closed = (np.exp(-safe) * geometric_sums(safe, steps) / steps - 1) / np.expm1(-safe)
    n = float(steps)
    slope = 1 / 6 - rates * (n / 24 - rates * (3 * n * n - 2) / 360)
    series = (n + 1) * (1 / 2 - rates * (n - 1) * slope)
    return np.where(is_slow, series, closed)
