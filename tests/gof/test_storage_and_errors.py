"""Stored bytes, pickles and bad input."""

import datetime
import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewbits.gof import DomainCompression, Expander, Protocol, Tally, _formats, channel_rate

SAMPLES = Path(__file__).parent / "samples"
LABELS = ["a", "1", 1, 2.5, b"\xff", ("b", (3,)), "é"]
PROTOCOL = Protocol(LABELS, epsilon=1, bits=2)
REPORTS, IDS, SEED = [0, 3, 1, 2, 2], [1, 2, "three", b"four", -5], 2**191 + 7
TALLY = PROTOCOL.tally(REPORTS, IDS, seed=SEED)
FORMATS = {
    "protocol": (PROTOCOL.to_bytes(), Protocol.from_bytes, PROTOCOL),
    "tally": (TALLY.to_bytes(), Tally.from_bytes, TALLY),
    "reports": (
        PROTOCOL.pack(REPORTS, seed=SEED),
        lambda data: PROTOCOL.unpack(data, seed=SEED).tolist(),
        REPORTS,
    ),
}
COUNTED = Protocol(100, epsilon=1, shared_bits=8)


@pytest.mark.parametrize("name", FORMATS)
def test_committed_samples_open(name):
    data, read, expected = FORMATS[name]
    stored = (SAMPLES / f"{name}.v1").read_bytes()
    assert read(stored) == expected
    assert stored == data


@pytest.mark.parametrize("other", [0, SEED + 1, SEED - 2**191])
def test_a_batch_opens_only_with_its_seed(other):
    batch = PROTOCOL.pack(REPORTS, seed=SEED)
    assert PROTOCOL.tally(batch, IDS, seed=SEED) == TALLY
    with pytest.raises(ValueError, match=f"the reports were packed with, got {other}"):
        PROTOCOL.unpack(batch, seed=other)
    with pytest.raises(ValueError, match=f"the reports were packed with, got {other}"):
        PROTOCOL.tally(batch, IDS, seed=other)


def test_a_batch_needs_no_seed_without_shared_bits():
    unshared = Protocol(4, epsilon=1, shared_bits=0)
    assert unshared.pack([1]) == unshared.pack([1], seed=0)
    assert unshared.unpack(unshared.pack([1])).tolist() == [1]


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "b"],
        [0, 1],
        [1.5, (2, b"c")],
        [datetime.date(2020, 1, day) for day in (1, 2)],
        [frozenset("ab"), frozenset("c")],
    ],
)
def test_a_batch_opens_only_with_its_labels_in_order(labels):
    batch = Protocol(labels, epsilon=1).pack([1, 0], seed=1)
    assert Protocol(labels, epsilon=1).unpack(batch, seed=1).tolist() == [1, 0]
    with pytest.raises(ValueError, match="other labels, or another order"):
        Protocol(labels[::-1], epsilon=1).unpack(batch, seed=1)


def test_equal_labels_of_another_type_open_a_batch():
    batch = Protocol([5, 1], epsilon=1).pack([1, 0], seed=1)
    assert Protocol([5.0, True], epsilon=1).unpack(batch, seed=1).tolist() == [1, 0]


def test_bare_reports_come_from_any_buffer():
    assert COUNTED.unpack(np.array([0b111001], np.uint8), count=3).tolist() == [1, 2, 3]


@pytest.mark.parametrize("name", FORMATS)
def test_any_damage_is_noticed(name):
    data, read, _ = FORMATS[name]
    others = [each[0] for key, each in FORMATS.items() if key != name]
    flipped = [data[:i] + bytes([data[i] ^ 4]) + data[i + 1 :] for i in range(len(data))]
    for damaged in [*others, *flipped, data + b"\0", *(data[:i] for i in range(len(data)))]:
        with pytest.raises(ValueError, match=name):
            read(damaged)


@pytest.mark.parametrize("name", FORMATS)
def test_short_payloads_with_a_good_checksum_are_refused(name):
    data, read, _ = FORMATS[name]
    kind = getattr(_formats, name.upper())
    payload = bytes(kind.open(data))
    # Without its labels, a protocol is a valid one that counts its symbols.
    for size in set(range(len(payload))) - {15}:
        with pytest.raises(ValueError, match=r"malformed|must take"):
            read(kind.seal(payload[:size]))


@pytest.mark.parametrize("name", FORMATS)
def test_changed_payloads_with_a_good_checksum_are_refused_or_read_as_written(name):
    data, read, _ = FORMATS[name]
    kind = getattr(_formats, name.upper())
    payload = bytes(kind.open(data))
    for i, flip in itertools.product(range(len(payload)), (1, 4, 128)):
        changed = kind.seal(payload[:i] + bytes([payload[i] ^ flip]) + payload[i + 1 :])
        try:
            value = read(changed)
        except ValueError:
            continue
        written = PROTOCOL.pack(value, seed=SEED) if name == "reports" else value.to_bytes()
        assert written == changed


def test_labels_keep_their_types():
    assert Protocol.from_bytes(PROTOCOL.to_bytes()).categories == tuple(LABELS)
    assert Protocol(np.array(["x", "y"]), epsilon=1) == Protocol(pd.Index(["x", "y"]), epsilon=1)
    assert Protocol(range(5), epsilon=1) == Protocol(5, epsilon=1) != Protocol([1, 0], epsilon=1)
    dated = Protocol([datetime.date(2020, 1, day) for day in (1, 2)], epsilon=1)
    assert pickle.loads(pickle.dumps(dated)) == dated
    with pytest.raises(TypeError, match="stored labels must be"):
        dated.to_bytes()


@pytest.mark.parametrize(
    "value",
    [PROTOCOL, TALLY, DomainCompression(64, 20, 4, family="sorted"), Expander(4, 3)],
    ids=type,
)
def test_pickles(value):
    copy = pickle.loads(pickle.dumps(value))
    assert (copy, hash(copy), repr(copy)) == (value, hash(value), repr(value))


@pytest.mark.parametrize(
    ("protocol", "seed", "message"),
    [
        (PROTOCOL, 1, "the same seed"),
        (Protocol(LABELS, epsilon=1.1, bits=2), SEED, "the same protocol, got .*epsilon=1.1"),
        (Protocol(LABELS[::-1], epsilon=1, bits=2), SEED, "different labels, or orders"),
    ],
)
def test_unlike_tallies_do_not_merge(protocol, seed, message):
    tally, before = TALLY, TALLY.to_bytes()
    with pytest.raises(ValueError, match=message):
        tally += protocol.tally(REPORTS, IDS, seed=seed)
    assert tally.to_bytes() == before


def test_a_distortion_stays_frozen_through_a_pickle():
    copy = pickle.loads(pickle.dumps(DomainCompression(4, 2, 2).distortion({0: 1}, {1: 1})))
    assert not copy.energy.flags.writeable


def test_a_rate_is_worked_out_in_double_precision():
    assert channel_rate(np.float16(8), 0.25, 0.5, shared_bits=2) == pytest.approx(
        16 * 8**1.5, 1e-15
    )


def encode(values, ids=(0, 1), protocol=COUNTED):
    return lambda: protocol.encode(values, ids, seed=1)


BAD_VALUES = [
    (encode([0, -1]), r"values must lie in \[0, 100\), got -1"),
    (encode(np.array([0, -100], np.int8), protocol=Protocol(200, epsilon=1)), "got -100"),
    (encode([0, 100]), "got 100"),
    (encode(np.array([0, 100])), "got 100"),
    (encode(100, 0), "got 100"),
    (encode(-1, 0), "got -1"),
    (encode([0, 0.5]), "whole numbers"),
    (encode([[0], [1]]), "one axis"),
    (encode([0, 1, 2]), "equally long, got 3 and 2"),
    (encode(np.ma.array([0, 1], mask=[0, 1])), "masked"),
    (encode([0, 1], np.ma.array([0, 1], mask=[0, 1])), "masked"),
    (encode([0, 1], np.ma.array([0.0, 1], mask=[0, 1])), "masked"),
    (encode([0, 1], np.array([0, np.inf])), "ids that are floats"),
    (encode([0, 1], [0, np.nan]), "ids that are floats"),
    (encode([0, 1], np.array([0, 2.0**60])), "ids that are floats"),
    (encode(pd.Series([0, 1]), pd.Series([0, 1], index=[1, 2])), "the same row labels"),
    (encode(["a", "z"], protocol=PROTOCOL), "among the categories, got 'z'"),
    (encode("z", 0, PROTOCOL), "among the categories, got 'z'"),
    (encode(pd.Categorical(["a", None]), protocol=PROTOCOL), "among the categories, got nan"),
    (lambda: COUNTED.encode(0, 0, seed=256), r"below 2\*\*8, got 256"),
    (lambda: COUNTED.tally([0, 4], [0, 1], seed=1), r"reports must lie in \[0, 4\), got 4"),
    (lambda: COUNTED.pack([0], seed=1, bare=True), "seed must be None for bare reports"),
    (lambda: COUNTED.unpack(b"", seed=1, count=0), "seed must be None for bare reports"),
    (lambda: COUNTED.compression.hard_alternative([0.01] * 100, 0.1, starts=10**30), "starts"),
    (lambda: COUNTED.pack([4], seed=1), "reports must lie in"),
    (lambda: COUNTED.unpack(PROTOCOL.pack([1], seed=1), seed=1), "the reports must be of"),
    (lambda: COUNTED.unpack(b"\0", count=5), "must take 2 bytes, got 1"),
    (lambda: COUNTED.unpack(b"\xff", count=3), "bits past the last report"),
    (lambda: COUNTED.tally([], [], seed=1).test([0.01] * 100), "at least 2 users, got 0"),
    (lambda: COUNTED.channel(31, seed=1), "group must be at most"),
    (lambda: TALLY.test([0.5] * 7), "q must add up to 1"),
    (lambda: TALLY.test([0.5] * 2), "q must have one entry for each of 7"),
    (lambda: TALLY.test({"a": 0.5, "z": 0.5}), "labels of q must be among the categories"),
    (lambda: TALLY.test({"a": 1}, replicates=0), "replicates must be at least 1"),
    (lambda: Tally(COUNTED, [[1]], seed=1), "counts must have shape"),
    (lambda: sum([Tally(Protocol(2, epsilon=1), [[2**52, 0]], seed=1)] * 2), "less than"),
    (lambda: Protocol(1, epsilon=1), "categories must be at least 2"),
    (lambda: Protocol(2**40, epsilon=1), "categories must be at most"),
    (lambda: Protocol(range(10**9), epsilon=1), "number of categories must be at most"),
    (lambda: COUNTED.group_of(range(2**70), seed=1), "ids"),
    (lambda: Protocol(["a", "a"], epsilon=1), "unique"),
    (lambda: Protocol(["a", np.nan], epsilon=1), "missing values"),
    (lambda: Protocol(4, epsilon=0), "epsilon must be positive and finite"),
    (lambda: Protocol(4, epsilon=np.inf), "epsilon must be positive and finite"),
    (lambda: Protocol(4, epsilon=np.nan), "epsilon must be positive and finite"),
    (lambda: Protocol(4, epsilon=1e-19), "epsilon must be at least"),
    (lambda: Protocol(4, epsilon=1, bits=0), "bits must be at least 1"),
    (lambda: Protocol(4, epsilon=1, shared_bits=-1), "shared_bits must be at least 0"),
    (lambda: Protocol(2**20, epsilon=None, bits=12, shared_bits=0), r"at most 2\*\*26 entries"),
]
BAD_TYPES = [
    (encode(["a", "b"]), "values must hold integers"),
    (encode([0, 1], 7), "ids must be a sequence when values is"),
    (encode("ab", protocol=PROTOCOL), "values must be a sequence"),
    (encode([["a"], ["a"]], protocol=PROTOCOL), "values must be among the categories"),
    (encode([0, 1], [0, None]), "ids must be integers, strings, bytes or UUIDs, got None"),
    (encode(0, None), "ids must be integers, strings, bytes or UUIDs, got None"),
    (encode([0, 1], {0, 1}), "ids must be a sequence"),
    (lambda: COUNTED.encode(0, 0), "seed is required"),
    (lambda: COUNTED.pack([0]), "seed is required"),
    (lambda: COUNTED.unpack(COUNTED.pack([0], seed=0)), "seed is required"),
    (lambda: COUNTED.encode(0, 0, seed=True), "seed must be an integer"),
    (lambda: COUNTED.pack([0], bare="no"), "bare must be True or False"),
    (lambda: COUNTED.compression.users_needed({0: 1}, {1: 1}, rng=object()), "rng must be"),
    (lambda: COUNTED.unpack("text", seed=1), "must be bytes"),
    (lambda: COUNTED.unpack(1, count=1), "must be bytes"),
    (lambda: Protocol(4), "epsilon"),
    (lambda: Protocol(4, epsilon=True), "epsilon must be one number"),
    (lambda: Protocol({"a", "b"}, epsilon=1), "categories must be a sequence, got set"),
    (lambda: Tally(4, [[1]]), "protocol must be a Protocol"),
    (lambda: TALLY + 1, "unsupported operand"),
]


@pytest.mark.parametrize(
    ("error", "call", "message"),
    [(ValueError, *case) for case in BAD_VALUES] + [(TypeError, *case) for case in BAD_TYPES],
)
def test_bad_input(error, call, message):
    with pytest.raises(error, match=message):
        call()
