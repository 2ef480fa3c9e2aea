"""Each argument is a single number or an array, and the arrays have one size."""

from fewbits._typing import Floats

def kl_bernoulli(p: Floats, q: Floats, /) -> Floats: ...
def kl_gaussian(mean0: Floats, sd0: Floats, mean1: Floats, sd1: Floats, /) -> Floats: ...
def sharp_fano(information: Floats, log_count: Floats, low: Floats, /) -> Floats:
    """`low` is a lower bound on the result."""

def log_far_tail(n: Floats, k: Floats, /) -> Floats:
    """log P(Binomial(n, 1/2) <= k), where that is below 1e-30."""

def kl_bernoulli_shortcut[F](general: F, /) -> F: ...
def kl_gaussian_shortcut[F](general: F, /) -> F: ...
