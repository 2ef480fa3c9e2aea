"""From a phase's reports to their mean."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._core.input import plain_array
from fewbits._labels import positions
from fewbits._secure import ByteSource
from fewbits._typing import Floats
from fewbits._validation import as_finite, is_sparse
from fewbits.kernel_bandits import _records
from fewbits.kernel_bandits._input import in_order
from fewbits.kernel_bandits._phase import Phase
from fewbits.kernel_bandits._privacy import Central, Shuffle, report_limit

_BYTES = bytes | bytearray | memoryview


@dataclass(frozen=True, eq=False)
class Aggregate:
    """What the agent learnt from a phase. Under privacy it is safe to publish."""

    actions: NDArray[Any]
    means: Floats
    users: int
    privacy_std: float
    """The deviation of the noise that privacy added to each mean."""


class Received(NamedTuple):
    users: int
    rows: NDArray[Any]
    """A row for each user, or for each mixed share."""
    named: set[bytes]
    """The digests of the users whom a shuffler names."""


def receive(phase: Phase, reports: Any) -> Received:
    if isinstance(phase.privacy, Shuffle) and (phase.users or isinstance(reports, _BYTES)):
        return _from_batch(phase, reports)
    if isinstance(reports, _BYTES | str) or not isinstance(reports, Iterable) or is_sparse(reports):
        raise TypeError(f"reports must be a collection of reports, got {type(reports).__name__}")
    is_table = hasattr(reports, "columns") or getattr(reports, "ndim", 1) == 2
    items: Any = reports if is_table else list(reports)
    phase._require_room(len(items))
    plain = None if is_table else plain_array(items)
    if not len(items):
        rows = np.empty((0, len(phase.counts)))
    elif plain is not None and plain.shape[1:] == phase.counts.shape:
        rows = _from_numbers(phase, plain)
    elif not is_table and any(issubclass(kind, _BYTES) for kind in set(map(type, items))):
        rows = _from_messages(phase, items)
    else:
        rows = _from_numbers(phase, items)
    return Received(len(rows), rows, set())


def mean_of(phase: Phase, received: Received, central_source: ByteSource) -> tuple[Floats, float]:
    """The mean, and the variance of its privacy noise."""
    if phase.privacy is None:
        return received.rows.mean(axis=0), 0.0
    mechanism = phase._mechanism
    if not isinstance(phase.privacy, Central):
        return mechanism.decode(received.rows.sum(axis=0), received.users)
    return mechanism.decode(mechanism.noisy_total(received.rows, central_source), received.users)


def deviations_of(rows: Floats, means: Floats) -> Floats:
    """A row for each action, of a matrix whose product with its transpose is the users' scatter."""
    deviations = rows - means
    if len(rows) > len(means) and math.prod(rows.shape) > 2**16:
        deviations = np.asarray(np.linalg.qr(deviations, mode="r"))
    return np.ascontiguousarray(deviations.T)


def _from_batch(phase: Phase, batch: object) -> Received:
    if not isinstance(batch, _BYTES):
        raise TypeError(
            "reports must be the bytes from Shuffler.finish() in the shuffle model, since single "
            f"reports are not private, got {type(batch).__name__}"
        )
    with _records.reading(_records.BATCH, batch) as fields:
        identifier, shares = bytes.fromhex(fields["phase"]), fields["shares"]
        named = _records.digests_from_array(fields["users"])
        if identifier == phase._id:
            phase._require_room(len(named))
            each = len(named) and len(named) * phase._mechanism.shares
            _records.require_array(shares, "shares", np.uint64, len(phase.counts), each)
    phase._require_own(identifier, "the batch")
    return Received(len(named), shares.T, named)


def _from_messages(phase: Phase, reports: list[Any]) -> NDArray[Any]:
    places: dict[bytes, int] = {}
    rows = []
    for place, report in enumerate(reports):
        identity, numbers = phase._read(report, f"report {place}")
        if (first := places.setdefault(identity, place)) != place:
            raise ValueError(f"reports must be distinct, got report {first} again at {place}")
        rows.append(numbers)
    table = np.array(rows)
    return (
        table if phase._is_randomized else as_finite(table, "reports", report_limit(phase.privacy))
    )


def _from_numbers(phase: Phase, table: Any) -> Floats:
    if phase._is_randomized:
        raise TypeError(
            "reports must be bytes from Phase.report in the local model, since the agent may not "
            "see raw values, got numbers"
        )
    limit = report_limit(phase.privacy)
    if isinstance(table, list) and not _are_plain_rows(table, len(phase.counts)):
        return np.array([in_order(row, "each report", phase._names, limit) for row in table])
    rows = as_finite(table, "reports", limit)
    if hasattr(table, "columns"):
        return rows[:, positions(list(table.columns), "reports", phase._names)]
    if rows.shape[1:] != phase.counts.shape:
        raise ValueError(
            f"reports must have a column for each of {len(phase.counts)} actions, "
            f"got shape {rows.shape}"
        )
    return rows


def _are_plain_rows(rows: list[Any], width: int) -> bool:
    """Whether they have no labels and the right length, so that one conversion reads them all."""
    kinds = set(map(type, rows))
    if kinds == {np.ndarray}:
        return {row.shape for row in rows} == {(width,)}
    return kinds <= {list, tuple} and set(map(len, rows)) == {width}
