"""Secure noise, calibration and composition against OpenDP, dp-accounting and plain NumPy."""

import random

import numpy as np
import pandas as pd
import pytest

from fewbits import privacy
from harness import Contender, Target, on_any_simd, optional
from peers.privacy_noise import (
    accounting,
    accounting_composition,
    opendp_composition,
    opendp_gaussian,
)
from reference import privacy as reference

DRAWS = 10**6


def contender(name, sample, argument, deviation, count=DRAWS):
    def check(draws):
        units = np.asarray(draws) / deviation
        assert units.shape == (count,)
        assert abs(units.mean()) < 6 / count**0.5
        assert abs(units.var() - 1) < 6 * (2 / count) ** 0.5

    return Contender(name, sample, [(argument,)], check, scale=DRAWS / count)


@optional
def opendp(count=20_000):
    """A narrow law is its faster case."""
    zeros = np.zeros(count, np.int64)
    return [
        contender(f"OpenDP, sigma {name}", opendp_gaussian(scale), zeros, scale, count)
        for name, scale in (("4", 4.0), ("2^32", float(privacy.SIGMA)))
    ]


def reference_draws(count):
    rng = random.Random(0)
    return reference.discrete_gaussians(count, iter(lambda: rng.getrandbits(64), None))


def test_secure_draws(gate):
    numpy = contender("NumPy, insecure", np.random.default_rng(0).standard_normal, DRAWS, 1)
    gate(
        f"secure Gaussian draws, {DRAWS} at once",
        contender("ours", privacy.discrete_gaussian, DRAWS, privacy.SIGMA),
        Target(opendp(), on_any_simd(500)),
        Target([numpy], on_any_simd(1)),
        reference=contender("reference", reference_draws, 2000, privacy.SIGMA, 2000),
    )


@pytest.mark.parametrize(
    ("name", "peer"),
    [("noise_multiplier", "get_sigma_gaussian"), ("epsilon_of", "get_epsilon_gaussian")],
)
def test_calibration(gate, name, peer):
    # More budgets than are remembered.
    budgets = [(2 + step / 4096, 1e-6) for step in range(4096)]

    def check(found):
        multiplier, epsilon = (found, 2) if name == "noise_multiplier" else (2, found)
        assert reference.delta_of(multiplier, epsilon) == pytest.approx(1e-6, rel=1e-6)

    @optional
    def rivals():
        return [Contender("dp-accounting", getattr(accounting(), peer), budgets, check)]

    gate(
        f"{name}, a new budget",
        Contender("ours", getattr(privacy, name), budgets, check),
        Target(rivals() if gate.timed else [], on_any_simd(1)),
        budget=0.2,
    )


def test_composition(gate):
    multipliers = np.random.default_rng(0).uniform(1, 5, 10**5)

    def formula(multipliers):
        return (1 / multipliers**2).sum() ** -0.5

    def check(found):
        assert found == pytest.approx(formula(multipliers), rel=1e-13)

    gate(
        f"compose, {len(multipliers)} multipliers",
        Contender("ours", privacy.compose, [(multipliers,)], check),
        Target([Contender("NumPy, rounded either way", formula, [(multipliers,)], check)], None),
        budget=0.2,
    )


def test_short_composition(gate):
    multipliers = [1.0, 2.0, 3.5, 4.2]

    def formula(multipliers):
        return sum(1 / z**2 for z in multipliers) ** -0.5

    def check(found):
        assert found == pytest.approx(formula(multipliers), rel=1e-13)

    @optional
    def rival(name, build):
        return [Contender(name, build(multipliers), [()], check)] if gate.timed else []

    gate(
        f"compose, {len(multipliers)} multipliers",
        Contender("ours", privacy.compose, [(multipliers,)], check),
        Target(
            rival("OpenDP", opendp_composition) + rival("dp-accounting", accounting_composition),
            on_any_simd(1),
        ),
        Target([Contender("formula, rounded either way", formula, [(multipliers,)], check)], None),
        budget=0.2,
    )


@pytest.mark.parametrize("kind", [str, int])
@pytest.mark.parametrize("form", [dict, pd.Series])
def test_labelled_release(gate, form, kind):
    count, rng = 10**5, np.random.default_rng(0)
    labels = list(map(kind, range(count)))
    values = form({kind(k): k for k in rng.permutation(count).tolist()})

    def by_hand(add_noise, labels):
        if form is dict:
            aligned = np.array([values.get(label, 0) for label in labels])
            return dict(zip(labels, add_noise(aligned).tolist(), strict=True))
        aligned = values.reindex(labels, fill_value=0)
        return pd.Series(add_noise(aligned.to_numpy(copy=True)), aligned.index, copy=False)

    def check(released):
        errors = [value - int(label) for label, value in released.items()]
        assert np.mean(np.square(errors)) == pytest.approx(16, rel=0.1)

    def ours():
        return privacy.gaussian_release(values, 4, rho=0.5, labels=labels)

    def insecure(aligned):
        return aligned + rng.normal(0, 4, count)

    @optional
    def opendp():
        inputs = [(opendp_gaussian(4.0), labels[: count // 10])]
        return [Contender("OpenDP, aligned by hand", by_hand, inputs, check, scale=10)]

    gate(
        f"gaussian_release of a {form.__name__}, a list of {count} {kind.__name__} labels",
        Contender("ours", ours, [()], check),
        Target(opendp() if gate.timed else [], on_any_simd(1)),
        Target([Contender("by hand, insecure", by_hand, [(insecure, labels)], check)], None),
        budget=0.3,
    )
