"""The families of matrices on which the lower bounds are proved."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits._seeding import Rng, draw_key
from fewbits._typing import Floats
from fewbits._validation import as_count, as_positive, check_size
from fewbits.onebit._bounds_input import MAX_SHORT_SIDE, as_samples, as_shape
from fewbits.onebit._bounds_links import as_logit
from fewbits.onebit._bounds_risk import (
    Cubes,
    Sampling,
    fano_error,
    overlap,
    posterior_variance,
    risk,
)
from fewbits.onebit._links import as_link


@dataclasses.dataclass(frozen=True, init=False)
class Hypercube:
    """All matrices with entries centre +- step in which row i equals row i + classes.

    With `axis=1` the columns repeat instead. Errors are mean squared errors of the logits, and
    `samples` is the expected number of entries, each of which is observed independently.
    """

    shape: tuple[int, int]
    classes: int
    centre: float
    step: float
    axis: int

    def __init__(
        self, shape: Sequence[int], classes: int, centre: float, step: float, axis: int = 0
    ) -> None:
        shape, axis = as_shape(shape), as_count(axis, "axis", maximum=1)
        grouped = as_count(shape[axis], f"shape[{axis}]", maximum=MAX_SHORT_SIDE)
        vars(self).update(
            shape=shape,
            classes=as_count(classes, "classes", minimum=1, maximum=grouped),
            centre=as_logit(centre, "centre"),
            step=as_logit(as_positive(step, "step"), "step"),
            axis=axis,
        )

    def draw(self, *, rng: Rng = None) -> Floats:
        """One of the matrices, uniformly at random."""
        check_size(self.shape, 8, "the matrix")
        generator = np.random.default_rng(draw_key(rng))
        bits = generator.integers(2, size=(self.classes, self.shape[1 - self.axis]), dtype=np.int8)
        return corners(self, 2 * bits - 1)

    def bayes_risk(self, samples: float, link: str = "logistic") -> float:
        """The least expected error of any estimator on a matrix from `draw`."""
        return float(risk(*self._problem(samples, link), posterior_variance, rough=False)[0])

    def assouad(self, samples: float, link: str = "logistic") -> float:
        """Assouad's bound on the expected error, with exact total variations."""
        return float(risk(*self._problem(samples, link), overlap, rough=False)[0])

    def fano(self, samples: float, link: str = "logistic") -> float:
        """An error that any estimator reaches with probability 3/4 on some matrix; possibly 0."""
        return float(fano_error(*self._problem(samples, link))[0])

    def _problem(self, samples: float, link: str) -> tuple[Sampling, Cubes]:
        grouped, free = self.shape[self.axis], self.shape[1 - self.axis]
        sampling = Sampling(grouped, free, as_samples(samples, self.shape), as_link(link))
        return sampling, Cubes(*np.array([[self.classes], [self.centre], [self.step]]))


def corners(cube: Hypercube, signs: NDArray[Any]) -> Floats:
    """The matrices for `signs`, whose last two axes are the classes and the free axis."""
    distinct = (signs.swapaxes(-1, -2) if cube.axis == 1 else signs).astype(np.float64, order="C")
    distinct *= cube.step
    distinct += cube.centre
    return distinct.take(np.arange(cube.shape[cube.axis]) % cube.classes, axis=cube.axis - 2)
