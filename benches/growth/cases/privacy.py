from typing import Any

import pandas as pd

import fewbits
from growth.building import integers, uniform
from growth.forms import FORMS, labels
from growth.sweep import LINEAR, USUAL_FORMS, Sweep
from stress.calls import Call, On

privacy = On(fewbits.privacy)


def release(values: object, **names: Any) -> Call:
    return privacy.gaussian_release(values, 3, rho=0.3, **names)


def labelled_releases(count: int) -> list[Call]:
    forms = [FORMS[name].make(uniform(count)) for name in ("labelled", "dict")]
    return [release(values, labels=labels(count)[::-1]) for values in forms]


def table_release(rows: int, columns: int) -> Call:
    table = pd.DataFrame(uniform(rows, columns), labels(rows), labels(columns))
    return release(table, labels=labels(rows)[::-1], columns=labels(columns)[::-1])


SWEEPS = [
    Sweep("multipliers", 700, LINEAR, LINEAR, lambda n: privacy.compose(uniform(n)), USUAL_FORMS),
    Sweep("size", 13_000, LINEAR, LINEAR, privacy.discrete_gaussian),
    Sweep("values", 13_000, LINEAR, LINEAR,
          lambda n: [release(uniform(n)), release(integers(99, n))], "list items strided"),
    Sweep("rows", 700, LINEAR, LINEAR, lambda n: release(uniform(n, 13)), "list transposed"),
    Sweep("labels", 3_000, LINEAR, LINEAR, labelled_releases),
    Sweep("labelled rows", 700, LINEAR, LINEAR, lambda n: table_release(n, 13)),
    Sweep("labelled columns", 300, LINEAR, LINEAR, lambda n: table_release(13, n)),
]  # fmt: skip
