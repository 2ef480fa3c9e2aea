"""Douglas-Rachford splitting between the loss within its box, and the nuclear ball."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fewbits._anderson import Anderson
from fewbits._typing import Floats
from fewbits.onebit._convex_ball import NuclearBall, spectral_norm
from fewbits.onebit._convex_loss import Loss

_RELAXATION = 1.6
_FIRST_CHECK = 6
# The error allowed in a proximal step, as a share of the last iteration's movement.
_NEWTON_SHARE = 0.01
_LARGEST_WEIGHT_CHANGE = 30.0


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    shape: tuple[int, int]
    """No more rows than columns."""
    cells: NDArray[np.intp]
    """The flat position of each term of the loss."""
    loss: Loss
    radius: float
    bound: float
    """Infinite if there is none."""


class Certificate:
    """The best feasible matrix so far, and the best lower bound on the optimum."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.matrix: Floats = np.zeros(problem.shape)
        self.objective = problem.loss.value(self.matrix.take(problem.cells))
        self._floor = problem.loss.infimum

    @property
    def gap(self) -> float:
        return max(self.objective - self._floor, 0.0)

    def excess(self, tol: float) -> float:
        """The gap over the gap that is wanted."""
        return self.gap / (tol * max(self.objective, 1))

    def offer_primal(self, in_ball: Floats) -> None:
        problem, matrix = self._problem, in_ball
        if np.abs(matrix).max() > problem.bound:
            matrix = matrix.clip(-problem.bound, problem.bound)
            matrix *= problem.radius / max(np.linalg.svdvals(matrix).sum(), problem.radius)
        if (objective := problem.loss.value(matrix.take(problem.cells))) < self.objective:
            self.matrix, self.objective = matrix, objective

    def offer_dual(self, in_box: Floats, slope: Floats) -> None:
        """Minimises over the ball a plane that lies below the loss within the box.

        `slope` is a subgradient at `in_box` but for Newton's error, which is removed here.
        """
        problem = self._problem
        logits = in_box.take(problem.cells)
        gradient = problem.loss.gradient(logits)
        push = slope.take(problem.cells) - gradient
        is_held = (np.abs(logits) == problem.bound) & (push * logits > 0)
        slope = slope.copy()
        slope.put(problem.cells, np.where(is_held, gradient + push, gradient))
        intercept = problem.loss.value(logits) - float(np.vdot(slope, in_box))
        self._floor = max(self._floor, intercept - problem.radius * spectral_norm(slope))


def solve(
    problem: Problem, tol: float, max_iterations: int, report: Callable[[int], None]
) -> tuple[Certificate, int]:
    """The certificate, and the number of iterations that it took."""
    loss, cells, size = problem.loss, problem.cells, math.prod(problem.shape)
    ball, certificate = NuclearBall(problem.radius), Certificate(problem)
    # The history holds differences, for which single precision is enough.
    anderson, norm = Anderson(size, depth=8, ridge=1e-6, floor=1e-8, dtype=np.float32), 0.0
    weight = loss.link.curvature_bound * loss.observations / size
    point = in_ball = np.zeros(problem.shape)
    logits: Floats = np.zeros(len(cells))
    next_check, promising_norm, next_tuning, movement = _FIRST_CHECK, 0.0, 4, 1.0
    for iteration in range(1, max_iterations + 1):
        reflected = 2 * in_ball - point
        logits = loss.proximal(
            reflected.take(cells), weight, logits, _NEWTON_SHARE * min(movement, 1)
        )
        in_box = reflected.copy()
        in_box.put(cells, logits)
        in_box.clip(-problem.bound, problem.bound, out=in_box)
        residual = _RELAXATION * (in_box - in_ball)
        last_norm, norm = norm, float(np.linalg.norm(residual))
        movement = norm / math.sqrt(size)

        # A check costs a few iterations. The gap shrinks about as the residual does.
        if iteration >= min(next_check, max_iterations) or norm <= promising_norm:
            certificate.offer_primal(in_ball)
            certificate.offer_dual(in_box, weight * (reflected - in_box))
            if (excess := certificate.excess(tol)) <= 1:
                break
            next_check, promising_norm = iteration + 10 + iteration // 4, 0.8 * norm / excess

        tuned = weight
        if iteration >= next_tuning:
            next_tuning = iteration + 3 + iteration // 3
            tuned = _tuned_weight(problem, weight, in_box, reflected - in_box)
        if tuned != weight:
            point, weight = in_box - weight / tuned * (reflected - in_box), tuned
            anderson.forget()
        else:
            point = _accelerated(anderson, point, residual, norm, last_norm)
        in_ball = ball.project(point)
        report(iteration)
    return certificate, iteration


def _accelerated(
    anderson: Anderson, point: Floats, residual: Floats, norm: float, last_norm: float
) -> Floats:
    """The point to try next. It retreats from an extrapolation that made the residual grow."""
    if norm > 2 * last_norm and (plain := anderson.retreat()) is not None:
        return plain
    image = point + residual
    correction = anderson.correction(image, residual, unit=max(norm, last_norm))
    return image if correction is None else image - correction


def _tuned_weight(problem: Problem, weight: float, in_box: Floats, pull: Floats) -> float:
    """The geometric mean of the loss's curvature and the constraints', unless `weight` is near.

    The constraints' curvature is taken as the size of the slope over the size of the solution.
    """
    curvature = float(problem.loss.curvature(in_box.take(problem.cells)).sum()) / in_box.size
    if not (size := float(np.linalg.norm(in_box))):
        return weight
    change = math.sqrt(curvature / weight * float(np.linalg.norm(pull)) / size)
    if 0.5 < change < 2:
        return weight
    return weight * min(max(change, 1 / _LARGEST_WEIGHT_CHANGE), _LARGEST_WEIGHT_CHANGE)
