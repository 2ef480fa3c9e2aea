"""The same array code, run here and on galois."""

import numpy as np
import pytest

from fewbits import GF

galois = pytest.importorskip("galois")

EXPRESSIONS = {
    "operators": lambda F, a: (a * a - a) / a[0] + (-a) // a[1] + a % a,
    "integers": lambda F, a: a * -3 + a ** np.array([-2, 0, 1, 77]),
    "reductions": lambda F, a: (a.sum(0), np.prod(a, 1), np.cumsum(a[0]), np.subtract.reduce(a)),
    "sqrt": lambda F, a: (np.sqrt(a * a), a.is_square()),
    "log": lambda F, a: (np.log(a), a.log(F.primitive_element**-1), a[0, 0].log()),
    "orders": lambda F, a: (a.multiplicative_order(), a.additive_order()),
    "subfield": lambda F, a: (a.field_trace(), a.field_norm(), a.vector(), F.Vector(a.vector())),
    "products": lambda F, a: (a @ a, np.outer(a[0], a[1]), np.kron(a, a[:2]), np.trace(a)),
    "convolve": lambda F, a: np.convolve(a[0], a[1, :3]),
    "fft": lambda F, a: (np.fft.fft(a[0], n=5), np.fft.ifft(a[0, :3])),
    "square": lambda F, a: (np.linalg.inv(a), np.linalg.det(a), np.linalg.solve(a, a[0])),
    "row_reduce": lambda F, a: (a[:3].row_reduce(eye="right"), a[:3].row_reduce(ncols=2)),
    "lu": lambda F, a: (*a.lu_decompose(), *F(np.triu(a))[[1, 2, 0, 3]].plu_decompose()),
    "singular lu": lambda F, a: F([[0, 0, 1], [0, 2, 3], [0, 4, 1]]).lu_decompose(),
    "subspaces": lambda F, a: (a[:2].null_space(), a[:3].row_space(), a[:, :2].column_space()),
    "constructors": lambda F, a: (F.Random(9, seed=4), F.Range(2, 9, 3), F.Vandermonde(3, 3, 4)),
    "roots": lambda F, a: (F.primitive_root_of_unity(5), F.primitive_roots_of_unity(15)),
    "properties": lambda F, a: (F.name, F.properties, int(F.irreducible_poly), F.squares),
    "text": lambda F, a: (repr(a), repr(a[0, 0]), repr(F.units), str(a[0, 0])),
}


@pytest.fixture(scope="module", params=[(31, None), (16, None), (256, 0x11B)], ids=str)
def fields(request):
    order, polynomial = request.param
    theirs = galois.GF(order, irreducible_poly=polynomial, compile="python-calculate")
    return GF(order, polynomial), theirs


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_same_results(fields, name):
    values = [[1, 2, 3, 4], [5, 7, 7, 8], [9, 10, 12, 12], [13, 14, 15, 6]]
    ours, theirs = (EXPRESSIONS[name](F, F(values)) for F in fields)
    if not isinstance(ours, tuple):
        ours, theirs = (ours,), (theirs,)
    for mine, expected in zip(ours, theirs, strict=True):
        assert np.asarray(mine).tolist() == np.asarray(expected).tolist()
        assert hasattr(mine, "row_reduce") == hasattr(expected, "row_reduce")


@pytest.mark.parametrize("order", [2**40, 2**64, 2**61 - 1])
def test_wide_galois_arrays_are_accepted(order):
    F, G = GF(order), galois.GF(order, compile="python-calculate")
    theirs = G([order - 1, order // 3, 2])
    ours = F(theirs)
    assert ours.tolist() == theirs.tolist()
    assert (ours * theirs).tolist() == (theirs * theirs).tolist()
    assert F.primitive_element == int(G.primitive_element)


def test_galois_polynomials_and_other_fields(fields):
    F, G = fields
    if F.degree > 1:
        assert GF(F.order, G.irreducible_poly) is F
    for job in GF(256), GF(256)([1]).__mul__, GF(256)([1]).__eq__:
        with pytest.raises(TypeError, match="cannot mix"):
            job(G([1]))
