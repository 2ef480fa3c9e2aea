"""What a completion raises and warns of."""

from typing import Any, Literal

type Kind = Literal["zero", "sign", "magnitude"]


class AccuracyWarning(RuntimeWarning):
    """A fit did not converge, or its observations fix some entries only loosely."""


class NotRankOneError(ValueError):
    """No real tensor of rank 1 has the observed entries.

    Attributes:
        kind: What contradicts the rest: a "zero", a "sign" or a "magnitude".
        observation: The position of the offending observation in `indices` and `values`.
        index: Its index in the tensor.
        value: Its value.
        reason: The contradiction, in words.
    """

    def __init__(
        self, kind: Kind, observation: int, index: tuple[int, ...], value: float, reason: str
    ) -> None:
        super().__init__(
            f"the data are not rank 1 ({kind}): observation {observation}, the value {value!r} at "
            f'{index}, {reason}. Use loss="squared" for measurements, or loss="poisson" for '
            "counts and claims"
        )
        self.kind = kind
        self.observation = observation
        self.index = index
        self.value = value
        self.reason = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.kind, self.observation, self.index, self.value, self.reason)
