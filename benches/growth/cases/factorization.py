import pickle
from typing import Any

import numpy as np
import pandas as pd

import fewbits
from fewbits.factorization import Counter
from growth.building import integers, named, read, uniform
from growth.forms import FORMS, labels
from growth.sweep import CONSTANT, CUBIC, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later, new_path

factorization = On(fewbits.factorization)
TABLE_FORMS = f"{USUAL_FORMS} transposed labelled"


def uses(mechanism: Call, cells: int) -> list[Call]:
    """Each on a new mechanism, which may put off its work until it is asked."""
    release = On(mechanism).release(integers(99, cells), rho=0.3)
    return [*read(mechanism, "max_error variances"), On(mechanism).std(rho=0.3), release]


def prefix_mechanisms(steps: int) -> list[Call]:
    trees = [
        factorization.binary_tree(steps, name) for name in ("plain", "online", "least-squares")
    ]
    return trees + each(factorization, "toeplitz_root normalized_root blt optimal_prefix", steps)


def prefix_uses(steps: int) -> list[Call]:
    return [call for one in prefix_mechanisms(steps) for call in (one, *uses(copies(one), steps))]


def copies(mechanism: Call) -> Call:
    """New mechanisms at less cost than making each."""
    stored = pickle.dumps(mechanism.run())
    return later(named(mechanism.action, lambda: pickle.loads(stored)))


def replaced(mechanism: Any) -> float:
    return mechanism.with_neighbours("replace").max_error


def then(mechanism: Any, queries: Any) -> float:
    return mechanism.then(queries).max_error


def dense_forms(steps: int) -> list[Call]:
    made = [On(copies(mechanism)) for mechanism in prefix_mechanisms(steps)]
    return [call for one in made for call in (one.to_dense(), one.repeated_sensitivity(3, 7))]


def derived(steps: int) -> list[Call]:
    windows = fewbits.factorization.sliding_window(steps, 7, from_prefix=True)
    made = [On(copies(mechanism)) for mechanism in prefix_mechanisms(steps)]
    calls = [made[0].with_neighbours("replace")]
    return calls + [call for one in made for call in (one(replaced), one(then, windows))]


def repeated(steps: int) -> list[Call]:
    mechanisms = factorization.toeplitz_root(steps), factorization.blt(steps, buffers=3).run()
    return [On(mechanism).repeated_sensitivity(7, 13) for mechanism in mechanisms]


def dense(queries: int, measurements: int, cells: int) -> Call:
    return factorization.Factorization(uniform(queries, measurements), uniform(measurements, cells))


def dense_uses(queries: int, measurements: int, cells: int) -> list[Call]:
    mechanism = dense(queries, measurements, cells)
    return [
        mechanism,
        *uses(mechanism, cells),
        On(mechanism).to_dense(),
        On(mechanism).then(uniform(3, queries)),
    ]


def labelled_release(cells: int) -> list[Call]:
    mechanism = On(
        factorization.gaussian(pd.DataFrame(uniform(3, cells), None, labels(cells))).run()
    )
    forms = [FORMS[name].make(integers(99, cells)) for name in ("labelled", "dict")]
    return [mechanism.release(histogram, rho=0.3) for histogram in forms]


def optima(workload: Any) -> list[Call]:
    return [factorization.optimize(workload, objective, 1e-4) for objective in ("mean", "max")]


def intervals(count: int) -> Any:
    return np.sort(integers(70, count, 2)) + np.array([0, 1])


def buffered(horizon: int) -> Any:
    return fewbits.factorization.blt(horizon, buffers=3)


def counter(horizon: int, **settings: Any) -> Call:
    return factorization.Counter(horizon, rho=0.3, **settings)


def update_each(counter: Counter, steps: int) -> None:
    for _ in range(steps):
        counter.update(3)


def advanced(steps: int, **settings: Any) -> Counter:
    made = counter(steps + 900, strategy=buffered(steps + 900), **settings).run()
    made.extend(integers(99, steps))
    return made


def counting(horizon: int, **settings: Any) -> list[Call]:
    made = counter(horizon, **settings)
    return [made, On(made).extend(integers(99, horizon)), *read(made, "std")]


def reopening(steps: int) -> Call:
    advanced(steps, path=(path := new_path())).close()
    return later(reopen, steps + 900, buffered(steps + 900), path)


def reopen(horizon: int, strategy: Any, path: str) -> None:
    Counter(horizon, rho=0.3, strategy=strategy, path=path).close()


def labelled_counting(count: int) -> list[Call]:
    made = counter(13, labels=labels(count)[::-1])
    steps = [FORMS[name].make(integers(99, count)) for name in ("labelled", "dict")]
    days = pd.DataFrame(integers(99, 3, count), None, labels(count))
    return [made, *(On(made).update(x) for x in steps), On(made).extend(days, index=range(3))]


def labelled_steps(steps: int) -> Call:
    days = pd.date_range("2001-02-03", periods=steps, freq="h")
    made = counter(steps, strategy=buffered(steps))
    return On(made).extend(pd.Series(integers(99, steps), days)[::-1], index=days)


SWEEPS = [
    Sweep("steps", 3_000, N_LOG_N, N_LOG_N, prefix_uses),
    Sweep("steps", 2_300, N_LOG_N, N_LOG_N, derived),
    Sweep("steps", 3_000, N_LOG_N, LINEAR, repeated),
    Sweep("steps", 70, CUBIC, SQUARE, dense_forms),
    Sweep(
        "cells",
        7_000,
        N_LOG_N,
        LINEAR,
        lambda n: On(factorization.binary_tree(n, "plain").run()).release(integers(99, n), rho=0.3),
        f"{USUAL_FORMS} float numbered",
    ),
    Sweep("queries", 130, LINEAR, LINEAR,
          lambda n: On(factorization.toeplitz_root(70).run())(then, uniform(n, 70)),
          f"{TABLE_FORMS} sparse"),
    Sweep("queries", 300, LINEAR, LINEAR,
          lambda n: [dense(n, 23, 30), factorization.gaussian(uniform(n, 23))],
          f"{USUAL_FORMS} transposed"),
    Sweep("queries", 700, LINEAR, LINEAR, lambda n: dense_uses(n, 23, 30)),
    Sweep("measurements", 700, LINEAR, LINEAR, lambda n: dense_uses(23, n, 30)),
    Sweep("cells", 700, LINEAR, LINEAR, lambda n: dense_uses(23, 30, n)),
    Sweep(
        "cells",
        130,
        SQUARE,
        SQUARE,
        lambda n: [On(dense(7, 13, n))(replaced), On(dense(7, 13, n)).repeated_sensitivity(3, 7)],
    ),
    Sweep("labelled cells", 3_000, LINEAR, LINEAR, labelled_release),
    Sweep("side", 30, CUBIC, SQUARE, lambda n: optima(np.tri(n) * uniform(n, n))),
    Sweep("queries", 70, LINEAR, LINEAR, lambda n: optima(uniform(n, 13) - 1), "list pandas"),
    Sweep("cells", 70, LINEAR, LINEAR, lambda n: optima(uniform(13, n) - 1)),
    Sweep(
        "cells",
        130,
        SQUARE,
        SQUARE,
        lambda n: [
            factorization.prefix(n),
            factorization.sliding_window(n, 7),
            factorization.marginals((n, 3), 1),
        ],
    ),
    Sweep("cells", 13, CUBIC, CUBIC, factorization.ranges),
    Sweep("cells", 70, SQUARE, SQUARE, lambda n: factorization.ranges(n, from_prefix=True)),
    Sweep("cells", 7_000, LINEAR, LINEAR,
          lambda n: factorization.sliding_window(n, n // 3, from_prefix=True)),
    Sweep(
        "intervals",
        700,
        LINEAR,
        LINEAR,
        lambda n: [
            factorization.ranges(70, intervals(n), from_prefix=sparse) for sparse in (False, True)
        ],
        USUAL_FORMS,
    ),
    Sweep("horizon", 700, N_LOG_N, N_LOG_N, counting),
    Sweep("horizon, several steps each", 700, N_LOG_N, N_LOG_N,
          lambda n: counter(n, steps_per_person=3, separation=7)),
    Sweep("steps each", 13, LINEAR, LINEAR, lambda n: counter(700, steps_per_person=n)),
    Sweep("horizon of a tree", 70, SQUARE, SQUARE,
          lambda n: counting(n, strategy=factorization.binary_tree(n, "online").run())),
    Sweep(
        "steps",
        3_000,
        LINEAR,
        LINEAR,
        lambda n: [
            On(made := counter(70_000, strategy=buffered(70_000))).extend(integers(99, n)),
            On(made).std_at(integers(70_000, n)),
        ],
        "list strided",
    ),
    Sweep("labelled steps", 3_000, N_LOG_N, LINEAR, labelled_steps),
    Sweep("updates", 70, LINEAR, LINEAR, lambda n: later(update_each, counter(900), n)),
    Sweep(
        "history",
        7_000,
        CONSTANT,
        CONSTANT,
        lambda n: [later(update_each, advanced(n), 7), On(advanced(n, path=new_path())).update(3)],
    ),
    Sweep("history", 7_000, LINEAR, LINEAR, reopening),
    Sweep(
        "coordinates",
        3_000,
        LINEAR,
        LINEAR,
        lambda n: [
            made := counter(13, shape=(n,)),
            On(made).update(integers(99, n)),
            On(made).extend(uniform(3, n)),
            On(made).close(),
        ],
        "list strided transposed",
    ),
    Sweep("labels", 700, LINEAR, LINEAR, labelled_counting),
]  # fmt: skip
