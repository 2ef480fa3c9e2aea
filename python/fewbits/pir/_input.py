"""Popularities, messages and names of options, as users pass them."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from fewbits._byte_rows import ByteRow, ByteRows, as_byte_row, as_byte_rows, is_table
from fewbits._core.pir import MAX_MESSAGES
from fewbits._labels import is_labelled
from fewbits._results import frozen
from fewbits._typing import Floats
from fewbits._validation import as_count, as_reals, as_unsigned

DEMANDS = ("unknown", "independent", "conditional")
SCHEMES = ("mds", "partition", "mix", "shrink")


def as_popularity(popularity: Any, held: object) -> tuple[Floats, int]:
    """Read-only weights, and the number held. Equal weights become ones that take no memory."""
    if np.isscalar(popularity) or getattr(popularity, "ndim", None) == 0:
        positive = as_count(popularity, "popularity, as a count,", minimum=1, maximum=MAX_MESSAGES)
        weights = np.broadcast_to(1.0, positive)
    else:
        weights = _as_weights(popularity)
        positive = int(np.count_nonzero(weights))
    size = as_count(held, "held", maximum=len(weights) - 1)
    if positive <= size:
        raise ValueError(
            f"popularity must have more positive weights than held = {size}, got {positive}"
        )
    return weights, size


def are_equal(weights: Floats) -> bool:
    """Whether weights from `as_popularity` are all the same."""
    return weights.strides == (0,)


def as_message(message: Any, name: str) -> ByteRow:
    if type(message) is bytes:
        return message
    if type(message) is np.ndarray:
        return as_byte_row(message, name)
    if message is None or isinstance(message, (str, int, float)):
        raise TypeError(f"each of {name} must be bytes, got {type(message).__name__}")
    row = as_byte_row(message, name)
    # A view of our own keeps a bytearray from being resized, and outlives the caller's view.
    return memoryview(row) if isinstance(row, (bytearray, memoryview)) else row


def as_messages(messages: Any) -> ByteRows:
    """A table of bytes, or a list of rows of any lengths. Contiguous bytes are not copied."""
    messages = _in_index_order(messages, "messages")
    if isinstance(messages, np.memmap):
        messages = np.asarray(messages)
    rows: ByteRows
    if getattr(messages, "ndim", 1) != 1:
        if messages.ndim == 2:
            _check_count(messages.shape[0])  # Before the table is copied.
        rows = as_byte_rows(messages, "messages")[0]
    elif isinstance(messages, (list, tuple)) and is_table(messages):
        rows = as_byte_rows(messages, "messages")[0]
    elif isinstance(messages, Iterable) and not isinstance(messages, str | bytes | Set):
        if isinstance(messages, np.ndarray) and messages.dtype.kind != "O":
            raise TypeError(
                f"messages must be a 2-D array or a sequence of bytes, got a vector of "
                f"{messages.dtype}"
            )
        rows = [as_message(message, "messages") for message in messages]
    else:
        raise TypeError(
            f"messages must be a 2-D array or a sequence of bytes, got {type(messages).__name__}"
        )
    _check_count(len(rows))
    return rows


def as_held_indices(indices: Iterable[Any], count: int, size: int) -> list[int]:
    """`size` distinct indices below `count`, in the order given."""
    if not np.iterable(indices):
        raise TypeError(f"held must be a sequence of indices, got {indices!r}")
    array = as_unsigned(list(indices), "the held indices", count, np.int64)
    if array.shape != (size,):
        raise ValueError(f"held must have the plan's {size} indices, got {array.size}")
    found: list[int] = array.tolist()
    if len(set(found)) != size:
        raise ValueError(f"held must have {size} distinct indices, got {len(set(found))}")
    return found


def _check_count(count: int) -> None:
    as_count(count, "the number of messages", minimum=1, maximum=MAX_MESSAGES)


def _as_weights(popularity: Any) -> Floats:
    weights = as_reals(_in_index_order(popularity, "popularity"), "popularity")
    if weights.ndim != 1 or not 1 <= weights.size <= MAX_MESSAGES:
        raise ValueError(
            f"popularity must be a count or 1 to {MAX_MESSAGES} weights, got shape {weights.shape}"
        )
    least, greatest = weights.min(), weights.max()
    if not (least >= 0 and greatest < np.inf):
        fault = greatest if least >= 0 else least
        raise ValueError(f"popularity must be finite and not negative, got {fault}")
    if least == greatest > 0:
        return np.broadcast_to(1.0, weights.size)
    return frozen(weights.copy())


def _in_index_order(values: Any, name: str) -> Any:
    """The labels of a mapping or of a pandas object are the messages' indices."""
    is_mapping = isinstance(values, Mapping)
    if not is_mapping and not is_labelled(values):
        return values
    rule = f"the labels of {name} must be the messages' indices, 0 to {len(values) - 1}"
    try:
        labels = as_unsigned(list(values) if is_mapping else values.index, "they", len(values), int)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{rule}: {error}; reindex it, or pass a list in their order") from None
    if labels.ndim == 1 and not is_mapping and (labels[1:] > labels[:-1]).all():
        return values
    if labels.ndim != 1 or np.bincount(labels).max(initial=1) > 1:
        raise ValueError(f"{rule}, each once")
    order = np.argsort(labels)
    if is_mapping:
        items = list(values.values())
        return [items[place] for place in order]
    return values.iloc[order]
