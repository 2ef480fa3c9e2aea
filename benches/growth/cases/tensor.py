from typing import Any

import numpy as np

import fewbits
from growth.building import integers, read, uniform
from growth.sweep import CONSTANT, CUBIC, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each

tensor = On(fewbits.tensor)
LOSSES = ("exact", "squared", "poisson")


def fit(side: int, count: int, loss: str = "exact", modes: int = 3) -> Call:
    indices = integers(side, count, modes)
    values = np.take_along_axis(uniform(side, modes), indices, 0).prod(1)
    noise = 1 if loss == "exact" else 0.95 + uniform(count) / 20
    return tensor.complete((side,) * modes, indices, values * noise, loss)


def fits(side: int, count: int, modes: int = 3) -> list[Call]:
    return [fit(side, count, loss, modes) for loss in LOSSES]


def members(side: int, count: int) -> list[Call]:
    completion = fit(side, count)
    return [On(completion).suggest(), *read(completion, "is_complete factors scaled_factors")]


def table(rows: int, columns: int, loss: str) -> Any:
    cells = np.outer(uniform(rows), uniform(columns))
    cells *= 1 if loss == "exact" else 0.95 + uniform(rows, columns) / 20
    return np.where(integers(4, rows, columns), cells, np.nan)


def fills(rows: int, columns: int) -> list[Call]:
    return [tensor.fill(table(rows, columns, loss), loss) for loss in LOSSES]


def triangle(side: int) -> Call:
    totals = uniform(side, side).cumsum(1)
    return tensor.fill(np.where(np.tri(side)[::-1], totals, np.nan), "poisson", cumulative=True)


def chain(side: int, loss: str) -> Call:
    """The least connected design that determines a matrix, with each entry seen twice."""
    steps = np.arange(2 * side - 1).repeat(2)
    indices = np.stack([steps // 2, (steps + 1) // 2], 1)
    values = uniform(side)[indices].prod(1)
    noise = 1 if loss == "exact" else 0.999 + uniform(len(values)) / 1000
    return tensor.complete((side, side), indices, values * noise, loss)


def queries(side: int, count: int) -> list[Call]:
    return each(On(fit(side, 14 * side).run()), "predict determined", integers(side, count, 3))


SWEEPS = [
    Sweep("observations", 7_000, N_LOG_N, LINEAR,
          lambda n: fit(70, n), f"{USUAL_FORMS} transposed float labelled"),
    Sweep("observations", 3_000, N_LOG_N, LINEAR, lambda n: fits(70, n)[1:]),
    Sweep("side", 300, N_LOG_N, LINEAR, lambda n: [*fits(n, 14 * n), *members(n, 14 * n)]),
    Sweep("side, two modes", 300, N_LOG_N, LINEAR, lambda n: fits(n, 14 * n, 2)),
    Sweep("side, too few entries", 700, N_LOG_N, LINEAR, lambda n: [fit(n, n), *members(n, n)]),
    # From four modes on, a dense core of a fixed share of the unknowns is eliminated.
    Sweep("side, six modes", 130, CUBIC, SQUARE, lambda n: fit(n, 14 * n, modes=6)),
    Sweep("modes", 3, CUBIC, SQUARE, lambda n: fits(7, 900, n)),
    Sweep("chain", 130, N_LOG_N, LINEAR, lambda n: [chain(n, loss) for loss in LOSSES]),
    Sweep("queries", 7_000, LINEAR, LINEAR, lambda n: queries(70, n), f"{USUAL_FORMS} transposed"),
    Sweep("side, few queries", 700, CONSTANT, CONSTANT, lambda n: queries(n, 30)),
    Sweep("side", 13, CUBIC, CUBIC, lambda n: On(fit(n, 14 * n).run()).to_dense()),
    Sweep("rows", 300, N_LOG_N, LINEAR,
          lambda n: fills(n, 23)[0], f"{USUAL_FORMS} transposed masked labelled"),
    Sweep("rows", 130, N_LOG_N, LINEAR, lambda n: fills(n, 23)[1:]),
    Sweep("columns", 130, N_LOG_N, LINEAR, lambda n: fills(23, n), "pandas"),
    Sweep("side", 70, SQUARE, SQUARE, triangle, "pandas"),
    Sweep("side", 7_000, LINEAR, LINEAR, lambda n: tensor.hard_instance((n, n, 7), rng=1)),
    Sweep("side", 7_000, CONSTANT, CONSTANT, lambda n: tensor.samples_needed((n, n, n), 0.1)),
    Sweep("side", 300, N_LOG_N, N_LOG_N, lambda n: tensor.hitting_time((n, n, n), 7, rng=1)),
    Sweep("modes", 7, CUBIC, SQUARE, lambda n: tensor.hitting_time((7,) * n, 7, rng=1)),
    Sweep("size", 130, LINEAR, LINEAR, lambda n: tensor.hitting_time((13, 17, 7), n, rng=1)),
]  # fmt: skip
