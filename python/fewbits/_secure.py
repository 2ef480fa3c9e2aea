"""What privacy rests on: unpredictable bytes, and objects that cannot spend them twice."""

import os
from collections.abc import Callable
from typing import NoReturn

from fewbits._seeding import Rng, as_generator

type ByteSource = Callable[[int], bytes]


def byte_source(insecure_rng: Rng) -> ByteSource:
    """OpenSSL's generator, or for tests and simulations the repeatable `insecure_rng`."""
    if insecure_rng is not None:
        return as_generator(insecure_rng, "insecure_rng").bytes
    import ssl

    return ssl.RAND_bytes


class Uncopyable:
    """Refuses copying and pickling. Methods that spend privacy call `_require_own_process`."""

    def __init__(self) -> None:
        self._process = os.getpid()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} cannot be copied or pickled: the copy would spend its "
            "privacy again; pass path= to keep it across processes"
        )

    def _require_own_process(self) -> None:
        if os.getpid() != self._process:
            raise ValueError(
                f"a {type(self).__name__} cannot be used in a forked child: parent and child "
                "would spend its privacy twice"
            )
