"""The processor time and peak memory of a case at two sizes, against what it is allowed."""

import ctypes
import functools
import gc
import sys
import tracemalloc
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _PR_SET_THP_DISABLE = -1, -3, -4, 41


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
        for cache in _result_caches(len(sys.modules)):
            cache.cache_clear()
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


def measure(sweeps: list[Sweep]) -> Iterator[Result]:
    """Needs a process of its own, since it changes the allocator's settings for good."""
    library = ctypes.CDLL(None)
    library.prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
    gc.disable()
    gc.freeze()
    # While blocks go back to the system as they are freed, the resident peak is the true one.
    library.mallopt(_M_MMAP_THRESHOLD, 2**15)
    peaks = iter([_peaks(*pair) for pair in _pairs(sweeps)])
    # While they are kept, a repeated call maps no pages at either size.
    library.mallopt(_M_MMAP_MAX, 0)
    library.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    for small, large in _pairs(sweeps):
        sweep, seconds = small.sweep, _times(small, large)
        if small.form == "array":
            by_hand = clean = seconds[1]
        else:
            by_hand = clean + large.cleaning_seconds()
        needs = sweep.time.from_size(sweep.size), sweep.memory.from_size(sweep.size)
        yield Result(small.name, small.form, seconds, next(peaks), *needs, by_hand)


def _pairs(sweeps: list[Sweep]) -> Iterator[tuple[Case, Case]]:
    for sweep in sweeps:
        calls = sweep.calls(sweep.size), sweep.calls(FACTOR * sweep.size)
        for call, larger in zip(*calls, strict=True):
            yield from ((case, Case(sweep, larger, case.form)) for case in cases_of(sweep, call))
            gc.collect(0)


def _peaks(small: Case, large: Case) -> tuple[int, int]:
    small.run()  # Loads the code, whose pages would count as memory.
    usual = max(_traced_peak(small), _resident_peak(small))
    need = small.sweep.memory.from_size(small.sweep.size)
    return usual, _least(lambda: _resident_peak(large), usual, need, FLOOR_BYTES)


def _times(small: Case, large: Case) -> tuple[float, float]:
    usual, need = small.seconds(), small.sweep.time.from_size(small.sweep.size)
    return usual, _least(large.seconds, usual, need, FLOOR_SECONDS)


def _least[Cost: float](cost: Callable[[], Cost], usual: float, need: float, floor: float) -> Cost:
    """An excess is measured again, since other work or a first use of buffers can only add."""
    least = cost()
    for _ in range(_RETRIES):
        if _over_need(usual, least, need, floor) > ALLOWANCE:
            least = min(least, cost())
    return least


def _over_need(small: float, large: float, need: float, floor: float) -> float:
    return large / (need * small + floor / ALLOWANCE)


def _finish(function: Callable[[], Any]) -> None:
    if isinstance(result := function(), Iterator):
        deque(result, maxlen=0)


def _seconds(function: Callable[[], Any]) -> float:
    start = process_time()
    _finish(function)
    return process_time() - start


def _best_seconds(prepare: Callable[[], Callable[[], Any]]) -> float:
    start, times = process_time(), []
    while len(times) < _MOST_TRIALS and (not times or process_time() - start < _TRIALS_SECONDS):
        times.append(_seconds(prepare()))
    return min(times)


def _resident_peak(case: Case) -> int:
    """The resident peak sees the core's allocations and LAPACK's, which tracemalloc does not."""
    function, _ = case.ready()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    _finish(function)
    return max(_resident("VmHWM") - before, 0)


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
def _result_caches(_modules_loaded: int) -> list[Any]:
    """These would spare a repeated call its work. The unbounded ones hold fixed tables."""
    modules = [module for name, module in sys.modules.items() if name.startswith("fewbits.")]
    values = [value for module in modules for value in vars(module).values()]
    return [
        value for value in values if hasattr(value, "cache_info") and value.cache_info().maxsize
    ]
