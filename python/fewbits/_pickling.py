"""Pickles name public classes and carry a version, so that no release misreads another's."""

import sys
from typing import Any


def publish(package: str) -> None:
    """Gives the classes in a package's `__all__` its name, which pickles and tracebacks record."""
    module = sys.modules[package]
    for name in module.__all__:
        if isinstance(member := getattr(module, name), type):
            member.__module__ = package


def unversioned(state: tuple[Any, ...], version: int, kind: str) -> tuple[Any, ...]:
    """What follows the leading `version` of a pickled `state`."""
    if state[0] != version:
        raise ValueError(
            f"this {kind} was pickled in format {state[0]!r}, and this release reads {version}"
        )
    return state[1:]
