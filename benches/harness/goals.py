"""What a gate must reach on each tier, and the verdict on what it did reach.

A ratio is the rival's cost over ours, so more is better.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.timing import Rival

AVX2_FLOOR = 1.0
AVX2_AIM = 2.0
BELOW_FLOOR = "BELOW FLOOR"
NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Goal:
    ratio: float
    assumes_avx512: bool

    def floor(self, tier: str) -> float | None:
        """The ratio below which the gate fails; None where it only reports."""
        if self.assumes_avx512:
            return {"avx512": self.ratio, "avx2": AVX2_FLOOR}.get(tier)
        return None if tier == "portable" else self.ratio

    def aim(self, tier: str) -> float | None:
        """A step between the floor and the goal, where the tier has one."""
        has_step = self.assumes_avx512 and tier == "avx2" and self.ratio > AVX2_AIM
        return AVX2_AIM if has_step else None


def over_peer(ratio: float) -> Goal:
    """A lead over another library that takes the avx512 tier."""
    return Goal(ratio, assumes_avx512=True)


def on_any_simd(ratio: float) -> Goal:
    """A goal that does not hang on the instruction set."""
    return Goal(ratio, assumes_avx512=False)


@dataclass(frozen=True)
class Target:
    """A goal against the fastest of some rivals. Without a goal the ratio is only shown."""

    rivals: Sequence[Rival]
    goal: Goal | None
    alternative: Target | None = None
    """Reaching this one's goal counts as reaching the goal."""


@dataclass(frozen=True)
class Measurement:
    name: str
    cost: float
    unit: str = "s"
    scaled: bool = False


@dataclass(frozen=True)
class Standing:
    """How the rivals of a target did."""

    best: Measurement | None
    goal: Goal | None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Row:
    work: str
    tier: str
    ours: Measurement
    standing: Standing
    alternative: Standing | None = None
    reference: Measurement | None = None

    @property
    def standings(self) -> list[Standing]:
        return [self.standing, self.alternative] if self.alternative else [self.standing]

    def ratio(self, standing: Standing) -> float | None:
        return standing.best.cost / self.ours.cost if standing.best else None

    @property
    def verdict(self) -> str:
        for standing in self.standings:
            ratio = self.ratio(standing)
            if ratio is not None and standing.goal and ratio >= standing.goal.ratio:
                return "goal met" if standing is self.standing else "second goal met"
        ratio, goal = self.ratio(self.standing), self.standing.goal
        if ratio is None:
            return NOT_MEASURED
        if goal is None:
            return "no goal"
        floor, aim = goal.floor(self.tier), goal.aim(self.tier)
        if floor is None:
            return "below goal"
        if aim is not None and ratio >= aim:
            return "aim met"
        return "floor met" if ratio >= floor else BELOW_FLOOR
