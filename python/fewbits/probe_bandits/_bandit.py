"""A policy for a real experiment."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewbits import _core
from fewbits._seeding import Key, Rng, draw_key
from fewbits.probe_bandits import _stored
from fewbits.probe_bandits._input import MAX_REWARD, POLICIES, as_exploration, as_rule, check_pairs
from fewbits.probe_bandits._log import Digests, note, packed_row, read_log
from fewbits.probe_bandits._names import Names, as_name
from fewbits.probe_bandits._summary import Summary, summarise

# The commonest types of a single value, which `tell` takes by a short path.
_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
_SINGLE = _NUMBERS | {str, np.str_, tuple, type(None)}


class ProbeBandit:
    """Chooses an action, for its mean reward, and a probe, for its low variance.

    `actions` and `probes` are counts, or sequences of names: strings, numbers or tuples of those.
    `policy` is one of `POLICIES`. `exploration` multiplies its logarithmic confidence levels; more
    costs regret on average and trims the worst runs. Only the Thompson policies use `rng`.
    """

    def __init__(
        self,
        actions: int | Iterable[Any],
        probes: int | Iterable[Any],
        policy: str = "ucb+",
        *,
        exploration: float = 1.0,
        rng: Rng = None,
    ) -> None:
        self._set_up(actions, probes, policy, exploration)
        self._start(draw_key(rng), None, {})

    def _set_up(self, actions: Any, probes: Any, policy: str, exploration: float) -> None:
        self._actions = Names("action", actions)
        self._probes = Names("probe", probes)
        check_pairs(len(self._actions.names), len(self._probes.names))
        self._rule = as_rule(policy)
        self._exploration = as_exploration(exploration)

    def _start(self, key: Key, state: dict[str, Any] | None, seen: Digests) -> None:
        shape = len(self._actions.names), len(self._probes.names)
        self._policy = _core.probe_bandits.Policy(*shape, self._rule, self._exploration, key, state)
        self._key = key
        self._seen = seen
        self._telling = threading.RLock()

    @property
    def actions(self) -> tuple[Any, ...]:
        return tuple(self._actions.names)

    @property
    def probes(self) -> tuple[Any, ...]:
        return tuple(self._probes.names)

    @property
    def policy(self) -> str:
        return POLICIES[self._rule]

    @property
    def exploration(self) -> float:
        return self._exploration

    @property
    def rounds(self) -> int:
        """How many rewards have been counted."""
        return self._policy.rounds()

    def ask(self) -> tuple[Any, Any]:
        """The (action, probe) to play next. It stays the same until something is told."""
        action, probe = self._policy.ask()
        return self._actions.names[action], self._probes.names[probe]

    def ask_batch(self) -> tuple[Any, Any, int]:
        """The same pair, and how many times to play it before asking again."""
        action, probe, count = self._policy.ask_batch()
        return self._actions.names[action], self._probes.names[probe], count

    def tell(self, action: Any, probe: Any, reward: ArrayLike, *, id: Any = None) -> int:
        """Record rewards of any pairs, asked for or not, and return how many were counted.

        Each argument is one value or a column (a list, an array or a Series), and telling a column
        equals telling its rows in turn. What has been told under an `id` is not counted again, and
        different data under it are an error. One id covers the whole call; a column, a row each.
        """
        value: Any = reward
        if not (
            type(value) in _NUMBERS
            and type(action) in _SINGLE
            and type(probe) in _SINGLE
            and type(id) in _SINGLE
            and abs(value if type(value) is int else float(value)) <= MAX_REWARD
        ):
            return self._tell_log(action, probe, reward, id)
        row, column = self._actions.position(action), self._probes.position(probe)
        with self._telling:
            if id is None:
                self._policy.tell(row, column, float(value))
                return 1
            fresh: Digests = {}
            if note(self._seen, fresh, as_name(id, "id"), packed_row(row, column, float(value))):
                self._policy.tell_with_ids(row, column, float(value), self._seen, fresh)
        return len(fresh)

    def _tell_log(self, action: Any, probe: Any, reward: Any, ids: Any) -> int:
        log = read_log(self._actions, self._probes, action, probe, reward, ids)
        with self._telling:
            rows, fresh = log.unseen(self._seen)
            self._policy.tell_log(rows["action"], rows["probe"], rows["reward"], self._seen, fresh)
        return len(rows)

    def recommend(self) -> tuple[Any, Any]:
        """The (action, probe) to keep if the experiment stops now.

        They have the best mean and the least variance, after two standard errors count against
        each estimate, so that a lucky few rewards do not win.
        """
        action, probe = self._policy.recommend()
        return self._actions.names[action], self._probes.names[probe]

    def summary(self) -> Summary:
        return summarise(self._policy, self._actions.names, self._probes.names)

    def to_json(self) -> str:
        """Text from which `from_json` makes a bandit that continues exactly as this one would."""
        with self._telling:
            state, ids = self._policy.save(), list(self._seen.items())
        return _stored.seal(
            {
                "actions": self._actions.given,
                "probes": self._probes.given,
                "policy": self.policy,
                "exploration": self._exploration,
                "key": [f"{word:016x}" for word in self._key],
                "state": state,
                "ids": ids,
            }
        )

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        body = _stored.unseal(text)
        bandit = cls.__new__(cls)
        try:
            actions, probes = (_stored.with_tuples(body[name]) for name in ("actions", "probes"))
            bandit._set_up(actions, probes, body["policy"], body["exploration"])
            seen = {_stored.with_tuples(name): digest for name, digest in body["ids"]}
            bandit._start(tuple(int(word, 16) for word in body["key"]), dict(body["state"]), seen)
        except TypeError, RuntimeError:
            raise _stored.damaged("a field has the wrong type or length") from None
        except (KeyError, ValueError, OverflowError) as error:
            raise _stored.damaged(repr(error)) from None
        return bandit

    def __reduce__(self) -> tuple[Callable[[str], Self], tuple[str]]:
        return type(self).from_json, (self.to_json(),)

    def __repr__(self) -> str:
        return (
            f"ProbeBandit({len(self._actions.names)} actions, {len(self._probes.names)} probes, "
            f"policy={self.policy!r}, rounds={self.rounds})"
        )
