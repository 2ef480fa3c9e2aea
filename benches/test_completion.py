"""Exact rank-1 completion against SciPy's lsqr, and `predict` against NumPy."""

import functools

import numpy as np
import pytest

from fewbits.tensor import complete, fill
from harness import (
    Contender,
    MissingPeerError,
    Target,
    judge_peak,
    on_any_simd,
    peak_bytes,
)
from peers import completion, installed
from reference import tensor as reference
from tensor.planted import ample, entries, random_factors, random_indices

PEAK_OF_COMPLETION = """
import sys
import numpy as np
from fewbits.tensor import complete

indices, values, queries = (np.load(f"{sys.argv[1]}/{name}.npy") for name in range(3))
fit = complete([int(sys.argv[2])] * indices.shape[1], indices, values)
np.save(f"{sys.argv[1]}/answers.npy", fit.predict(queries))
"""


class Problem:
    """d ln(dN) + 3d uniform samples, from a seed that gives them full rank."""

    def __init__(self, length, modes):
        rng = np.random.default_rng([length, modes])
        self.length, self.shape = length, (length,) * modes
        self.work = f"rank-1 completion, d = {length:,}, {modes} modes"
        self.factors = random_factors(self.shape, rng)
        self.indices = random_indices(self.shape, ample(length, modes), rng)
        self.values = entries(self.factors, self.indices)
        self.queries = random_indices(self.shape, 100_000, rng)
        self.answers = entries(self.factors, self.queries)

    def check(self, answers, tolerance=1e-12):
        np.testing.assert_allclose(answers, self.answers, rtol=tolerance)

    def answers_of(self, vector):
        return entries(vector.reshape(-1, self.length), self.queries)

    def ours(self):
        inputs = [(self.shape, self.indices, self.values)]
        return Contender("fewbits", complete, inputs, lambda f: self.check(f.predict(self.queries)))

    def peer(self, name, solve, check):
        """The peer's sparse matrix is built beforehand."""
        inputs = [(completion.incidence(self.length, self.indices), self.values)]
        return Contender(name, solve, inputs, lambda x: self.check(check(self.answers_of(x)), 1e-8))


@pytest.mark.parametrize(("length", "modes", "lead"), [(1000, 3, 20), (3, 2, 1)])
def test_small_completion(gate, length, modes, lead):
    problem = Problem(length, modes)

    def solve(*system):
        return completion.signs_by_integers(*system) * completion.magnitudes_by_lsqr(*system)

    peer = problem.peer("lsqr + Python integers", solve, np.asarray)
    gate(problem.work, problem.ours(), Target([peer], on_any_simd(lead)))


@pytest.mark.parametrize("length", [30, 100])
def test_beside_tensorly(gate, length):
    """At d = 1000 its dense tensor and mask alone take 16 GB, so it is shown on smaller ones."""
    problem = Problem(length, 3)
    ours = problem.ours()
    try:
        installed.package("tensorly")
    except MissingPeerError as missing:
        return gate(problem.work, ours, Target([missing], None))
    if not gate.timed:
        return gate(problem.work, ours)
    inputs = problem.shape, problem.indices, problem.values
    fitted = entries(completion.masked_parafac(*inputs), problem.queries)
    error = np.linalg.norm(fitted - problem.answers) / np.linalg.norm(problem.answers)
    name = f"tensorly's masked parafac (relative error {error:.2g})"
    rival = Contender(name, completion.masked_parafac, [inputs], None)
    return gate(problem.work, ours, Target([rival], None))


def test_against_the_reference(gate):
    problem = Problem(30, 3)
    rng = np.random.default_rng(0)
    # The reference needs values that are rank 1 without rounding.
    factors = [rng.choice([-3, -2, -1, 1, 2, 3], 30) for _ in problem.shape]
    problem.values, problem.answers = (
        entries(factors, i) for i in (problem.indices, problem.queries)
    )

    def check(exact):
        assert list(map(exact.predict, problem.queries[:50].tolist())) == pytest.approx(
            problem.answers[:50]
        )

    inputs = [(problem.indices.tolist(), problem.values.tolist())]
    exact = Contender("reference", reference.Completion, inputs, check)
    gate(problem.work + ", small integers", problem.ours(), Target([exact], None))


@pytest.mark.parametrize(("length", "modes"), [(10**4, 4), (10**5, 3), (10**5, 4), (10**6, 3)])
def test_large_completion(gate, length, modes, tmp_path):
    """Half of lsqr's speed is the goal. The peak counts the interpreter and the input."""
    if length > 10**5 and not gate.timed:
        pytest.skip("lsqr alone takes about a minute")
    problem = Problem(length, modes)
    peer = problem.peer(
        "lsqr, magnitudes only",
        completion.magnitudes_by_lsqr,
        lambda magnitudes: np.copysign(magnitudes, problem.answers),
    )
    gate(problem.work, problem.ours(), Target([peer], on_any_simd(0.5)), budget=1)
    if not gate.timed:
        return
    for name, array in enumerate([problem.indices, problem.values, problem.queries]):
        np.save(tmp_path / f"{name}.npy", array)
    peak = peak_bytes(PEAK_OF_COMPLETION, tmp_path, length)
    problem.check(np.load(tmp_path / "answers.npy"))
    for file in tmp_path.iterdir():
        file.unlink()
    judge_peak(gate, problem.work, peak, "2 GB", 2e9)


def race_predict(gate, work, fit, factors, answers_of):
    queries = random_indices(fit.shape, 10**7 if gate.timed else 10**5, np.random.default_rng(0))

    def check_against(expected):
        is_open = np.isnan(expected)

        def check(answers):
            assert np.array_equal(np.isnan(answers), is_open)
            assert np.abs(answers / expected - 1).max(initial=0, where=~is_open) < 1e-12

        return check

    ours = Contender("fewbits", fit.predict, [(queries,)], check_against(answers_of(queries)))
    check = check_against(entries(factors, queries))
    rivals = [
        Contender(name, function, [(factors, queries)], check)
        for name, function in [
            ("NumPy, take", completion.gather_and_multiply),
            ("NumPy, indexing", entries),
        ]
    ]
    work = f"predict, 1e7 queries, d = {fit.shape[0]:,}, {len(fit.shape)} modes{work}"
    gate(work, ours, Target(rivals, on_any_simd(2)))


@pytest.mark.parametrize(("length", "modes"), [(1000, 3), (10**5, 3), (10**4, 4)])
def test_predict(gate, length, modes):
    problem = Problem(length, modes)
    fit = complete(problem.shape, problem.indices, problem.values)
    race_predict(gate, "", fit, problem.factors, lambda rows: entries(problem.factors, rows))


@pytest.mark.parametrize(("length", "modes"), [(1000, 3), (10**5, 3), (10**4, 4)])
def test_predict_with_open_entries(gate, length, modes):
    """A tenth of the slices form a block that no observation ties to the rest.

    NumPy only multiplies: it does not tell which entries are open.
    """
    small = length // 10
    blocks = Problem(small, modes), Problem(length - small, modes)
    factors = [np.concatenate(pair) for pair in zip(*(b.factors for b in blocks), strict=True)]
    indices = np.vstack([blocks[0].indices, blocks[1].indices + small])
    fit = complete((length,) * modes, indices, entries(factors, indices))

    def answers_of(rows):
        in_one_block = (rows < small).all(axis=1) | (rows >= small).all(axis=1)
        return np.where(in_one_block, entries(factors, rows), np.nan)

    race_predict(gate, ", two blocks", fit, factors, answers_of)


def test_to_dense(gate):
    problem = Problem(200, 3)
    fit = complete(problem.shape, problem.indices, problem.values)

    def check(dense):
        problem.check(dense[tuple(problem.queries.T)])

    ours = Contender("fewbits", fit.to_dense, [()], check)
    outer = Contender("NumPy", functools.reduce, [(np.multiply.outer, problem.factors)], check)
    gate("to_dense, d = 200, 3 modes", ours, Target([outer], on_any_simd(1)))


def test_a_few_predictions(gate):
    problem = Problem(3, 2)
    fit, queries = complete(problem.shape, problem.indices, problem.values), problem.queries[:5]

    def check(answers):
        np.testing.assert_allclose(answers, problem.answers[:5], rtol=1e-12)

    ours = Contender("fewbits", fit.predict, [(queries,)], check)
    inputs = [(problem.factors, queries)]
    rival = Contender("NumPy, take", completion.gather_and_multiply, inputs, check)
    gate("predict, 5 queries", ours, Target([rival], on_any_simd(1)), budget=0.2)


@pytest.mark.parametrize("years", [5, 300])
def test_claims_triangle(gate, years):
    rng = np.random.default_rng(0)
    totals = rng.gamma(2, size=(years, years)).cumsum(axis=1)
    totals[np.add.outer(range(years), range(years)) >= years] = np.nan
    expected = fill(totals, "poisson", cumulative=True, tolerance=1e-10)

    def chain_ladder(table):
        table = table.copy()
        for age in range(1, years):
            known = years - age
            growth = table[:known, age].sum() / table[:known, age - 1].sum()
            table[known:, age] = growth * table[known:, age - 1]
        return table

    def check(filled):
        np.testing.assert_allclose(filled, expected, rtol=1e-8)

    ours = Contender("fewbits", fill, [(totals, "poisson", True)], check)
    rival = Contender("NumPy chain ladder", chain_ladder, [(totals,)], check)
    gate(f"fill, a claims triangle of {years} years", ours, Target([rival], on_any_simd(1)))
