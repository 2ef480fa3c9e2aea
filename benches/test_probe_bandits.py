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

    @property
    def gaps(self):
        return np.add.outer(self.means.max() - self.means, self.variances - self.variances.min())

    def check_regret(self, regret, rounds):
        assert 0.3 < regret / (lower_bound(self.means, self.variances) * math.log(rounds)) < 2

    def check_pulls(self, pulls, rounds):
        self.check_regret(np.sum(pulls * self.gaps), rounds)

    def ours(self, policy, rounds=ROUNDS, rngs=range(32)):
        def run(rng):
            return simulate(self.means, self.variances, rounds, policy=policy, rng=rng)

        def check(result):
            assert result.pulls.sum() == rounds
            self.check_pulls(result.pulls[0], rounds)

        return Contender("ours", run, [(rng,) for rng in rngs], check)

    @optional
    def numba(self, policy, rounds=ROUNDS):
        arguments = (np.random.default_rng(0), self.means, self.variances)
        loop = peers.numba_loop()
        loop(*arguments, 1, True)

        def check(pulls):
            assert pulls.sum() == rounds
            self.check_pulls(pulls, rounds)

        name = f"numba {policy}, 1e6 rounds" if rounds == ROUNDS else f"numba {policy}"
        return [Contender(name, loop, [(*arguments, rounds, policy == "ucb+")], check)]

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


class Tied(Problem):
    def __init__(self, shape):
        super().__init__(shape)
        self.name += ", all tied"
        self.means, self.variances = np.zeros(shape[0]), np.ones(shape[1])

    def check_pulls(self, pulls, rounds):
        for shares in (pulls.sum(axis=0) / rounds, pulls.sum(axis=1) / rounds):
            assert 0.1 < shares.min() * len(shares) < shares.max() * len(shares) < 10


class Noisy(Problem):
    def __init__(self, shape):
        super().__init__(shape)
        self.name += ", variances from 500"
        self.variances *= 1000

    def check_pulls(self, pulls, rounds):
        assert pulls[:, 0].sum() > 0.9 * rounds
        assert pulls[:10].sum() > 2 * pulls[-10:].sum()


class Early(Problem):
    """The run ends long before the bound applies."""

    def check_pulls(self, pulls, rounds):
        assert pulls.sum(axis=0).min() >= 3
        assert np.count_nonzero(pulls.sum(axis=1)) == len(self.means)


class Starting(Problem):
    """The run may end before its start-up does."""

    def check_pulls(self, pulls, rounds):
        assert np.count_nonzero(pulls.sum(axis=0)) > 0.75 * len(self.variances)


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


@pytest.mark.parametrize("kind", [Tied, Noisy])
def test_pairs_that_keep_changing_places(gate, kind):
    problem = kind((50, 20))
    gate(
        f"ucb, {problem.name}, 1e6 rounds",
        problem.ours("ucb"),
        Target(problem.numba("ucb"), on_any_simd(15)),
    )


@pytest.mark.parametrize("actions", [5, 50, 500])
def test_the_start_up_of_many_probes(gate, actions):
    problem, rounds = (Starting if actions == 500 else Early)((actions, 2000)), 6500
    gate(
        f"ucb+, {problem.name}, {rounds} rounds",
        problem.ours("ucb+", rounds, range(4)),
        Target(problem.numba("ucb+", rounds), on_any_simd(1)),
    )


@pytest.mark.parametrize("rounds", [10, 100, 1000])
def test_a_short_simulation(gate, rounds):
    problem = (Starting if rounds == 10 else Early)((5, 3))
    gate(
        f"ucb+, {problem.name}, {rounds} rounds",
        problem.ours("ucb+", rounds, [np.random.default_rng(0)]),
        Target(problem.numba("ucb+", rounds), None),
        budget=0.2,
    )


@optional
def tiny_rival(call):
    bandit = peers.mabwiser(15)
    arms, policy = bandit.arms, bandit.learning_policy
    run = {
        "construction": lambda: type(bandit)(arms, policy),
        "ask": bandit.predict,
        "tell": lambda: bandit.partial_fit([1], [0.5]),
        "recommend": bandit.predict,
    }[call]
    return [Contender("MABWiser UCB1", run, [()], None)]


@pytest.mark.parametrize("call", ["construction", "ask", "tell", "recommend"])
def test_a_tiny_call(gate, call):
    bandit = ProbeBandit(5, 3)
    for action, probe in np.ndindex(5, 3):
        bandit.tell(action, probe, np.tile([-1, 1], 20) * 4**probe + 10 * action)
    run, expected = {
        "construction": (lambda: ProbeBandit(5, 3).rounds, 0),
        "ask": (bandit.ask, (4, 0)),
        "tell": (lambda: bandit.tell(0, 1, 0.5), 1),
        "recommend": (bandit.recommend, (4, 0)),
    }[call]

    def check(found):
        assert found == expected

    gate(
        f"ProbeBandit {call}, 5 actions, 3 probes",
        Contender("ours", run, [()], check),
        Target(tiny_rival(call), on_any_simd(1)),
        budget=0.2,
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
