"""Shards to encode or to reconstruct, for us and for the reference."""

import functools
from dataclasses import dataclass

import numpy as np

from fewbits.erasure import ReedSolomon
from fields import Array, require_equal
from harness import Contender
from harness.timing import Arguments
from reference import erasure

SAMPLED_COLUMNS = 48


@dataclass(frozen=True)
class Problem:
    """Compute the `wanted` shards of a codeword from the `known` ones."""

    operation: str
    data: int
    parity: int
    codewords: list[Array]
    gap: int
    """Bytes between one shard and the next."""

    @property
    def length(self) -> int:
        return self.codewords[0].shape[1]

    @property
    def work(self) -> str:
        shift, unit = [(0, "B"), (10, "KiB"), (20, "MiB")][(self.length.bit_length() - 1) // 10]
        size = f"{self.length >> shift} {unit}"
        layout = ", staggered" if self.gap else ""
        return f"erasure {self.data}+{self.parity} {self.operation}, {size} shards{layout}"

    @property
    def wanted(self) -> list[int]:
        """Reconstruction meets the worst loss: as many data shards as there are parity shards."""
        first = self.data if self.operation == "encode" else 0
        return list(range(first, first + self.parity))

    @property
    def known(self) -> list[int]:
        return sorted(set(range(self.data + self.parity)) - set(self.wanted))

    def new_output(self) -> Array:
        return _page_aligned(self.parity, self.length, self.gap)

    def check(self, shards: Array | list[bytes]) -> None:
        rows = [np.frombuffer(shard, np.uint8) for shard in shards]
        require_equal(np.array(rows), self.codewords[0][self.wanted])


def problem(operation: str, data: int, parity: int, length: int, gap: int = 0) -> Problem:
    """Columns are coded apart, so the reference can vouch for a sample of them."""
    rng = np.random.default_rng([data, parity])
    codewords = [_page_aligned(data + parity, length, gap) for _ in range(2)]
    for codeword in codewords:
        codeword[:data] = rng.integers(256, size=(data, length), dtype=np.uint8)
        codeword[data:] = ReedSolomon(data, parity).encode(codeword[:data])
    sample = codewords[0][:, [0, *rng.integers(length, size=SAMPLED_COLUMNS), -1]]
    expected = erasure.encode([row.tobytes() for row in sample[:data]], parity)
    require_equal(sample[data:], [list(shard) for shard in expected])
    return Problem(operation, data, parity, codewords, gap)


def ours(problem: Problem) -> Contender:
    code = ReedSolomon(problem.data, problem.parity)
    out = problem.new_output()
    if problem.operation == "encode":
        run = functools.partial(code.encode, out=out)
        inputs: list[Arguments] = [(word[: problem.data],) for word in problem.codewords]
    else:
        run = functools.partial(code.reconstruct, wanted=problem.wanted, out=out)
        inputs = [({i: word[i] for i in problem.known},) for word in problem.codewords]
    return Contender("fewbits", run, inputs, problem.check)


def reference(problem: Problem) -> Contender:
    def run(shards: dict[int, bytes]) -> list[bytes]:
        if problem.operation == "encode":
            return erasure.encode(list(shards.values()), problem.parity)
        return erasure.reconstruct(problem.data, problem.parity, shards, problem.wanted)

    inputs = [({i: word[i].tobytes() for i in problem.known},) for word in problem.codewords]
    return Contender("reference", run, inputs, problem.check)


def _page_aligned(rows: int, length: int, gap: int) -> Array:
    """Zeros whose pages are mapped. NumPy's own alignment makes vectors straddle cache lines."""
    page = 4096
    size = rows * (length + gap)
    memory = np.full(size + page, 0, np.uint8)
    start = -memory.ctypes.data % page
    return memory[start : start + size].reshape(rows, -1)[:, :length]
