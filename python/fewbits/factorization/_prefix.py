"""The optimal strategy for prefix sums, in time nearly linear in their number.

For the prefix matrix F, the inverse of F' diag(u) F is tridiagonal. A rational approximation of the
inverse square root thus turns each step of the dual ascent into a few tridiagonal eliminations, and
the strategy's Gram matrix into one whose Cholesky factor streams, with a buffer for each node.
"""

import math
from typing import NamedTuple

import numpy as np

from fewbits._core import factorization as _native
from fewbits._progress import Progress
from fewbits._typing import Floats
from fewbits._validation import as_count
from fewbits.factorization._ascent import Ascent, warn_if_open
from fewbits.factorization._buffered import BufferedMechanism
from fewbits.factorization._factorization import Certificate, Factorization, Parts, assemble
from fewbits.factorization._input import as_objective, as_tolerance
from fewbits.factorization._nodes import Interval

LONGEST = 1 << 22
_MEMORY = 6
_MOST_ITERATIONS = 100
_RETRIES = 4
_VECTOR_LANES = 4


def optimal_prefix(
    T: int,
    objective: str = "max",
    *,
    tol: float = 1e-6,
    buffers: int | None = None,
    progress: bool | None = None,
) -> Factorization:
    """The best factorization of the prefix sums of up to 2**22 cells, with its certificate.

    The strategy is lower-triangular, so it serves a stream. It takes 16 T bytes for each buffer.

    Args:
        T: The number of cells.
        objective: "max" or "mean".
        tol: How far the error may lie above `lower_bound`, relatively.
        buffers: From 1 to 64; by default, enough for `tol`. With fewer, the gap is wider.
        progress: Whether to show a bar. By default one appears on a terminal after 2 s.
    """
    steps, goal = as_count(T, "T", minimum=1, maximum=LONGEST), as_objective(objective)
    tolerance = as_tolerance(tol)
    if buffers is not None:
        buffers = as_count(buffers, "buffers", minimum=1, maximum=_native.MOST_BUFFERS)
    with Progress(0, progress, unit="iteration") as bar:
        search = _Search(steps, goal, tolerance, bar)
        mechanism, certificate, count = _solve(search, goal, tolerance, buffers)
    if buffers is None:
        warn_if_open(certificate, tolerance)
    return assemble(Parts(f"optimal prefix (buffers: {count})", mechanism, certificate=certificate))


def _solve(
    search: _Search, objective: str, tolerance: float, buffers: int | None, attempt: int = 0
) -> tuple[BufferedMechanism, Certificate, int]:
    """Guesses what accuracy and how many buffers suffice, and tries again with more if not.

    The max error's gap is about the spread of the columns' norms plus half the nodes' error. The
    mean's is about the squares of those.
    """
    allowed = tolerance if objective == "max" else math.sqrt(tolerance)
    point = search.until(allowed / 4 ** (attempt + 1))
    needed = min(point.spectrum.count_for(allowed) + attempt, _native.MOST_BUFFERS)
    count = buffers or needed
    mechanism = BufferedMechanism(
        *_native.factor_gram(*point.spectrum.nodes(count), point.rows, point.columns)
    )
    error = mechanism.unit_max() if objective == "max" else mechanism.unit_mean()
    converged = error <= point.lower_bound * (1 + tolerance)
    if converged or count < needed or attempt == _RETRIES:
        bounds = point.lower_bound, error, converged
        proof = Certificate(objective, *bounds, search.iterations, point.rows, point.columns)
        return mechanism, proof, count
    del mechanism  # Two sets of coefficients might not fit in memory.
    return _solve(search, objective, tolerance, buffers, attempt + 1)


class _Point(NamedTuple):
    rows: Floats
    columns: Floats
    spectrum: Interval
    phi: float
    node_error: float
    shares: Floats
    """Each column's squared norm over phi; 1 at the optimum."""

    @property
    def lower_bound(self) -> float:
        return (self.phi / (1 + self.node_error)) ** 2


class _Search:
    """By symmetry, the best row weights for the max error are the column weights reversed."""

    def __init__(self, steps: int, objective: str, tolerance: float, bar: Progress) -> None:
        self._is_max, self._tolerance, self._bar = objective == "max", tolerance, bar
        self._ascent = Ascent([_first_guess(steps, objective)], _MEMORY, mixing=0)
        self.iterations = 0
        self._point = self._evaluate(1.0)

    def until(self, spread: float) -> _Point:
        """Ascends until the columns' norms differ by no more than `spread`."""
        while self.iterations < _MOST_ITERATIONS:
            point = self._point
            deviations = point.shares - 1
            reached = deviations.max() if self._is_max else math.sqrt(point.columns @ deviations**2)
            if reached <= spread and point.node_error <= self._tolerance / 16:
                break
            self._ascent.step(point.phi, point.shares**2, 2 * point.node_error)
            self._point = self._evaluate(0 if reached <= 30 * spread else reached)
        return self._point

    def _evaluate(self, spread: float) -> _Point:
        """Uses only as many nodes as it takes to see a small part of `spread`."""
        (columns,) = self._ascent.weights
        rows = columns[::-1].copy() if self._is_max else np.full(len(columns), 1 / len(columns))
        spectrum = _spectrum(rows, columns)
        needed = spectrum.count_for(max(spread / 1000, self._tolerance / 50))
        count = min(needed + -needed % _VECTOR_LANES, _native.MOST_NODES)
        diagonal = _native.gram_diagonal(*spectrum.nodes(count), rows, columns)
        phi = float(columns @ diagonal)
        self.iterations += 1
        self._bar.report(self.iterations)
        node_error = spectrum.error(count) + 1e-13
        return _Point(rows, columns, spectrum, phi, node_error, diagonal / phi)


def _first_guess(steps: int, objective: str) -> Floats:
    """A curve fitted to the optima; it only saves iterations."""
    logs = np.log(np.arange(steps) + 0.3) + 3.5
    guess: Floats = (logs[::-1] / logs) ** (0.9 if objective == "max" else 1.5)
    return guess


def _spectrum(rows: Floats, columns: Floats) -> Interval:
    """Bounds on the inverse squared singular values: by their sum, and by Gershgorin's discs."""
    low = 1 / float(rows @ np.cumsum(columns))
    diagonal = 1 / rows
    diagonal[1:] += diagonal[:-1].copy()
    return Interval(low, max(4 * low, 2 * float((diagonal / columns).max())))
