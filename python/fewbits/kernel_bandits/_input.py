"""Numbers, actions and users, as the kernel bandits take them."""

import hashlib
import numbers
import uuid
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from fewbits._core import kernel_bandits as _native
from fewbits._labels import has_row_numbers, is_labelled, positions, require_unique, split_labels
from fewbits._results import frozen
from fewbits._typing import Floats
from fewbits._validation import as_finite

type Labels = list[int | str] | None
type User = int | str | bytes | uuid.UUID

# Products of a few such numbers neither overflow nor vanish.
TINY, HUGE = 1e-30, _native.HUGE
MOST_ACTIONS = 2**20
DIGEST_BYTES = 16


def as_points(values: object, name: str) -> Floats:
    """A row for each point; it may share their memory. A vector holds points on a line."""
    points = as_finite(values, name, HUGE)
    if points.ndim not in (1, 2) or not points.size:
        raise ValueError(
            f"{name} must be a vector or matrix that is not empty, got shape {points.shape}"
        )
    return points if points.ndim == 2 else points.reshape(-1, 1)


def as_actions(actions: object) -> tuple[Floats, Labels]:
    """The points, and the labels of a mapping or a pandas object."""
    labels, values = (None, actions) if has_row_numbers(actions) else split_labels(actions)
    points = frozen(as_points(values, "actions").copy())
    if len(points) > MOST_ACTIONS:
        raise ValueError(f"actions must number at most {MOST_ACTIONS}, got {len(points)}")
    if labels is None:
        return points, None
    return points, as_labels(labels, len(points))


def as_labels(labels: Sequence[Hashable], count: int) -> list[int | str]:
    if len(labels) != count:
        raise ValueError(f"labels must number {count}, got {len(labels)}")
    require_unique(labels, "actions")
    plain: Any = labels
    return list(plain if {int, str}.issuperset(map(type, labels)) else map(_as_label, labels))


def in_order(values: object, name: str, wanted: Sequence[Hashable], limit: float = HUGE) -> Floats:
    """A number for each of `wanted`: by label if `values` has labels, else by position."""
    labels, plain = split_labels(values)
    reals = as_finite(plain, name, limit)
    if labels is not None:
        reals = reals[positions(labels, name, wanted)]
    if reals.shape != (len(wanted),):
        raise ValueError(
            f"{name} must hold one number for each of {len(wanted)} actions, "
            f"got shape {reals.shape}"
        )
    return reals


def digest(data: bytes | memoryview) -> bytes:
    return hashlib.blake2b(data, digest_size=DIGEST_BYTES).digest()


def user_digest(user: object, name: str) -> bytes:
    """Users are told apart by their text, so that 7 is still "7" after a trip through a file."""
    if isinstance(user, bytes):
        return digest(user)
    if isinstance(user, bool) or not isinstance(user, numbers.Integral | str | uuid.UUID):
        raise TypeError(f"{name} must be an integer, a string, bytes or a UUID, got {user!r}")
    return digest(str(user).encode(errors="surrogatepass"))


def as_users(users: Iterable[User], name: str) -> list[tuple[bytes, User]]:
    """Each user's digest, beside the user."""
    is_flat = isinstance(users, Iterable) and getattr(users, "ndim", 1) == 1
    if isinstance(users, str | bytes) or not is_flat:
        raise TypeError(f"{name} must be a collection of users, got {users!r}")
    return [(user_digest(user, f"each of {name}"), user) for user in users]


def users_in_index(reports: Any) -> list[User] | None:
    """A pandas object's labels, unless they are only row numbers: integers without a name."""
    if not is_labelled(reports):
        return None
    index = reports.index
    return None if index.name is None and index.dtype.kind in "iu" else list(index)


def _as_label(label: object) -> int | str:
    if isinstance(label, str):
        return str(label)
    if isinstance(label, numbers.Integral):
        return int(label)
    raise TypeError(f"the labels of actions must be integers or strings, got {label!r}")
