"""Regret over its allowance on random instances. Run this file for the table in the docs."""

import math

import numpy as np

from fewbits.probe_bandits import lower_bound, simulate

HORIZON = 10**6


def shares_of_allowance(means, variances, runs, **settings):
    """The mean and the 99th percentile."""
    start_up = 3 * np.sum(variances - variances.min()) + np.sum(means.max() - means)
    allowance = lower_bound(means, variances) * math.log(HORIZON) + start_up
    shares = simulate(means, variances, HORIZON, runs, rng=0, **settings).regret / allowance
    return shares.mean(), np.quantile(shares, 0.99)


def random_instance(rng):
    actions, probes = rng.choice([2, 3, 5, 10, 20, 50]), rng.choice([2, 3, 5, 10, 20])
    kind = rng.choice(["uniform", "normal", "even", "near tie", "one best"])
    means = {
        "uniform": rng.random(actions),
        "normal": rng.normal(size=actions),
        "even": np.linspace(0, 1, actions),
        "near tie": rng.random(actions),
        "one best": np.r_[np.zeros(actions - 1), 1],
    }[kind]
    if kind == "near tie":
        means[means.argmin()] = means.max() - 10 ** rng.uniform(-3, -1.5)
    kind = rng.choice(["geometric", "log-uniform", "one good", "one bad", "even"])
    ratios = {
        "geometric": np.geomspace(1, 1e4, probes),
        "log-uniform": np.r_[1, 1e4, 10 ** rng.uniform(0, 4, probes - 2)],
        "one good": np.r_[1, 1e4 * rng.uniform(0.5, 1, probes - 1)],
        "one bad": np.r_[rng.uniform(1, 3, probes - 1), 1e4],
        "even": np.linspace(1, 1e4, probes),
    }[kind]
    variances = np.sort(ratios) * 10.0 ** rng.integers(-7, 2)
    action_order, probe_order = rng.choice([0, 1, 2]), rng.choice([1, 1, 0, 2])
    return orders(means, rng)[action_order], orders(variances, rng)[probe_order]


def orders(values, rng):
    return np.sort(values), np.sort(values)[::-1], rng.permutation(values)


def main():
    rng = np.random.default_rng(2027)
    instances = [random_instance(rng) for _ in range(300)]
    shares = np.array(
        [
            shares_of_allowance(
                means, variances, 100, policy="batched" if len(means) == 50 else "ucb+"
            )
            for means, variances in instances
        ]
    )
    is_quiet = np.array([variances.min() < 5e-4 for _, variances in instances])
    for name, rows in ("1e-3 to 10", shares[~is_quiet]), ("1e-7 to 1e-4", shares[is_quiet]):
        worst, misses = rows.max(axis=0), (rows > [2, 2.5]).sum(axis=0)
        print(
            name, len(rows), f"{worst[0]:.2f}", misses[0], f"{worst[1]:.2f}", misses[1], sep=" | "
        )


if __name__ == "__main__":
    main()
