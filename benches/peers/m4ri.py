"""M4RI and M4RIE, through ctypes.

The layout of M4RI's matrix differs between versions, so entries go in as a string of digits, and
results are compared by the library.
"""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from typing import Any

import numpy as np

from fields import Array
from harness import Contender, optional
from matrix_libraries import Routine, contenders
from matrix_problems import Problem
from peers.installed import c_function, library

_REDUCED = 1
_AUTOMATIC = 0


class _Owned:
    """A pointer that ctypes accepts as an argument, freed with this object."""

    def __init__(self, address: int, free: Callable[[int], None]) -> None:
        self._as_parameter_ = c_void_p(address)
        weakref.finalize(self, free, address)


class _Bits:
    """GF(2) matrices of the M4RI that `handle` is, or is linked to."""

    def __init__(self, handle: ctypes.CDLL) -> None:
        self._from_digits = c_function(handle, "mzd_from_str", c_void_p, c_int, c_int, c_char_p)
        self.free = c_function(handle, "mzd_free", None, c_void_p)
        self.copy = c_function(handle, "mzd_copy", c_void_p, c_void_p, c_void_p)
        self.equal = c_function(handle, "mzd_equal", c_int, c_void_p, c_void_p)

    def load(self, bits: Array) -> _Owned:
        return _Owned(self._from_digits(*bits.shape, (bits + ord("0")).tobytes()), self.free)


def _writing_first(handle: ctypes.CDLL, name: str, matrices: int, *options: int) -> Any:
    """Call a routine that leaves its result in its first matrix, and return that matrix."""
    routine = c_function(handle, name, None, *[c_void_p] * matrices, *[c_int] * len(options))

    def run(*arguments: _Owned) -> _Owned:
        routine(*arguments, *options)
        return arguments[0]

    return run


def _routines(
    handle: ctypes.CDLL,
    peer: str,
    products: dict[str, tuple[int, ...]],
    reductions: dict[str, tuple[int, ...]],
    new_answer: Callable[[], _Owned],
    copy_into: Callable[[_Owned, _Owned], object],
) -> dict[str, list[Routine]]:
    """Routines by C name and options. Outputs are allocated, and inputs copied, untimed."""

    def with_output(a: _Owned, b: _Owned) -> tuple[_Owned, ...]:
        return new_answer(), a, b

    def copied(a: _Owned) -> tuple[_Owned]:
        copy_into(copy := new_answer(), a)
        return (copy,)

    return {
        operation: [
            Routine(f"{peer} `{name}`", _writing_first(handle, name, matrices, *options), prepare)
            for name, options in calls.items()
        ]
        for operation, calls, matrices, prepare in [
            ("matmul", products, 3, with_output),
            ("row_reduce", reductions, 1, copied),
        ]
    }


@optional
def m4ri(problem: Problem) -> list[Contender]:
    handle = library("M4RI")
    bits = _Bits(handle)
    allocate = c_function(handle, "mzd_init", c_void_p, c_int, c_int)
    routines = _routines(
        handle,
        "M4RI",
        {"mzd_mul": (_AUTOMATIC,), "mzd_mul_m4rm": (_AUTOMATIC,)},
        {"mzd_echelonize_m4ri": (_REDUCED, _AUTOMATIC), "mzd_echelonize_pluq": (_REDUCED,)},
        lambda: _Owned(allocate(*problem.answer.shape), bits.free),
        bits.copy,
    )
    return contenders(problem, bits.load, routines, bits.equal)


@optional
def m4rie(problem: Problem) -> list[Contender]:
    """For GF(2^8) and GF(2^16), whose elements M4RIE stores without padding."""
    handle = library("M4RIE")
    bits = _Bits(handle)
    field = _Owned(
        c_function(handle, "gf2e_init", c_void_p, c_uint64)(problem.field.polynomial),
        c_function(handle, "gf2e_free", None, c_void_p),
    )
    allocate = c_function(handle, "mzed_init", c_void_p, c_void_p, c_int, c_int)
    free = c_function(handle, "mzed_free", None, c_void_p)

    def new(shape: tuple[int, ...]) -> _Owned:
        return _Owned(allocate(field, *shape), free)

    def bits_of(matrix: _Owned) -> c_void_p:
        """The first member of M4RIE's matrix points to the GF(2) matrix of its elements' bits."""
        return ctypes.cast(matrix, ctypes.POINTER(c_void_p))[0]

    def load(entries: Array) -> _Owned:
        octets = entries.astype(entries.dtype.newbyteorder("<")).view(np.uint8)
        matrix = new(entries.shape)
        bits.copy(bits_of(matrix), bits.load(np.unpackbits(octets, axis=1, bitorder="little")))
        return matrix

    products: dict[str, tuple[int, ...]] = {"mzed_mul": ()}
    reductions = {"mzed_echelonize": (_REDUCED,)}
    # These tabulate every multiple of a row, which is hopeless in the larger field.
    if problem.field.order <= 2**8:
        products["mzed_mul_newton_john"] = ()
        reductions["mzed_echelonize_newton_john"] = (_REDUCED,)
    routines = _routines(
        handle,
        "M4RIE",
        products,
        reductions,
        lambda: new(problem.answer.shape),
        lambda target, source: bits.copy(bits_of(target), bits_of(source)),
    )
    return contenders(problem, load, routines, lambda a, b: bits.equal(bits_of(a), bits_of(b)))
