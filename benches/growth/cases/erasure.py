from typing import Any

import numpy as np

import fewbits
from growth.building import integers
from growth.sweep import LINEAR, N_LOG_N, Sweep
from stress.calls import Call, On

erasure = On(fewbits.erasure)


def shards(count: int, length: int) -> Any:
    return integers(256, count, length).astype(np.uint8)


def encoding(data: int, parity: int, length: int) -> Call:
    return On(erasure.ReedSolomon(data, parity)).encode(shards(data, length))


def coding(data: int, parity: int, length: int) -> list[Call]:
    code = erasure.ReedSolomon(data, parity)
    kept = np.random.default_rng(1).permutation(data + parity)[:data].tolist()
    survivors = dict(zip(kept, shards(data, length), strict=True))
    return [
        code,
        encoding(data, parity, length),
        On(code).reconstruct(survivors),
        On(code).reconstruct(survivors, [1]),
    ]


SWEEPS = [
    Sweep("length", 3_000, LINEAR, LINEAR,
          lambda n: encoding(7, 3, n), "list strided transposed pandas bytes"),
    Sweep("data", 300, N_LOG_N, LINEAR,
          lambda n: encoding(n, 7, 46), "list strided transposed pandas bytes"),
    Sweep("length", 70_000, LINEAR, LINEAR, lambda n: coding(7, 3, n)),
    Sweep("length, many shards", 460, LINEAR, LINEAR, lambda n: coding(300, 70, n)),
    Sweep("data", 700, N_LOG_N, LINEAR, lambda n: coding(n, 7, 460)),
    Sweep("parity", 700, N_LOG_N, LINEAR, lambda n: coding(13, n, 460)),
    Sweep("shards", 700, N_LOG_N, LINEAR, lambda n: coding(n, n // 3, 460)),
    Sweep("short shards", 700, N_LOG_N, LINEAR, lambda n: coding(n, n // 3, 14)),
]  # fmt: skip
