"""How many types a run of draws shows, and when it first repeats one."""

from functools import cached_property
from typing import final

from fewbits import _core
from fewbits._core import urns as laws
from fewbits._validation import MAX_COUNT, as_count
from fewbits.urns._distribution import Distribution
from fewbits.urns._sampling import Prepared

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

    @laws.occupancy_shortcut
    def __init__(self, types: int, draws: int) -> None:
        self.__dict__.update(
            types=_as_types(types), draws=as_count(draws, "draws", maximum=MAX_COUNT)
        )

    @cached_property
    def _sampler(self) -> Prepared:
        return _core.sample_occupancy, (_sampled_types(self.types), self.draws)

    @cached_property
    def _law(self) -> laws.Law:
        return laws.occupancy(self.types, self.draws)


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

    @laws.birthday_shortcut
    def __init__(self, types: int) -> None:
        self.__dict__["types"] = _as_types(types)

    @cached_property
    def _sampler(self) -> Prepared:
        return _core.sample_birthday, (_sampled_types(self.types),)

    @cached_property
    def _law(self) -> laws.Law:
        return laws.birthday(self.types)


def _as_types(types: int) -> int:
    count = as_count(types, "types", minimum=1)
    if count > _MAX_TYPES:
        raise ValueError(
            f"types must be at most 2**{MAX_TYPE_BITS}, got a number of {count.bit_length()} bits"
        )
    return count


def _sampled_types(types: int) -> int:
    return as_count(types, "types, for rvs,", maximum=MAX_COUNT)
