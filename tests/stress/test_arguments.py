"""Every call, with its arguments in odd forms and in bad ones."""

import os
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st

from fewbits._validation import as_reals
from stress.calls import On, by_name, later
from stress.catalogue import CALLS, COMPUTATIONS
from stress.forms import is_array, is_number, with_item
from stress.verdicts import Sweep

EXAMPLES = int(os.environ.get("FEWBITS_STRESS_EXAMPLES", "15"))
# Whole numbers between these sizes may rightly ask for hours or gigabytes.
NUMBERS = st.one_of(
    st.integers(-3, 9),
    st.integers(min_value=2**62),
    st.integers(max_value=-1),
    st.floats(max_value=9),
    st.floats(min_value=2.0**62),
)
ITERATION_CAPS = ("max_iterations", "max_sweeps")


def faults(sweep, changes):
    found = [(path, form, sweep.fault((path, kind, form))) for path, kind, form in changes]
    return [f"{path} = {form!r}: {fault}" for path, form, fault in found if fault]


@by_name(COMPUTATIONS)
def test_each_form_of_each_argument(call):
    sweep = Sweep(call)
    assert not faults(sweep, sweep.odd_changes() + sweep.bad_changes())
    assert sweep.refusals_change_nothing()


def drawn_numbers(path, valid):
    if is_number(valid):
        forms = NUMBERS
    else:
        array = np.asarray(valid)
        forms = st.builds(with_item, st.just(array), st.integers(0, array.size - 1), NUMBERS)
    return forms.map(lambda form: (path, "doubtful", form))


def mixtures(sweep):
    """Changes to several arguments at once."""
    odd = sweep.odd_changes()
    # An iterator serves only once, and an example may be replayed.
    bad = [change for change in sweep.bad_changes() if not isinstance(change[2], Iterator)]
    numeric = [(path, part) for path, part in sweep.places if is_number(part) or is_array(part)]
    kinds = [st.sampled_from(changes) for changes in (odd, bad) if changes]
    if numeric:
        kinds.append(st.sampled_from(numeric).flatmap(lambda place: drawn_numbers(*place)))
    # With a tolerance out of reach, a huge number of iterations rightly never ends.
    changes = st.one_of(kinds).filter(lambda change: change[0][0] not in ITERATION_CAPS)
    return st.lists(changes, min_size=1, max_size=3, unique_by=lambda change: change[0][0])


def check_mixtures(sweep):
    @seed(sweep.call.name)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate, Phase.shrink])
    @given(mixtures(sweep))
    def check(changes):
        assert sweep.fault(*changes) is None

    check()


@by_name(CALLS)
def test_mixtures_of_forms(call):
    sweep = Sweep(call)
    if sweep.places:
        check_mixtures(sweep)
    assert sweep.refusals_change_nothing()


def truncates(values):
    return int(as_reals(values, "values").sum())


def drops_a_mask(values):
    return as_reals(np.ma.getdata(values), "values")


def reads_past_strides(values):
    as_reals(values, "values")
    return np.asarray(values).strides


def sorts_in_place(values):
    as_reals(values, "values").sort()


def misreads_a_series(values):
    reals = as_reals(values, "values")
    return reals[-1 if isinstance(values, pd.Series) else 0]


def overflows(values):
    return as_reals(values, "values") ** 2


@pytest.mark.parametrize(
    ("function", "values", "fault"),
    [
        (truncates, [2, 1], "array([2. , 1.5]): was accepted"),
        (truncates, [2, 1], "raised OverflowError"),
        (truncates, [2, 1], "raised ValueError: cannot convert float NaN"),
        (drops_a_mask, [2.0, 1.0], "fill_value=1e+20): was accepted"),
        (reads_past_strides, [2.0, 1.0], "gave another answer"),
        (sorts_in_place, [2.0, 1.0], "modified an argument"),
        (misreads_a_series, [2.0, 1.0], "gave other numbers"),
        (overflows, [2.0, 1.0], "raised RuntimeWarning"),
    ],
)
def test_the_sweep_finds_planted_faults(function, values, fault):
    sweep = Sweep(later(function, values))
    assert fault in "".join(faults(sweep, sweep.odd_changes() + sweep.bad_changes()))


def test_a_refusal_that_comes_too_late_is_noticed():
    def record(log, value):
        log.append("called")
        as_reals(value, "value")
        return len(log)

    sweep = Sweep(On(later(list))(record, 1.0))
    assert sweep.fault((("first",), "type", "text")) is None
    assert not sweep.refusals_change_nothing()
