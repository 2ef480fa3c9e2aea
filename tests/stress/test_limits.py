"""A job past a documented size limit is refused at once: with little memory and little time."""

import numpy as np
import pytest
import scipy.sparse

import fewbits
from stress import catalogue as c
from stress.calls import On, by_name, later
from stress.inputs import elements, noise, ones, uniform, zipf
from stress.processes import forks, in_child
from stress.verdicts import is_clear

pytestmark = forks

SPARE_BYTES = 256 << 20
SECONDS = 5
PAST_64_GIB = 2**36 + 1

BYTES, WORDS = fewbits.GF(2**8), fewbits.GF(2**64)
gf2, matrices, erasure = On(fewbits.gf2), On(fewbits.gf2.BitMatrix), On(fewbits.erasure)
COLUMN, ROW = On(BYTES).Ones((2**18 + 1, 1)), On(BYTES).Ones((1, 2**18))
TALL, WIDE = matrices.zeros((2**20, 1)), matrices.zeros((1, 2**20))
POLYA = [[0, 1], [1, 0]]

ALGEBRA = [
    *(getattr(On(BYTES), name)(PAST_64_GIB) for name in ("Zeros", "Ones", "Random")),
    On(BYTES).Identity(2**18 + 1),
    On(BYTES).Vandermonde(2, 2**18 + 1, 2**18),
    On(WORDS).Range(0, 2**33 + 1),
    later(BYTES, ones(PAST_64_GIB)),
    *(
        later(getattr, WORDS, name)
        for name in ("elements", "units", "squares", "primitive_elements")
    ),
    On(WORDS).primitive_roots_of_unity(2**64 - 1),
    *(
        later(function, COLUMN, ROW)
        for function in (np.add, np.multiply, np.matmul, np.outer, np.kron)
    ),
    On(On(BYTES).Ones((1, 2**19))).null_space(),
    On(On(BYTES).Ones((2**19, 1))).plu_decompose(),
    later(np.log, elements(fewbits.GF(2**61), 1)),
    matrices.zeros((2**20, 2**19 + 1)),
    matrices.random((2**20, 2**19 + 1)),
    matrices.identity(2**20),
    gf2.BitMatrix(ones(2**20, 2**20)),
    gf2.BitMatrix(later(scipy.sparse.coo_array, (2**20, 2**20))),
    gf2.kron(TALL, WIDE),
    On(TALL).__matmul__(WIDE),
    On(WIDE).null_space(),
    erasure.ReedSolomon(65_536, 1),
    On(erasure.ReedSolomon(1, 60_000)).encode(ones(1, 2**21)),
    On(erasure.ReedSolomon(1, 60_000)).reconstruct({0: ones(2**21)}, range(60_000)),
]
URNS_AND_TENSORS = [
    On(c.urns.Birthday(9)).rvs(2**33 + 1),
    On(c.urns.Birthday(2**63)).rvs(),
    c.urns.Birthday(2**512 + 1),
    On(c.urns.Collector(10**12 + 1)).cdf(3e13),
    On(c.urns.Collector(10**10, distinct=6 * 10**9)).cdf(9.2e9),
    On(c.urns.Collector(zipf(2 * 10**6 + 1))).mean(),
    On(c.urns.Collector(zipf(10**4 + 1))).cdf(1e6),
    On(c.urns.Collector(zipf(10**5 + 1), distinct=9)).mean(),
    On(c.urns.Collector(zipf(101), distinct=9)).cdf(20),
    On(c.urns.Collector(zipf(3), 10**5 + 1)).mean(),
    On(c.urns.Collector(10**8, group=2)).mean(),
    On(c.urns.Collector(5000, distinct=4097, group=2)).cdf(4000),
    On(c.urns.Collector(10**10, 2, distinct=10**9)).rvs(),
    On(c.urns.Occupancy(10**13, 10**13)).pmf(6e12),
    On(c.urns.Occupancy(10**10, 10**10)).cdf(6.3e9),
    On(c.urns.Polya([1, 1], POLYA, 20_001)).cdf(9),
    On(c.urns.Polya([1, 1], POLYA, 200_001)).var(),
    On(c.urns.Polya([1, 1, 1], np.tri(3, dtype=int), 270)).pmf([1, 1, 1]),
    c.tensor.complete((1,) * 1001, np.zeros((1, 1001), int), [1.0]),
    c.tensor.complete((2**28, 1), [[0, 0]], [1.0]),
    c.tensor.complete((2, 2), ones(2**32, 2), ones(2**32)),
    On(c.tensor.complete((10**4,) * 3, [[0, 0, 0]], [1.0])).to_dense(),
    c.tensor.hitting_time((10**7, 10**7)),
    c.tensor.hitting_time((2, 2), 2**33 + 1),
    c.tensor.hard_instance((2**28, 1)),
]
PRIVACY = [
    c.privacy.discrete_gaussian(2**33 + 1),
    c.privacy.gaussian_release(ones(2**33 + 1), 1.0, rho=1.0),
    c.factorization.prefix(2**14 + 1),
    c.factorization.ranges(1000),
    c.factorization.ranges(2**20, from_prefix=True),
    c.factorization.sliding_window(2**14 + 1, 2),
    c.factorization.marginals((2,) * 25, 2),
    c.factorization.gaussian(ones(2**14 + 1, 2**14)),
    c.factorization.Factorization(ones(2**14 + 1, 2**14), ones(2**14, 1)),
    c.factorization.optimize(ones(8193, 8193)),
    c.factorization.binary_tree(2**24 + 1),
    c.factorization.toeplitz_root(2**24 + 1),
    c.factorization.normalized_root(2**20 + 1),
    c.factorization.optimal_prefix(2**22 + 1),
    c.factorization.blt(2**40 + 1),
    On(c.factorization.blt(2**24 + 1, buffers=1)).std(rho=1.0),
    On(c.factorization.toeplitz_root(2**14 + 1)).to_dense(),
    c.factorization.Counter(2**40 + 1, rho=1.0),
    c.factorization.Counter(2**30, rho=1.0, steps_per_person=2**20 + 1),
    c.factorization.Counter(9, rho=1.0, shape=2**33),
    c.pir.Plan(2**31 + 1, 1),
    c.pir.Plan(zipf(10**6), 999_000, "conditional"),
    c.pir.Server(ones(2**31 + 1, 1)),
    c.pir.audit(11, 1),
]
BANDITS_AND_TESTS = [
    c.probes.ProbeBandit(2**11 + 1, 2**11),
    c.probes.ProbeBandit(2**40, 1),
    c.probes.simulate([1.0], [1.0], 10**15 + 1),
    c.probes.simulate([1.0], [1.0], 99, runs=2**33),
    c.probes.trace([1.0], [1.0], 10**8 + 1),
    c.kernels.DPBE(ones(2**20 + 1), 9),
    c.kernels.DPBE(c.POINTS, 2**50 + 1),
    c.kernels.simulate(noise(8193), noise(8193), 9, algorithm="gp-ucb"),
    c.kernels.simulate(c.POINTS, c.VALUES, 9, runs=2**33),
    On(c.kernels.Linear()).__call__(ones(2**17, 1), ones(2**17, 1)),
    On(c.kernels.SquaredExponential(1.0)).__call__(ones(2**17, 1), ones(2**17, 1)),
    c.gof.Protocol(2**26 + 1, epsilon=1),
    c.gof.Protocol(4, epsilon=1, shared_bits=257),
    c.gof.identity_test([1, 1], uniform(2), replicates=10**8 + 1),
    On(c.PROTOCOL).power(c.P, c.Q, 9, trials=10**7 + 1),
    On(c.gof.Protocol(2**20, epsilon=None)).channel(seed=0),
    On(c.gof.DomainCompression(2**13 + 1, 12)).certify(),
    On(c.gof.DomainCompression(2**12, 17)).certify(),
    On(c.gof.DomainCompression(2**12, 14)).hard_alternative(uniform(2**12), 0.1),
    On(c.gof.DomainCompression(4, 64, 2)).distortion(c.P, c.Q, seeds=2**34),
    c.gof.Expander(21, 2),
    c.gof.Expander(20, 65),
]
COMPLETION = [
    c.onebit.fit(([0], [0], [1]), (2**27 + 1, 1)),
    c.onebit.fit((ones(2**31), ones(2**31), ones(2**31))),
    c.onebit.fit(ones(2**16, 2**15)),
    c.onebit.fit(c.VOTES, rank=257),
    On(c.onebit.fit(([0, 1], [0, 1], [1, 0]), (2**17, 2**17))).predict_proba(),
    c.onebit.fit_convex(([0], [0], [1]), (2**13 + 1, 2**12), radius=1.0),
    c.onebit.lower_bound((10**6 + 1, 10**6 + 1), 1, 1.0, 9),
    c.onebit.packing((4, 37), 4, 1.0, 1.0),
    c.onebit.packing((10**6, 36), 4, 1.0, 1.0),
    On(c.onebit.Hypercube((10**6, 10**6), 1, 0.0, 1.0)).draw(),
    c.minimax.gilbert_varshamov(100_001, 9),
    c.minimax.log_gilbert_varshamov(2**53 + 1, 9),
]


def assert_refused(call):
    trial = call.prepare()
    with pytest.raises(ValueError, match=r"limit is|at most|is above|from 1 to") as caught:
        trial.run()
    assert is_clear(caught.value)


@by_name(ALGEBRA + URNS_AND_TENSORS + PRIVACY + BANDITS_AND_TESTS + COMPLETION)
def test_a_job_past_a_limit_is_refused_at_once(call):
    in_child(lambda: assert_refused(call), seconds=SECONDS, spare_bytes=SPARE_BYTES)


def test_a_job_that_allocates_first_is_noticed():
    with pytest.raises(AssertionError, match="MemoryError"):
        in_child(
            lambda: assert_refused(later(np.ones, 2**26)), seconds=SECONDS, spare_bytes=SPARE_BYTES
        )
