"""Small databases, and clients of them."""

import zlib

import numpy as np

from fewbits import pir

DEMAND_OF = {
    "mds": "unknown",
    "partition": "independent",
    "mix": "conditional",
    "shrink": "conditional",
}


def zipf(count, skew=1.0):
    return np.arange(1.0, count + 1) ** -skew


def plan_for(scheme, count, held):
    return pir.Plan(zipf(count), held, DEMAND_OF[scheme], scheme)


def ragged(count, longest, seed=0):
    """Messages of unequal lengths, among which are an empty one and one of `longest` bytes."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(longest + 1, size=count)
    lengths[0], lengths[-1] = 0, longest
    data, ends = rng.bytes(int(lengths.sum())), np.cumsum(lengths).tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def client_of(plan, messages, indices, manifest=None, seed=0, **options):
    options.setdefault("one_shot", "path" not in options)
    held = {index: messages[index] for index in indices}
    manifest = manifest or pir.Server(messages).manifest()
    return pir.Client(plan, held, manifest, insecure_rng=seed, **options)


def rows_of(answer):
    """The bytes between an answer's fields and its checksum, which must be zlib's."""
    assert answer[-4:] == zlib.crc32(answer[:-4]).to_bytes(4, "little")
    return answer[34:-4]
