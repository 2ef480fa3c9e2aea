"""How much one label says about its logit."""

import math

import numpy as np

from fewbits._typing import Floats
from fewbits._validation import as_between
from fewbits.onebit._bounds_input import MAX_ALPHA
from fewbits.onebit._links import Link, as_link


def kl_link(logit0: float, logit1: float, link: str = "logistic") -> float:
    """KL(Bernoulli(f(logit0)) || Bernoulli(f(logit1))), also where f rounds to 0 or 1.

    >>> round(kl_link(1, 0.75), 6)
    0.006374
    """
    f = as_link(link)
    first, second = as_logit(logit0, "logit0"), as_logit(logit1, "logit1")
    return float(divergence(log_law(f, first), log_law(f, second)))


def flatness(alpha: float, link: str = "logistic") -> float:
    """The paper's beta: f (1 - f) / f'^2 at `alpha`, or one over a label's Fisher information."""
    information = fisher_information(as_link(link), as_logit(alpha, "alpha"))
    return 1 / information if information else math.inf


def fisher_information(link: Link, logit: float) -> float:
    return float(link.score(logit) * link.score(-logit))


def log_law(link: Link, logits: Floats | float) -> Floats:
    """The log-probabilities of a positive and of a negative label, along a new first axis."""
    return link.log_cdf(np.array([logits, -logits]))


def divergence(log_p: Floats, log_q: Floats) -> Floats:
    """The KL divergence between two results of `log_law`."""
    # The terms p log(p / q) - p + q, written so that neither is negative or overflows.
    gap = np.abs(log_p - log_q)
    ratio_less_one = np.expm1(-gap)
    terms = np.where(log_p > log_q, gap + ratio_less_one, -ratio_less_one - gap * np.exp(-gap))
    return np.asarray((np.exp(np.maximum(log_p, log_q)) * np.maximum(terms, 0)).sum(axis=0))


def as_logit(value: object, name: str) -> float:
    return as_between(value, name, -MAX_ALPHA, MAX_ALPHA)
