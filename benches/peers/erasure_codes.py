"""ISA-L and zfec."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from ctypes import c_int, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from erasure_problems import Problem
from fields import Array
from harness import Contender, MissingPeerError, optional
from peers.installed import c_function, library, limited_to_avx2, package

CHUNK_SIZES = [2**power for power in range(7, 17)]
_TABLE_BYTES_PER_COEFFICIENT = 32


@optional
def isal(problem: Problem, chunk_sizes: Sequence[int]) -> list[Contender]:
    """A contender per chunk size. Inverting the matrix and building tables are not timed."""
    handle = library("ISA-L")
    # The dispatching calls would pick GFNI, whose tables have another format.
    table_builder, encoder = (
        ("ec_init_tables_base", "ec_encode_data_avx2")
        if limited_to_avx2()
        else ("ec_init_tables", "ec_encode_data")
    )
    coefficients = _coefficients(handle, problem)
    tables = np.zeros(coefficients.size * _TABLE_BYTES_PER_COEFFICIENT, np.uint8)
    build_tables = c_function(handle, table_builder, None, c_int, c_int, c_void_p, c_void_p)
    build_tables(problem.data, problem.parity, coefficients.ctypes, tables.ctypes)

    out = problem.new_output()
    loop, encode = _chunk_loop(), handle[encoder]
    fixed = problem.length, problem.data, problem.parity, tables.ctypes
    targets = _pointers(out)

    def run(chunk: int, sources: Any) -> Array:
        loop(encode, chunk, *fixed, sources, targets)
        return out

    def check(result: Array) -> None:
        problem.check(result)
        # The next chunk size must not inherit a right answer.
        out.fill(0)

    inputs = [(_pointers(word[i] for i in problem.known),) for word in problem.codewords]
    return [
        Contender(
            "ISA-L, " + ("one call" if chunk >= problem.length else f"{chunk / 1024:g} KiB chunks"),
            functools.partial(run, chunk),
            inputs,
            check,
        )
        for chunk in chunk_sizes
    ]


@optional
def zfec(problem: Problem) -> list[Contender]:
    """Its code is another one, so its parity is checked by decoding it."""
    module = package("zfec")
    total = problem.data + problem.parity
    encoder, decoder = module.Encoder(problem.data, total), module.Decoder(problem.data, total)
    parity_ids, survivor_ids = tuple(range(problem.data, total)), range(problem.parity, total)
    messages = [tuple(map(bytes, word[: problem.data])) for word in problem.codewords]

    def encode(message: tuple[bytes, ...]) -> list[bytes]:
        return encoder.encode(message, parity_ids)

    def survivors(message: tuple[bytes, ...], parity: list[bytes]) -> tuple[bytes, ...]:
        return *message[problem.parity :], *parity

    def decode(shards: tuple[bytes, ...]) -> list[bytes]:
        # It reorders the lists that it is given.
        return decoder.decode(list(shards), list(survivor_ids))

    def check_message(message: list[bytes]) -> None:
        if tuple(message) != messages[0]:
            raise AssertionError(f"zfec gave a wrong result for {problem.work}")

    if problem.operation == "encode":
        return [
            Contender(
                "zfec",
                encode,
                [(message,) for message in messages],
                lambda parity: check_message(decode(survivors(messages[0], parity))),
            )
        ]
    inputs = [(survivors(message, encode(message)),) for message in messages]
    return [Contender("zfec", decode, inputs, check_message)]


def _coefficients(handle: ctypes.CDLL, problem: Problem) -> Array:
    """The wanted shards in terms of the known ones, by ISA-L's own Cauchy matrix."""
    generator = np.zeros((problem.data + problem.parity, problem.data), np.uint8)
    generate = c_function(handle, "gf_gen_cauchy1_matrix", None, c_void_p, c_int, c_int)
    generate(generator.ctypes, *generator.shape)
    if problem.operation == "encode":
        return generator[problem.wanted]
    known, inverse = generator[problem.known], np.zeros((problem.data,) * 2, np.uint8)
    invert = c_function(handle, "gf_invert_matrix", c_int, c_void_p, c_void_p, c_int)
    invert(known.ctypes, inverse.ctypes, problem.data)
    return inverse[problem.wanted]


def _pointers(rows: Iterable[Array]) -> Any:
    addresses = [row.ctypes.data for row in rows]
    return (c_void_p * len(addresses))(*addresses)


@functools.cache
def _chunk_loop() -> Callable[..., None]:
    compiler = shutil.which("cc")
    if compiler is None:
        raise MissingPeerError("ISA-L (no C compiler)")
    source = Path(__file__).with_name("in_chunks.c")
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "in_chunks.so")
        subprocess.run([compiler, "-O3", "-shared", "-fPIC", source, "-o", built], check=True)
        loaded = ctypes.CDLL(str(built))
    return c_function(loaded, "encode_in_chunks", None, c_void_p, *[c_int] * 4, *[c_void_p] * 3)
