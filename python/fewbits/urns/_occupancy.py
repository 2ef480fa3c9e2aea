"""How many types a run of draws shows, and when it first repeats one."""

from functools import cached_property
from typing import Unpack, final

from fewbits._core import urns as laws
from fewbits._typing import Integers
from fewbits._validation import MAX_COUNT, Size, as_count
from fewbits.urns import _sampling
from fewbits.urns._distribution import Distribution

MAX_TYPE_BITS = 512
_MAX_TYPES = 1 << MAX_TYPE_BITS


@final
class Occupancy(Distribution):
    """The number of different types among `draws` draws from `types` equally likely ones.

    >>> round(Occupancy(365, 100).mean(), 2)
    87.58
    """

    _fields = ("types", "draws")
    quantity = "different types seen"

    types: int
    draws: int

    def __init__(self, types: int, draws: int) -> None:
        self.__dict__.update(
            types=_as_types(types), draws=as_count(draws, "draws", maximum=MAX_COUNT)
        )

    def _sample(self, size: Size, **options: Unpack[_sampling.Options]) -> Integers:
        return _sampling.occupancy(_sampled_types(self.types), self.draws, size, **options)

    @cached_property
    def _law(self) -> laws.Law:
        most = min(self.types, self.draws)
        return laws.constant(most) if most <= 1 else laws.occupancy(self.types, self.draws)


@final
class Birthday(Distribution):
    """The number of draws from `types` equally likely ones, up to and including the first repeat.

    So `cdf(n)` is the chance that n draws hold a repeat.

    >>> Birthday(365).ppf(0.5)
    23.0
    """

    _fields = ("types",)
    quantity = "draws to the first repeat"

    types: int

    def __init__(self, types: int) -> None:
        self.__dict__["types"] = _as_types(types)

    def _sample(self, size: Size, **options: Unpack[_sampling.Options]) -> Integers:
        return _sampling.birthday(_sampled_types(self.types), size, **options)

    @cached_property
    def _law(self) -> laws.Law:
        return laws.constant(2) if self.types == 1 else laws.birthday(self.types)


def _as_types(types: int) -> int:
    count = as_count(types, "types", minimum=1)
    if count > _MAX_TYPES:
        raise ValueError(
            f"types must be at most 2**{MAX_TYPE_BITS}, got a number of {count.bit_length()} bits"
        )
    return count


def _sampled_types(types: int) -> int:
    return as_count(types, "types, for rvs,", maximum=MAX_COUNT)
