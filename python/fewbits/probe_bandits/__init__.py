"""Bandits that choose both an action and the noisy probe that measures it."""

from fewbits import _pickling
from fewbits.probe_bandits._bandit import ProbeBandit
from fewbits.probe_bandits._bound import LowerBound, lower_bound
from fewbits.probe_bandits._input import POLICIES
from fewbits.probe_bandits._simulate import Simulation, Trace, simulate, trace
from fewbits.probe_bandits._summary import ActionSummary, ProbeSummary, Summary

__all__ = [
    "POLICIES",
    "ActionSummary",
    "LowerBound",
    "ProbeBandit",
    "ProbeSummary",
    "Simulation",
    "Summary",
    "Trace",
    "lower_bound",
    "simulate",
    "trace",
]

_pickling.publish(__name__)
