import pickle
from typing import Any

import numpy as np

import fewbits
from fewbits.gf2 import BitMatrix, RowSpace
from growth.building import integers, read
from growth.sweep import CUBIC, LINEAR, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later

gf2, matrices = On(fewbits.gf2), On(BitMatrix)
TABLE_FORMS = f"{USUAL_FORMS} transposed float sparse"


def bits(*shape: int) -> Any:
    return integers(2, *shape).astype(np.uint8)


def matrix(rows: int, columns: int) -> BitMatrix:
    return BitMatrix.random((rows, columns), rng=rows)


def operands(rows: int, columns: int) -> list[Call]:
    a, entries = On(matrix(rows, columns)), bits(rows, columns)
    return [
        gf2.BitMatrix(entries),
        a.__add__(entries),
        a.__matmul__(bits(columns)),
        a.__rmatmul__(bits(rows)),
    ]


def whole(rows: int, columns: int) -> list[Call]:
    a = On(made := matrix(rows, columns))
    calls = [*each(a, "to_numpy to_packed count_nonzero rank pivots row_reduce"), *read(made, "T")]
    calls += [
        *each(matrices, "zeros random", made.shape),
        *each(gf2, "hstack vstack", (made, made)),
    ]
    calls += [a.solve(made @ bits(columns)), a(pickle.dumps), a(repr), a.__eq__(made + made + made)]
    calls += [
        gf2.kron(made, bits(2, 3)),
        gf2.kron(bits(2, 3), made),
        On(gf2.RowSpace(columns)).extend(made),
    ]
    return [*calls, a.__matmul__(matrix(columns, 13)), a.__rmatmul__(matrix(13, rows))]


def subscripts(rows: int, columns: int) -> list[Call]:
    down, across, everything = integers(rows, rows), integers(columns, columns), slice(None)
    keys = [down, (everything, across), (everything, slice(1, None, 2)), (everything, 3), 3]
    keys += [down % 2 == 0, np.ix_(down, across)]
    return [On(matrix(rows, columns)).__getitem__(key).as_in_numpy() for key in keys]


def square(side: int) -> list[Call]:
    lower = BitMatrix(np.tril(bits(side, side)) | np.eye(side, dtype=np.uint8))
    a, wide = On(lower @ lower.T), On(matrix(side // 2, side))
    return [a.inv(), a.rank(), a.solve(lower), a.__matmul__(lower), wide.null_space()]


def spanning(rows: int, columns: int) -> RowSpace:
    space = RowSpace(columns)
    space.extend(matrix(rows, columns))
    return space


def space_uses(rank: int, columns: int) -> list[Call]:
    space = On(On(spanning(rank, columns)).copy())
    return [*each(space, "add __contains__", bits(columns)), *each(space, "basis copy")]


def add_each(space: RowSpace, rows: Any) -> None:
    for row in rows:
        space.add(row)


def blocks(count: int) -> list[Call]:
    return [*each(gf2, "hstack vstack", (matrix(3, 7),) * count), gf2.vstack(tuple(bits(count, 7)))]


SWEEPS = [
    Sweep("rows", 700, LINEAR, LINEAR, lambda n: operands(n, 23), TABLE_FORMS),
    Sweep("columns", 700, LINEAR, LINEAR, lambda n: operands(23, n), TABLE_FORMS),
    Sweep("rows", 700, LINEAR, LINEAR,
          lambda n: matrices.from_packed(bits(n, 13), 100), "list strided transposed bytes"),
    Sweep("rows", 7_000, LINEAR, LINEAR,
          lambda n: [*whole(n, 70), *subscripts(n, 70), On(matrix(n, 70)).null_space()]),
    Sweep("columns", 7_000, LINEAR, LINEAR,
          lambda n: [*whole(70, n), *subscripts(70, n), gf2.RowSpace(n)]),
    Sweep("side", 230, CUBIC, SQUARE, square),
    Sweep("side", 700, SQUARE, SQUARE, matrices.identity),
    Sweep("blocks", 300, LINEAR, LINEAR, blocks),
    Sweep("rank", 130, SQUARE, LINEAR, lambda n: space_uses(n, 3_000)),
    Sweep("columns", 7_000, LINEAR, LINEAR, lambda n: space_uses(70, n), "list items"),
    Sweep("rows added singly", 130, CUBIC, SQUARE,
          lambda n: later(add_each, gf2.RowSpace(n), bits(n, n))),
]  # fmt: skip
