"""Kernel bandits that tune one setting for a population, from biased and private user feedback."""

from fewbits import _pickling
from fewbits.kernel_bandits._agent import DPBE
from fewbits.kernel_bandits._aggregate import Aggregate
from fewbits.kernel_bandits._kernels import Linear, Matern, SquaredExponential
from fewbits.kernel_bandits._phase import Phase
from fewbits.kernel_bandits._privacy import Central, Local, Shuffle
from fewbits.kernel_bandits._problem import information_gain
from fewbits.kernel_bandits._shuffler import Shuffler
from fewbits.kernel_bandits._simulate import Simulation, simulate

__all__ = [
    "DPBE",
    "Aggregate",
    "Central",
    "Linear",
    "Local",
    "Matern",
    "Phase",
    "Shuffle",
    "Shuffler",
    "Simulation",
    "SquaredExponential",
    "information_gain",
    "simulate",
]

_pickling.publish(__name__)
