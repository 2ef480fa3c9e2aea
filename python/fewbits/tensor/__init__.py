"""Rank-1 tensor completion: fill in a multiplicative table, and never guess an entry."""

from fewbits._pickling import publish
from fewbits.tensor._complete import complete
from fewbits.tensor._errors import AccuracyWarning, NotRankOneError
from fewbits.tensor._fill import fill
from fewbits.tensor._fit import Completion, Convergence
from fewbits.tensor._samples import hard_instance, hitting_time, samples_needed

__all__ = [
    "AccuracyWarning",
    "Completion",
    "Convergence",
    "NotRankOneError",
    "complete",
    "fill",
    "hard_instance",
    "hitting_time",
    "samples_needed",
]

publish(__name__)
