"""OpenDP's exact discrete Gaussian, and dp-accounting's calibration."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from peers import installed


def opendp_gaussian(scale: float) -> Callable[[Any], Any]:
    """Adds noise to an int64 array, which OpenDP takes without converting each element."""
    installed.package("opendp")
    import opendp.prelude as dp

    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    measurement = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), scale)
    return lambda zeros: np.asarray(measurement(zeros))


def accounting() -> ModuleType:
    """dp-accounting, which comes with jax-privacy."""
    installed.package("jax-privacy")
    return importlib.import_module("dp_accounting")
