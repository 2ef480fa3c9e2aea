"""Lower-triangular Toeplitz strategies for prefix sums, and the square root among them."""

import functools
from abc import abstractmethod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fewbits._results import frozen
from fewbits._seeding import Rng
from fewbits._typing import Floats, Integers
from fewbits._validation import as_count
from fewbits.factorization._exponentials import decoder_terms, exponential_sums, strategy_terms
from fewbits.factorization._factorization import Factorization, Parts, assemble
from fewbits.factorization._forms import BufferedToeplitz
from fewbits.factorization._input import MOST_STEPS, as_neighbours, check_dense
from fewbits.factorization._mechanism import Structured
from fewbits.factorization._nodes import series_nodes
from fewbits.factorization._sensitivity import toeplitz_distance, transform_size
from fewbits.factorization._stream import Plan, release_prefix_sums
from fewbits.factorization._stream_feedback import plan_toeplitz
from fewbits.factorization._stream_limits import Limits

# The rate of a zero that no float can tell from 0.
_VANISHING_RATE = 50.0


def toeplitz_root(T: int, *, neighbours: str = "add-remove") -> Factorization:
    """Prefix sums of T cells, with R = M the square root of their matrix.

    Its diagonals are C(2k, k) / 4^k: the coefficients of 1 / sqrt(1 - x).
    """
    cells = as_count(T, "T", minimum=1, maximum=MOST_STEPS)
    return assemble(Parts("Toeplitz root", _Root(cells), as_neighbours(neighbours)))


class Toeplitz(Structured):
    """M and R are given by their first columns. That of M falls from 1 and stays positive."""

    def __init__(self, cells: int) -> None:
        super().__init__(cells, cells, cells)
        self._sensitivities: dict[bool, float] = {}

    @abstractmethod
    def streaming(self) -> BufferedToeplitz: ...

    @abstractmethod
    def _strategy_column(self) -> Floats: ...

    @abstractmethod
    def _decoder_column(self) -> Floats: ...

    def sensitivity(self, replace: bool) -> float:
        if replace not in self._sensitivities:
            self._sensitivities[replace] = toeplitz_distance(self._strategy_column(), replace)
        return self._sensitivities[replace]

    def repeated_sensitivity(self, participations: int, separation: int) -> float:
        # As the coefficients fall, the worst columns are the earliest that are allowed.
        column, width = self._strategy_column(), min(separation, self.cells)
        rounds = np.pad(column, (0, -self.cells % width)).reshape(-1, width).cumsum(axis=0)
        rounds[participations:] -= rounds[:-participations].copy()
        return toeplitz_distance(rounds.ravel()[: self.cells], replace=False)

    def strategy(self) -> Floats:
        check_dense(self.cells, self.cells, "M")
        return _matrix(self._strategy_column())

    def decoder(self) -> Floats:
        check_dense(self.cells, self.cells, "R")
        return _matrix(self._decoder_column())

    def pull_back(self, rows: Floats) -> Floats:
        return _convolve(rows[:, ::-1], self._decoder_column())[:, ::-1]

    def unit_covariances(self, earlier: Integers, later: Integers) -> Floats:
        # All covariances at one lag are one running sum. So are all of one term of the column.
        column, lags, length = self._decoder_column(), later - earlier, int(earlier.max()) + 1
        weights, rates = decoder_terms(self.streaming().rates)
        (distinct,) = np.nonzero(np.bincount(lags))
        covariances = np.zeros(len(lags))
        if len(distinct) <= 2 * len(rates):
            for lag in distinct:
                shifted, chosen = column[lag : lag + length], lags == lag
                covariances[chosen] = np.cumsum(column[: len(shifted)] * shifted)[earlier[chosen]]
            return covariances
        for weight, rate in zip(weights[:, None], rates[:, None], strict=True):
            powers = exponential_sums(np.ones(1), rate, self.cells)
            sums = np.cumsum(weight * column[:length] * powers[:length])
            covariances += sums[earlier] * powers[lags]
        return covariances

    def grid_scale(self, multiplier: float, replace: bool) -> float:
        return self._plan(multiplier, replace).scale

    def release(self, counts: Integers, multiplier: float, replace: bool, rng: Rng) -> Floats:
        return release_prefix_sums(self._plan(multiplier, replace), counts, rng)

    def _plan(self, multiplier: float, replace: bool) -> Plan:
        return plan_toeplitz(self.streaming(), Limits(self._listed_cells(), multiplier), replace)

    def _listed_cells(self) -> int:
        if self.cells > MOST_STEPS:
            raise ValueError(
                f"T must be at most {MOST_STEPS} for what takes a value for each cell, "
                f"got {self.cells}; a Counter streams any horizon"
            )
        return self.cells

    def _unit_variances(self) -> Floats:
        return np.cumsum(self._decoder_column() ** 2)


class _Root(Toeplitz):
    def streaming(self) -> BufferedToeplitz:
        return self._approximant

    @functools.cached_property
    def _approximant(self) -> BufferedToeplitz:
        spectrum, count = series_nodes(self.cells)
        rates = np.append(np.log1p(spectrum.poles_and_zeros(count)), _VANISHING_RATE)
        return buffered_toeplitz(np.exp(-rates[::2]), rates)

    def _strategy_column(self) -> Floats:
        ratios: Floats = np.r_[1, 1 - 0.5 / np.arange(1, self.cells)]
        return ratios.cumprod()

    def _decoder_column(self) -> Floats:
        return self._strategy_column()


def buffered_toeplitz(poles: Floats, rates: Floats) -> BufferedToeplitz:
    """A stream applies the poles as floats, so their rates are made those of the floats."""
    rates = rates.copy()
    rates[::2] = -np.log(poles)
    return BufferedToeplitz(*map(frozen, (poles.copy(), strategy_terms(rates)[0], rates)))


def _convolve(rows: Floats, column: Floats) -> Floats:
    size = transform_size(len(column))
    return np.fft.irfft(np.fft.rfft(rows, size) * np.fft.rfft(column, size), size)[
        ..., : len(column)
    ]


def _matrix(column: Floats) -> Floats:
    padded = np.r_[column[::-1], np.zeros(len(column) - 1)]
    return sliding_window_view(padded, len(column))[::-1].copy()
