"""The one runner of simulations: it draws the key, shares out the replicates and shows progress."""

import concurrent.futures
import math
from collections.abc import Callable
from concurrent.futures import Executor
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits._progress import Progress
from fewbits._seeding import Key, Rng, draw_key
from fewbits._validation import Size, as_size, check_size

type Sampler = Callable[..., NDArray[Any]]

MAX_TASKS = 128
_DRAW_BYTES = 8
_WAIT_SECONDS = 0.1


class Batch(NamedTuple):
    """Replicates `start` to `stop` of one simulation: the last argument of every sampler."""

    key: Key
    start: int
    stop: int
    report: Callable[[int], None] | None = None
    """Called now and then with the number of these replicates that are finished."""


def simulate(
    sampler: Sampler,
    parameters: tuple[Any, ...],
    size: Size,
    *,
    rng: Rng,
    executor: Executor | None,
    progress: bool | None,
    row_shape: tuple[int, ...] = (),
) -> NDArray[Any]:
    """Independent replicates, in an array of shape `size + row_shape`; None is the shape ().

    `sampler(*parameters, batch)` returns one row for each replicate of the `Batch`, and a row may
    depend only on the parameters, the key and its replicate's number. For an executor the sampler
    and the parameters must pickle, as the functions of `_core` do, and hold arrays only in tuples.
    """
    shape = as_size(size)
    check_size(whole := shape + row_shape, _DRAW_BYTES, "the draws")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            "executor must be a concurrent.futures.Executor (for Dask, client.get_executor()), "
            f"got {executor!r}"
        )
    count = math.prod(shape)
    with Progress(count, progress) as bar:
        key = draw_key(rng)
        if executor is None or count == 0:
            rows = sampler(*parameters, Batch(key, 0, count, bar.report))
        else:
            rows = _run_on(executor, sampler, parameters, Batch(key, 0, count), bar)
        bar.report(count)
    return rows if rows.shape == whole else rows.reshape(whole)


def run_task(
    sampler: Sampler, parameters: tuple[Any, ...], key: Key, start: int, stop: int
) -> NDArray[Any]:
    """What a worker runs. The arguments fix the result, so a task may be repeated or merged."""
    return sampler(*_realigned(parameters), Batch(key, start, stop))


def _realigned(value: Any) -> Any:
    """Dask delivers arrays as views at any offset of its messages, which the core refuses."""
    if isinstance(value, np.ndarray):
        return value if value.flags.aligned else value.copy()
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(map(_realigned, value))
    return value


def _run_on(
    executor: Executor,
    sampler: Sampler,
    parameters: tuple[Any, ...],
    batch: Batch,
    bar: Progress,
) -> NDArray[Any]:
    tasks = min(batch.stop, MAX_TASKS)
    edges = [batch.stop * task // tasks for task in range(tasks + 1)]
    futures = []
    try:
        for start, stop in pairwise(edges):
            futures.append(executor.submit(run_task, sampler, parameters, batch.key, start, stop))
        pending, finished = set(futures), 0
        while pending:
            concurrent.futures.wait(pending, _WAIT_SECONDS, concurrent.futures.FIRST_EXCEPTION)
            # `wait` overlooks the futures that an executor cancels as it shuts down.
            done = {future for future in pending if future.done()}
            finished += sum(len(future.result()) for future in done)
            pending -= done
            bar.report(finished)
        return np.concatenate([future.result() for future in futures])
    finally:
        for future in futures:
            future.cancel()
