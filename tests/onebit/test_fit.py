"""What `fit` finds: known optima, the reference's, and good predictions without tuning."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewbits import onebit
from fewbits._core import onebit as core
from fewbits._progress import Progress
from fewbits.onebit._links import LINKS
from onebit.planted import CDFS, Planted, held_out_loss, log_loss
from reference import onebit as reference

both_links = pytest.mark.parametrize("link", LINKS)


def triples(cells):
    return [(int(i), int(j), 1 if y else -1) for i, j, y in zip(*cells, strict=True)]


def objective_and_slope(model, cells):
    """A fixed-ridge objective and its gradient's length, from the model's public parameters."""
    rows, columns, labels = map(np.asarray, cells)
    link, signs = LINKS[model.link], np.where(labels, 1, -1)
    (u, v), (a, b) = model.factors, model.biases
    margins = signs * (model.intercept + a[rows] + b[columns] + (u[rows] * v[columns]).sum(axis=1))
    slopes = np.zeros(model.shape)
    np.add.at(slopes, (rows, columns), -signs * link.score(margins))
    parts = [slopes @ v, slopes.T @ u, slopes.sum(axis=1), slopes.sum(axis=0)]
    gradient = [part + model.ridge * x for part, x in zip(parts, (u, v, a, b), strict=True)]
    penalty = model.ridge / 2 * sum((x**2).sum() for x in (u, v, a, b))
    return penalty - link.log_cdf(margins).sum(), np.sqrt(sum((g**2).sum() for g in gradient))


def test_known_optimum(tier):
    """It is also that of the loss plus half the nuclear norm, which cvxpy found."""
    signs = [
        [1, 1, 0, -1, 1],
        [1, 0, 1, -1, -1],
        [-1, -1, 0, 1, 0],
        [0, 1, 1, 1, -1],
        [1, -1, -1, 0, 1],
        [1, 1, 1, -1, 0],
    ]
    model = onebit.fit(np.ma.masked_equal(signs, 0), rank=4, ridge=0.5, biases=False, tol=1e-9)
    assert model.fun == pytest.approx(10.4295637, rel=1e-6)
    assert (model.intercept, model.biases[0].any(), model.biases[1].any()) == (0, False, False)


@both_links
@pytest.mark.parametrize("biases", [False, True])
def test_fixed_ridge_matches_the_reference(link, biases):
    cells = Planted((7, 6), 1, bias=0.5, link=link).sample(90).cells
    expected = reference.fit_fixed(triples(cells), (7, 6), 2, link, 1.5, biases, sweeps=150)
    model = onebit.fit(cells, rank=2, link=link, ridge=1.5, biases=biases, tol=1e-10)
    assert model.fun == pytest.approx(expected.objective(1.5), rel=1e-6)
    logits = [[expected.logit(i, j) for j in range(6)] for i in range(7)]
    np.testing.assert_allclose(model.logits(), logits, atol=2e-3)


@both_links
@pytest.mark.parametrize("biases", [False, True])
def test_learned_ridge_matches_the_reference(link, biases):
    cells = Planted((8, 7), 1, bias=0.9 * biases, link=link, seed=1).sample(300).cells
    expected = reference.fit_learned(triples(cells), (8, 7), 1, link, biases, sweeps=150)
    model = onebit.fit(cells, rank=1, link=link, biases=biases, tol=1e-10)
    assert model.effective_rank == 1
    table = [[expected.predict(i, j) for j in range(7)] for i in range(8)]
    np.testing.assert_allclose(model.predict_proba(), table, atol=2e-3)


@both_links
@pytest.mark.parametrize(
    ("shape", "rank", "count"),
    [((40, 3), 2, 7000), ((70, 50), 3, 2500), ((33, 17), 7, 900), ((45, 41), 21, 2500)],
)
def test_fixed_ridge_ends_at_a_stationary_point(tier, link, shape, rank, count):
    """The cases have items that fill all lanes, part-filled groups and every kind of padding."""
    cells = Planted(shape, 2, bias=0.5, link=link, skew=1.5).sample(count).cells
    model = onebit.fit(cells, rank=rank, link=link, ridge=2, tol=1e-10)
    objective, slope = objective_and_slope(model, cells)
    assert model.fun == pytest.approx(objective, rel=1e-6)
    assert slope < 0.01
    rough = onebit.fit(cells, rank=rank, link=link, ridge=2, tol=0.1)
    assert objective_and_slope(rough, cells)[1] > 0.1


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5), st.booleans()), min_size=1),
    st.integers(0, 5),
    st.sampled_from(list(LINKS)),
    st.sampled_from([None, 0.1, 3.0]),
)
def test_any_small_table_is_fitted(observations, rank, link, ridge):
    cells = tuple(zip(*observations, strict=True))
    model = onebit.fit(cells, rank=rank, link=link, ridge=ridge)
    assert ((model.predict_proba() > 0) & (model.predict_proba() < 1)).all()
    if ridge is None:
        assert model.fun == pytest.approx(len(observations) * held_out_loss(model, cells), abs=1e-4)
    else:
        assert model.fun == pytest.approx(objective_and_slope(model, cells)[0], abs=1e-4)


@both_links
def test_objective_never_rises_where_full_steps_overshoot(link):
    cells = Planted((40, 30), 3, scale=6, bias=2, skew=1).sample(500).cells
    objectives = []
    for sweeps in range(1, 16):
        with pytest.warns(RuntimeWarning, match=f"did not reach tol=1e-06 in {sweeps} sweeps"):
            model = onebit.fit(cells, rank=4, link=link, ridge=1e-3, max_sweeps=sweeps)
        assert (model.success, model.nit) == (False, sweeps)
        objectives.append(model.fun)
    assert (np.diff(objectives) < 0).all()


@both_links
def test_a_weak_ridge_converges(link):
    """On these nearly separable labels, plain sweeps creep."""
    cells = Planted((60, 150), 2, scale=6, bias=1).sample(6000).cells
    model = onebit.fit(cells, rank=4, link=link, ridge=0.01, max_sweeps=450)
    limit = onebit.fit(cells, rank=4, link=link, ridge=0.01, tol=1e-12, max_sweeps=3000)
    assert model.fun == pytest.approx(objective_and_slope(model, cells)[0], rel=1e-5)
    assert model.fun == pytest.approx(limit.fun, rel=2e-6)


def test_the_first_quick_sweeps_are_not_taken_for_convergence():
    cells = Planted((100, 100), 1, seed=1).sample(2000).cells
    model, limit = (onebit.fit(cells, rank=4, ridge=2, tol=tol) for tol in (1e-3, 1e-10))
    assert model.fun == pytest.approx(limit.fun, rel=1e-3)


def test_the_start_of_momentum_is_not_taken_for_convergence():
    cells = Planted((49, 47), 2, scale=3, skew=1, seed=9).sample(1076).cells
    model, limit = (
        onebit.fit(cells, rank=3, ridge=0.01, biases=False, tol=tol) for tol in (None, 1e-10)
    )
    assert model.fun == pytest.approx(limit.fun, rel=2e-6)


@both_links
@pytest.mark.parametrize(
    ("shape", "rank", "scale", "skew", "count"),
    [
        ((150, 150), 3, 2.0, 0.0, 9000),
        ((600, 100), 2, 3.0, 0.8, 9000),
        ((1200, 1200), 2, 4.0, 0.0, 14000),
    ],
    ids=["even", "skewed", "thin"],
)
def test_learned_ridge_is_as_good_as_the_best_on_a_grid(link, shape, rank, scale, skew, count):
    planted = Planted(shape, rank, scale, bias=0.5, link=link, skew=skew)
    train, test = planted.sample(count).cells, planted.sample(20000).cells
    model = onebit.fit(train, shape, link=link)
    grid = [
        held_out_loss(onebit.fit(train, shape, rank, link, ridge, tol=1e-3), test)
        for ridge in (0.3, 1, 2, 4, 8, 30)
    ]
    assert held_out_loss(model, test) < min(grid) + 0.002 < max(grid) - 0.03
    assert model.effective_rank == rank


@both_links
def test_noise_is_not_fitted(link):
    cells = Planted((100, 100), 1, scale=0).sample(4000).cells
    assert onebit.fit(cells, link=link).predict_proba().std() < 0.04
    assert onebit.fit(cells, link=link, ridge=1, tol=1e-3).predict_proba().std() > 0.2


@both_links
def test_a_tall_table_with_unanimous_columns(link):
    """It converges, and does not memorise the labels with one huge factor for each column."""
    rng = np.random.default_rng(0)
    truth = CDFS["logistic"](2 * rng.normal(size=(3000, 1)))
    table = rng.random((3000, 8)) < truth
    table[:, :2] = True
    model = onebit.fit(table, link=link, max_sweeps=200)
    assert np.abs(model.logits()).max() < 15
    assert np.abs(model.predict_proba()[:, 2:] - truth).mean() < 0.13


@both_links
def test_predictions_are_calibrated(link):
    """The control leaves the logits' variances out."""
    planted = Planted((800, 300), 3, scale=3, link=link)
    model = onebit.fit(planted.sample(12000).cells, link=link)
    rows, columns, labels = planted.sample(100_000).cells

    def overconfidence(probabilities):
        is_right = (probabilities > 0.5) == labels
        return np.maximum(probabilities, 1 - probabilities).mean() - is_right.mean()

    assert abs(overconfidence(model.predict_proba(rows, columns))) < 0.02
    assert overconfidence(CDFS[link](model.logits(rows, columns))) > 0.02


def separable(size):
    signs = np.where(np.arange(size) % 3, 1, -1)
    return np.outer(signs, signs[::-1])


@both_links
@pytest.mark.parametrize("ridge", [None, 1.0])
@pytest.mark.parametrize("biases", [False, True])
@pytest.mark.parametrize(
    "table",
    [np.ones((60, 60)), -np.ones((1, 50)), np.ones((1, 1)), separable(60), 2 * np.tri(40) - 1],
    ids=["ones", "one row", "one cell", "rank 1", "triangle"],
)
def test_logits_stay_bounded(table, link, ridge, biases):
    """Without regularisation they would grow with every sweep."""
    usual = onebit.fit(table, link=link, ridge=ridge, biases=biases)
    longer = onebit.fit(table, link=link, ridge=ridge, biases=biases, tol=1e-9, max_sweeps=9000)
    assert np.abs(usual.logits()).max() < 25
    assert np.abs(longer.logits()).max() < 25
    if table.shape[0] > 1:
        assert log_loss(usual.predict_proba(), table > 0) < 0.15


@pytest.mark.parametrize("ridge", [None, 0.01])
def test_repeated_observations_all_count(ridge):
    count = 10**6
    index = np.zeros(count, int)
    model = onebit.fit((index, index, np.arange(count) % 4 > 0), ridge=ridge)
    assert model.predict_proba(0, 0) == pytest.approx(0.75, abs=1e-4)
    assert model.fun / count == pytest.approx(-0.75 * np.log(0.75) - 0.25 * np.log(0.25), rel=1e-6)


@both_links
def test_enough_factors_reach_the_convex_optimum(link):
    """There, no singular value of the loss's gradient exceeds the ridge."""
    rows, columns, labels = cells = Planted((60, 50), 3, link=link).sample(2000).cells
    signs = np.where(labels, 1, -1)

    def steepest(rank):
        model = onebit.fit(cells, rank=rank, link=link, ridge=3, biases=False)
        gradient = np.zeros(model.shape)
        np.add.at(
            gradient, cells[:2], signs * LINKS[link].score(signs * model.logits(rows, columns))
        )
        return np.linalg.norm(gradient, 2)

    assert steepest(30) < 3.01 < steepest(3) - 1


@pytest.mark.parametrize("ridge", [None, 3])
def test_threads_do_not_change_the_result(threads, ridge):
    cells = Planted((2500, 300), 2, bias=0.5, skew=1).sample(60_000).cells
    models = []
    for count in (1, 3):
        threads(count)
        models.append(onebit.fit(cells, rank=3, ridge=ridge, tol=1e-3))
    np.testing.assert_array_equal(*(model.logits(*cells[:2]) for model in models))
    assert models[0].fun == models[1].fun


@pytest.mark.parametrize("ridge", [None, 3])
def test_factors_too_large_for_the_cache(tier, ridge):
    """The kernels then read ahead of their entries, past the last one too."""
    cells = Planted((9000, 7000), 2, bias=1).sample(40_000).cells
    model = onebit.fit(cells, rank=9, ridge=ridge, tol=1e-2)
    if ridge is None:
        assert model.fun == pytest.approx(40_000 * held_out_loss(model, cells), rel=1e-5)
    else:
        penalty = sum((x**2).sum() for x in (*model.factors, *model.biases)) * ridge / 2
        assert model.fun == pytest.approx(40_000 * held_out_loss(model, cells) + penalty, rel=1e-5)


@both_links
def test_learned_ridge_on_each_tier(tier, link):
    planted = Planted((300, 12), 2, bias=0.5, link=link, skew=1)
    train, test = planted.sample(12_000), planted.sample(20_000)
    model = onebit.fit(train.cells, link=link)
    assert model.fun == pytest.approx(12_000 * held_out_loss(model, train.cells), rel=1e-6)
    assert (
        held_out_loss(model, test.cells) < log_loss(CDFS[link](test.logits), test.cells[2]) + 0.05
    )


def test_fits_from_several_python_threads_agree():
    cells = Planted((80, 60), 2).sample(3000).cells
    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(lambda _: onebit.fit(cells).fun, range(6)))) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="lists threads in /proc")
def test_threads_last_through_the_sweeps_and_end_with_an_interrupted_fit(threads, monkeypatch):
    def interrupt(*_):
        during.update(os.listdir("/proc/self/task"))
        raise KeyboardInterrupt

    threads(3)
    cells = Planted((2500, 300), 2).sample(60_000).cells
    before, during = set(os.listdir("/proc/self/task")), set()
    monkeypatch.setattr(Progress, "report", interrupt)
    with pytest.raises(KeyboardInterrupt):
        onebit.fit(cells, rank=8, ridge=3)
    assert len(during - before) == 2
    # The kernel may list a thread for a moment after it was joined.
    deadline = time.monotonic() + 10
    while (left := set(os.listdir("/proc/self/task")) - before) and time.monotonic() < deadline:
        time.sleep(0.001)
    assert not left


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_between_sweeps_finishes_the_fit(threads, monkeypatch):
    """As it would be by a signal handler. It has none of the threads that the fit keeps."""

    def fork_once(*_):
        if not children:
            time.sleep(0.02)  # The threads go to sleep.
            children.append(os.fork())
            if children == [0]:
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(20)

    threads(3)
    cells = Planted((2500, 300), 2).sample(60_000).cells
    expected, found, children = onebit.fit(cells, rank=8, ridge=3, tol=1e-2).fun, None, []
    monkeypatch.setattr(Progress, "report", fork_once)
    try:
        found = onebit.fit(cells, rank=8, ridge=3, tol=1e-2).fun
    finally:
        if children == [0]:
            os._exit(found != expected)
    assert os.waitpid(children[0], 0)[1] == 0
    assert found == expected


def test_a_signal_stops_a_pass():
    """One pass over these entries at this rank would take many seconds."""
    index = np.zeros(2_000_000, np.uint32)
    side, _ = core.make_sides(index, index, index == 0, 1, 1)
    own, other = np.zeros((2, 1, 1, 1024), np.float32)
    ones = np.ones(1024, np.float32)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.05)
        with pytest.raises(KeyboardInterrupt):
            side.update(own, other, (1023, False, 0.0), ones, ones, 1.0, np.inf, 1.0)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert not own.any()


def test_the_core_checks_its_indices():
    index = np.array([0, 2], np.uint32)
    with pytest.raises(ValueError, match="out of range"):
        core.make_sides(index, index, index > 0, 2, 3)
    records = np.zeros((2, 1, 4), np.float32)
    lookup = core.Lookup.of_factors((None, None), False, records, records, index, index, 1, 0)
    for position in (1, 2, -1):
        with pytest.raises(IndexError):
            lookup.answer(0, np.array([0]), np.array([position]))


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"rank": -1}, ValueError, "rank must be at least 0"),
        ({"rank": 0, "biases": False}, ValueError, "rank must be at least 1"),
        ({"rank": 257}, ValueError, "rank must be at most 256"),
        ({"rank": 2.5}, ValueError, "rank must be a whole number"),
        ({"link": "logit"}, ValueError, "link must be one of 'logistic', 'probit', got 'logit'"),
        ({"link": None}, TypeError, "link must be"),
        ({"ridge": 0}, ValueError, "ridge must lie in"),
        ({"ridge": np.nan}, ValueError, "ridge must lie in"),
        ({"ridge": [1, 2]}, TypeError, "ridge must be one number"),
        ({"ridge": True}, TypeError, "ridge must be one number"),
        ({"ridge": "auto"}, TypeError, "ridge must be one number"),
        ({"tol": 0}, ValueError, "tol must lie in"),
        ({"max_sweeps": 0}, ValueError, "max_sweeps must be at least 1"),
        ({"biases": "no"}, TypeError, "biases must be True or False"),
    ],
)
def test_bad_settings(keywords, error, message):
    with pytest.raises(error, match=message):
        onebit.fit([[1, 0]], **keywords)


@pytest.mark.parametrize("ridge", [None, 1])
def test_a_bar_counts_sweeps_only_if_asked(ridge, capsys):
    onebit.fit(np.eye(4), ridge=ridge)
    assert capsys.readouterr().err == ""
    onebit.fit(np.eye(4), ridge=ridge, progress=True)
    assert "sweep" in capsys.readouterr().err
