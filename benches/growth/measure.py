"""The processor time and peak memory of a case at two sizes, against what it is allowed."""

import ctypes
import functools
import gc
import sys
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from time import process_time
from typing import Any

from growth.forms import FORMS
from growth.sweep import FACTOR, Sweep
from stress.calls import Call

# At the larger size, a cost may be twice what the usual one and the job's growth predict, plus a
# floor below which caches and the allocator decide the figures.
ALLOWANCE = 2
FLOOR_SECONDS = 0.0005
FLOOR_BYTES = 2**20

_MOST_TRIALS = 4
_TRIALS_SECONDS = 0.02
_RETRIES = 2
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _PR_SET_THP_DISABLE = -1, -4, 41


@dataclass(frozen=True)
class Case:
    """One call of a sweep, through one form of input."""

    sweep: Sweep
    call: Call
    form: str

    @property
    def name(self) -> str:
        arguments = [*self.call.positional, *self.call.keywords.values()]
        options = [value for value in arguments if isinstance(value, str) and value.isidentifier()]
        return " ".join(
            [self.call.name, *options, f"by {self.sweep.varied} from {self.sweep.size}"]
        )

    def ready(self) -> tuple[Callable[[], Any], list[Any]]:
        """The call on new arguments, and those of them that are in this form."""
        trial, formed = self.call.prepare(), []
        form, only = FORMS.get(self.form), self.sweep.only.split()

        def change(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(change, value))
            if form and form.suits(value):
                formed.append(value := form.make(value))
            return value

        trial.subject = change(trial.subject)
        changes = {k: change(v) for k, v in trial.arguments.items() if k in only or not only}
        return trial.bound(changes), formed

    def run(self) -> None:
        _finish(self.ready()[0])

    def seconds(self) -> float:
        return _best_seconds(lambda: self.ready()[0])

    def cleaning_seconds(self) -> float:
        def cleaning() -> Callable[[], Any]:
            formed = self.ready()[1]
            return lambda: list(map(FORMS[self.form].clean, formed))

        return _best_seconds(cleaning)


@dataclass(frozen=True)
class Result:
    """Pairs are for the usual size and the larger one."""

    name: str
    form: str
    seconds: tuple[float, float]
    peaks: tuple[int, int]
    time_need: float
    memory_need: float
    by_hand_seconds: float
    """At the larger size, to clean the input and then make the call."""

    @property
    def time_growth(self) -> float:
        return _over_need(*self.seconds, self.time_need, FLOOR_SECONDS)

    @property
    def memory_growth(self) -> float:
        return _over_need(*self.peaks, self.memory_need, FLOOR_BYTES)

    @property
    def form_cost(self) -> float:
        return _over_need(self.by_hand_seconds, self.seconds[1], 1, FLOOR_SECONDS)

    @property
    def passes(self) -> bool:
        return max(self.time_growth, self.memory_growth) <= ALLOWANCE


def cases_of(sweep: Sweep, call: Call) -> Iterator[Case]:
    yield Case(sweep, call, "array")
    for form in sweep.forms.split():
        if (case := Case(sweep, call, form)).ready()[1]:
            yield case


def measure(sweep: Sweep) -> Iterator[Result]:
    """Needs a process of its own, since it changes the allocator's settings for good."""
    _steady_allocator()
    for call, larger in zip(sweep.calls(sweep.size), sweep.calls(FACTOR * sweep.size), strict=True):
        results = [_compare(case, Case(sweep, larger, case.form)) for case in cases_of(sweep, call)]
        clean_seconds = results[0].seconds[1]
        for result in results:
            yield replace(result, by_hand_seconds=result.by_hand_seconds + clean_seconds)
        gc.collect()


def _compare(small: Case, large: Case) -> Result:
    sweep = small.sweep
    # Timing comes first because it loads the code, whose pages would count as memory.
    small_seconds, (small_peak, later_seconds) = small.seconds(), _peak_and_seconds(small)
    small_peak = max(small_peak, _traced_peak(small))
    large_peak, large_seconds = _peak_and_seconds(large)
    if large_seconds < 2 * _TRIALS_SECONDS:
        large_seconds = large.seconds()
    result = Result(
        small.name,
        small.form,
        (min(small_seconds, later_seconds), large_seconds),
        (small_peak, large_peak),
        sweep.time.from_size(sweep.size),
        sweep.memory.from_size(sweep.size),
        large.cleaning_seconds() if large.form in FORMS else 0,
    )
    # Other work on the machine, or BLAS's first use of its buffers, only ever adds to a figure.
    for _ in range(_RETRIES):
        if not result.passes:
            large_peak = min(large_peak, _peak_and_seconds(large)[0])
            large.run()  # Maps again the pages that measuring the peak gave back.
            large_seconds = min(large_seconds, large.seconds())
            seconds = result.seconds[0], large_seconds
            result = replace(result, seconds=seconds, peaks=(small_peak, large_peak))
    return result


def _over_need(small: float, large: float, need: float, floor: float) -> float:
    return large / (need * small + floor / ALLOWANCE)


def _finish(function: Callable[[], Any]) -> None:
    if isinstance(result := function(), Iterator):
        deque(result, maxlen=0)


def _seconds(function: Callable[[], Any]) -> float:
    for cache in _result_caches(len(sys.modules)):
        cache.cache_clear()
    start = process_time()
    _finish(function)
    return process_time() - start


def _best_seconds(prepare: Callable[[], Callable[[], Any]]) -> float:
    start, times = process_time(), []
    while len(times) < _MOST_TRIALS and (not times or process_time() - start < _TRIALS_SECONDS):
        times.append(_seconds(prepare()))
    return min(times)


def _peak_and_seconds(case: Case) -> tuple[int, float]:
    """The resident peak sees the core's allocations and LAPACK's, which tracemalloc does not."""
    function, _ = case.ready()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    seconds = _seconds(function)
    return max(_resident("VmHWM") - before, 0), seconds


def _traced_peak(case: Case) -> int:
    """A few kilobytes fit in the gaps of resident pages, so only tracing sees them."""
    function, _ = case.ready()
    tracemalloc.start()
    _finish(function)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def _resident(counter: str) -> int:
    return 1024 * int(Path("/proc/self/status").read_text().partition(f"{counter}:")[2].split()[0])


@functools.cache
def _steady_allocator() -> None:
    """Small pages, and freed ones are kept, so that a repeated call maps none at either size."""
    library = ctypes.CDLL(None)
    library.prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
    library.mallopt(_M_MMAP_MAX, 0)
    library.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    gc.disable()
    gc.freeze()


@functools.cache
def _result_caches(_modules_loaded: int) -> list[Any]:
    """These would spare a repeated call its work. The unbounded ones hold fixed tables."""
    modules = [module for name, module in sys.modules.items() if name.startswith("fewbits.")]
    values = [value for module in modules for value in vars(module).values()]
    return [
        value for value in values if hasattr(value, "cache_info") and value.cache_info().maxsize
    ]
