"""Encoding, packing, tallying and the statistic, against the reference."""

import itertools
import math
import random
import ssl
import uuid
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from fewbits import _core
from fewbits.gof import DomainCompression, Protocol, Tally
from gof.experiments import uniform, zipf_with_zeros
from gof.twins import twin
from reference import gof as reference

identifiers = st.integers(-(2**70), 2**70) | st.text() | st.binary() | st.uuids()


def ids_in_groups(protocol, groups):
    found = protocol.group_of(range(1000)).tolist()
    return [found.index(group) for group in groups]


def test_known_hash_polynomials_and_map():
    assert reference.mix(0) == 0xE220A8397B1DCDAF
    polynomials = [7, 11, 19, 37, 67, 131, 285, 529, 1033]
    assert [reference.primitive_polynomial(m) for m in range(2, 11)] == polynomials
    for m, polynomial in enumerate(polynomials, 2):
        # Group m's mask is X^m, the polynomial without its leading term.
        channel = Protocol(2**m, epsilon=None, bits=1, shared_bits=0).channel(m)
        assert 2**m + sum(int(channel[2**i, 1]) << i for i in range(m)) == polynomial
    expected = [1, 3, 0, 1, 0, 2, 1, 3, 2, 0]
    assert DomainCompression(10, 3, 4).map(5).tolist() == reference.sorted_map(10, 4, 5) == expected


def test_known_reports_and_statistic():
    protocol = Protocol(10, epsilon=None, bits=2, shared_bits=0)
    reports = protocol.encode(range(10), ids_in_groups(protocol, [5] * 10))
    assert reports.tolist() == [0, 0, 1, 1, 3, 3, 2, 2, 2, 2]
    ids = ids_in_groups(protocol, [i % 15 for i in range(40)])
    tally = protocol.tally(protocol.encode([i * i % 10 for i in range(40)], ids), ids)
    assert tally.test(uniform(10)).statistic == pytest.approx(20.8359279352, abs=1e-10)


@pytest.mark.parametrize(
    ("k", "arguments", "expected"),
    [
        (1024, {"epsilon": 1}, (2, 16, 15, "cubic")),
        (1024, {"epsilon": 3, "shared_bits": 12}, (4, 16, 1, "sorted")),
        (1024, {"epsilon": 3, "bits": 1, "shared_bits": 10}, (1, 32, 31, "sorted")),
        (1024, {"epsilon": 1, "shared_bits": 6}, (2, 256, 255, "sorted")),
        (1024, {"epsilon": 1, "shared_bits": 5}, (2, 1024, 1023, "identity")),
        (1000, {"epsilon": None}, (10, 1024, 1, "identity")),
        (2, {"epsilon": 5}, (1, 2, 1, "identity")),
        (10**5, {"epsilon": None, "bits": 16}, (16, 2**16, 1, "cubic")),
    ],
)
def test_derived_sizes(k, arguments, expected):
    protocol = Protocol(k, **arguments)
    family = protocol.compression
    assert (protocol.report_bits, family.cells, protocol.groups, family.family) == expected


@settings(max_examples=25)
@given(
    st.integers(2, 130),
    st.integers(1, 5),
    st.sampled_from([None, 0, 3, 7, 9, 24, 40]),
    st.sampled_from([None, None, 0.5, 3]),
    st.lists(identifiers, min_size=2, max_size=70),
    st.randoms(use_true_random=False),
)
def test_everything_equals_the_reference(tier, k, bits, shared_bits, epsilon, ids, rng):
    protocol = Protocol(k, epsilon=epsilon, bits=bits, shared_bits=shared_bits)
    seed = protocol.draw_seed(rng=rng.getrandbits(8))
    model = twin(protocol, seed)
    groups = [model.group(each) for each in ids]
    assert protocol.group_of(ids, seed=seed).tolist() == groups
    q = zipf_with_zeros(k)
    values = np.random.default_rng(k).choice(k, len(ids), p=q).tolist()
    reports = protocol.encode(values, ids, seed=seed, insecure_rng=0).tolist()
    if epsilon is None:
        assert reports == list(map(model.noiseless_report, values, groups, strict=True))
        assert reports == [
            protocol.encode(x, i, seed=seed) for x, i in zip(values, ids, strict=True)
        ]
    tally = protocol.tally(reports, ids, seed=seed)
    assert tally.counts.tolist() == model.tally(reports, ids)
    law = model.law(q.tolist())
    assert q @ protocol.channel(groups[0], seed=seed) == pytest.approx(law[groups[0]])
    expected = model.statistic(tally.counts.tolist(), law)
    assert tally.test(q, replicates=1).statistic == pytest.approx(expected, rel=1e-9, abs=1e-9)


def test_pvalue_approaches_the_exact_one():
    protocol = Protocol(3, epsilon=1, bits=1, shared_bits=0)
    model, q, table = twin(protocol, 0), [0.6, 0.3, 0.1], [[1, 5], [2, 2], [30, 10]]
    law, sizes = model.law(q), [6, 4, 40]
    observed, exact = model.statistic(table, law), 0
    masses = [stats.binom.pmf(range(n + 1), n, row[1]) for n, row in zip(sizes, law, strict=True)]
    for ones in itertools.product(*(range(size + 1) for size in sizes)):
        other = [[size - one, one] for size, one in zip(sizes, ones, strict=True)]
        if model.statistic(other, law) >= observed - 1e-9:
            exact += math.prod(mass[one] for mass, one in zip(masses, ones, strict=True))
    tally = Tally(protocol, table)
    assert tally.test(q, replicates=200_000, rng=0).pvalue == pytest.approx(exact, rel=0.05)
    assert tally.test(q[::-1], replicates=200_000, rng=0).pvalue != pytest.approx(exact, rel=0.05)


def test_impossible_reports_are_decided_by_the_support():
    protocol, ids = Protocol(64, epsilon=None, bits=3, shared_bits=0), np.arange(500)
    tally = protocol.tally(protocol.encode(np.r_[[1] * 250, [2] * 249, 37], ids), ids)
    q = np.zeros(64)
    q[[1, 2]] = 0.5
    assert tally.test(q).pvalue == 0
    q[37] = 1e-300
    assert tally.test(q).pvalue > 0


def test_known_threshold():
    kept = 5543047035272007536
    assert Protocol(1024, epsilon=1).privacy_ratio == 1 + Fraction(4 * kept, 2**64 - kept)
    assert Protocol(1024, epsilon=None).privacy_ratio == math.inf


@settings(max_examples=60)
@given(st.floats(1e-15, 30) | st.fractions(Fraction(1, 100), 10), st.integers(1, 12))
def test_privacy_ratio_is_just_below_e_to_the_epsilon(epsilon, bits):
    lower, _ = reference.exp_bounds(epsilon)
    ratio = Protocol(4096, epsilon=epsilon, bits=bits).privacy_ratio
    assert lower * (1 - Fraction(1, 10**6)) < ratio <= lower


@pytest.mark.parametrize("kind", [Decimal, Fraction, np.longdouble, np.float32])
def test_epsilon_is_never_rounded_up(kind):
    epsilon = kind("0.1")
    lower, _ = reference.exp_bounds(Fraction(*epsilon.as_integer_ratio()))
    assert Protocol(4, epsilon=epsilon).privacy_ratio <= lower


def test_the_rounded_ratio_is_within_the_rounded_bound():
    for epsilon in np.arange(1, 200) / 20:
        assert float(Protocol(1024, epsilon=epsilon).privacy_ratio) <= math.exp(epsilon)


@pytest.mark.parametrize(("k", "epsilon"), [(100, 1), (100, 3), (512, 7)])
def test_values_reach_a_batch_only_through_kept_reports(k, epsilon):
    """With the same noise, two values give the same bytes but for the reports that are kept."""
    protocol, ids = Protocol(k, epsilon=epsilon, shared_bits=0), np.zeros(20_000, int)
    channel = protocol.channel(protocol.group_of(0))
    truths = channel.argmax(axis=1)
    values = [0, int(np.flatnonzero(truths != truths[0])[0])]
    sources = [np.random.default_rng(0) for _ in values]
    first, second = (
        protocol.encode(ids + value, ids, insecure_rng=source)
        for value, source in zip(values, sources, strict=True)
    )
    assert sources[0].random() == sources[1].random()
    kept = first != second
    assert kept.mean() == pytest.approx(np.ptp(channel[0]), abs=0.015)
    assert (set(first[kept]), set(second[kept])) == ({truths[0]}, {truths[values[1]]})
    assert len(protocol.pack(first, seed=0)) == len(protocol.pack(second, seed=0))


def test_a_huge_epsilon_still_has_a_finite_ratio():
    assert Protocol(4, epsilon=1e308).privacy_ratio == 1 + 4 * (2**64 - 1)


@pytest.mark.parametrize(("k", "epsilon"), [(100, 0.25), (100, 1), (100, 3), (512, 7)])
@pytest.mark.parametrize("insecure_rng", [0, None])
def test_frequencies_match_the_audited_channel(tier, k, epsilon, insecure_rng):
    protocol, n = Protocol(k, epsilon=epsilon), 400_000
    channel = protocol.channel(protocol.group_of(7, seed=5), seed=5)
    ratios = channel.max(axis=0) / channel.min(axis=0)
    assert ratios.max() == pytest.approx(float(protocol.privacy_ratio))
    reports = protocol.encode(np.full(n, 3), np.full(n, 7), seed=5, insecure_rng=insecure_rng)
    counts = np.bincount(reports, minlength=channel.shape[1])
    assert stats.chisquare(counts, n * channel[3]).pvalue > 1e-9
    leakier = 0.95 * channel[3] + 0.05 * (channel[3] == channel[3].max())
    assert stats.chisquare(counts, n * leakier).pvalue < 1e-9


def test_single_reports_match_the_audited_channel():
    protocol, n = Protocol(100, epsilon=1), 20_000
    row = protocol.channel(protocol.group_of("a", seed=5), seed=5)[3]
    counts = np.bincount([protocol.encode(3, "a", seed=5) for _ in range(n)])
    assert stats.chisquare(counts, n * row).pvalue > 1e-9
    assert stats.chisquare(counts).pvalue < 1e-9


@pytest.mark.parametrize("bits", [2, 9, 17])
@pytest.mark.parametrize("offset", [-(2**60), -1, 0, 1, 2**60])
def test_a_report_is_kept_exactly_below_the_threshold(tier, bits, offset):
    """Sampling cannot see the last digits of the threshold, so the noise is scripted."""
    threshold, size = 0x5A5A5A5A5A5A5A5A, {2: 1, 9: 2, 17: 4}[bits]
    leading, rest = divmod(threshold + offset, 2 ** (64 - 8 * size))
    first = (leading.to_bytes(size, "little") + b"\xff" * size).ljust(8, b"\0")
    script = first + b"\xff" * size + rest.to_bytes(8 - size, "little")
    channel = _core.gof.Channel(2**bits, 2, bits, threshold)
    encoder = _core.gof.Encoder(channel, np.arange(2, dtype=np.uint32), 0)
    report = encoder.encode_one(1, 0, str, lambda count: script.ljust(count, b"\0"))
    assert report == (1 if offset < 0 else 2**bits - 1)


def test_noise_is_secure_unless_asked(monkeypatch):
    protocol, ids = Protocol(100, epsilon=1), range(3001)

    def encode(**options):
        random.seed(0)
        return protocol.encode([4] * 3001, ids, seed=1, **options).tolist()

    assert encode() != encode()
    repeatable, before = encode(insecure_rng=1), _core.get_simd()
    for name in _core.available_simd():
        _core.set_simd(name)
        assert encode(insecure_rng=1) == repeatable
    _core.set_simd(before)
    monkeypatch.setattr(ssl, "RAND_bytes", lambda count: b"\xff" * count)
    assert set(encode()) == {protocol.encode(4, 0, seed=1)} == {3}


@pytest.mark.parametrize("users", [0, 2, 50])
@pytest.mark.parametrize("unused", [[], ["b"], ["z", 7]])
def test_a_categorical_column_is_its_values(users, unused):
    protocol, values = Protocol(list("abcd"), epsilon=None, bits=2), (["d", "a"] * 25)[:users]
    column = pd.Categorical(values, categories=["d", *unused, "a"])
    expected = protocol.encode(values, range(users), seed=1)
    assert np.array_equal(protocol.encode(column, range(users), seed=1), expected)
    with pytest.raises(ValueError, match="among the categories, got 'y'"):
        protocol.encode(pd.Categorical([*values, "y"]), range(users + 1), seed=1)


@pytest.mark.parametrize("bits", range(1, 27))
def test_packing(bits):
    protocol, rng = Protocol(2**26, epsilon=None, bits=bits), random.Random(bits)
    for count in [*range(20), 1001]:
        reports = [rng.getrandbits(bits) for _ in range(count)]
        bare = protocol.pack(reports, bare=True)
        assert bare == reference.pack(reports, bits)
        assert protocol.unpack(bare, count=count).tolist() == reports
        batch = protocol.pack(reports, seed=1)
        assert len(batch) == len(bare) + 53
        assert protocol.unpack(batch, seed=1).tolist() == reports


def test_every_form_of_an_identifier_has_one_group():
    protocol = Protocol(1024, epsilon=1, shared_bits=0)
    numbers, uuids = [0, 5, -3, 127], [uuid.UUID(int=i << 8) for i in range(1, 5)]
    texts, raw = list(map(str, uuids)), [each.bytes for each in uuids]
    forms = [
        [numbers, *(np.array(numbers, kind) for kind in ("i1", ">i4", "i8", "f8", object))],
        [numbers, pd.Series(numbers, dtype="f4"), pd.array(numbers, "Float64")],
        [numbers, pd.Series(numbers), pd.Index(numbers), pd.array(numbers), iter(numbers)],
        [numbers, np.repeat(numbers, 2)[::2], list(np.array(numbers)), pd.Categorical(numbers)],
        [uuids, texts, np.array(texts), pd.Series(texts), [text.encode() for text in texts]],
        [raw, np.array(raw), list(map(bytearray, raw))],
        [[2**63, 2**64 - 1], np.array([2**63, 2**64 - 1], np.uint64), [-(2**63), -1]],
    ]
    for first, *others in forms:
        expected = [protocol.group_of(each) for each in first]
        assert len(set(expected)) == len(first)
        for other in others:
            assert protocol.group_of(other).tolist() == expected


def test_any_array_of_values(threads):
    protocol, ids = Protocol(100, epsilon=None, bits=3), np.arange(3 * 10**6)
    values = (ids % 97).astype(np.uint8)
    threads(1)
    expected = protocol.encode(values, ids, seed=1)
    tally = protocol.tally(expected, ids, seed=1)
    threads(3)
    for kind in ("i1", ">u2", "i8", "f4"):
        reports = protocol.encode(values.astype(kind)[::-1], ids[::-1], seed=1)
        assert np.array_equal(reports[::-1], expected)
        assert protocol.tally(reports.astype(kind), ids[::-1], seed=1) == tally


def test_labels_and_pandas_align():
    labels = ["red", "1", "green", "blue"]
    named, counted = (Protocol(each, epsilon=None, bits=1) for each in (labels, 4))
    symbols, ids = np.random.default_rng(0).choice([0, 1, 3], 300), np.arange(300) * 7
    expected = counted.encode(symbols, ids, seed=2)
    values = pd.Series(np.array(labels)[symbols], index=ids + 1)
    spare = pd.Categorical(values, categories=["unused", *sorted(labels)])
    for column in (values, values.tolist(), values.to_numpy(str), values.astype("category"), spare):
        assert np.array_equal(named.encode(column, ids, seed=2), expected)
    assert named.encode(values.iloc[0], 0, seed=2) == expected[0]

    shuffled = pd.Series(ids, index=values.index).sample(frac=1, random_state=0)
    reports = named.encode(values, shuffled, seed=2)
    assert reports.equals(pd.Series(expected, index=values.index))
    tally = named.tally(reports, shuffled, seed=2)
    q = np.bincount(symbols) / 300
    verdict = counted.tally(expected, ids, seed=2).test(q, rng=0)
    for reference_law in (values.value_counts(normalize=True), q):
        assert tally.test(reference_law, rng=0).statistic == pytest.approx(verdict.statistic)


def test_integer_labels():
    protocol, ids = Protocol([404, 200, 3], epsilon=None), range(3)
    for values in ([3, 404, 200], np.array([3, 404, 200], np.uint16), pd.Series([3, 404, 200])):
        assert protocol.encode(values, ids, seed=0).tolist() == [2, 0, 1]
    for unknown in (-1, 0, 405):
        with pytest.raises(ValueError, match=f"among the categories, got {unknown}"):
            protocol.encode(np.array([3, unknown, 200]), ids, seed=0)


def test_tallies_merge():
    protocol, ids = Protocol(300, epsilon=1), np.arange(1000)
    reports = protocol.encode(ids % 300, ids, seed=9)
    whole = protocol.tally(reports, ids, seed=9)
    parts = [protocol.tally(reports[i : i + 333], ids[i : i + 333], seed=9) for i in (0, 333, 666)]
    last = protocol.tally(int(reports[999]), 999, seed=9)
    assert sum(parts) + last + protocol.tally([], [], seed=9) == whole != sum(parts)
    assert (whole.users, parts[0].users, parts[0].counts.sum()) == (1000, 333, 333)
    with pytest.raises(ValueError, match="read-only"):
        whole.counts[0, 0] = 1


def test_a_table_counted_by_pandas_goes_by_label():
    protocol, ids = Protocol(100, epsilon=1), np.arange(12)
    reports = ids % 3 + 1
    table = pd.crosstab(protocol.group_of(ids, seed=1), reports).iloc[::-1, ::-1]
    assert Tally(protocol, table, seed=1) == protocol.tally(reports, ids, seed=1)
    for labels, message in (([1, 2, 4], "must lie in"), ([1, 2, 2], "unique")):
        with pytest.raises(ValueError, match=f"columns of counts .*{message}"):
            Tally(protocol, table.set_axis(labels, axis=1), seed=1)


def test_threads_with_different_seeds_share_a_protocol():
    protocol, ids = Protocol(500, epsilon=None, bits=2), np.arange(5000)

    def encode(seed):
        return protocol.encode(ids % 500, ids, seed=seed).tobytes()

    expected = [encode(seed) for seed in range(4)]
    assert len(set(expected)) == 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(encode, [*range(4)] * 50)) == expected * 50


@pytest.mark.parametrize("categories", [range(300), range(300, 0, -1), [*"abcdefgh"]])
@pytest.mark.parametrize("epsilon", [None, 2])
def test_single_reports_are_those_of_a_column(categories, epsilon, monkeypatch):
    protocol, values = Protocol(categories, epsilon=epsilon, bits=2), list(categories)[-4:]
    ids = [2**63, "ann", b"bob", np.int64(-5)]
    for byte, seed in itertools.product([b"\0", b"\xff"], [1, 2]):
        monkeypatch.setattr(ssl, "RAND_bytes", byte.__mul__)
        singles = [protocol.encode(*user, seed=seed) for user in zip(values, ids, strict=True)]
        assert singles == protocol.encode(values, ids, seed=seed).tolist()
    for value in (-1, 301, "z"):
        with pytest.raises((ValueError, TypeError), match="values must"):
            protocol.encode(value, 0, seed=2)
