from typing import Any

import numpy as np

import fewbits
from fewbits import gof, kernel_bandits, pir, probe_bandits, urns
from growth.building import integers, uniform
from growth.sweep import LINEAR, N_LOG_N, Sweep
from stress.calls import On, later
from stress.catalogue import new_axes

plot = On(fewbits.plot)


AX = later(new_axes)


def probe_runs(runs: int, times: int) -> Any:
    return probe_bandits.simulate([1, 0], [1, 2], times + 1, runs, times=np.arange(1, times), rng=1)


def kernel_runs(runs: int) -> Any:
    return kernel_bandits.simulate([0, 0.3, 1], [0, 1, 0.3], 13, runs, rng=1)


SWEEPS = [
    Sweep("draws", 30_000, N_LOG_N, LINEAR,
          lambda n: plot.distribution(urns.Birthday(900), 2 + integers(99, n), ax=AX),
          "list pandas"),
    Sweep("types", 700, LINEAR, LINEAR,
          lambda n: plot.distribution(urns.Collector(n), size=70, rng=1, ax=AX)),
    Sweep("times", 30_000, N_LOG_N, LINEAR,
          lambda n: plot.recovery((13, 7), 30 + integers(99, n), ax=AX), "list pandas"),
    Sweep("side", 700, LINEAR, LINEAR,
          lambda n: plot.recovery((n, n, 7), 7 * n + integers(n, 70), ax=AX)),
    Sweep("runs", 300, N_LOG_N, LINEAR, lambda n: plot.regret(probe_runs(n, 30), ax=AX)),
    Sweep("times", 700, LINEAR, LINEAR, lambda n: plot.regret(probe_runs(7, n), ax=AX)),
    Sweep("runs", 7, N_LOG_N, LINEAR, lambda n: plot.kernel_regret(kernel_runs(n), ax=AX)),
    Sweep("results", 30, N_LOG_N, LINEAR,
          lambda n: plot.users_and_regret([kernel_runs(3)] * n, ax=AX)),
    Sweep("messages", 700, N_LOG_N, LINEAR,
          lambda n: plot.download(pir.Plan(n, 13), [0.3, 1.3], ax=AX)),
    Sweep("skews", 3, LINEAR, LINEAR, lambda n: plot.download(pir.Plan(70, 7), uniform(n), ax=AX)),
    Sweep("horizon", 700, N_LOG_N, N_LOG_N, lambda n: plot.prefix_errors([7, n], ax=AX)),
    Sweep(
        "categories",
        70,
        N_LOG_N,
        LINEAR,
        lambda n: plot.users_by_shared_bits(
            gof.Protocol(n, epsilon=1.7), 0.3, [3], trials=20, rng=1, ax=AX
        ),
    ),
    Sweep("samples", 300, N_LOG_N, LINEAR,
          lambda n: plot.error_curve((70, 30), 5, 1.3, 700 * uniform(n), uniform(n, 3), ax=AX),
          "list"),
]  # fmt: skip
