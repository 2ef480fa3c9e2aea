"""How many users a goodness-of-fit protocol needs, against its shared randomness."""

from __future__ import annotations

from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from fewbits import _core
from fewbits._seeding import Rng, as_generator
from fewbits._validation import as_count, as_flag, as_unsigned, require_vector
from fewbits.plot._canvas import axes, finish, integer_ticks, number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from fewbits.gof import Protocol


def users_by_shared_bits(
    protocol: Protocol,
    distance: float,
    shared_bits: ArrayLike | None = None,
    *,
    hardest: bool = False,
    trials: int = 500,
    rng: Rng = None,
    executor: Executor | None = None,
    progress: bool | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The users who detect a drift of `distance` from uniform with power 0.8, beside the theory.

    The protocol gives the categories and constraints, and its own `shared_bits` is ignored. The
    paper's rate has no constant, so it is drawn through the plan for no shared bits.

    Args:
        shared_bits: The seed lengths to show. The default is 0 to log2(k) + 2.
        hardest: Also simulate the hardest drift found for each length.
        trials: For each simulated power.
    """
    from fewbits import gof
    from fewbits.gof._maps import MOST_SHARED_BITS, symbol_bits
    from fewbits.gof._prediction import LEVEL, POWER, PowerCurve

    if not isinstance(protocol, gof.Protocol):
        raise TypeError(f"protocol must be a Protocol from fewbits.gof, got {protocol!r}")
    k, epsilon, bits = len(protocol.categories), protocol.epsilon, protocol.report_bits
    chosen = np.arange(symbol_bits(k) + 3) if shared_bits is None else shared_bits
    lengths = as_unsigned(chosen, "shared_bits", MOST_SHARED_BITS + 1, np.int64)
    require_vector(lengths, "shared_bits")
    lengths = np.unique(lengths)
    hardest = as_flag(hardest, "hardest")
    trials = as_count(trials, "trials", minimum=20)
    generator, q = as_generator(rng), np.full(k, 1 / k)
    options: dict[str, Any] = {"rng": generator, "executor": executor, "progress": progress}

    def simulated_users(variant: gof.Protocol, p: Any) -> float:
        """The predicted number, corrected along the predicted curve by a simulation there."""
        family = variant.compression
        users = max(2, round(family.users_needed(p, q, rng=generator) / variant.efficiency))
        power = np.clip(variant.power(p, q, users, trials=trials, **options), 2 * LEVEL, 0.99)
        curve = PowerCurve(min(k, family.cells) - 1, LEVEL)
        return users * curve.noncentrality(POWER) / curve.noncentrality(float(power))

    def variant(length: int) -> gof.Protocol:
        return gof.Protocol(k, epsilon=epsilon, bits=bits, shared_bits=length)

    def rate(length: int) -> float:
        if epsilon is not None and epsilon <= 1:
            return gof.rate(k, distance, epsilon=epsilon, shared_bits=length)
        return gof.rate(k, distance, epsilon=None, bits=bits, shared_bits=length)

    variants = [variant(length) for length in lengths]
    planned = [each.users_needed(distance) for each in variants]
    unshared = variant(0).users_needed(distance)
    if max(unshared, *planned) >= _core.gof.MOST_USERS:
        raise ValueError(f"distance must be detectable by fewer than 2**53 users, got {distance}")
    constant = unshared / rate(0)
    drift = gof.random_alternative(q, distance, rng=generator)
    simulated = {"random drift": [simulated_users(each, drift) for each in variants]}
    if hardest:
        simulated["hardest drift found"] = [
            simulated_users(each, each.compression.hard_alternative(q, distance, rng=generator))
            for each in variants
        ]

    ax = axes(ax)
    theory = [constant * rate(length) for length in lengths]
    ax.plot(lengths, theory, "--", color="0.4", label="the paper's rate, up to a constant")
    ax.plot(lengths, planned, color="C0", label="users_needed")
    for (name, users), style in zip(simulated.items(), ("oC2", "sC3"), strict=False):
        ax.plot(lengths, users, style, ms=4.5, label=f"simulated, {name}")
    ax.set(xlabel="shared random bits", ylabel=f"users for power {POWER}", yscale="log")
    integer_ticks(ax)
    privacy = "" if epsilon is None else f", epsilon = {number(epsilon)}"
    title = f"k = {k:,}, distance {number(distance)}, {bits}-bit reports{privacy}"
    finish(ax, title, legend="lower left")
    return ax
