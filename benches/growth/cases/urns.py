import numpy as np
import pandas as pd

import fewbits
from growth.building import integers, uniform, zipf
from growth.forms import labels
from growth.sweep import CUBIC, LABELLED_FORMS, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each

urns = On(fewbits.urns)


def moments(model: Call) -> list[Call]:
    return [model, *each(On(model), "mean var")]


def law(model: Call) -> list[Call]:
    middle = round(model.run().mean())
    return [*each(On(model), "pmf cdf", middle), On(model).ppf(0.9)]


def summaries(model: Call) -> list[Call]:
    return [*each(On(model), "std support median"), On(model).interval(0.9)]


def draws(model: Call, size: int = 30) -> Call:
    return On(model).rvs(size, rng=1)


def queries(model: Call, count: int) -> list[Call]:
    low, high = model.run().interval(0.99)
    points, levels = low + integers(int(high - low), count), uniform(count) - 0.5
    return [*each(On(model), "pmf cdf sf", points), *each(On(model), "ppf isf", levels)]


def models(types: int) -> list[Call]:
    return [urns.Collector(types), urns.Occupancy(types, 2 * types), urns.Birthday(types)]


def everything(model: Call) -> list[Call]:
    return [*moments(model), *law(model), draws(model)]


def polya(colours: int, steps: int) -> Call:
    return urns.Polya(1 + integers(5, colours), 2 * np.eye(colours, dtype=int), steps)


def mixing(colours: int, steps: int) -> Call:
    rows = np.eye(colours, dtype=int)
    return urns.Polya(1 + integers(5, colours), rows + 2 * np.roll(rows, 1, 1), steps)


def labelled_polya(colours: int) -> Call:
    names = labels(colours)
    replacement = pd.DataFrame(integers(3, colours, colours), names[::-1], names)
    return urns.Polya(dict.fromkeys(names, 3), replacement, 70)


def marginal_law(urn: Call, x: object) -> list[Call]:
    return [On(urn).marginal(1), *each(On(urn), "cdf sf", x), On(urn).ppf(0.9)]


def urn_moments(urn: Call) -> list[Call]:
    return [urn, *each(On(urn), "mean var std cov")]


def outcomes(count: int) -> list[Call]:
    urn = mixing(2, 70)
    rows = urn.run().rvs(count, rng=1)
    return [On(urn).pmf(rows), On(urn).cdf(rows[:, 0].copy())]


SWEEPS = [
    Sweep("types", 7_000, LINEAR, LINEAR, lambda n: [c for m in models(n) for c in everything(m)]),
    Sweep("types", 7_000, LINEAR, LINEAR, lambda n: [c for m in models(n) for c in summaries(m)]),
    Sweep("draws", 7_000, LINEAR, LINEAR, lambda n: everything(urns.Occupancy(30_000, n))),
    Sweep("size", 3_000, LINEAR, LINEAR, lambda n: [draws(m, n) for m in models(70)]),
    Sweep("queries", 3_000, N_LOG_N, LINEAR,
          lambda n: [c for m in models(700) for c in queries(m, n)]),
    Sweep("queries", 9_000, N_LOG_N, LINEAR,
          lambda n: queries(urns.Birthday(900), n)[1:4:2], USUAL_FORMS),
    Sweep("distinct", 700, LINEAR, LINEAR, lambda n: everything(urns.Collector(9_000, distinct=n))),
    Sweep("urns", 30, LINEAR, LINEAR, lambda n: everything(urns.Collector(70, urns=n))),
    Sweep("types in groups", 700, N_LOG_N, LINEAR,
          lambda n: everything(urns.Collector(n, group=7))),
    Sweep("group", 7, LINEAR, LINEAR, lambda n: everything(urns.Collector(900, group=n))),
    Sweep("distinct in groups", 70, SQUARE, LINEAR, lambda n: law(urns.Collector(900, 1, n, 3))),
    Sweep("copies", 30, LINEAR, LINEAR, lambda n: [*moments(m := urns.Collector(70, n)), draws(m)]),
    Sweep("types with copies", 700, N_LOG_N, LINEAR,
          lambda n: [*moments(m := urns.Collector(n, 3)), draws(m)]),
    Sweep("weights", 7_000, N_LOG_N, LINEAR,
          lambda n: urns.Collector(zipf(n), 1 + integers(3, n)), LABELLED_FORMS),
    Sweep("weights", 70, N_LOG_N, LINEAR, lambda n: law(urns.Collector(zipf(n)))),
    Sweep("weights", 3_000, N_LOG_N, LINEAR,
          lambda n: [*moments(m := urns.Collector(zipf(n))), draws(m)]),
    Sweep("weights with copies", 300, N_LOG_N, LINEAR,
          lambda n: [*moments(m := urns.Collector(zipf(n), 1 + integers(3, n))), draws(m)]),
    # The chance that half are complete is a Poisson binomial tail.
    Sweep("weights, half wanted", 70, SQUARE, LINEAR,
          lambda n: [*moments(m := urns.Collector(zipf(n), 1, n // 2)), draws(m)]),
    Sweep("weights, half wanted", 6, CUBIC, SQUARE,
          lambda n: law(urns.Collector(zipf(n), 1, n // 2))),
    Sweep("queries with weights", 30, N_LOG_N, LINEAR,
          lambda n: queries(urns.Collector(zipf(30)), n)),
    Sweep("steps", 7_000, LINEAR, LINEAR,
          lambda n: [*urn_moments(m := polya(3, n)), *marginal_law(m, n), draws(m)]),
    Sweep("mixing steps", 700, LINEAR, LINEAR,
          lambda n: [*urn_moments(m := mixing(3, n)), draws(m)]),
    Sweep("mixing steps", 300, SQUARE, LINEAR, lambda n: marginal_law(mixing(2, n), n)),
    Sweep("three-colour steps", 23, CUBIC, SQUARE, lambda n: On(mixing(3, n)).cdf(n)),
    Sweep("unbalanced steps", 300, SQUARE, LINEAR,
          lambda n: urn_moments(urns.Polya([2, 3], [[1, 0], [1, 3]], n))),
    Sweep("colours", 30, SQUARE, SQUARE, lambda n: polya(n, 70), USUAL_FORMS),
    Sweep("colours", 30, SQUARE, SQUARE, lambda n: [*urn_moments(m := polya(n, 70))[1:], draws(m)]),
    Sweep("labelled colours", 30, SQUARE, SQUARE, labelled_polya),
    Sweep("mixing colours", 9, CUBIC, SQUARE,
          lambda n: [*urn_moments(m := mixing(n, 70)), draws(m)]),
    Sweep("size", 700, LINEAR, LINEAR, lambda n: [draws(polya(3, 70), n), draws(mixing(3, 70), n)]),
    Sweep("queries", 3_000, N_LOG_N, LINEAR, outcomes, "list strided"),
]  # fmt: skip
