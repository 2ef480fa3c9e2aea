"""A short tour of fewbits on real bytes. Each stop checks its own result."""

import argparse
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

import fewbits
from fewbits import tensor, urns
from fewbits.erasure import ReedSolomon
from fewbits.gf2 import BitMatrix

Result = TypeVar("Result")

DATA_SHARDS, PARITY_SHARDS = 10, 4
STRIPE_BYTES = DATA_SHARDS * 2**20


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[Result, float]:
    """The result, and the seconds that the fastest repeat took."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def require(holds: bool, claim: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")


def show_build() -> None:
    info = fewbits.build_info()
    print(f"fewbits {info['version']}, tier: {info['simd']}, threads: {info['threads']}")


def lose_and_restore(stripe: bytes, lost: list[int], repeats: int = 1) -> tuple[float, float]:
    """Returns the seconds to encode and the seconds to restore."""
    code = ReedSolomon(data=DATA_SHARDS, parity=PARITY_SHARDS)
    shard_bytes = len(stripe) // DATA_SHARDS + 1
    padded = stripe.ljust(DATA_SHARDS * shard_bytes, b"\0")
    data = np.frombuffer(padded, np.uint8).reshape(DATA_SHARDS, shard_bytes)

    parity, encoding = timed(lambda: code.encode(data), repeats)
    survivors = {i: shard for i, shard in enumerate([*data, *parity]) if i not in lost}
    restored, restoring = timed(lambda: code.reconstruct(survivors), repeats)

    require(restored.tobytes()[: len(stripe)] == stripe, "the restored bytes equal the file's")
    return encoding, restoring


def protect_a_file(path: Path, rng: np.random.Generator) -> None:
    print(f"\nErasure code: {DATA_SHARDS} data and {PARITY_SHARDS} parity shards of {path}")
    lost = sorted(rng.choice(DATA_SHARDS, PARITY_SHARDS, replace=False).tolist())
    # A stripe at a time, so that a file of any size fits in memory.
    with path.open("rb") as file:
        first = file.read(STRIPE_BYTES)
        encoding, restoring = lose_and_restore(first, lost, repeats=5)
        size = len(first)
        while stripe := file.read(STRIPE_BYTES):
            lose_and_restore(stripe, lost)
            size += len(stripe)
    print(f"  dropped shards {lost} and restored all {size:,} bytes, byte for byte")
    for name, seconds in [("encode", encoding), ("restore", restoring)]:
        rate = len(first) / seconds / 1e6
        print(f"  {name} {len(first):,} bytes: {seconds * 1e3:.3f} ms, {rate:,.0f} MB/s")


def solve_a_binary_system(rng: np.random.Generator, unknowns: int = 10_000) -> None:
    # The spare equations leave one chance in 2^64 of a second solution.
    equations = unknowns + 64
    print(f"\nGF(2): {equations:,} random parity equations in {unknowns:,} hidden bits")
    rows = rng.integers(256, size=(equations, unknowns // 8), dtype=np.uint8)
    hidden = rng.integers(2, size=unknowns, dtype=np.uint8)
    parities = np.bitwise_count(rows & np.packbits(hidden, bitorder="little")).sum(axis=1) % 2

    system = BitMatrix.from_packed(rows, unknowns)
    solution, seconds = timed(lambda: system.solve(BitMatrix(parities[:, None])))

    require(np.array_equal(solution.to_numpy()[:, 0], hidden), "the solution is the hidden bits")
    print(f"  recovered every bit in {seconds * 1e3:.0f} ms")


def invert_over_fields(rng: np.random.Generator, n: int = 500) -> None:
    print(f"\nFinite fields: the inverse of a random {n} x {n} matrix")
    for name, order in [("2^16", 2**16), ("2^31-1", 2**31 - 1), ("2^64-59", 2**64 - 59)]:
        field = fewbits.GF(order)
        a = field.Random((n, n), seed=rng)
        inverse, seconds = timed(lambda a=a: np.linalg.inv(a))
        require(np.array_equal(a @ inverse, field.Identity(n)), "the product is the identity")
        print(f"  GF({name}): {seconds * 1e3:.0f} ms")


def collect_coupons(rng: np.random.Generator, types: int = 1000, runs: int = 10_000) -> None:
    print(f"\nUrns: the draws that it takes to see all of {types:,} types")
    for name, weights in [("equal", types), ("Zipf", 1 / np.arange(1, types + 1))]:
        collector = urns.Collector(weights)
        draws, seconds = timed(lambda collector=collector: collector.rvs(runs, rng=rng))
        error = abs(draws.mean() - collector.mean())
        require(error < 5 * collector.std() / runs**0.5, "the simulation has the exact mean")
        print(
            f"  {name}: mean {collector.mean():,.1f}, and {collector.ppf(0.99):,.0f} suffice 99% "
            f"of the time; {runs:,} runs average {draws.mean():,.1f} in {seconds * 1e3:.0f} ms"
        )


def complete_a_tensor(rng: np.random.Generator, shape: tuple[int, ...] = (1000,) * 3) -> None:
    samples = tensor.samples_needed(shape, failure=1e-6)
    print(f"\nRank-1 tensor: {samples:,} random entries of {math.prod(shape):,}")
    factors = [rng.normal(size=length) for length in shape]

    def entries(indices: np.ndarray) -> np.ndarray:
        return math.prod(factor[column] for factor, column in zip(factors, indices.T, strict=True))

    seen, unseen = (rng.integers(shape, size=(count, len(shape))) for count in (samples, 100_000))
    values = entries(seen)
    fit, seconds = timed(lambda: tensor.complete(shape, seen, values))

    error = np.abs(fit.predict(unseen) / entries(unseen) - 1).max()
    require(fit.is_complete and error < 1e-12, "the predictions are the hidden entries")
    print(f"  determined all of them in {seconds * 1e3:.0f} ms, to a relative {error:.0e}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        default=Path(argparse.__file__),
        help="the file to erasure-code, which is only read (default: Python's argparse module)",
    )
    path = parser.parse_args().file
    rng = np.random.default_rng(0)

    show_build()
    try:
        protect_a_file(path, rng)
    except OSError as error:
        parser.error(f"cannot read {path}: {error.strerror}")
    solve_a_binary_system(rng)
    invert_over_fields(rng)
    collect_coupons(rng)
    complete_a_tensor(rng)


if __name__ == "__main__":
    main()
