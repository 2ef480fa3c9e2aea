"""1-bit matrix completion: predict votes, likes and pass/fail outcomes from some of them."""

from fewbits._pickling import publish
from fewbits.onebit._bounds import LowerBound, lower_bound
from fewbits.onebit._bounds_hypercube import Hypercube
from fewbits.onebit._bounds_links import flatness, kl_link
from fewbits.onebit._convex import ConvexFit, fit_convex
from fewbits.onebit._fit import fit
from fewbits.onebit._model import Model
from fewbits.onebit._packing import PackingCheck, check_packing, packing

__all__ = [
    "ConvexFit",
    "Hypercube",
    "LowerBound",
    "Model",
    "PackingCheck",
    "check_packing",
    "fit",
    "fit_convex",
    "flatness",
    "kl_link",
    "lower_bound",
    "packing",
]

publish(__name__)
