"""The public names, and those of them that a list of calls leaves out."""

import inspect

import fewbits
from stress.catalogue_algebra import UNSUPPORTED

MODULES = [fewbits, *filter(inspect.ismodule, (getattr(fewbits, name) for name in dir(fewbits)))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
}
# Only fewbits makes these, so their constructors are no part of the interface.
RESULTS = {"FieldArray", "GF2", "Distribution", "Completion", "Convergence", "Summary", "Trace"}
RESULTS |= {"ActionSummary", "ProbeSummary", "LowerBound", "Simulation", "Certificate", "Verdict"}
RESULTS |= {"Distortion", "Aggregate", "Phase", "ConvexFit", "Model", "PackingCheck"}
RESULTS |= {"GaussianMean"}


def own_methods(cls):
    bases = [base for base in cls.__mro__ if base.__module__.startswith("fewbits")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    return {name for name in names if callable(getattr(cls, name, None))}


def missing_from(calls):
    trials = [call.prepare() for call in calls]
    functions = [trial.function for trial in trials]
    missing = set()
    for name, value in PUBLIC.items():
        if inspect.isclass(value) and issubclass(value, Exception):
            continue
        if value not in functions and name.rpartition(".")[2] not in RESULTS:
            missing.add(name)
        if inspect.isclass(value):
            family = fewbits.FieldArray if issubclass(value, fewbits.FieldArray) else value
            called = {
                trial.call.action
                for trial in trials
                if isinstance(trial.subject, family)
                or (inspect.isclass(trial.subject) and issubclass(trial.subject, family))
            }
            called |= set(UNSUPPORTED if family is fewbits.FieldArray else ())
            missing |= {f"{name}.{method}" for method in own_methods(value) - called}
    return missing
