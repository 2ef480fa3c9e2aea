import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from fewbits import GF
from growth.building import integers
from growth.sweep import CUBIC, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later

# One for each kind of arithmetic. The last has roots of unity for the transforms.
FIELDS = [GF(2), GF(2**7), GF(2**13), GF(2**45), GF(7681), GF(2**20 * 3**7 * 5**5 * 2 + 1)]
F = FIELDS[2]
LAYOUTS = "strided transposed"


def in_each_field(build: Callable[..., list[Call]], *sizes: int) -> list[Call]:
    return [call for field in FIELDS for call in build(field, *sizes)]


def units(field: Any, *shape: int) -> Any:
    return field.Random(shape, 1, seed=shape)


def matrix(field: Any, *shape: int) -> Any:
    return field.Random(shape, seed=shape)


def invertible(field: Any, *shape: int) -> Any:
    lower = np.tril(matrix(field, *shape), -1) + field.Identity(shape[-1])
    return lower @ lower.mT


def applying(subject: Any, functions: list[Any], *arguments: Any) -> list[Call]:
    return [On(subject)(function, *arguments) for function in functions]


def construction(field: Any, count: int) -> list[Call]:
    return [later(field, integers(min(field.order, 2**53), count))]


def constructors(field: Any, count: int) -> list[Call]:
    kind, digits = On(field), integers(2, count // 10, field.degree)
    calls = [*each(kind, "Zeros Ones Random", count), kind.Vector(digits)]
    return [*calls, kind.Vandermonde(field.primitive_element, 7, count // 10)]


def arithmetic(field: Any, count: int) -> list[Call]:
    x = On(units(field, count))
    calls = each(x, "__add__ __mul__ __truediv__", units(field, count)[::-1].copy())
    return [*calls, x.__pow__(77), x(np.sum), x(np.prod)]


def structure(field: Any, count: int) -> list[Call]:
    x = units(field, count)
    calls = each(
        On(x), "is_square multiplicative_order additive_order field_trace field_norm vector"
    )
    return [
        *calls,
        On(x**2)(np.sqrt),
        *applying(x, [np.cumsum, np.cumprod, np.negative, np.reciprocal]),
    ]


def with_integers(count: int) -> list[Call]:
    x, indices = On(units(F, count)), integers(count, count)
    calls = [*each(x, "__mul__ __pow__", indices), x.take(indices), x.__getitem__(indices)]
    calls += [x.put(indices, indices % 7), x.__setitem__(slice(None), indices % 7)]
    return [call.as_in_numpy() for call in (*calls, x.compress(indices % 2 == 0))]


def rearranging(count: int) -> list[Call]:
    x = On(array := units(F, count))
    calls = [
        *each(x, "argmax argmin argsort cumsum cumprod"),
        x.argpartition(7),
        x.astype(np.uint32),
    ]
    calls += [x.view(np.ndarray), x.fill(7), On(np.sort(array)).searchsorted(array), x.dot(array)]
    calls += [
        On(units(GF(2), count)).choose([array, array]),
        x(np.append, array),
        x(np.isin, array),
    ]
    calls += applying(array, [np.sort, np.unique, np.diff, np.flip, np.max, repr, pickle.dumps])
    return [call.as_in_numpy() for call in calls]


def folds(field: Any, rows: int, columns: int) -> list[Call]:
    x = On(array := units(field, rows, columns))
    calls = [x(fold, axis) for fold in (np.sum, np.prod, np.cumsum) for axis in (0, 1)]
    return [*calls, x(np.add, array[0]), x(np.multiply, array[:, :1])]


def scattered(field: Any, count: int) -> list[Call]:
    x, indices = units(field, count), integers(count, count)
    calls = [On(x)(ufunc.at, indices, x) for ufunc in (np.add, np.multiply)]
    return [*calls, On(x)(np.multiply.reduceat, np.arange(0, count, 3))]


def products(field: Any, rows: int, depth: int, columns: int) -> list[Call]:
    return [On(matrix(field, rows, depth)).__matmul__(matrix(field, depth, columns))]


def pairings(field: Any, count: int) -> list[Call]:
    return applying(x := units(field, count), [np.outer, np.kron, np.convolve], x)


def reductions(field: Any, *shape: int) -> list[Call]:
    a = On(matrix(field, *shape))
    return [a(np.linalg.matrix_rank), a.row_reduce()]


def square_work(field: Any, *shape: int) -> list[Call]:
    a = On(array := invertible(field, *shape))
    return [
        a(np.linalg.inv),
        a(np.linalg.det),
        a(np.linalg.solve, array[..., :3]),
        a.__matmul__(array),
    ]


def decompositions(*shape: int) -> list[Call]:
    a = On(invertible(F, *shape))
    calls = each(a, "lu_decompose plu_decompose row_space column_space null_space left_null_space")
    return [*calls, a(np.linalg.matrix_power, 5), a.trace()]


def spaces(long: int) -> list[Call]:
    tall, wide = On(matrix(F, long, 7)), On(matrix(F, 7, long))
    calls = each(tall, "row_space column_space null_space")
    return [*calls, *each(wide, "row_space column_space left_null_space plu_decompose")]


def transforms(count: int) -> list[Call]:
    field = FIELDS[-1]
    roots = each(On(field), "primitive_root_of_unity primitive_roots_of_unity", count)
    return [*applying(units(field, count), [np.fft.fft, np.fft.ifft]), *roots]


SWEEPS = [
    Sweep("elements", 7_000, LINEAR, LINEAR,
          lambda n: in_each_field(construction, n), f"{USUAL_FORMS} float"),
    Sweep("elements", 13_000, LINEAR, LINEAR,
          lambda n: [*in_each_field(constructors, n), On(FIELDS[3]).Range(1, n)]),
    Sweep("rows", 700, LINEAR, LINEAR,
          lambda n: later(F, integers(99, n, 7)), f"{USUAL_FORMS} transposed"),
    Sweep("scalars in a list", 700, LINEAR, LINEAR,
          lambda n: [later(F, tuple(units(F, n))), On(units(F, n))(list)]),
    Sweep("elements", 13_000, LINEAR, LINEAR, lambda n: in_each_field(arithmetic, n), "strided"),
    Sweep("elements", 1_300, LINEAR, LINEAR, lambda n: in_each_field(structure, n), "strided"),
    Sweep("elements", 300, LINEAR, LINEAR,
          lambda n: [On(units(field, n)).log() for field in FIELDS]),
    Sweep("elements", 7_000, LINEAR, LINEAR, with_integers, "list items strided"),
    Sweep("elements", 7_000, N_LOG_N, LINEAR, rearranging, "strided"),
    Sweep("elements", 3_000, LINEAR, LINEAR, lambda n: in_each_field(scattered, n)),
    Sweep("rows", 3_000, LINEAR, LINEAR, lambda n: in_each_field(folds, n, 3), "transposed"),
    Sweep("columns", 3_000, LINEAR, LINEAR, lambda n: in_each_field(folds, 3, n)),
    Sweep("elements", 70, SQUARE, SQUARE,
          lambda n: [*in_each_field(pairings, n), On(F).Identity(n)]),
    Sweep("rows", 1_300, LINEAR, LINEAR, lambda n: in_each_field(products, n, 13, 7), LAYOUTS),
    Sweep("depth", 1_300, LINEAR, LINEAR, lambda n: in_each_field(products, 13, n, 7), LAYOUTS),
    Sweep("columns", 1_300, LINEAR, LINEAR, lambda n: in_each_field(products, 13, 7, n), LAYOUTS),
    Sweep("rows", 1_300, LINEAR, LINEAR,
          lambda n: [*in_each_field(reductions, n, 13), *spaces(n)], "transposed"),
    Sweep("columns", 1_300, LINEAR, LINEAR,
          lambda n: in_each_field(reductions, 13, n), "transposed"),
    Sweep("side", 90, CUBIC, SQUARE,
          lambda n: [*in_each_field(square_work, n, n), *decompositions(n, n)], "transposed"),
    Sweep(
        "stacked matrices",
        130,
        LINEAR,
        LINEAR,
        lambda n: [
            *in_each_field(square_work, n, 3, 3),
            *reductions(F, n, 3, 5),
            *decompositions(n, 3, 3),
        ],
    ),
    Sweep("length", 2_400, N_LOG_N, LINEAR, transforms, "strided"),
]  # fmt: skip
