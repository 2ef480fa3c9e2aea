from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

import fewbits
from growth.building import integers, read
from growth.forms import labels
from growth.sweep import CONSTANT, CUBIC, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each

onebit = On(fewbits.onebit)
TABLE_FORMS = f"{USUAL_FORMS} transposed masked labelled"
METHODS = ("paper", "packing", "fano", "assouad", "bayes")


def triples(rows: int, columns: int, count: int) -> tuple[Any, Any, Any]:
    rng = np.random.default_rng(1)
    i, j = rng.integers(rows, size=count), rng.integers(columns, size=count)
    logits = 2 * rng.normal(size=rows)[i] * rng.normal(size=columns)[j]
    return i, j, np.where(rng.logistic(size=count) < logits, 1, -1)


def table(rows: int, columns: int) -> Any:
    i, j, signs = triples(rows, columns, rows * columns)
    cells = np.full((rows, columns), np.nan)
    cells[i, j] = signs
    return cells


def fit(observed: Any, rank: int = 3, **settings: Any) -> Call:
    return onebit.fit(observed, rank=rank, tol=1e-3, **settings)


def fits(observed: Any, rank: int = 3) -> list[Call]:
    return [fit(observed, rank), fit(observed, rank, ridge=3, link="probit")]


def other_forms(count: int) -> list[Call]:
    i, j, signs = triples(130, 70, count)
    names = np.array(labels(130))
    series = pd.Series(signs, pd.MultiIndex.from_arrays([names[i], j]))
    return [
        fit(each)
        for each in ((names[i], names[j], signs), series, scipy.sparse.coo_array((signs, (i, j))))
    ]


def convex(rows: int, columns: int, **settings: Any) -> Call:
    return onebit.fit_convex(
        table(rows, columns), radius=(rows * columns) ** 0.5, tol=1e-3, **settings
    )


def queries(count: int) -> list[Call]:
    pairs = triples(30, 23, count)[:2]
    calls = each(On(fit(table(30, 23)).run()), "predict_proba logits logit_std", *pairs)
    return calls + each(On(convex(30, 23).run()), "predict_proba logits", *pairs)


def labelled_queries(rows: int, count: int) -> Call:
    model = fit(pd.DataFrame(table(rows, 7), labels(rows))).run()
    return On(model).logits(np.array(labels(rows))[integers(rows, count)], integers(7, count))


def whole_table(rows: int) -> list[Call]:
    model = fit(table(rows, 23)).run()
    return [
        *each(On(model), "predict_proba logits logit_std"),
        *read(model, "factors biases labels"),
    ]


def bounds(rows: int, columns: int, samples: int) -> list[Call]:
    return [
        onebit.lower_bound((rows, columns), 5, 1.3, samples, method=name) for name in METHODS[2:]
    ]


def cube_uses(rows: int, columns: int) -> list[Call]:
    cube = onebit.Hypercube((rows, columns), 3, 0.3, 0.7)
    return [
        cube,
        On(cube).draw(rng=1),
        *each(On(cube), "bayes_risk assouad fano", rows * columns / 3),
    ]


def packing(matrices: int) -> Call:
    """The set has exp(rank * columns / 16) matrices, and every pair is checked."""
    return onebit.packing((4, round(4 * np.log(matrices))), 4, 1.3, 1, rng=1)


SWEEPS = [
    Sweep("observations", 3_000, LINEAR, LINEAR,
          lambda n: fit(triples(130, 70, n)), f"{USUAL_FORMS} float labelled"),
    Sweep("observations, named or sparse", 7_000, N_LOG_N, LINEAR, other_forms),
    Sweep("side", 130, LINEAR, LINEAR, lambda n: fits(triples(n, n, 30 * n))),
    Sweep("side, mostly unseen", 7_000, LINEAR, LINEAR, lambda n: fits(triples(n, n, 700))),
    Sweep("rows", 130, LINEAR, LINEAR, lambda n: fit(table(n, 23)), TABLE_FORMS),
    Sweep("columns", 130, LINEAR, LINEAR, lambda n: fit(table(23, n)), "pandas"),
    Sweep("rank", 6, CUBIC, SQUARE, lambda n: fits(table(90, 70), n)),
    Sweep("side", 30, CUBIC, SQUARE, lambda n: [convex(n, n), convex(n, n, bound=1.3)]),
    Sweep("rows", 70, LINEAR, LINEAR, lambda n: [convex(n, 13), convex(13, n)], "pandas"),
    Sweep("queries", 7_000, LINEAR, LINEAR, queries, USUAL_FORMS),
    Sweep("labelled queries", 3_000, LINEAR, LINEAR,
          lambda n: labelled_queries(70, n), USUAL_FORMS),
    Sweep("rows, few queries", 700, CONSTANT, CONSTANT, lambda n: labelled_queries(n, 7)),
    Sweep("rows", 300, LINEAR, LINEAR, whole_table),
    Sweep("side", 130, LINEAR, LINEAR, lambda n: bounds(n, n, 30 * n)),
    Sweep("samples", 7_000, LINEAR, LINEAR, lambda n: bounds(300, 700, n)),
    Sweep("rows", 300, LINEAR, LINEAR, lambda n: cube_uses(n, 70)),
    Sweep("columns", 300, LINEAR, LINEAR, lambda n: cube_uses(70, n)),
    Sweep("matrices", 130, SQUARE, N_LOG_N, packing),
    Sweep("matrices", 70, SQUARE, LINEAR,
          lambda n: onebit.check_packing(2.0 * integers(2, n, 7, 13) - 1, 4, 1, 1), "list strided"),
]  # fmt: skip
