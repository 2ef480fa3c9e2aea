"""An integer seed stands for NumPy's generator of it."""

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from fewbits._seeding import draw_key


@given(st.integers(0, 2**64 - 1))
@example(0)
@example(2**32 - 1)
@example(2**32)
@example(2**63 - 1)
@example(2**63)
@example(2**64)
def test_the_key_of_a_seed_is_the_first_words_of_its_generator(seed):
    words = np.random.default_rng(seed).integers(2**64, size=4, dtype=np.uint64)
    assert draw_key(seed) == tuple(words.tolist())
