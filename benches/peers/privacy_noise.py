"""OpenDP's exact Gaussian noise, dp-accounting's calibration, and the composition of both."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from peers import installed


def _opendp() -> ModuleType:
    installed.package("opendp")
    dp = importlib.import_module("opendp.prelude")
    dp.enable_features("contrib")
    return dp


def opendp_gaussian(scale: float, kind: str = "i64") -> Callable[[Any], Any]:
    """Adds noise to an array of "i64", which OpenDP takes with no conversion, or of "f64"."""
    dp = _opendp()
    domain = dp.vector_domain(dp.atom_domain(T=kind, nan=False))
    measurement = dp.m.make_gaussian(domain, dp.l2_distance(T=kind), scale)
    return lambda zeros: np.asarray(measurement(zeros))


def opendp_composition(multipliers: list[float]) -> Callable[[], float]:
    """The multiplier of releases that are already composed: only their privacy map is run."""
    dp = _opendp()
    space = dp.atom_domain(T=float, nan=False), dp.absolute_distance(T=float)
    composed = dp.c.make_composition([dp.m.make_gaussian(*space, z) for z in multipliers])
    return lambda: (2 * composed.map(1.0)) ** -0.5


def accounting_composition(multipliers: list[float]) -> Callable[[], float]:
    """By Renyi accounting at one order, which is its fastest way."""
    library = accounting()
    events = library.ComposedDpEvent(list(map(library.GaussianDpEvent, multipliers)))
    return lambda: library.rdp.RdpAccountant([2]).compose(events).rdp[0] ** -0.5


def accounting() -> ModuleType:
    """dp-accounting, which comes with jax-privacy."""
    installed.package("jax-privacy")
    return importlib.import_module("dp_accounting")
