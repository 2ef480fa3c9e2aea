"""Exact completion against known answers and exact rational arithmetic."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewbits.tensor import NotRankOneError, complete
from reference import tensor as reference
from tensor.known_completions import CONSISTENT, INCONSISTENT

ELEMENTS = [Fraction(n, d) for n in (-7, -5, -3, -1, 1, 3, 5, 7) for d in (1, 2, 8)]


def parsed(observations):
    return [digits(index) for index, _ in observations], [value for _, value in observations]


def digits(index):
    return tuple(map(int, index))


def assert_entries(actual, expected):
    """None and NaN both mean undetermined."""
    actual, expected = (np.array(values, dtype=float).ravel() for values in (actual, expected))
    np.testing.assert_allclose(actual, expected, rtol=1e-13, equal_nan=True)


def ranks(exact):
    return len(exact.signs.rows), len(exact.magnitudes.rows)


def assert_matches_reference(shape, factors, indices, positive=False):
    """Returns the reference's completion."""
    values = [float(reference.entry_of(factors, index)) for index in indices]
    exact = reference.Completion(indices, values, positive)
    assert not exact.violations
    fit = complete(shape, indices, values, positive=positive)
    everything = reference.all_entries(shape)
    expected = [exact.predict(index) for index in everything]
    assert_entries(fit.predict(everything), expected)
    assert_entries(fit.to_dense(), expected)
    assert fit.determined(everything).tolist() == [value is not None for value in expected]
    assert fit.is_complete == (None not in expected)

    further = list(map(tuple, fit.suggest().tolist()))
    assert all(exact.predict(index) is None for index in further)
    if any(values):
        assert len(further) == exact.entries_needed(shape)
        values += [reference.entry_of(factors, index) for index in further]
        extended = reference.Completion([*indices, *further], values, positive)
        assert None not in map(extended.predict, everything)
    return exact


@pytest.mark.parametrize("name", CONSISTENT)
class TestKnownAnswers:
    def test_entries(self, name):
        shape, observations, _, queries = CONSISTENT[name]
        fit = complete(shape, *parsed(observations))
        assert_entries(fit.predict([digits(q[0]) for q in queries]), [q[1] for q in queries])

    def test_magnitudes(self, name):
        shape, observations, _, queries = CONSISTENT[name]
        indices, values = parsed(observations)
        fit = complete(shape, indices, np.abs(values), positive=True)
        assert_entries(fit.predict([digits(q[0]) for q in queries]), [q[2] for q in queries])

    def test_ranks(self, name):
        shape, observations, known_ranks, _ = CONSISTENT[name]
        indices, values = parsed([each for each in observations if each[1] != 0])
        for positive, rank in zip((False, True), known_ranks, strict=True):
            fit = complete(shape, indices, np.abs(values), positive=positive)
            assert len(fit.suggest()) == reference.full_rank(shape) - rank

    def test_the_reference(self, name):
        _, observations, known_ranks, queries = CONSISTENT[name]
        exact = reference.Completion(*parsed(observations))
        assert (exact.violations, ranks(exact)) == (set(), known_ranks)
        assert_entries([exact.predict(digits(q[0])) for q in queries], [q[1] for q in queries])


@pytest.mark.parametrize("name", INCONSISTENT)
def test_known_contradictions(name):
    shape, observations, known_ranks, kind = INCONSISTENT[name]
    indices, values = parsed(observations)
    exact = reference.Completion(indices, values)
    assert (exact.violations, ranks(exact)) == ({kind}, known_ranks)
    with pytest.raises(NotRankOneError, match=r'"squared" for measurements.*"poisson" for') as info:
        complete(shape, indices, values)
    error = info.value
    assert error.kind == kind
    assert (error.index, error.value) == (indices[error.observation], values[error.observation])


def random_case(rng, elements, most_modes=5, longest=4):
    shape = tuple(rng.integers(1, longest + 1, rng.integers(1, most_modes + 1)).tolist())
    factors = [rng.choice(elements, length).tolist() for length in shape]
    count = rng.integers(0, reference.full_rank(shape) + 5)
    return shape, factors, list(map(tuple, rng.integers(0, shape, (count, len(shape))).tolist()))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("zeros", [0, 6])
def test_random_small_tensors(zeros, positive):
    rng = np.random.default_rng([zeros, positive])
    elements = [abs(x) if positive else x for x in ELEMENTS] + [Fraction(0)] * zeros
    for _ in range(250):
        assert_matches_reference(*random_case(rng, elements), positive)


@pytest.mark.parametrize("positive", [False, True])
def test_designs_whose_two_ranks_differ(positive):
    """Entries whose indices have an even sum never tell a factor from its alternating twin."""
    rng = np.random.default_rng(1)
    differing = 0
    for _ in range(100):
        shape = tuple(rng.integers(2, 5, rng.integers(3, 5)).tolist())
        factors = [rng.choice(np.abs(ELEMENTS) if positive else ELEMENTS, d) for d in shape]
        even = [index for index in reference.all_entries(shape) if sum(index) % 2 == 0]
        chosen = rng.integers(len(even), size=reference.full_rank(shape) + rng.integers(-2, 4))
        exact = assert_matches_reference(shape, factors, [even[i] for i in chosen], positive)
        differing += len(set(ranks(exact))) == 2
    assert differing >= 20


def test_every_design_of_the_smallest_cube():
    everything = reference.all_entries((2, 2, 2))
    for chosen in itertools.product([False, True], repeat=8):
        indices = list(itertools.compress(everything, chosen))
        assert_matches_reference((2, 2, 2), [[1, -2], [3, 5], [-7, 0.5]], indices)


def test_zeros_against_every_pattern_of_zero_factors():
    shape, rng = (2, 3, 2), np.random.default_rng(2)
    everything = reference.all_entries(shape)
    patterns = itertools.product(*(itertools.product([0, 1], repeat=length) for length in shape))
    tensors = np.array([[reference.entry_of(p, index) for index in everything] for p in patterns])
    for tensor in np.tile(np.unique(tensors, axis=0), (3, 1)):
        seen = rng.integers(len(everything), size=rng.integers(1, 9))
        fit = complete(shape, np.array(everything)[seen], tensor[seen])
        possible = tensors[(tensors[:, seen] == tensor[seen]).all(axis=1)]
        assert np.array_equal(fit.to_dense().ravel() == 0, ~possible.any(axis=0))


@st.composite
def observed_tensors(draw):
    shape = tuple(draw(st.lists(st.integers(1, 3), min_size=1, max_size=4)))
    elements = st.sampled_from([*ELEMENTS, Fraction(0)])
    factors = [draw(st.lists(elements, min_size=length, max_size=length)) for length in shape]
    return (
        shape,
        factors,
        draw(st.lists(st.sampled_from(reference.all_entries(shape)), max_size=14)),
    )


@settings(max_examples=80)
@given(observed_tensors())
def test_any_sample_matches_the_reference(case):
    assert_matches_reference(*case)


def test_altered_data_are_refused_exactly_when_they_are_not_rank_1():
    rng = np.random.default_rng(3)
    outcomes = []
    for _ in range(600):
        shape, factors, indices = random_case(rng, ELEMENTS, most_modes=4)
        if not indices:
            continue
        values = [float(reference.entry_of(factors, index)) for index in indices]
        values[rng.integers(len(values))] *= rng.choice([0, -1, 1 + 2**-20, 2.0**300])
        violations = reference.Completion(indices, values).violations
        try:
            complete(shape, indices, values)
            kinds = set()
        except NotRankOneError as error:
            kinds = {error.kind}
        assert kinds == violations
        outcomes.append(tuple(kinds))
    assert set(outcomes) == {(), ("zero",), ("sign",), ("magnitude",)}


@pytest.mark.parametrize("shape", [(1,), (4,), (1, 1), (2, 3), (1, 3, 2), (2, 2, 2)])
def test_suggestions_exhaust_a_tensor_of_zeros(shape):
    indices = []
    while not (fit := complete(shape, indices, np.zeros(len(indices)))).is_complete:
        further = fit.suggest().tolist()
        assert further
        assert not fit.determined(further).any()
        indices += further
    assert len(indices) == math.prod(shape)
    assert not fit.to_dense().any()


def test_suggestions_from_nothing_determine_a_nonzero_tensor():
    shape, factors = (3, 1, 4), [[1, -2, 3], [5], [2, 7, -1, 4]]
    indices = complete(shape, [], []).suggest().tolist()
    assert len(indices) == reference.full_rank(shape)
    fit = complete(shape, indices, [reference.entry_of(factors, index) for index in indices])
    assert_entries(fit.to_dense(), np.einsum("i,j,k", *factors).ravel())
