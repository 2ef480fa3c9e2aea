"""The optimisers of factorizations against jax-privacy and the reference."""

import functools
import tracemalloc

import numpy as np
import pytest
from scipy import signal, stats

from fewbits.factorization import (
    Factorization,
    blt,
    optimal_prefix,
    optimize,
    prefix,
    ranges,
    sliding_window,
    toeplitz_root,
)
from harness import Contender, Target, on_any_simd, optional
from peers import factorization as peer
from peers.privacy_noise import opendp_gaussian
from reference import factorization as reference

CELLS = 512
TOLERANCE = 1e-6
# jax-privacy 2.0.0's max errors.
PEER_BLT_ERRORS = {10**4: 16.024944656591753, 10**6: 30.10147297081164}


def random_ranges(rng):
    return ranges(
        CELLS, [np.sort(rng.choice(CELLS + 1, 2, replace=False)) for _ in range(4 * CELLS)]
    )


WORKLOADS = {
    "prefix sums": lambda _: prefix(CELLS),
    "windows of 30": lambda _: sliding_window(CELLS, 30),
    "random ranges": random_ranges,
    "normal entries": lambda rng: rng.standard_normal((2 * CELLS, CELLS)),
}


def workload_of(name):
    return WORKLOADS[name](np.random.default_rng(0))


def certified(workload, objective="mean"):
    """A check by dense algebra that owes nothing to the optimiser."""

    def check(best):
        (decoder, strategy), proof = best.to_dense(), best.certificate
        assert np.allclose(decoder @ strategy, workload, rtol=0, atol=1e-9)
        variances = np.sum(strategy**2, axis=0).max() * np.sum(decoder**2, axis=1)
        weighted = workload * np.sqrt(np.outer(proof.row_weights, proof.column_weights))
        bound = np.linalg.norm(weighted, "nuc") ** 2
        assert getattr(variances, objective)() <= bound * (1 + TOLERANCE)

    return check


@optional
@functools.cache
def dense_peer(name):
    workload = workload_of(name)
    target = optimize(workload, tol=1e-9).mean_error * (1 + TOLERANCE)
    seconds, reached = peer.dense_seconds(workload, target)
    label = f"jax-privacy, n = {CELLS}" + ("" if reached else ", stopped short of 1e-6")
    return [Contender(label, lambda: None, [()], None, allowance=seconds)]


@pytest.mark.parametrize("name", WORKLOADS)
def test_optimize(gate, name):
    workload = workload_of(name)
    gate(
        f"optimize to 1e-6, n = {CELLS}, {name}",
        Contender("ours", optimize, [(workload,)], certified(workload)),
        Target(dense_peer(name) if gate.timed else [], on_any_simd(30)),
    )


def test_optimize_against_the_reference(gate):
    def check(bounds):
        assert bounds == pytest.approx((2.2332722, 2.2332722), rel=2 * TOLERANCE)

    gate(
        "optimize to 1e-6, n = 8, prefix sums",
        Contender("ours", optimize, [(prefix(8),)], certified(prefix(8))),
        Target([], None),
        reference=Contender(
            "reference", reference.least_mean_error, [(reference.prefix(8), TOLERANCE)], check
        ),
    )


@pytest.mark.parametrize("objective", ["mean", "max"])
def test_optimal_prefix(gate, objective):
    gate(
        f"optimal_prefix to 1e-6, T = 1024, {objective}",
        Contender("ours", optimal_prefix, [(1024, objective)], certified(prefix(1024), objective)),
        Target(dense_peer("prefix sums") if gate.timed else [], on_any_simd(500)),
    )


def test_optimal_prefix_grows_nearly_linearly(gate):
    """Ten times the steps may take twenty times as long."""

    def contender(name, steps, optimum, scale):
        def check(best):
            assert best.certificate.converged
            assert best.max_error == pytest.approx(optimum, rel=1e-6)

        return Contender(name, optimal_prefix, [(steps,)], check, scale=scale)

    tracemalloc.start()
    try:
        gate(
            "optimal_prefix to 1e-6, T = 1e6, max",
            contender("ours", 10**6, 26.285724, 1),
            Target([contender("ours at T = 1e5", 10**5, 19.353892, 10)], on_any_simd(0.5)),
        )
        assert tracemalloc.get_traced_memory()[1] < 1e9
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("steps", PEER_BLT_ERRORS)
def test_blt(gate, steps):
    ours = blt(steps)

    def check_ours(fitted):
        form = fitted._streaming()
        _, error = reference.blt_errors(form.poles.tolist(), form.weights.tolist(), steps)
        assert fitted.max_error == pytest.approx(error, rel=1e-9)
        assert error <= PEER_BLT_ERRORS[steps]

    def check_peer(fitted):
        assert reference.blt_errors(*fitted, steps)[1] >= ours.max_error

    @optional
    def rivals():
        return [Contender("jax-privacy", peer.blt_fitter(steps), [()], check_peer)]

    gate(
        f"blt, T = {steps:,}, choosing the buffers",
        Contender("ours", blt, [(steps,)], check_ours),
        Target(rivals() if gate.timed else [], on_any_simd(100)),
    )


@pytest.mark.parametrize("build", [toeplitz_root, blt])
def test_toeplitz_release(gate, build):
    steps, rng = 10**6, np.random.default_rng(0)
    strategy, counts = build(steps), rng.poisson(3, steps)
    column = strategy.sensitivity * strategy._mechanism._decoder_column()
    deviation = np.linalg.norm(np.diff(column, prepend=0))

    def insecure(counts):
        return counts.cumsum() + signal.fftconvolve(rng.standard_normal(steps), column)[:steps]

    def check(answers):
        assert np.diff(answers - counts.cumsum()).std() == pytest.approx(deviation, rel=0.01)

    gate(
        f"{build.__name__}.release, T = 1e6",
        Contender("ours", functools.partial(strategy.release, rho=0.5), [(counts,)], check),
        Target([Contender("SciPy's FFT, insecure", insecure, [(counts,)], check)], on_any_simd(1)),
    )


@pytest.mark.parametrize("cells", [16, CELLS])
def test_dense_release(gate, cells):
    rng = np.random.default_rng(0)
    (decoder, strategy), counts = rng.normal(size=(2, cells, cells)), rng.poisson(3, cells)
    dense = Factorization(decoder, strategy)
    deviation, exact = dense.sensitivity, strategy @ counts

    def insecure(counts):
        return decoder @ (strategy @ counts + deviation * rng.standard_normal(cells))

    def check(answers):
        noise = np.linalg.solve(decoder, answers) - exact
        assert 1e-9 < stats.chi2(cells).cdf(noise @ noise / deviation**2) < 1 - 1e-9

    @optional
    def opendp():
        add_noise = opendp_gaussian(deviation, "f64")
        return [
            Contender(
                "OpenDP between NumPy's products",
                lambda x: decoder @ add_noise(strategy @ x),
                [(counts,)],
                check,
            )
        ]

    gate(
        f"dense release, n = {cells}",
        Contender("ours", functools.partial(dense.release, rho=0.5), [(counts,)], check),
        Target(opendp() if gate.timed else [], on_any_simd(1)),
        Target([Contender("NumPy, insecure", insecure, [(counts,)], check)], None),
        budget=0.2,
    )
