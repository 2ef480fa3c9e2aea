"""Pickles carry a format version, so that an old release never misreads a newer one's."""

from typing import Any


def unversioned(state: tuple[Any, ...], version: int, kind: str) -> tuple[Any, ...]:
    """What follows the leading `version` of a pickled `state`."""
    if state[0] != version:
        raise ValueError(
            f"this {kind} was pickled in format {state[0]!r}, and this release reads {version}"
        )
    return state[1:]
