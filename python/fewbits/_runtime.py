"""The instruction set and the number of threads that the core uses."""

import os
from typing import TypedDict

from fewbits import _core
from fewbits._validation import as_count

MAX_THREADS = 1024

# A cap admits every tier up to its own width.
_VECTOR_BITS = {"portable": 0, "neon": 128, "avx2": 256, "avx512": 512}


class BuildInfo(TypedDict):
    version: str
    simd: str
    available_simd: list[str]
    threads: int


def build_info() -> BuildInfo:
    """The version, the instruction set in use, those that could be, and the thread count."""
    return {
        "version": _core.__version__,
        "simd": _core.get_simd(),
        "available_simd": _core.available_simd(),
        "threads": _core.get_num_threads(),
    }


def set_num_threads(n: int | None) -> None:
    """Let large calls use `n` threads.

    None restores the default: `FEWBITS_NUM_THREADS`, else `OMP_NUM_THREADS`, else the number of
    processors that this process may run on.
    """
    count = _default_threads() if n is None else as_count(n, "n", minimum=1, maximum=MAX_THREADS)
    _core.set_num_threads(count)


def _default_threads() -> int:
    if own := os.environ.get("FEWBITS_NUM_THREADS", "").strip():
        if not own.isdecimal():
            raise ValueError(f"FEWBITS_NUM_THREADS must be a positive integer, got {own!r}")
        return as_count(int(own), "FEWBITS_NUM_THREADS", minimum=1, maximum=MAX_THREADS)
    # OpenMP's variable lists one count per nesting level. It is not ours to reject.
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        return min(int(outermost), MAX_THREADS)
    return min(os.process_cpu_count() or 1, MAX_THREADS)


def _default_simd() -> str:
    cap = os.environ.get("FEWBITS_SIMD", "").strip().lower() or "avx512"
    if cap not in _VECTOR_BITS:
        raise ValueError(f"FEWBITS_SIMD must be one of {', '.join(_VECTOR_BITS)}, got {cap!r}")
    return [tier for tier in _core.available_simd() if _VECTOR_BITS[tier] <= _VECTOR_BITS[cap]][-1]


_core.set_simd(_default_simd())
set_num_threads(None)
