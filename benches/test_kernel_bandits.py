"""Simulated runs of DPBE against GP-UCB and DPBE in NumPy, and its memory at 100,000 actions."""

import math
import random
from pathlib import Path

import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist

from fewbits.kernel_bandits import Matern, simulate
from harness import Contender, Target, judge_peak, on_any_simd, peak_bytes
from kernel_bandits.instances import HORIZON, NOISE, gram, instance
from peers import kernel_bandits as rivals
from reference import kernel_bandits as reference

# For one run; uniform play has more than 10,000.
MOST_REGRET = {100: 600, 1000: 2700}

LARGE_RUN = """
import sys
sys.path.insert(0, sys.argv[1])
from fewbits.kernel_bandits import simulate
from kernel_bandits.instances import HORIZON, NOISE, instance
actions, values, norm = instance("synthetic", int(sys.argv[3]))
settings = {**NOISE, "norm_bound": norm} if sys.argv[2] == "pair" else {}
result = simulate(actions, values, HORIZON, rng=0, **settings)
assert result.kept_best[0]
assert result.survivors[0] < 0.8 * len(actions)
"""


@pytest.mark.parametrize(
    ("name", "count"), [("synthetic", 100), ("camel", 100), ("synthetic", 1000)]
)
@pytest.mark.parametrize("rule", ["default", "pair"])
def test_run(gate, rule, name, count):
    actions, values, norm = instance(name, count)
    bound = norm if rule == "pair" else None
    settings = {**NOISE, "norm_bound": norm} if bound else {}

    def contender(name, run, scale=1):
        def check(regret):
            assert 0 < regret < MOST_REGRET[count]

        # Every call starts from one seed, since a lucky run is a short one.
        return Contender(name, lambda: run(np.random.default_rng(0)), [()], check, scale=scale)

    # Each round of GP-UCB costs the same.
    share = 10 if count == 100 else 100
    gp_ucb = contender(
        "NumPy GP-UCB", lambda rng: rivals.gp_ucb(actions, values, HORIZON // share, rng), share
    )
    dpbe = contender("NumPy DPBE", lambda rng: rivals.dpbe(actions, values, HORIZON, rng, bound))
    slow = None
    if bound and (name, count) == ("synthetic", 100):
        plain = gram(actions, actions).tolist(), values.tolist(), HORIZON, 0.1, 0.01, norm
        slow = contender("reference", lambda _: reference.simulate(random.Random(0), *plain))
    gate(
        f"kernel bandit, {rule}, {name}, {count} actions",
        contender(
            "ours", lambda rng: simulate(actions, values, HORIZON, rng=rng, **settings).regret[0]
        ),
        Target([gp_ucb], on_any_simd(100)),
        Target([dpbe], on_any_simd(3)),
        reference=slow,
    )


@pytest.mark.parametrize("rule", ["default", "pair"])
def test_memory(gate, rule):
    count = 100_000 if gate.timed else 3000
    peak = peak_bytes(LARGE_RUN, Path(__file__).parents[1] / "tests", rule, count)
    judge_peak(gate, f"kernel bandit, {rule}, {count} actions", peak, "2 GB", 2e9)


def test_a_matern_kernel_without_a_closed_form(gate):
    nu, rng = 0.8, np.random.default_rng(0)
    inputs = [(rng.random((300, 3)), rng.random((300, 3)))]

    def bessel(left, right):
        r = math.sqrt(2 * nu) * cdist(left, right)
        return 2 * (r / 2) ** nu * special.kv(nu, r) / math.gamma(nu)

    def check(values):
        np.testing.assert_allclose(values, bessel(*inputs[0]), rtol=1e-12)

    gate(
        "Matern kernel, nu = 0.8, 300 by 300",
        Contender("ours", Matern(1, nu), inputs, check),
        Target([Contender("SciPy `kv`", bessel, inputs, None)], on_any_simd(1)),
    )
