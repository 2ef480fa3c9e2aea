"""The agent: it plans phases, hears their reports and eliminates actions."""

import math
import secrets
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits import _files
from fewbits._core import kernel_bandits as _native
from fewbits._results import frozen
from fewbits._secure import byte_source
from fewbits._seeding import Rng, as_generator
from fewbits._validation import as_flag
from fewbits.kernel_bandits import _memory
from fewbits.kernel_bandits._aggregate import Aggregate, Received, deviations_of, mean_of, receive
from fewbits.kernel_bandits._custody import Custody
from fewbits.kernel_bandits._input import User, as_users, users_in_index
from fewbits.kernel_bandits._kernels import KernelLike
from fewbits.kernel_bandits._memory import Memory, State
from fewbits.kernel_bandits._phase import Phase
from fewbits.kernel_bandits._privacy import Central, Privacy
from fewbits.kernel_bandits._problem import ALPHA, BATCH_RATIO, BETA, DEFAULT_KERNEL, Problem


class DPBE:
    """Distributed phase-then-batch-based elimination over a finite set of actions.

    `actions` has a row of coordinates for each action, and `horizon` counts the rounds. Phase l
    lasts 2^(l - 1) rounds and recruits 2^(alpha l) new users. The best action survives with
    probability at least 1 - `beta`.

    A user's bias has covariance `user_std`^2 times `kernel`, and each round adds noise of deviation
    `noise_std`. Without the two, the agent uses paired t-tests. `norm_bound` bounds the norm of the
    mean feedback in the kernel's space, and lets the agent judge actions that it has not played.
    `batch_ratio` is the factor by which one batch may lower its action's posterior deviation.
    """

    _problem: Problem
    _memory: Memory
    _lock: threading.RLock
    _custody: Custody | None

    def __init__(
        self,
        actions: ArrayLike,
        horizon: int,
        *,
        kernel: KernelLike = DEFAULT_KERNEL,
        user_std: float | None = None,
        noise_std: float | None = None,
        alpha: float = ALPHA,
        norm_bound: float | None = None,
        rule: str = "auto",
        privacy: Privacy | None = None,
        beta: float = BETA,
        batch_ratio: float = BATCH_RATIO,
        insecure_rng: Rng = None,
    ) -> None:
        problem = Problem(
            actions,
            horizon,
            kernel=kernel,
            user_std=user_std,
            noise_std=noise_std,
            alpha=alpha,
            norm_bound=norm_bound,
            rule=rule,
            privacy=privacy,
            beta=beta,
            batch_ratio=batch_ratio,
        )
        seed = None
        if insecure_rng is not None:
            seed = int(as_generator(insecure_rng, "insecure_rng").integers(2**63))
        state = State(*_native.start(problem.prepared, problem.settings))
        self._begin(problem, Memory(state, secrets.token_hex(16), seed))

    @property
    def active(self) -> NDArray[Any]:
        """The actions not yet eliminated: labels if the action set has them, else positions."""
        active, labels = self._memory.state.active, self._problem.labels
        return active.copy() if labels is None else np.array(labels, object)[active]

    @property
    def rounds(self) -> int:
        """The rounds of the phases that have closed or been abandoned."""
        return self._memory.state.rounds

    def recommend(self) -> int | str:
        """The active action with the best estimate in the latest phase."""
        state = self._memory.state
        if state.leader < 0 and len(state.active) > 1:
            raise ValueError("there is nothing to recommend before a phase has had reports")
        return self._problem.names[max(state.leader, 0)]

    def ask(self) -> Phase | None:
        """The open phase, the same until `tell` or `abandon` ends it; None after the horizon."""
        with self._lock:
            memory = self._memory
            if memory.phase is None and memory.state.rounds < self._problem.settings.horizon:
                self._memory = memory._replace(phase=self._plan())
            return self._memory.phase

    def tell(self, reports: Any, users: Iterable[User] | None = None) -> Aggregate | None:
        """Close the open phase, and return its mean feedback; None if it needed no users.

        `reports` holds the bytes from `Phase.report`, or is the batch from `Shuffler.finish`. An
        agent that users trust also takes their plain averages, a row each. `users`, or the labels
        of a mapping or a pandas object, name the senders, so that one who returns is refused. After
        an error the phase stays open. Under central privacy, an agent that has been saved or loaded
        updates its file before this returns.
        """
        if isinstance(reports, Mapping):
            if users is not None:
                raise ValueError("users must be None when reports is a mapping from users")
            users, reports = list(reports), list(reports.values())
        elif users is None:
            users = users_in_index(reports)
        with self._lock:
            phase, memory = self._open_phase(), self._memory
            received = receive(phase, reports)
            senders = self._new_users(users, received)
            if received.users < phase.min_users:
                self._keep_waiting(senders)
                phase._require_enough(received.users)
            state, aggregate = self._learn(phase, received) if phase.users else (memory.state, None)
            after = self._after(state, int(phase.counts.sum()), senders)
            if self._custody and phase.users:
                self._custody.advance(memory, lambda: _memory.to_bytes(self._problem, after))
            self._memory = after
            return aggregate

    def abandon(self, users: Iterable[User] = (), *, played: bool = True) -> None:
        """Give up the open phase. The next one repeats it with new users, and refuses its reports.

        `users` are those who did report, and may not return. The phase's rounds count towards the
        horizon unless `played` is false.
        """
        played = as_flag(played, "played")
        senders = {key for key, _ in as_users(users, "users")}
        with self._lock:
            rounds = int(self._open_phase().counts.sum())
            self._memory = self._after(self._memory.state, rounds if played else 0, senders)

    def save(self, path: _files.PathLike) -> None:
        """Write the whole state, an open phase included, to a file that only its owner can read."""
        with self._lock:
            data = _memory.to_bytes(self._problem, self._memory)
            if self._custody:
                self._custody.save(path, data, self._memory)
            else:
                _files.replace(path, data)

    @classmethod
    def load(cls, path: _files.PathLike, *, kernel: KernelLike | None = None) -> Self:
        """A saved agent. A kernel that was the caller's function must be passed again."""
        agent = cls.__new__(cls)
        agent._begin(*_memory.from_bytes(_files.as_path(path).read_bytes(), kernel), path)
        return agent

    def __getstate__(self) -> tuple[bytes, KernelLike | None]:
        if self._custody:
            raise TypeError(
                "an agent with central privacy cannot be copied or pickled: the copy would spend "
                "its users' privacy again; use save and load"
            )
        problem = self._problem
        function = problem.kernel if _memory.is_callers_function(problem.kernel) else None
        return _memory.to_bytes(problem, self._memory), function

    def __setstate__(self, state: tuple[bytes, KernelLike | None]) -> None:
        self._begin(*_memory.from_bytes(*state))

    def __repr__(self) -> str:
        problem, state = self._problem, self._memory.state
        return (
            f"<DPBE: {len(state.active)} of {len(problem.points)} actions active after "
            f"{state.rounds} of {problem.settings.horizon} rounds, rule={problem.rule!r}, "
            f"privacy={problem.privacy!r}>"
        )

    def _begin(self, problem: Problem, memory: Memory, path: _files.PathLike | None = None) -> None:
        self._problem, self._memory = problem, memory
        self._lock = threading.RLock()
        self._custody = Custody(path) if isinstance(problem.privacy, Central) else None

    def _plan(self) -> Phase:
        problem, memory = self._problem, self._memory
        indices, counts, users, min_users, centre, radius = _native.plan(
            problem.prepared, problem.settings, memory.state
        )
        return Phase(
            memory.state.phases + 1,
            indices,
            problem.points[indices],
            counts,
            users,
            min_users,
            problem.privacy,
            centre,
            radius,
            _labels=problem.labels and [problem.labels[index] for index in indices],
            _serial=f"{memory.name}-{memory.ended}",
        )

    def _open_phase(self) -> Phase:
        if self._memory.phase is None:
            is_over = self.rounds == self._problem.settings.horizon
            raise ValueError(
                f"no phase is open: {'the horizon has passed' if is_over else 'call ask() first'}"
            )
        return self._memory.phase

    def _new_users(self, users: Iterable[User] | None, received: Received) -> set[bytes]:
        seen, senders = self._memory.seen, set()
        if returning := len(received.named & seen):
            self._keep_waiting(received.named)
            raise ValueError(
                f"{returning} of the batch's users already reported in an earlier phase. Abandon "
                "this one, since a second batch without them would expose their reports"
            )
        if users is None:
            return received.named
        for key, user in as_users(users, "users"):
            if key in seen or key in senders:
                raise ValueError(f"user {user!r} has already reported; each user reports once")
            senders.add(key)
        if len(senders) != received.users:
            raise ValueError(
                f"users must name the senders of all {received.users} reports, got {len(senders)}"
            )
        return senders | received.named

    def _keep_waiting(self, senders: set[bytes]) -> None:
        """Refused reports have still been seen, so their senders may not join a later phase."""
        self._memory = self._memory._replace(waiting=self._memory.waiting | senders)

    def _learn(self, phase: Phase, received: Received) -> tuple[State, Aggregate]:
        problem, memory = self._problem, self._memory
        source = byte_source(None if memory.seed is None else [memory.seed, memory.ended])
        means, variance = mean_of(phase, received, source)
        deviations = np.empty(0) if problem.settings.noise else deviations_of(received.rows, means)
        state = _native.learn(
            problem.prepared,
            problem.settings,
            memory.state,
            phase.indices,
            phase.counts,
            (received.users, means, deviations, variance),
        )
        return State(*state), Aggregate(
            phase.actions, frozen(means), received.users, math.sqrt(variance)
        )

    def _after(self, state: State, rounds: int, senders: set[bytes]) -> Memory:
        memory = self._memory
        return memory._replace(
            state=state._replace(rounds=state.rounds + rounds),
            ended=memory.ended + 1,
            phase=None,
            seen=memory.seen | memory.waiting | senders,
            waiting=frozenset(),
        )
