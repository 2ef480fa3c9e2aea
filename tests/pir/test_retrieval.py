"""Answers against the reference, and round trips on real bytes."""

import mmap
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewbits import pir
from fewbits.erasure import ReedSolomon
from pir.parties import DEMAND_OF, client_of, plan_for, ragged, rows_of
from reference import pir as reference


def query_for(scheme, count, held, seed=0):
    plan = plan_for(scheme, count, held)
    return plan._draw_query(count - 1, np.arange(held), np.random.default_rng(seed).bytes)


@pytest.mark.parametrize("scheme", DEMAND_OF)
@pytest.mark.parametrize("count", [256, 257, 65536, 100_000])
def test_round_trips_at_the_edges_of_the_fields(count, scheme):
    messages, plan = ragged(count, 13), plan_for(scheme, count, 20)
    server = pir.Server(messages)
    manifest = pir.Manifest(server.manifest())
    held = [*range(5, 15), *range(count - 15, count - 5)]
    for wanted in (0, count // 2, count - 1):
        client = client_of(plan, messages, held, manifest, seed=wanted)
        answer = server.answer(client.query(wanted))
        assert len(rows_of(answer)) / server.padded_length in plan.downloads
        assert client.decode(answer) == messages[wanted]


@pytest.mark.parametrize("count", range(1, 8))
def test_one_mds_answer_serves_every_index_and_held_set(count):
    messages = ragged(count, 5)
    server = pir.Server(messages)
    for size in range(count):
        plan = pir.Plan(count, size)
        answer = server.answer(client_of(plan, messages, range(size)).query(0))
        for held in combinations(range(count), size):
            client = client_of(plan, messages, held)
            assert [client.decode(answer, index) for index in range(count)] == messages


@settings(max_examples=150)
@given(st.lists(st.binary(max_size=70), min_size=1, max_size=12), st.data())
def test_any_messages_round_trip(messages, data):
    wanted, *others = data.draw(st.permutations(range(len(messages))))
    held = others[: data.draw(st.integers(0, len(others)))]
    plan = plan_for(data.draw(st.sampled_from(list(DEMAND_OF))), len(messages), len(held))
    server, client = pir.Server(messages), client_of(plan, messages, held)
    query = client.query(wanted)
    expected = reference.answer(messages, reference.read_query(query), len(held))
    assert rows_of(server.answer(query)) == b"".join(expected)
    assert client.decode(server.stream(query, data.draw(st.integers(1, 99)))) == messages[wanted]


@pytest.mark.parametrize("count_of_threads", [1, 3])
@pytest.mark.parametrize(
    ("count", "held", "longest"),
    [
        (1500, 6, 1),
        (1500, 1, 100),
        (2100, 2, 64),
        *[(2500, 9, length) for length in (2, 3, 4, 7, 8, 15, 16, 17, 32, 63, 65, 128)],
        (700, 699, 96),
        (1500, 4, 4095),
        (9000, 40, 1000),
        (999, 14, 9001),
        (23, 20, 2**20 + 77),
    ],
)
def test_partition_answers(count, held, longest, count_of_threads, threads, tier):
    threads(count_of_threads)
    messages, query = ragged(count, longest), query_for("partition", count, held)
    table = np.frombuffer(b"".join(reference.pad(messages)), np.uint8).reshape(count, -1)
    parts = reference.read_query(query)
    expected = b"".join(np.bitwise_xor.reduce(table[list(part)]).tobytes() for part in parts)
    for database in (messages, table[:, :longest]):
        assert rows_of(pir.Server(database).answer(query)) == expected


@pytest.mark.parametrize("count_of_threads", [1, 3])
@pytest.mark.parametrize(
    ("count", "held", "longest"),
    [
        (5, 2, 2**21 + 77),
        (200, 9, 40_001),
        (900, 301, 1501),
        (2000, 3, 7),
        (256, 255, 999),
        (3000, 700, 460),
        (1100, 1024, 2),
        (1100, 1025, 2),
        (4100, 2500, 9),
        (2500, 1500, 300),
        (1107, 1100, 5),
        (3020, 3000, 33),
        (9000, 1100, 3),
    ],
)
def test_mds_answers_of_many_tiles(count, held, longest, count_of_threads, threads, tier):
    threads(count_of_threads)
    messages, query = ragged(count, longest), query_for("mds", count, held)
    for database in (messages, messages[::-1], [*messages[-1:], *[b"x"] * (count - 1)]):
        table = np.frombuffer(b"".join(reference.pad(database)), np.uint8).reshape(count, -1)
        expected = table[:-held] ^ ReedSolomon(held, count - held).encode(table[-held:])
        for form in (database, table[:, :longest]):
            assert rows_of(pir.Server(form).answer(query)) == expected.tobytes()


@pytest.mark.parametrize("held", [32767, 32768, 40001, 65500])
def test_mds_answers_of_the_most_messages(held):
    table = np.random.default_rng(0).integers(256, size=(65536, 14), dtype=np.uint8)
    expected = table[:-held] ^ ReedSolomon(held, 65536 - held).encode(table[-held:])
    server, query = pir.Server(table), query_for("mds", 65536, held)
    assert rows_of(server.answer(query)) == expected.tobytes()


def test_the_checksum_of_an_mds_answer_at_any_length(tier):
    """Messages are added as it is taken, in ways that depend on their lengths and on the total."""
    rng = np.random.default_rng(0)
    for count, length in [
        (3, 9599),
        (3, 9600),
        (3, 9601),
        *((30, n) for n in range(600, 1300, 13)),
    ]:
        table = rng.integers(256, size=(count, length), dtype=np.uint8)
        expected = table[:-1] ^ ReedSolomon(1, count - 1).encode(table[-1:])
        assert rows_of(pir.Server(table).answer(query_for("mds", count, 1))) == expected.tobytes()


@pytest.mark.parametrize("count", [40, 258])
def test_mds_answers_by_transforms_against_the_reference(count, tier):
    short = ragged(count, 6)
    expected = reference.answer(short, reference.MDS, 17)
    # Columns are coded apart, so repeating the messages repeats the rows.
    messages = [message.ljust(6, b"\0") * 700 + message for message in short]
    answer = pir.Server(messages).answer(query_for("mds", count, 17))
    assert rows_of(answer) == b"".join(row * 701 for row in expected)


def test_an_mds_answer_over_the_larger_field(tier):
    messages = ragged(257, 5)
    answer = pir.Server(messages).answer(query_for("mds", 257, 3))
    assert rows_of(answer) == b"".join(reference.answer(messages, reference.MDS, 3))


@pytest.mark.parametrize(
    ("scheme", "count", "held", "longest"),
    [
        ("partition", 30_000, 1, 200),
        ("partition", 300, 2, 40_001),
        ("mds", 300, 7, 20_001),
        ("mds", 100, 0, 30_000),
        ("mds", 4, 2, 0),
    ],
)
def test_a_stream_is_the_answer_in_chunks(scheme, count, held, longest):
    server, query = pir.Server(ragged(count, longest)), query_for(scheme, count, held)
    chunks = list(server.stream(query, chunk_bytes=300_000))
    assert b"".join(chunks) == server.answer(query)
    assert {type(chunk) for chunk in chunks} == {bytes}
    assert 0 < min(map(len, chunks)) <= max(map(len, chunks)) <= 300_000


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("scheme", ["partition", "mds"])
def test_an_answer_is_not_copied_and_a_stream_never_holds_it(scheme):
    server, query = pir.Server(np.ones((2000, 2**14), np.uint8)), query_for(scheme, 2000, 1)
    size = len(server.answer(query))
    assert size <= peak_bytes(lambda: server.answer(query)) < 1.01 * size
    assert peak_bytes(lambda: sum(map(len, server.stream(query)))) < size / 4


@pytest.mark.parametrize("held", [0, 1, 100, 199])
def test_a_small_query_allocates_no_more_than_the_padded_database(held):
    server, query = pir.Server(ragged(200, 50_000)), query_for("mds", 200, held)
    assert peak_bytes(lambda: server.answer(query)) < 200 * 50_000 + 30_000


@pytest.mark.spawns
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize(
    ("count", "held", "longest", "count_of_threads", "allowance"),
    [
        (65536, 100, 2, 1, 2**20),
        (65536, 65400, 2, 1, 2**20),
        (65536, 32768, 2, 1, 2**20),
        (40000, 30000, 300, 1, 0),
        (1200, 600, 4001, 1, 0),
        (32768, 16384, 2048, 8, 0),
    ],
)
def test_the_cores_work_space_is_bounded_too(count, held, longest, count_of_threads, allowance):
    """Only tiny databases need more than their padded size. A small first query loads the code."""
    script = f"""
import pathlib, re, fewbits
from fewbits.pir import Server, _wire
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
fewbits.set_num_threads({count_of_threads})
Server([b"ab"] * 300).answer(_wire.mds_query(300, 9))
server = Server([bytes({longest}), b""] * {count // 2})
before = peak()
server.answer(_wire.mds_query({count}, {held}))
print(1024 * (peak() - before))
"""
    growth = int(subprocess.check_output([sys.executable, "-c", script]))
    assert growth < count * longest + allowance


def test_an_answer_past_the_size_limit_is_refused_and_can_be_streamed():
    server = pir.Server(np.broadcast_to(np.ones(2**20, np.uint8), (2**17, 2**20)))
    query = query_for("mds", 2**17, 0)
    with pytest.raises(ValueError, match="the answer would take"):
        server.answer(query)
    stream = server.stream(query)
    assert [next(stream) for _ in range(3)][-1] == b"\1" * 2**20


def test_forms_of_a_database(tmp_path):
    table = np.random.default_rng(0).integers(256, size=(300, 7), dtype=np.uint8)
    table.tofile(path := tmp_path / "database")
    with path.open("rb") as file:
        mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    rows = [row.tobytes() for row in table]
    forms = [
        table,
        np.memmap(path, mode="r", shape=table.shape),
        np.asfortranarray(table),
        table[::-1].copy()[::-1],
        table.astype(">i4"),
        table.tolist(),
        list(table),
        map(bytearray, rows),
        [mapped[start : start + 7] for start in range(0, table.size, 7)],
        dict(reversed(list(enumerate(rows)))),
        pd.Series(rows).iloc[::-1],
        pd.DataFrame(table).iloc[::-1],
    ]
    queries = [query_for(scheme, 300, 9) for scheme in ("mds", "partition")]
    expected = pir.Server(rows)
    for form in forms:
        server = pir.Server(form)
        assert server.manifest() == pickle.loads(pickle.dumps(server)).manifest()
        assert server.manifest() == expected.manifest()
        assert list(map(server.answer, queries)) == list(map(expected.answer, queries))


@pytest.mark.parametrize("scheme", DEMAND_OF)
@pytest.mark.parametrize("length", [0, 1])
def test_the_narrowest_tables(scheme, length):
    table = np.arange(6 * length, dtype=np.uint8).reshape(6, length)
    server = pir.Server(table)
    client = client_of(plan_for(scheme, 6, 2), table, [3, 5], server.manifest())
    assert client.decode(server.answer(client.query(4))) == table[4].tobytes()


def test_a_memory_mapped_database_is_not_copied(tmp_path):
    mapped = np.memmap(tmp_path / "database", mode="w+", shape=(100, 100_000))
    assert peak_bytes(lambda: pir.Server(mapped)) < 100_000


def test_a_server_outlives_changes_to_its_containers():
    resizable, view = bytearray(b"few"), memoryview(b"bits")
    messages = [resizable, view]
    server = pir.Server(messages)
    messages.clear()
    view.release()
    with pytest.raises(BufferError):
        resizable.clear()
    assert server.manifest() == pir.Server([b"few", b"bits"]).manifest()


def test_threads_share_a_server():
    server = pir.Server(ragged(400, 5000))
    queries = [query_for(scheme, 400, 9, seed) for seed in range(4) for scheme in DEMAND_OF]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(server.answer, queries)) == list(map(server.answer, queries))


@pytest.mark.parametrize(
    ("messages", "error", "text"),
    [
        ([], ValueError, "at least 1, got 0"),
        (
            np.broadcast_to(np.uint8(1), (2**37, 1)),
            ValueError,
            "number of messages must be at most",
        ),
        (b"bytes", TypeError, "2-D array or a sequence of bytes, got bytes"),
        ({b"a", b"b"}, TypeError, "got set"),
        (None, TypeError, "got NoneType"),
        (["text"], TypeError, "must be bytes, got str"),
        ([b"a", 3], TypeError, "must be bytes, got int"),
        (np.array([b"a\0", b"b"]), TypeError, "got a vector"),
        (np.zeros((2, 2, 2), np.uint8), ValueError, "must be 2-D"),
        (np.array([[256]]), ValueError, r"\[0, 256\)"),
        (np.ma.array([[1]], mask=True), ValueError, "masked"),
        ({"name": b"a"}, ValueError, "indices"),
    ],
)
def test_bad_databases(messages, error, text):
    with pytest.raises(error, match=text):
        pir.Server(messages)


def test_a_manifest_describes_each_message():
    messages = ragged(300, 301)
    data = pir.Server(messages).manifest()
    manifest = pickle.loads(pickle.dumps(pir.Manifest(data)))
    assert (manifest.count, manifest.padded_length, manifest.to_bytes()) == (300, 302, data)
    assert [manifest.length(index) for index in range(300)] == list(map(len, messages))
    assert all(map(manifest.matches, range(300), messages, strict=True))
    assert not manifest.matches(299, messages[299][::-1])
    assert not manifest.matches(0, b"\0")
