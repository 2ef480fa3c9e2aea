"""The probe bandits' simulator and ask/tell object against numba, MABWiser and the reference."""

import math
import random

import numpy as np
import pandas as pd
import pytest

from fewbits.probe_bandits import ProbeBandit, lower_bound, simulate
from harness import Contender, Target, on_any_simd, optional
from peers import probe_bandits as peers
from reference import probe_bandits as reference

ROUNDS = 10**6
REFERENCE_ROUNDS = 10**4
PEER_ROUNDS = 50
SHAPES = [(5, 3), (10, 10), (50, 20)]
shapes = pytest.mark.parametrize("shape", SHAPES, ids="{0[0]}x{0[1]}".format)


class Problem:
    def __init__(self, shape):
        self.name = f"{shape[0]} actions, {shape[1]} probes"
        self.means, self.variances = np.linspace(1, 0, shape[0]), np.linspace(0.5, 2.5, shape[1])
        self.gaps = np.add.outer(1 - self.means, self.variances - 0.5)

    def check_regret(self, regret, rounds):
        assert 0.3 < regret / (lower_bound(self.means, self.variances) * math.log(rounds)) < 2

    def ours(self, policy, rounds=ROUNDS):
        def run(seed):
            return simulate(self.means, self.variances, rounds, policy=policy, rng=seed)

        def check(result):
            assert result.pulls.sum() == rounds
            self.check_regret(np.sum(result.pulls[0] * self.gaps), rounds)

        return Contender("ours", run, [(seed,) for seed in range(32)], check)

    @optional
    def numba(self, policy):
        arguments = (np.random.default_rng(0), self.means, self.variances)
        loop = peers.numba_loop()
        loop(*arguments, 1, True)

        def check(pulls):
            assert pulls.sum() == ROUNDS
            self.check_regret(np.sum(pulls * self.gaps), ROUNDS)

        inputs = [(*arguments, ROUNDS, policy == "ucb+")]
        return [Contender(f"numba {policy}, 1e6 rounds", loop, inputs, check)]

    def reference(self, policy):
        def run():
            instance = self.means.tolist(), self.variances.tolist()
            return reference.simulate(random.Random(0), *instance, REFERENCE_ROUNDS, policy)

        def check(regret):
            self.check_regret(regret, REFERENCE_ROUNDS)

        return Contender("reference", run, [()], check, scale=ROUNDS / REFERENCE_ROUNDS)

    @optional
    def mabwiser(self, rounds):
        bandit, noise = peers.mabwiser(self.gaps.size), random.Random(0)
        values = (-self.gaps).ravel().tolist()

        def run(rewards):
            for reward in rewards:
                arm = bandit.predict()
                bandit.partial_fit([arm], [values[arm] + reward])
            return bandit.predict_expectations()

        def check(expectations):
            assert len(set(expectations.values())) > 1

        inputs = [([noise.gauss() for _ in range(PEER_ROUNDS)],)]
        return [Contender("MABWiser UCB1", run, inputs, check, scale=rounds / PEER_ROUNDS)]


@shapes
@pytest.mark.parametrize("policy", ["ucb", "ucb+"])
def test_simulation(gate, shape, policy):
    problem = Problem(shape)
    slow = problem.reference(policy)
    gate(
        f"{policy}, {problem.name}, 1e6 rounds",
        problem.ours(policy),
        Target(problem.numba(policy), on_any_simd(15)),
        Target(problem.mabwiser(ROUNDS) if gate.timed else [], on_any_simd(1000)),
        Target([slow], on_any_simd(500)),
        reference=slow,
    )


@shapes
def test_a_billion_batched_rounds(gate, shape):
    problem = Problem(shape)
    gate(
        f"batched, {problem.name}, 1e9 rounds",
        problem.ours("batched", 10**9),
        Target(problem.numba("ucb+"), on_any_simd(1)),
    )


@shapes
def test_ask_and_tell(gate, shape):
    problem, rounds = Problem(shape), 5000
    means, deviations = problem.means.tolist(), np.sqrt(problem.variances).tolist()

    def run(noise):
        bandit = ProbeBandit(*shape)
        for each in noise:
            action, probe = bandit.ask()
            bandit.tell(action, probe, means[action] + deviations[probe] * each)
        return bandit

    def check(bandit):
        assert bandit.rounds == rounds
        assert problem.gaps[bandit.recommend()] < 0.25

    noise = np.random.default_rng(0).normal(size=rounds).tolist()
    gate(
        f"ask and tell, {problem.name}, {rounds} times",
        Contender("ours", run, [(noise,)], check),
        Target(problem.mabwiser(rounds), on_any_simd(30)),
    )


def test_a_log_of_named_actions(gate):
    rows, names, rng = 100_000, [f"dose {i}" for i in range(50)], np.random.default_rng(0)
    log = pd.DataFrame(
        {
            "action": rng.choice(names, rows),
            "probe": rng.integers(20, size=rows),
            "reward": rng.normal(size=rows),
        }
    )

    def tell():
        bandit = ProbeBandit(names, 20)
        bandit.tell(log.action, log.probe, log.reward)
        return bandit

    def group():
        return log.groupby(["action", "probe"]).reward.agg(["count", "mean", "var"])

    def check(bandit):
        pulls = {row.action: row.pulls for row in bandit.summary().actions}
        assert pulls == log.action.value_counts().to_dict()

    gate(
        "tell, 1e5 rows with a Series of names",
        Contender("ours", tell, [()], check),
        Target([Contender("pandas `groupby`", group, [()], None)], on_any_simd(1)),
    )
