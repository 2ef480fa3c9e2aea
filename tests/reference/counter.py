"""Noisy running totals: the ideal mechanism, and the integer one in unbounded integers."""

import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction

Matrix = Sequence[Sequence[float]]
Coefficients = Sequence[Sequence[int]]
ONE = 2**62


def ideal_totals(decoder: Matrix, values: Sequence[float], noise: Sequence[float]) -> list[float]:
    """The prefix sums plus R noise."""
    errors = [math.fsum(r * z for r, z in zip(row, noise, strict=True)) for row in decoder]
    return [total + e for total, e in zip(itertools.accumulate(values), errors, strict=True)]


def toeplitz_totals(
    poles: Sequence[float],
    weights: Sequence[float],
    values: Sequence[float],
    noise: Sequence[float],
) -> list[float]:
    """The ideal mechanism of a buffered Toeplitz strategy, step by step."""
    buffers, total, totals = [0.0] * len(poles), 0.0, []
    for value, draw in zip(values, noise, strict=True):
        shaped = draw - sum(weight * b for weight, b in zip(weights, buffers, strict=True))
        buffers = [pole * b + shaped for pole, b in zip(poles, buffers, strict=True)]
        total += value + shaped
        totals.append(total)
    return totals


def sensitivity(strategy: Matrix, steps: int = 1, separation: int = 1) -> float:
    """The largest norm of a signed sum of columns that one person may move, by enumeration."""
    largest = 0.0
    for count in range(1, steps + 1):
        for chosen in itertools.combinations(range(len(strategy[0])), count):
            if all(b - a >= separation for a, b in itertools.pairwise(chosen)):
                for signs in itertools.product([1, -1], repeat=count):
                    moved = [
                        sum(s * row[t] for s, t in zip(signs, chosen, strict=True))
                        for row in strategy
                    ]
                    largest = max(largest, math.hypot(*moved))
    return largest


def times(buffer: int, coefficient: int) -> int:
    """About buffer * coefficient / 2^64, from three products of 32-bit halves."""
    upper, lower = divmod(buffer + 2**63, 2**32)
    high, low = divmod(coefficient, 2**32)
    return upper * high + (upper * low >> 32) + (lower * high >> 32) - (coefficient >> 1)


class Feedback:
    """The integer recurrence between draws and noise. Coefficients have a row for each step."""

    def __init__(self, decay: Coefficients, readout: Coefficients, fraction_bits: int) -> None:
        self.decay, self.readout, self.bits = decay, readout, fraction_bits

    def noise_from(self, draws: Sequence[int]) -> list[int]:
        buffers, noise = [0] * len(self.decay[0]), []
        for step, draw in enumerate(draws):
            noise.append(draw - self._read(step, buffers))
            buffers = self._advance(step, buffers, noise[-1])
        return noise

    def draws_behind(self, noise: Sequence[int]) -> list[int]:
        buffers, draws = [0] * len(self.decay[0]), []
        for step, value in enumerate(noise):
            draws.append(value + self._read(step, buffers))
            buffers = self._advance(step, buffers, value)
        return draws

    def exact_product(self, vector: Sequence[int]) -> list[Fraction]:
        """L vector, with no rounding."""
        buffers, product = [Fraction(0)] * len(self.decay[0]), []
        for value, decay, readout in zip(vector, self.decay, self.readout, strict=True):
            product.append(
                value + sum(b * h for b, h in zip(buffers, readout, strict=True)) / Fraction(ONE)
            )
            buffers = [b * d / ONE + value for b, d in zip(buffers, decay, strict=True)]
        return product

    def _read(self, step: int, buffers: list[int]) -> int:
        total = 4 * sum(map(times, buffers, self.readout[step], strict=True))
        return (total + 2 ** (self.bits - 1)) >> self.bits

    def _advance(self, step: int, buffers: list[int], noise: int) -> list[int]:
        return [
            4 * kept + (noise << self.bits)
            for kept in map(times, buffers, self.decay[step], strict=True)
        ]


class Lagged:
    """The recurrence in floats. Each step's row has decays, readouts and four weights."""

    def __init__(self, rows: Matrix) -> None:
        width = len(rows[0]) // 2 - 2
        self.rows = [(row[:width], row[width:-4], row[-4:]) for row in rows]

    def noise_from(self, draws: Sequence[int]) -> list[int]:
        return [noise for _, noise in self._run(draws, are_draws=True)]

    def draws_behind(self, noise: Sequence[int]) -> list[int]:
        return [draw for draw, _ in self._run(noise, are_draws=False)]

    def precise_product(self, vector: Sequence[float]) -> list[Decimal]:
        """L vector, to 28 digits."""
        buffers = [Decimal(0)] * len(self.rows[0][0])
        product = [Decimal(value) for value in [*vector, 0, 0, 0, 0]]
        for step, (decay, readout, weights) in enumerate(self.rows):
            value = Decimal(vector[step])
            for later, weight in enumerate(weights, step + 1):
                product[later] += Decimal(weight) * value
            product[step + 4] += sum(b * Decimal(r) for b, r in zip(buffers, readout, strict=True))
            buffers = [b * Decimal(d) + value for b, d in zip(buffers, decay, strict=True)]
        return product[:-4]

    def _run(self, given: Sequence[int], are_draws: bool) -> Iterator[tuple[int, int]]:
        """Floats beside `shift` are whole numbers."""
        shift = 1.5 * 2**52
        buffers, reads = [0.0] * len(self.rows[0][0]), [0.0, 0.0]
        due, second, third, fourth = shift, shift, 0.0, 0.0
        for value, (decay, readout, weights) in zip(given, self.rows, strict=True):
            noise = value - int(due - shift) if are_draws else value
            yield noise + int(due - shift), noise
            due = second + weights[0] * noise
            second = third + weights[1] * noise + shift + reads[-2]
            third, fourth = fourth + weights[2] * noise, weights[3] * noise
            lanes = [0.0] * 4
            for k, (buffer, coefficient) in enumerate(zip(buffers, readout, strict=True)):
                lanes[k % 4] += buffer * coefficient
            reads.append((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]))
            buffers = [b * d + noise for b, d in zip(buffers, decay, strict=True)]
