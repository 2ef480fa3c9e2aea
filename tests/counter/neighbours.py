"""One budget, and how far apart it lets the draws that explain an output lie for neighbours."""

import math

import numpy as np

from fewbits import privacy
from fewbits.privacy._grid import allowed_sensitivity
from reference.privacy import round_product

BUDGET = {"epsilon": 1, "delta": 1e-6}
MULTIPLIER = privacy.noise_multiplier(**BUDGET)
ALLOWED = allowed_sensitivity(MULTIPLIER)


def scaled(values, scales):
    return list(map(round_product, values, scales, strict=True))


def distance_to_neighbour(feedback, scales, steps, separation):
    """As a function of the first step that the neighbour changes, and of what it adds to each."""
    values = np.random.default_rng(0).integers(2**20, size=len(scales)) / 1024
    draws = privacy.discrete_gaussian(len(scales), insecure_rng=0).tolist()
    published = np.add(scaled(values, scales), feedback.noise_from(draws))

    def distance(first, contribution):
        other = values.copy()
        other[first : first + steps * separation : separation] += contribution
        return math.dist(draws, feedback.draws_behind((published - scaled(other, scales)).tolist()))

    return distance
