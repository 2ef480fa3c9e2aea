"""Rank-1 tensor completion. The indices of all modes are numbered in one sequence: coordinates."""

from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Peeling:
    """An order in which to solve one equation per row of `coordinates`, which it keeps."""

    def __init__(self, coordinates: NDArray[np.uint32], size: int) -> None: ...
    @property
    def live(self) -> NDArray[np.bool_]:
        """The coordinates that some row uses."""

    @property
    def core(self) -> NDArray[np.uint32]:
        """The coordinates that are left to dense elimination."""

    @property
    def anchor(self) -> NDArray[np.uint32] | None:
        """A row whose coordinates are all free but one."""

    def solve_signs(
        self, negative: NDArray[np.bool_]
    ) -> tuple[NDArray[np.bool_], NDArray[np.int64], NDArray[np.uint64], NDArray[np.bool_], int]:
        """A solution, the rows it fails, 64 null vectors, the free coordinates, eliminations."""

    def null_residues(
        self, prime: int, eliminate: bool
    ) -> tuple[NDArray[np.uint64], NDArray[np.bool_]]:
        """A null vector and the free coordinates. A core of full rank needs no elimination."""

    def solve_magnitudes(
        self,
        values: NDArray[np.float64],
        rounding: float,
        tolerance: float,
        max_iterations: int,
        precondition: Callable[[NDArray[np.float64]], NDArray[np.float64]] | None = None,
    ) -> tuple[NDArray[np.float64], NDArray[np.int64], NDArray[np.float64], float, int, int, bool]:
        """Mantissas, exponents, drifts, the largest misfit, its row, iterations, converged."""

@final
class Predictor:
    """Factors and null vectors, by coordinate. With `is_certain`, live entries need no test."""

    def __init__(
        self,
        shape: Sequence[int],
        mantissas: NDArray[np.float64],
        exponents: NDArray[np.int64],
        sign_words: NDArray[np.uint64],
        residues: NDArray[np.uint64],
        prime: int,
        drifts: NDArray[np.float64],
        is_certain: bool,
    ) -> None: ...
    def predict(self, indices: NDArray[Any]) -> tuple[NDArray[np.float64], float, bool]:
        """The entries, their largest drift, and whether all indices were in range."""

def tensor_least_squares(
    coordinates: NDArray[np.uint32],
    size: int,
    targets: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    reduction: float,
    max_iterations: int,
) -> tuple[NDArray[np.float64], int, bool]: ...
