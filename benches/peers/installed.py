"""Find the peers, and say which were found.

Python peers come from the `bench` extra. C peers are found by `ctypes.util.find_library`: install
their development packages, or name their folder in LD_LIBRARY_PATH.
"""

import ctypes
import ctypes.util
import functools
import importlib
import importlib.metadata
import importlib.util
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

import fewbits
from harness import MissingPeerError
from harness.goals import NOT_MEASURED

_MODULES = {
    "galois": "galois",
    "python-flint": "flint",
    "bitgauss": "bitgauss",
    "zfec": "zfec",
    "numba": "numba",
    "tensorly": "tensorly",
    "mabwiser": "mabwiser",
    "jax-privacy": "jax_privacy",
    "opendp": "opendp",
    "pure-ldp": "pure_ldp",
    "cvxpy": "cvxpy",
    "myfm": "myfm",
}
_LIBRARIES = {"M4RI": "m4ri", "M4RIE": "m4rie", "ISA-L": "isal"}
_OPENBLAS_AVX512_CORES = {"skylakex", "cooperlake", "sapphirerapids"}


def package(name: str) -> ModuleType:
    if importlib.util.find_spec(_MODULES[name]) is None:
        raise MissingPeerError(name)
    return importlib.import_module(_MODULES[name])


def library(name: str) -> ctypes.CDLL:
    file = _library_file(name)
    if file is None:
        raise MissingPeerError(name)
    loaded = ctypes.CDLL(file)
    # The version call came with ISA-L 2.31, as did the GFNI kernels that make it a fair rival.
    if name == "ISA-L" and not hasattr(loaded, "isal_get_version_str"):
        raise MissingPeerError(name)
    return loaded


def c_function(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.CFUNCTYPE(result, *arguments)((name, library))


def limited_to_avx2() -> bool:
    return fewbits.build_info()["simd"] == "avx2"


def describe() -> str:
    versions = [f"{name} {_version(name)}" for name in (*_LIBRARIES, *_MODULES)]
    return ", ".join([*versions, f"NumPy {np.__version__}", *_vector_limits()])


@functools.cache
def _library_file(name: str) -> str | None:
    return ctypes.util.find_library(_LIBRARIES[name])


def _version(name: str) -> str:
    try:
        if name in _MODULES:
            return importlib.metadata.version(name)
        loaded = library(name)
    except importlib.metadata.PackageNotFoundError, MissingPeerError:
        return NOT_MEASURED
    if name == "ISA-L":
        version = c_function(loaded, "isal_get_version_str", ctypes.c_char_p)().decode()
        return version + (" (AVX2 kernels)" if limited_to_avx2() else "")
    # M4RI and M4RIE have no version call.
    return f"({_library_file(name)})"


def _vector_limits() -> list[str]:
    cores = {
        pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"
    }
    notes = [
        f"OpenBLAS ({core} kernels, not limited to AVX2: set OPENBLAS_CORETYPE=Haswell)"
        if limited_to_avx2() and core.lower() in _OPENBLAS_AVX512_CORES
        else f"OpenBLAS ({core} kernels)"
        for core in sorted(cores)
    ]
    if limited_to_avx2() and "avx512" in fewbits.build_info()["available_simd"]:
        notes.append("NumPy's and Numba's own loops not limited to AVX2")
    return notes
