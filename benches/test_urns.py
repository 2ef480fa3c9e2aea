"""The urn samplers against NumPy, numba and the reference, and two threads against one."""

import functools
import random

import numpy as np
import pytest
from scipy import integrate, special, stats

import urn_rivals
from fewbits.urns import Birthday, Collector, Occupancy, Polya
from harness import Contender, Target, on_any_simd, optional, over_peer
from reference import urns as reference
from two_threads import race_one_thread

TYPES = STEPS = 1000
REPLICATES = 2**15
ZIPF = 1 / np.arange(1, TYPES + 1) / np.sum(1 / np.arange(1, TYPES + 1))
COLLECTORS = {"uniform": TYPES, "Zipf": ZIPF}
START = np.array([1, 2])
# Neither is a multiple of the identity, which would be sampled without taking the steps.
URNS = {"balanced": np.array([[1, 2], [2, 1]]), "unbalanced": np.array([[1, 2], [3, 2]])}


def lead(gate, ratio, avx2):
    return on_any_simd(avx2) if gate.tier == "avx2" else over_peer(ratio)


class Problem:
    """Makes contenders, each checked against the model's exact mean and variance."""

    def __init__(self, work, model, mean, variance, replicates=REPLICATES):
        self.work, self._replicates = f"{work}, {replicates} runs", replicates
        self._model, self._mean, self._variance = model, mean, variance

    def contender(self, name, sample, *parameters, size=None):
        size = size or self._replicates

        def check(draws):
            values = np.reshape(draws, (size, -1))[:, 0]
            assert abs(values.mean() - self._mean) < 4.5 * (self._variance / size) ** 0.5
            assert size < REPLICATES or values.var() == pytest.approx(self._variance, rel=0.07)

        inputs = [(np.random.default_rng(0), size, *parameters)]
        return Contender(name, sample, inputs, check, scale=self._replicates / size)

    def ours(self):
        return self.contender("ours", lambda rng, n: self._model.rvs(n, rng=rng))

    @optional
    def numba(self, name, function, *parameters):
        return [self.contender(f"numba {name}", urn_rivals.compiled(function), *parameters)]

    def reference(self, simulate, *parameters, size):
        def sample(_, count):
            rng = random.Random(0)
            return [simulate(rng, *parameters) for _ in range(count)]

        return self.contender("reference", sample, size=size)


def collector_problem(weights, replicates=REPLICATES):
    model = Collector(COLLECTORS[weights])
    return Problem(
        f"collector, {TYPES} types, {weights}", model, model.mean(), model.var(), replicates
    )


def urn_problem(kind, replicates=REPLICATES):
    replacement = URNS[kind]
    # The exact law of the number of draws of the first colour.
    law = np.ones(1)
    for step in range(STEPS + 1):
        draws = np.arange(step + 1)
        counts = START + np.column_stack([draws, step - draws]) @ replacement
        if step < STEPS:
            moved = law * counts[:, 0] / counts.sum(axis=1)
            law = np.r_[law - moved, 0] + np.r_[0, moved]
    mean = law @ counts[:, 0]
    variance = law @ (counts[:, 0] - mean) ** 2
    work = f"replacement urn, {kind}, {STEPS} steps"
    return Problem(work, Polya(START, replacement, STEPS), mean, variance, replicates)


@pytest.mark.parametrize("weights", COLLECTORS)
def test_collector(gate, weights):
    problem = collector_problem(weights)
    probabilities = np.full(TYPES, 1 / TYPES) if weights == "uniform" else ZIPF
    rivals = [
        problem.contender("NumPy clocks", urn_rivals.numpy_clocks, probabilities),
        *problem.numba("clocks", urn_rivals.looped_clocks, probabilities),
    ]
    if weights == "uniform":
        rivals += [
            problem.contender("NumPy geometrics", urn_rivals.numpy_geometrics, TYPES),
            problem.contender("NumPy inversion", urn_rivals.numpy_inversion, TYPES),
            *problem.numba("geometrics", urn_rivals.looped_geometrics, TYPES),
        ]
    slow = problem.reference(reference.simulate_collector, COLLECTORS[weights], size=8)
    gate(
        problem.work,
        problem.ours(),
        Target(rivals, lead(gate, 3, avx2=1.5)),
        Target([slow], on_any_simd(100)),
        reference=slow,
    )


@pytest.mark.parametrize("kind", URNS)
def test_replacement_urn(gate, kind):
    problem, model = urn_problem(kind), (START, URNS[kind], STEPS)
    rivals = [
        problem.contender("NumPy", urn_rivals.numpy_urn, *model),
        *problem.numba("steps", urn_rivals.looped_urn, *model),
    ]
    plain = (START.tolist(), URNS[kind].tolist(), STEPS)
    gate(
        problem.work,
        problem.ours(),
        Target(rivals, lead(gate, 7, avx2=4)),
        reference=problem.reference(reference.simulate_polya, *plain, size=30),
    )


def test_long_collector_run(gate):
    """At this size NumPy's table has paid for itself, so the rival is given it for nothing."""
    problem = collector_problem("uniform", 2**21)
    table = functools.cache(urn_rivals.cdf_table)
    rival = problem.contender(
        "NumPy inversion, table given", urn_rivals.numpy_inversion, TYPES, table
    )
    gate(problem.work, problem.ours(), Target([rival], lead(gate, 3, avx2=1.5)))


def test_moments_of_many_weights(gate):
    chances = 1 / np.arange(1, 10**5 + 1) / np.sum(1 / np.arange(1, 10**5 + 1))

    def quadrature():
        def waiting(time):
            return -np.expm1(np.log1p(-np.exp(-chances * time)).sum())

        return integrate.quad(waiting, 0, 60 / chances[-1])[0]

    expected = quadrature()

    def check(mean):
        assert mean == pytest.approx(expected, rel=1e-8)

    ours = Contender("ours", lambda: Collector(chances).mean(), [()], check)
    rival = Contender("SciPy's quad", quadrature, [()], check)
    gate("collector's mean, 1e5 Zipf weights", ours, Target([rival], on_any_simd(1)))


URNS_THAT_SCIPY_HAS = {
    "beta-binomial": (
        lambda: Polya([2, 3], np.eye(2), 3000).marginal(),
        lambda: stats.betabinom(3000, 2, 3, loc=2),
    ),
    "hypergeometric": (
        lambda: Polya([5000, 7000], -np.eye(2), 2000).marginal(),
        lambda: stats.hypergeom(12_000, 5000, 10_000),
    ),
}


@pytest.mark.parametrize("name", URNS_THAT_SCIPY_HAS)
def test_quantiles_beside_scipy(gate, name):
    model, peer = URNS_THAT_SCIPY_HAS[name]
    levels = [0.05, 0.5, 0.95]
    expected = peer().ppf(levels).tolist()

    def check(quantiles):
        assert quantiles.tolist() == expected

    ours = Contender("ours", lambda: model().ppf(levels), [()], check)
    rival = Contender("SciPy", lambda: peer().ppf(levels), [()], check)
    gate(f"a new {name} urn and 3 quantiles", ours, Target([rival], on_any_simd(1)))


@pytest.mark.parametrize("name", URNS_THAT_SCIPY_HAS)
def test_draws_beside_scipy(gate, name):
    model, peer = URNS_THAT_SCIPY_HAS[name]
    problem = Problem(f"{name} urn", model(), *peer().stats())
    rival = problem.contender("SciPy", lambda rng, n: peer().rvs(n, random_state=rng))
    gate(problem.work, problem.ours(), Target([rival], on_any_simd(1)))


def chance_of_all_faces(faces, throws):
    missed = np.arange(faces + 1)
    return (-1.0) ** missed * special.comb(faces, missed) @ (1 - missed / faces) ** throws


EYE = np.eye(3, dtype=int)
NEW_MODELS = {
    "Collector(1000).var()": (
        lambda: Collector(1000).var(),
        lambda: (waits := 1000 / np.arange(1, 1001)) @ (waits - 1),
    ),
    "Collector(6).cdf(20)": (lambda: Collector(6).cdf(20), lambda: chance_of_all_faces(6, 20)),
    "Birthday(365).median()": (
        lambda: Birthday(365).median(),
        lambda: np.searchsorted(1 - np.cumprod(1 - np.arange(366) / 365), 0.5) + 1,
    ),
    "a beta-binomial urn of 1e5 steps, one pmf": (
        lambda: Polya([2, 3], EYE[:2, :2], 10**5).marginal().pmf(9002),
        lambda: stats.betabinom.pmf(9000, 10**5, 2, 3),
    ),
    "a hypergeometric urn, one cdf": (
        lambda: Polya([50, 70], -EYE[:2, :2], 20).cdf(40),
        lambda: stats.hypergeom.cdf(40, 120, 50, 100),
    ),
    "a Dirichlet-multinomial urn, one pmf": (
        lambda: Polya([1, 2, 3], EYE, 10).pmf([3, 5, 8]),
        lambda: stats.dirichlet_multinomial.pmf([2, 3, 5], [1, 2, 3], 10),
    ),
}


@pytest.mark.parametrize("work", NEW_MODELS)
def test_one_value_of_a_new_model(gate, work):
    model, formula = NEW_MODELS[work]
    expected = formula()

    def check(value):
        assert value == pytest.approx(expected, rel=1e-9)

    ours, rival = Contender("ours", model, [()], check), Contender("formula", formula, [()], None)
    gate(f"from scratch: {work}", ours, Target([rival], on_any_simd(1)), budget=0.2)


def test_mean_of_a_new_occupancy(gate):
    def formula():
        return -365 * np.expm1(100 * np.log1p(-1 / 365))

    def check(mean):
        assert mean == pytest.approx(formula(), rel=1e-14)

    ours = Contender("ours", lambda: Occupancy(365, 100).mean(), [()], check)
    rival = Contender("NumPy", formula, [()], None)
    gate("a new Occupancy(365, 100) and its mean", ours, Target([rival], None), budget=0.2)


BETA_BINOMIAL, HYPERGEOMETRIC = Polya([3, 5], EYE[:2, :2], 20), Polya([30, 50], -EYE[:2, :2], 20)
TEN_WEIGHTS = 1 / np.arange(1, 11)
FEW_DRAWS = {
    "one draw from a beta-binomial urn": (
        lambda rng: BETA_BINOMIAL.rvs(rng=rng),
        lambda rng: rng.binomial(20, rng.beta(3, 5)),
        BETA_BINOMIAL,
    ),
    "ten draws from a hypergeometric urn": (
        lambda rng: HYPERGEOMETRIC.rvs(10, rng=rng),
        lambda rng: rng.hypergeometric(30, 50, 20, 10),
        HYPERGEOMETRIC,
    ),
    "ten draws from a new Collector of ten weights": (
        lambda rng: Collector(TEN_WEIGHTS).rvs(10, rng=rng),
        lambda rng: urn_rivals.numpy_clocks(rng, 10, TEN_WEIGHTS / TEN_WEIGHTS.sum()),
        Collector(TEN_WEIGHTS),
    ),
}


@pytest.mark.parametrize("work", FEW_DRAWS)
def test_a_few_draws(gate, work):
    draw, bare, model = FEW_DRAWS[work]
    inputs = [(np.random.default_rng(0),)]

    def check(_):
        rng = np.random.default_rng(1)
        draws = np.reshape([draw(rng) for _ in range(1000)], (-1, *np.shape(model.mean())))
        assert np.all(
            abs(draws.mean(axis=0) - model.mean()) < 4.5 * model.std() / len(draws) ** 0.5
        )

    ours, rival = Contender("ours", draw, inputs, check), Contender("NumPy", bare, inputs, None)
    gate(work, ours, Target([rival], on_any_simd(1)), budget=0.2)


def test_collector_threads(gate):
    race_one_thread(gate, collector_problem("Zipf", 2**16), Problem)


def test_replacement_urn_threads(gate):
    race_one_thread(gate, urn_problem("balanced", 2**18), Problem)
