"""Running totals that are published as they grow, under one privacy budget."""

import functools
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewbits._files import PathLike
from fewbits._results import frozen
from fewbits._secure import Uncopyable, byte_source
from fewbits._seeding import Rng
from fewbits._typing import Floats
from fewbits._validation import as_count, as_positive, as_unsigned, check_size
from fewbits.factorization._counter_files import FileStore
from fewbits.factorization._counter_input import Layout
from fewbits.factorization._counter_memory import MemoryStore
from fewbits.factorization._counter_strategy import describe, largest_deviation, plan_for
from fewbits.factorization._factorization import Factorization
from fewbits.factorization._stream import Plan, deviations, new_state
from fewbits.factorization._stream_limits import Limits
from fewbits.privacy import noise_multiplier
from fewbits.privacy._labels import Labels

_LONGEST_HORIZON = 1 << 40
_MOST_STEPS_PER_PERSON = 1 << 20
# Optimisers end a little differently on different machines.
_SAME_STRATEGY = 1e-3


class Counter(Uncopyable):
    """Noisy running totals of up to `horizon` steps, all of them together within one budget.

    The budget is `epsilon` and `delta`, or `rho`. It covers adding or removing one person, who
    adds at most `contribution` (in L2 norm) to a step, and to at most `steps_per_person` steps,
    which are at least `separation` apart. The caller must enforce those limits.

    A step is one number, or an array of `shape`, or one number for each of `labels`. `strategy`
    is a factorization of the prefix sums; the default has the least maximum error that modest
    memory allows. With `path`, the secret state is locked, and saved before any total is returned;
    opening it again resumes. `insecure_rng` makes the noise repeatable, and voids the guarantee.

    >>> counter = Counter(365, epsilon=1, delta=1e-6)
    >>> abs(counter.update(1200) - 1200) < 10 * counter.std_at(0)
    True
    """

    def __init__(
        self,
        horizon: int,
        *,
        epsilon: float | None = None,
        delta: float | None = None,
        rho: float | None = None,
        contribution: float = 1,
        steps_per_person: int = 1,
        separation: int = 1,
        shape: int | tuple[int, ...] = (),
        labels: Iterable[str | int] | None = None,
        strategy: Factorization | None = None,
        path: PathLike | None = None,
        insecure_rng: Rng = None,
    ) -> None:
        super().__init__()
        horizon = as_count(horizon, "horizon", minimum=1, maximum=_LONGEST_HORIZON)
        multiplier = noise_multiplier(epsilon, delta, rho=rho)
        contribution = as_positive(contribution, "contribution")
        steps_per_person = as_count(
            steps_per_person, "steps_per_person", minimum=1, maximum=_MOST_STEPS_PER_PERSON
        )
        separation = as_count(separation, "separation", minimum=1, maximum=_LONGEST_HORIZON)
        self._layout = Layout(shape, labels, contribution)
        size = self._layout.size
        possible_steps = min(steps_per_person, -(-horizon // separation))
        self._limits = Limits(horizon, multiplier, contribution, possible_steps, separation, size)
        self._source = byte_source(insecure_rng)
        self._lock = threading.RLock()
        self._busy = self._closed = False

        budget = {"epsilon": epsilon, "delta": delta, "rho": rho}
        self._budget = {name: float(value) for name, value in budget.items() if value is not None}
        settings = {
            "horizon": horizon,
            **{name: self._budget.get(name) for name in budget},
            "contribution": contribution,
            "steps_per_person": steps_per_person,
            "separation": separation,
            "shape": list(self._layout.shape),
            "labels": self._layout.labels,
            "strategy": describe(strategy, horizon),
            "insecure_rng": insecure_rng is not None,
        }
        self._store: MemoryStore | FileStore
        if path is None:
            self._plan = plan_for(strategy, self._limits)
            self._store = MemoryStore(new_state(self._plan, size), horizon, size)
            return
        self._store = FileStore(path, horizon, size)
        try:
            self._plan = _open(self._store, settings, strategy, self._limits)
        except BaseException:
            self._store.close()
            raise

    def update(self, x: ArrayLike | Mapping[Any, float], step: int | None = None) -> Any:
        """Adds one step's value, and returns the noisy total of all steps so far.

        `step` counts from 0. Naming one that is published returns the same answer again, or
        raises if `x` differs, so a job that names its step is safe to run twice.
        """
        totals = self._alone(self._publish, self._layout.read_step(x), step)
        return self._layout.step_like(x, totals)

    def extend(
        self,
        xs: ArrayLike | Mapping[Any, float] | Sequence[Mapping[Any, float]],
        step: int | None = None,
        *,
        index: Iterable[Hashable] | None = None,
    ) -> Any:
        """`update` for each row of `xs`, the first being `step`. All are taken, or none.

        A pandas object or a mapping needs `index`: the label of every one of these steps, in order,
        fixed without looking at the data. A step that `xs` lacks counts 0.
        """
        public = None if index is None else Labels(index, "index", xs)
        totals = self._alone(self._publish, self._layout.read_steps(xs, public), step)
        return self._layout.steps_like(xs, totals, public)

    @property
    def horizon(self) -> int:
        return self._limits.horizon

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def multiplier(self) -> float:
        """The noise multiplier of the budget."""
        return self._limits.multiplier

    @property
    def path(self) -> Path | None:
        return self._store.path if isinstance(self._store, FileStore) else None

    @property
    def steps(self) -> int:
        """How many steps are published, which is the number of the next one."""
        return int(self._alone(self._store.state)[0])

    @functools.cached_property
    def std(self) -> Floats:
        """The standard deviation of each step's total, in each coordinate."""
        check_size(
            (self.horizon,), np.dtype(np.float64).itemsize, "std (std_at gives single steps)"
        )
        return frozen(deviations(self._plan, self._plan.row_norms_at(np.arange(self.horizon))))

    def std_at(self, steps: ArrayLike) -> Any:
        """`std[steps]`, without forming the rest."""
        wanted = as_unsigned(steps, "steps", self.horizon, np.int64)
        std = deviations(self._plan, self._plan.row_norms_at(wanted.ravel()))
        return std.reshape(wanted.shape) if wanted.ndim else std.item()

    @property
    def max_error(self) -> float:
        """The largest variance at multiplier 1 and contribution 1, rounding included."""
        return (largest_deviation(self._plan) / self.multiplier / self._limits.contribution) ** 2

    def close(self) -> None:
        """Takes no more steps, and releases `path`."""
        self._alone(self._close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        budget = ", ".join(f"{name}={value:g}" for name, value in self._budget.items())
        shape = f", shape {self.shape}" if self.shape else ""
        return f"<Counter at {budget}: {self.steps} of {self.horizon} steps published{shape}>"

    def _alone[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        self._require_own_process()
        with self._lock:
            if self._busy:
                raise ValueError("a signal handler cannot use a counter in the middle of its call")
            try:
                self._busy = True
                return work(*arguments)
            finally:
                self._busy = False

    def _close(self) -> None:
        self._closed = True
        self._store.close()

    def _publish(self, values: Floats, step: int | None) -> Floats:
        if self._closed:
            raise ValueError("the counter has been closed")
        taken = int(self._store.state()[0])
        first = taken if step is None else as_count(step, "step")
        if first + len(values) > self.horizon:
            raise ValueError(
                f"step {max(first, self.horizon)} is past the horizon: this counter has steps "
                f"0 to {self.horizon - 1}"
            )
        if first > taken:
            raise ValueError(
                f"step must be at most {taken}, the next one, got {first}; "
                "give a step in which nothing happened the value 0"
            )
        old = min(taken - first, len(values))
        if not old:
            return self._advance(taken, values)
        repeated = self._repeat(first, values[:old])
        return np.concatenate([repeated, self._advance(taken, values[old:])])

    def _repeat(self, first: int, values: Floats) -> Floats:
        past = self._store.recall(first, len(values))
        changed = np.flatnonzero((past[0] != values).any(axis=1))
        if len(changed):
            raise ValueError(
                f"step {first + changed[0]} was published with another value, and a second answer "
                "would reveal the difference; add the correction to a later step"
            )
        return np.asarray(past[1])

    def _advance(self, first: int, values: Floats) -> Floats:
        if not len(values):
            return np.empty_like(values)
        state = self._store.state()
        # The core takes one step whole or not at all. Anything more is done on a copy, which
        # counts only once it is committed.
        if len(values) > 1 or self._store.remembers:
            state = state.copy()
        totals = self._plan.advance(state, values, self._source)
        self._store.commit(first, values, totals, state)
        return totals


def _open(
    store: FileStore, settings: dict[str, Any], strategy: Factorization | None, limits: Limits
) -> Plan:
    """The stored plan, which is never computed again, or else a new one."""
    plan = store.resume(lambda stored: _require_same(stored, settings, store.path))
    if plan is None:
        plan = plan_for(strategy, limits)
        store.create(settings, plan, new_state(plan, limits.size))
    return plan


def _require_same(stored: dict[str, Any], settings: dict[str, Any], path: Path) -> None:
    for name, value in settings.items():
        began: Any = stored.get(name)
        has_errors = name == "strategy" and value and _are_errors(began)
        if not (np.allclose(began, value, _SAME_STRATEGY) if has_errors else began == value):
            raise ValueError(
                f"{name} must stay as it was when {path} was started: "
                f"{_show(name, began)}, got {_show(name, value)}"
            )


def _are_errors(value: Any) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [float, float]


def _show(name: str, value: Any) -> str:
    if name == "strategy" and _are_errors(value):
        return f"one with max_error {value[0]:.6g} and mean_error {value[1]:.6g}"
    return repr(tuple(value) if name == "shape" and isinstance(value, list) else value)
