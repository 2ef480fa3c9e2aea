"""The key of any `rng=` is what NumPy's generator of it would draw."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fewbits._seeding import draw_key


def numpy_key(rng):
    return tuple(np.random.default_rng(rng).integers(2**64, size=4, dtype=np.uint64).tolist())


@given(st.integers(0, 2**64 - 1))
@example(0)
@example(2**32 - 1)
@example(2**32)
@example(2**63 - 1)
@example(2**63)
@example(2**64)
def test_the_key_of_a_seed_is_the_first_words_of_its_generator(seed):
    assert draw_key(seed) == numpy_key(seed)


@pytest.mark.parametrize(
    "seed", [True, np.int64(2**40), np.uint64(2**64 - 1), np.int8(3), 2**200, [1, 2]]
)
def test_other_forms_of_a_seed(seed):
    assert draw_key(seed) == numpy_key(seed)


@pytest.mark.parametrize("seed", [-1, np.int64(-1), -(2**63), -(2**64)])
def test_a_negative_seed_is_refused(seed):
    with pytest.raises(ValueError, match="rng must be None, a non-negative integer"):
        draw_key(seed)


def test_every_word_of_an_unseeded_key_is_fresh():
    assert len({*draw_key(None), *draw_key(None)}) == 8


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_its_own_unseeded_keys():
    draw_key(None)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert len({*child.apply(draw_key, (None,)), *draw_key(None)}) == 8


def test_a_key_waits_for_the_generators_lock_and_frees_it():
    generator = np.random.default_rng(1)
    lock = generator.bit_generator.lock
    with ThreadPoolExecutor(1) as pool:
        with lock:
            key = pool.submit(draw_key, generator)
            assert not wait([key], timeout=0.05).done
        assert key.result() == numpy_key(1)
        assert lock.acquire(blocking=False)
        lock.release()


def test_a_bit_generator_without_an_implementation_is_refused():
    class Hollow(np.random.BitGenerator):
        pass

    with pytest.raises(TypeError, match=r"rng must have a bit generator that draws, got .*Hollow"):
        draw_key(Hollow(1))
