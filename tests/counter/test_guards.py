"""What a counter takes and refuses, and that a refusal changes nothing."""

import collections
import copy
import math
import os
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from fewbits.factorization import Counter, Factorization, binary_tree, blt, toeplitz_root

BUDGET = {"epsilon": 1, "delta": 1e-6}


def seeded(horizon=5, **settings):
    return Counter(horizon, **BUDGET, insecure_rng=0, **settings)


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.update(math.nan), ValueError, "x must be finite, got nan"),
        (lambda c: c.extend([1, math.nan]), ValueError, "xs must be finite, got nan"),
        (lambda c: c.update(math.inf), ValueError, "x must be finite, got inf"),
        (lambda c: c.update(2**53 + 1), ValueError, "holds exactly"),
        (lambda c: c.update(-1e16), ValueError, "to be held exactly"),
        (lambda c: c.update(10**400), ValueError, "range of float64"),
        (lambda c: c.update(Fraction(1, 3)), ValueError, "holds exactly"),
        (lambda c: c.update("7"), TypeError, "x must be real numbers"),
        (lambda c: c.update(None), TypeError, "x must be real numbers"),
        (lambda c: c.update(np.ma.masked), ValueError, "masked"),
        (lambda c: c.update([1, 2]), ValueError, r"shape \(\), got \(2,\)"),
        (lambda c: c.update(pd.Series([1])), ValueError, "0 labelled axes"),
        (lambda c: c.extend(1), ValueError, "xs must have shape"),
        (lambda c: c.extend([[1], [2]]), ValueError, "xs must have shape"),
        (lambda c: c.extend([1] * 5), ValueError, "step 5 is past the horizon"),
        (lambda c: c.extend(pd.Series([2, 1])), TypeError, "may reveal the data; pass index="),
        (lambda c: c.extend({0: 2}), TypeError, "may reveal the data; pass index="),
        (lambda c: c.extend({"a": 2}, index=["b"]), ValueError, "in index, got 'a'"),
        (lambda c: c.extend([1], index=["a", "b"]), ValueError, "the 2 steps of index, got 1"),
        (lambda c: c.update(1, step=2), ValueError, "step must be at most 1, the next one, got 2"),
        (lambda c: c.update(1, step=-1), ValueError, "step must be at least 0"),
        (lambda c: c.update(1, step=0.5), ValueError, "step must be a whole number"),
        (lambda c: c.update(4, step=0), ValueError, "step 0 was published with another value"),
        (lambda c: c.extend([4, 1], step=0), ValueError, "step 0 was published with another"),
    ],
)
def test_a_refused_call_is_as_if_not_made(call, error, message, saved, tmp_path):
    counter, twin = seeded(path=tmp_path / "counter" if saved else None), seeded()
    assert counter.update(3) == twin.update(3)
    with pytest.raises(error, match=message):
        call(counter)
    assert np.array_equal(counter.extend([1, 2, 3, 4]), twin.extend([1, 2, 3, 4]))


@pytest.mark.parametrize("strategy", [None, blt(2), toeplitz_root(2)])
def test_the_third_step_of_two_raises(strategy):
    counter = seeded(2, strategy=strategy)
    counter.extend([1, 1])
    with pytest.raises(
        ValueError, match="step 2 is past the horizon: this counter has steps 0 to 1"
    ):
        counter.update(1)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"horizon": 0}, ValueError, "horizon must be at least 1"),
        ({"horizon": 2**41}, ValueError, "horizon must be at most"),
        ({"epsilon": -1}, ValueError, "epsilon must be"),
        ({"delta": 0}, ValueError, "delta must"),
        ({"delta": None}, TypeError, "epsilon and delta, or rho alone"),
        ({"epsilon": 0, "delta": 1e-12}, ValueError, "too small"),
        ({"contribution": 0}, ValueError, "contribution must be positive"),
        ({"steps_per_person": 0}, ValueError, "steps_per_person must be at least 1"),
        ({"separation": 0}, ValueError, "separation must be at least 1"),
        ({"shape": (2, 0)}, ValueError, "shape must be at least 1"),
        ({"shape": (10**6, 10**6)}, ValueError, "the limit is"),
        ({"labels": ["a", "a"]}, ValueError, "labels must be distinct"),
        ({"labels": "ab"}, TypeError, "labels must be a sequence"),
        ({"labels": [0.5]}, TypeError, "strings or integers"),
        ({"labels": ["a"], "shape": 2}, ValueError, "shape must match the 1 labels"),
        ({"strategy": "blt"}, TypeError, "strategy must be a Factorization"),
        ({"strategy": blt(9)}, ValueError, "the 8 prefix sums"),
        ({"strategy": binary_tree(8, decoder="least-squares")}, ValueError, "later steps"),
        ({"shape": {3, 2}}, TypeError, "shape must be a sequence"),
        ({"steps_per_person": 2, "contribution": 1e308}, ValueError, "sensitivity must lie"),
        ({"strategy": toeplitz_root(8, neighbours="replace")}, ValueError, "add-remove"),
        ({"strategy": Factorization(np.eye(8), np.eye(8))}, ValueError, "prefix sums"),
    ],
)
def test_senseless_settings_leave_no_counter_behind(settings, error, message, tmp_path):
    with pytest.raises(error, match=message):
        Counter(**{"horizon": 8, **BUDGET, **settings}, path=tmp_path / "counter")
    assert Counter(3, rho=1, path=tmp_path / "counter").steps == 0


def test_kinds_of_input_give_one_result():
    clean = np.arange(12.0).reshape(2, 2, 3)
    expected = seeded(shape=(2, 3)).extend(clean)
    assert expected.shape == clean.shape
    frozen = clean.copy()
    frozen.flags.writeable = False
    strided = np.repeat(clean, 2, axis=2)[..., ::2]
    for xs in clean.tolist(), clean.astype(">u2"), np.asfortranarray(clean), strided, frozen:
        assert np.array_equal(seeded(shape=(2, 3)).extend(xs), expected)
    assert seeded(shape=(2, 3)).extend([]).shape == (0, 2, 3)
    totals = [seeded().update(x) for x in (1, 1.0, True, np.uint8(1), np.array(1.0))]
    assert len(set(totals)) == 1
    assert {type(total) for total in totals} == {float}


def test_pandas_goes_by_label():
    labels = ["north", "007", "west"]
    expected = seeded(labels=labels).update([1, 0, 2])
    counts = pd.Series(["west", "north", "west"]).value_counts()
    assert seeded(labels=labels).update(counts).to_dict() == dict(
        zip(labels, expected, strict=True)
    )

    days = pd.date_range("2024-01-01", periods=2)
    table = seeded(labels=labels).extend(
        pd.DataFrame({"west": [2, 4], "north": [1, 3]}, days), index=days
    )
    plain = seeded(labels=labels).extend([[1, 0, 2], [3, 0, 4]])
    pd.testing.assert_frame_equal(table, pd.DataFrame(plain, days, labels))
    assert seeded().extend(pd.Series([1, 2], days), index=days).index.equals(days)
    assert np.array_equal(seeded(shape=3).update(pd.Series({2: 2, 0: 1})), expected)

    with pytest.raises(ValueError, match="labels that are in labels, got 'east'"):
        seeded(labels=labels).update(pd.Series({"east": 1}))
    with pytest.raises(ValueError, match="labels that are in labels, got 'west'"):
        seeded(shape=3).update(counts)
    with pytest.raises(ValueError, match="must not repeat a label, got 'west'"):
        seeded(labels=labels).update(pd.Series([1, 2], ["west", "west"]))
    with pytest.raises(ValueError, match="x must be finite"):
        seeded(labels=labels).update(pd.Series({"west": math.nan}))


def test_a_day_without_events_neither_shows_nor_shifts_the_others():
    days = pd.date_range("2024-01-01", periods=5)
    for visits, counts in ([3, 3, 1], [0, 1, 0, 2, 0]), ([3, 3], [0, 0, 0, 2, 0]):
        totals = seeded().extend(days[visits].value_counts(), index=days)
        pd.testing.assert_series_equal(totals, pd.Series(seeded().extend(counts), days))


def test_mappings_and_lists_of_labelled_steps_go_by_label():
    labels = ["a", "b", "c"]
    expected = seeded(labels=labels).extend([[1, 2, 0], [0, 1, 2]])
    for count in collections.Counter, lambda text: pd.Series(list(text)).value_counts():
        assert np.array_equal(seeded(labels=labels).extend([count("bba"), count("ccb")]), expected)
    totals = seeded(labels=labels).update(collections.Counter("bba"))
    assert list(totals.items()) == list(zip(labels, seeded(shape=3).update([1, 2, 0]), strict=True))
    with pytest.raises(ValueError, match="only labels that are in labels, got 'd'"):
        seeded(labels=labels).extend([{"a": 1}, {"d": 1}])
    with pytest.raises(TypeError, match="list of labelled objects"):
        seeded(shape=(1, 2)).update([pd.Series([1, 2])])


def test_repeats_give_the_same_answers_whatever_became_of_the_first():
    counter, values = Counter(5, **BUDGET, shape=2), np.ones((2, 2))
    totals = counter.extend(values)
    expected = totals.copy()
    totals[:] = values[:] = 0
    counter.update([1, 1], step=1)[:] = 0
    assert np.array_equal(counter.extend(np.ones((3, 2)), step=0)[:2], expected)
    assert counter.steps == 3


def test_a_large_counter_without_a_path_refuses_to_repeat():
    counter = Counter(10**7, **BUDGET)
    counter.update(1, step=0)
    with pytest.raises(ValueError, match="cannot be repeated: without path="):
        counter.update(1, step=0)


def test_std_is_read_only_and_std_at_agrees():
    counter = Counter(50, **BUDGET, strategy=blt(50))
    assert counter.std_at(49) == pytest.approx(counter.std[49])
    assert counter.std_at([[0, 7]]) == pytest.approx(counter.std[None, [0, 7]])
    with pytest.raises(ValueError, match="read-only"):
        counter.std[0] = 0
    with pytest.raises(ValueError, match=r"steps must lie in \[0, 50\)"):
        counter.std_at(-1)


def test_noise_ignores_numpys_global_seed():
    def first_total():
        np.random.seed(0)  # noqa: NPY002
        return Counter(2, **BUDGET).extend([0, 0]).tolist()

    assert first_total() != first_total()


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_counter_cannot_be_duplicated(duplicate):
    with pytest.raises(TypeError, match="cannot be copied or pickled"):
        duplicate(seeded())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_cannot_use_it(tmp_path):
    counter = seeded(path=tmp_path / "counter")
    if (child := os.fork()) == 0:
        status = 1
        try:
            with pytest.raises(ValueError, match="forked child"):
                counter.update(1)
            with pytest.raises(ValueError, match="already open"):
                seeded(path=tmp_path / "counter")
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    assert counter.update(1) == seeded().update(1)


def test_a_closed_counter_takes_no_steps():
    with seeded() as counter:
        counter.update(1)
    with pytest.raises(ValueError, match="closed"):
        counter.update(1)
    assert repr(counter) == "<Counter at epsilon=1, delta=1e-06: 1 of 5 steps published>"


def test_threads_take_each_step_once():
    counter = Counter(200, **BUDGET, shape=5000)
    with ThreadPoolExecutor(4) as pool:
        means = pool.map(lambda _: counter.update(np.full(5000, 10)).mean(), range(200))
        assert np.array_equal(np.rint(np.sort(list(means)) / 10), np.arange(1, 201))


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_an_interrupted_extend_takes_no_step(error):
    """The signal is Ctrl-C, or its handler tries to take a step itself."""
    counter, values = seeded(10**8), np.zeros(2 * 10**7)
    handlers = {
        KeyboardInterrupt: signal.default_int_handler,
        ValueError: lambda *_: counter.update(1),
    }
    previous = signal.signal(signal.SIGVTALRM, handlers[error])
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
    try:
        with pytest.raises(error):
            counter.extend(values)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
    assert counter.steps == 0
    assert not counter._store.state().any()
