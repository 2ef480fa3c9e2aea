"""Finite fields, GF(2) linear algebra and erasure codes on a SIMD core."""

import importlib
from typing import TYPE_CHECKING

from fewbits._core import __version__
from fewbits._field import GF, FieldArray
from fewbits._runtime import build_info, set_num_threads

__all__ = ["GF", "GF2", "FieldArray", "__version__", "build_info", "set_num_threads"]

_SUBMODULES = ("erasure", "gf2", "plot", "tensor", "urns")

if TYPE_CHECKING:
    from fewbits import erasure as erasure
    from fewbits import gf2 as gf2

    GF2: type[FieldArray]
else:

    def __getattr__(name: str) -> object:
        if name == "GF2":
            return GF(2)
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_SUBMODULES})
