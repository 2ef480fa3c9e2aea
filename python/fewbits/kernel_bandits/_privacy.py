"""The three trust models, and the mechanism that takes a phase's averages to a private mean."""

import functools
import math
import sys
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._secure import ByteSource
from fewbits._typing import Floats, Integers, Words
from fewbits._validation import as_between, as_positive, check_size
from fewbits.kernel_bandits._input import HUGE, TINY
from fewbits.privacy import SIGMA, noise_multiplier
from fewbits.privacy._grid import allowed_sensitivity, draw, quantize, root_above, scale_for
from fewbits.privacy._input import as_delta

# From this many users on, the shares that `calibrate` asks for are enough: the tests compute it.
_FEWEST_TO_SPLIT = 19
# Clipping is done in floats; this covers their rounding.
_CLIP_MARGIN = 1 - 1e-9
_MOST_DEVIATIONS = 40


@dataclass(frozen=True)
class Privacy:
    epsilon: float
    delta: float
    bound: float
    """A public bound on the magnitude of the population's mean feedback."""
    dropout: float = 0.0
    """The share of a phase's users that may be missing when it closes."""

    strength: ClassVar[int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "epsilon", as_positive(self.epsilon, "epsilon"))
        object.__setattr__(self, "delta", as_delta(self.delta))
        object.__setattr__(self, "bound", as_between(self.bound, "bound", TINY, HUGE))
        object.__setattr__(self, "dropout", as_between(self.dropout, "dropout", 0, 0.99))


class Central(Privacy):
    """Users trust the agent, which adds noise to their mean."""

    strength = 0


class Shuffle(Privacy):
    """Users trust a shuffler. Each adds a part of the noise, and sends additive shares."""

    strength = 1


class Local(Privacy):
    """Users trust nobody. Each adds all the noise that one report needs."""

    strength = 2


_MODELS = {model.__name__: model for model in (Central, Shuffle, Local)}


def as_privacy(value: object, name: str) -> Privacy | None:
    if value is None or (isinstance(value, Privacy) and type(value) in _MODELS.values()):
        return value
    raise TypeError(f"{name} must be None or a Central, Local or Shuffle object, got {value!r}")


def privacy_to_json(privacy: Privacy | None) -> list[Any] | None:
    return None if privacy is None else [type(privacy).__name__, asdict(privacy)]


def privacy_from_json(fields: list[Any] | None) -> Privacy | None:
    return None if fields is None else _MODELS[fields[0]](**fields[1])


def report_limit(privacy: Privacy | None) -> float:
    """The largest magnitude in a report. Clipping tames any finite number."""
    return HUGE if privacy is None else sys.float_info.max


class Calibration(NamedTuple):
    scale: float
    """Integer units to a radius."""
    shares: int


@functools.lru_cache(maxsize=256)
def calibrate(privacy: Privacy, actions: int, users: int, min_users: int) -> Calibration:
    """Refuses a phase whose sums could wrap, or whose rounding would be coarse."""
    delta, summands, shares = privacy.delta, 1, 1
    if isinstance(privacy, Shuffle) and min_users >= _FEWEST_TO_SPLIT:
        # Half of delta pays for what the shares reveal beyond their sum.
        delta, summands = privacy.delta / 2, min_users
    multiplier = noise_multiplier(privacy.epsilon, delta)
    if summands > 1:
        odds = float(np.logaddexp(0, privacy.epsilon)) + math.log(actions) - math.log(delta)
        shares = math.ceil((2 * odds / math.log(2) + 64) / math.log2(min_users / math.e) + 2)
    largest = users * (allowed_sensitivity(multiplier, summands) // 2 + 1)
    if largest + _MOST_DEVIATIONS * SIGMA * root_above(users) >= 2**63:
        raise ValueError(
            f"the sum of {users} users' reports could pass 64 bits under {privacy!r}: "
            "lower alpha, horizon or epsilon"
        )
    return Calibration(scale_for(2, multiplier, root_above(actions), summands), shares)


class Mechanism:
    """One phase's privacy. Devices, the shuffler, the agent and the simulator all use it."""

    def __init__(
        self, privacy: Privacy, users: int, min_users: int, centre: Floats, radius: float
    ) -> None:
        self._scale, self.shares = calibrate(privacy, len(centre), users, min_users)
        self._is_central = isinstance(privacy, Central)
        self._centre, self._radius = centre, radius

    def clip(self, averages: Floats) -> Integers:
        """Each row's offset from the centre, clipped to the ball and rounded."""
        offsets = averages - self._centre
        # Dividing by the largest entry first keeps a wild value's square finite.
        peaks = np.maximum(np.abs(offsets).max(axis=-1, keepdims=True), self._radius)
        units = offsets / peaks
        lengths = np.linalg.norm(units, axis=-1, keepdims=True)
        return quantize(units / np.maximum(lengths / _CLIP_MARGIN, 1), self._scale, "averages")

    def noisy_total(self, averages: Floats, source: ByteSource) -> Integers:
        """What a trusted agent adds up to: the rows' clipped offsets, plus noise once."""
        return np.asarray(self.clip(averages).sum(axis=0) + draw(self._centre.shape, source))

    def randomize(self, averages: Floats, source: ByteSource) -> Words:
        """What a device adds up to: its clipped offsets plus noise, modulo 2^64."""
        return (self.clip(averages) + draw(averages.shape, source)).view(np.uint64)

    def split(self, words: Words, source: ByteSource) -> Words:
        """Uniform shares of each word, along a new last axis, that sum to it modulo 2^64."""
        check_size((*words.shape, self.shares), 8, "the shares")
        masks = np.frombuffer(source(8 * words.size * (self.shares - 1)), np.uint64)
        masks = masks.reshape(*words.shape, self.shares - 1)
        return np.concatenate([masks, (words - masks.sum(axis=-1))[..., None]], axis=-1)

    def decode(self, totals: NDArray[Any], users: int) -> tuple[Floats, float]:
        """The noisy mean, from sums modulo 2^64; and the variance of its noise."""
        unit = self._radius / self._scale / users
        draws = 1 if self._is_central else users
        return self._centre + unit * totals.view(np.int64), draws * (unit * SIGMA) ** 2


def mix(shares: Words) -> Words:
    """From (users, actions, shares) to each action's shares in increasing order.

    Sorting forgets who sent what as completely as a uniform permutation would.
    """
    users, actions, each = shares.shape
    pooled = shares.transpose(1, 0, 2).copy().reshape(actions, users * each)
    pooled.sort()
    return pooled
