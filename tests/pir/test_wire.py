"""The stored formats, and what the decoders make of bad bytes."""

import contextlib
import itertools
import math
import os
import random
import shutil
import struct
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from fewbits import pir
from fewbits._core import pir as core
from fewbits.pir._database import fingerprints
from fewbits.pir._ledger import LEDGER
from fewbits.pir._manifest import MANIFEST
from fewbits.pir._plan import PLAN
from fewbits.pir._wire import ANSWER, QUERY
from pir.parties import client_of, plan_for, ragged, rows_of
from reference import pir as reference

SAMPLES = Path(__file__).with_name("samples")
WORDS = [b"few", b"", b"bits", b"are", b"enough", b"to", b"ask"]
SERVER = pir.Server(WORDS)
# For a longer run, such as one under AddressSanitizer.
ROUNDS = int(os.environ.get("FEWBITS_FUZZ_ROUNDS", "400"))


def test_samples_of_version_1(tmp_path):
    data = {path.stem: path.read_bytes() for path in SAMPLES.glob("*.v1")}
    plan = pir.Plan.from_bytes(data["plan"])
    assert (plan.count, plan.held, plan.demand, plan.scheme) == (7, 2, "conditional", "shrink")
    assert plan.expected_download == pytest.approx(905331 / 271363, rel=1e-13)
    assert SERVER.manifest() == data["manifest"]
    for kind in ("partition", "mds"):
        assert SERVER.answer(data[f"{kind}_query"]) == data[f"{kind}_answer"]
        expected = reference.answer(WORDS, reference.read_query(data[f"{kind}_query"]), 2)
        assert rows_of(data[f"{kind}_answer"]) == b"".join(expected)
    path = shutil.copy(SAMPLES / "spent.v1", tmp_path)
    client = client_of(plan, WORDS, [0, 5], data["manifest"], path=path)
    assert client.retry() == data["partition_query"]
    assert client.decode(data["partition_answer"]) == b"enough"


@pytest.mark.parametrize("count", [256, 257])
def test_fingerprints_are_remainders_by_a_primitive_polynomial(count):
    """Primitive, so that no run of equal changes and no exchange of two words goes unseen."""
    messages = [random.Random(size).randbytes(size) for size in [*range(70), 301]]
    expected = [reference.fingerprint(message, count) for message in messages]
    assert [row.tobytes() for row in fingerprints(messages, count)] == expected
    order, one = 2**64 - 1, (1).to_bytes(8, "little")
    primes = [3, 5, 17, 257, 641, 65537, 6700417]
    assert math.prod(primes) == order
    assert reference.fingerprint_of_power(order, count) == one
    assert one not in [reference.fingerprint_of_power(order // prime, count) for prime in primes]


def query(kind=1, count=7, rows=2, packed=b"\x06"):
    return QUERY.seal(struct.pack("<BII", kind, count, rows), packed)


def test_the_layout_of_a_query():
    parts = ((0, 3, 4, 5, 6), (1, 2))
    assert rows_of(SERVER.answer(query())) == b"".join(reference.answer(WORDS, parts, 0))
    assert SERVER.answer(bytearray(query())) == SERVER.answer(query())
    singletons = sum(index << 3 * index for index in range(7)).to_bytes(3, "little")
    assert len(query(rows=7, packed=singletons)) == SERVER.max_query_bytes


@pytest.mark.parametrize("method", [SERVER.answer, SERVER.stream], ids=["answer", "stream"])
@pytest.mark.parametrize(
    ("data", "text"),
    [
        (b"", "cut short"),
        (query()[:-1], "cut short"),
        (query() + b"\0", "too long"),
        (b"GET / HTTP/1.1", "fewbits did not write"),
        (SERVER.manifest(), "expected a query"),
        (QUERY._replace(version=2).seal(b""), "format 2"),
        (QUERY.seal(b"\1"), "cut short"),
        (query(count=8), "a database of 8 messages, not of 7"),
        (query(kind=2), "of kind 0 or 1, got 2"),
        (query(rows=0), "1 to 7 parts, got 0"),
        (query(rows=2**32 - 1), "1 to 7 parts"),
        (query(packed=b""), "must have 1 bytes, got 0"),
        (query(packed=b"\x06\0"), "must have 1 bytes, got 2"),
        (query(packed=b"\x79"), "in order of their first index"),
        (query(packed=b"\x00"), "its 2 parts"),
        (query(packed=b"\x86"), "zero bits"),
        (query(rows=3, packed=b"\xe4\0"), "its 3 parts"),
        (query(kind=0, rows=0, packed=b""), "1 to 7 rows, got 0"),
        (query(kind=0, rows=8, packed=b""), "1 to 7 rows, got 8"),
        (query(kind=0), "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_queries(method, data, text):
    with pytest.raises(ValueError, match=text):
        method(data)


@pytest.mark.parametrize("parts", [3, 5, 100, 255, 257, 1000])
def test_a_label_out_of_turn_is_found_anywhere_in_a_long_query(parts):
    count, width = 4000, (parts - 1).bit_length()

    def read(labels):
        bits = labels[:, None] >> np.arange(width) & 1
        return core.Partition(np.packbits(bits.astype(np.uint8), bitorder="little"), count, parts)

    ordered = np.arange(count) % parts
    late = np.concatenate([np.arange(count - 2) % (parts - 2), [parts - 2, parts - 1]])
    for labels, wrong in [(ordered, parts), (late, parts - 1)]:
        assert read(labels).part_with(count - 1)[0] == labels[-1]
        for place in [*range(1500, 1570), *range(count - 70, count - 2)]:
            changed = labels.copy()
            changed[place] = wrong
            with pytest.raises(ValueError, match="in order of their first index"):
                read(changed)


def test_no_code_is_offered_past_the_largest_field():
    with pytest.raises(ValueError, match="65537 to 65537 rows"):
        pir.Server([b""] * 65537).answer(query(0, 65537, 65536, b""))


def test_bad_answers():
    client = client_of(plan_for("partition", 7, 2), WORDS, [0, 5])
    answer = SERVER.answer(client.query(4))
    other = client_of(client.plan, WORDS, [1, 2], seed=1).query(3)
    for data, error, text in [
        (answer[:-1], ValueError, "cut short"),
        ([answer[:9], answer[9:-1]], ValueError, "cut short"),
        (answer + b"\0", ValueError, "too long"),
        (itertools.repeat(answer), ValueError, "too long"),
        (client.retry(), ValueError, "expected an answer"),
        (SERVER.answer(other), ValueError, "to another query"),
        (ANSWER.seal(b"tiny"), ValueError, "cut short"),
        (ANSWER.seal(ANSWER.open(answer), b"\0"), ValueError, "must hold"),
        ("text", TypeError, "an answer must be bytes, got str"),
        (None, TypeError, "an answer must be bytes"),
        ([1, 2], TypeError, "each chunk of an answer must be bytes, got int"),
    ]:
        with pytest.raises(error, match=text):
            client.decode(data)
    with pytest.raises(TypeError, match="a query must be bytes, got str"):
        SERVER.answer("text")


@pytest.mark.parametrize("recorded", [query(), query(kind=0, rows=3, packed=b"")])
def test_a_recorded_query_that_the_held_set_cannot_decode(recorded, tmp_path):
    entry = struct.pack("<IIIQII", 2, 7, 4, len(recorded), 0, 5)
    (tmp_path / "spent").write_bytes(LEDGER.seal(entry, recorded))
    client = client_of(plan_for("mix", 7, 2), WORDS, [0, 5], path=tmp_path / "spent")
    with pytest.raises(ValueError, match="not made from this held set"):
        client.decode(SERVER.answer(client.retry()))


def mutants(kind, data, seed):
    """Changed payloads under a right checksum, which would otherwise stop nearly all of them."""
    rng, original = random.Random(seed), bytes(kind.open(data))
    for _ in range(ROUNDS):
        payload = bytearray(original)
        for _ in range(rng.choice([1, 1, 1, 2, 5])):
            end = rng.choice([min(len(payload), 24), len(payload)])
            at, other = rng.randint(0, end), rng.randint(0, len(payload))
            match rng.randrange(6):
                case 0 | 1 if at < len(payload):
                    payload[at] ^= 1 << rng.randrange(8)
                case 2:
                    edge = rng.choice([0, 1, 2, 255, 256, 65536, 2**31, 2**32 - 1])
                    payload[at : at + 4] = edge.to_bytes(4, "little")
                case 3:
                    del payload[at : rng.choice([at + 1, len(payload)])]
                case 4:
                    payload[at:at] = rng.randbytes(rng.randint(1, 9))
                case _:
                    payload[at : at + 3] = payload[other : other + 3]
        yield kind.seal(payload)


CASES = [
    ("partition", 7, 2, 5),
    ("partition", 5, 4, 0),
    ("partition", 70, 4, 4200),
    ("partition", 1100, 1, 3),
    ("partition", 1100, 300, 70),
    ("mds", 9, 3, 33),
    ("mds", 260, 2, 3),
]


@pytest.mark.parametrize(("scheme", "count", "held", "longest"), CASES)
def test_fuzzed_queries_are_refused_or_answered_rightly(scheme, count, held, longest, tier):
    messages = ragged(count, longest)
    server = pir.Server(messages)
    valid = client_of(plan_for(scheme, count, held), messages, range(held)).query(count - 1)
    outcomes = Counter()
    for data in [valid, *mutants(QUERY, valid, tier)]:
        try:
            answer = server.answer(data)
        except ValueError:
            outcomes["refused"] += 1
            continue
        outcomes["answered"] += 1
        assert len(rows_of(answer)) <= count * server.padded_length
        assert b"".join(server.stream(data)) == answer
        if (parts := reference.read_query(data)) != reference.MDS:
            assert rows_of(answer) == b"".join(reference.answer(messages, parts, held))
    assert outcomes["answered"] > 1
    assert outcomes["refused"] > ROUNDS / 4


@pytest.mark.parametrize(("scheme", "count", "held", "longest"), CASES)
def test_fuzzed_answers_and_manifests_never_give_wrong_bytes(scheme, count, held, longest):
    messages, plan = ragged(count, longest), plan_for(scheme, count, held)
    server, client = pir.Server(messages), client_of(plan, messages, range(held))
    valid = server.answer(client.query(count - 1))
    for data in mutants(ANSWER, valid, count):
        if data != valid:
            with pytest.raises(ValueError, match="answer"):
                client.decode(data)
    for manifest in mutants(MANIFEST, server.manifest(), count):
        with contextlib.suppress(ValueError):
            misled = client_of(plan, messages, range(held), manifest)
            assert misled.decode(server.answer(misled.query(count - 1))) == messages[-1]


def test_partitions_of_every_width_are_read_from_their_own_bytes_alone():
    """In a query the checksum follows them, and would hide a short overrun from a sanitizer."""
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        count = int(2 ** rng.uniform(0, 13))
        helpers = range(int(count ** rng.random()) - 1)
        parts = -(-count // (len(helpers) + 1))
        packed = core.draw_partition(rng.bytes, count, count - 1, helpers)
        _, members = core.Partition(packed, count, parts).part_with(count - 1)
        assert members[-1] == count - 1
        assert set(members[:-1]) <= set(helpers)


def test_fuzzed_plans_and_records_raise_only_value_errors(tmp_path):
    plan, path = plan_for("shrink", 7, 2), tmp_path / "spent"
    for data in mutants(PLAN, plan.to_bytes(), 0):
        with contextlib.suppress(ValueError):
            found = pir.Plan.from_bytes(data)
            assert found.lower_bound <= found.expected_download <= found.count
    answer = SERVER.answer(client_of(plan, WORDS, [0, 5], path=path).query(4))
    for data in mutants(LEDGER, path.read_bytes(), 0):
        path.write_bytes(data)
        with contextlib.suppress(ValueError):
            assert client_of(plan, WORDS, [0, 5], path=path).decode(answer) in WORDS
