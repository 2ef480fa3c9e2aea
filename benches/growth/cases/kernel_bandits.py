import copy
from typing import Any

import numpy as np

import fewbits
from fewbits.kernel_bandits import (
    DPBE,
    Central,
    Linear,
    Local,
    Matern,
    Phase,
    Shuffle,
    Shuffler,
    SquaredExponential,
)
from growth.building import uniform
from growth.sweep import CUBIC, LINEAR, N_LOG_N, SQUARE, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later, new_path

kernels = On(fewbits.kernel_bandits)
KERNELS = [SquaredExponential(0.3), Matern(0.3), Matern(0.3, 1.3), Linear()]
NOISE = {"user_std": 0.07, "noise_std": 0.03}
RULES = [{}, NOISE, {**NOISE, "norm_bound": 3}, {**NOISE, "norm_bound": 3, "rule": "width"}]
MODELS = [model(7, 1e-5, 3) for model in (Central, Local, Shuffle)]


def matrices(rows: int, columns: int, coordinates: int = 3) -> list[Call]:
    points = uniform(rows, coordinates), uniform(columns, coordinates)
    return [On(kernel).__call__(*points) for kernel in KERNELS]


def simulation(
    actions: int, horizon: int, runs: int = 1, coordinates: int = 2, **settings: Any
) -> Call:
    points = uniform(actions, coordinates)
    return kernels.simulate(points, np.sin(3 * points[:, 0]), horizon, runs, rng=1, **settings)


def simulations(*sizes: int) -> list[Call]:
    settings = [*RULES, *({**RULES[2], "privacy": model} for model in MODELS)]
    return [simulation(*sizes, **chosen) for chosen in settings]


def baselines(actions: int, horizon: int) -> list[Call]:
    return [simulation(actions, horizon, algorithm=name, **RULES[2]) for name in ("gp-ucb", "bpe")]


def at_phase(actions: int, phases: int, settings: dict[str, Any]) -> DPBE:
    """Equal feedback drops no action."""
    agent = DPBE(uniform(actions, 2), 10**9, **settings)
    for _ in range(phases):
        phase = agent.ask()
        agent.tell(np.zeros((phase.users, len(phase.actions))))
    agent.ask()
    return agent


def agent_uses(actions: int, settings: dict[str, Any]) -> list[Call]:
    agent, path = at_phase(actions, 5, settings), new_path()
    agent.save(path)
    loaded, phase = On(DPBE).load(path), agent.ask()
    return [
        On(kernels.DPBE(uniform(actions, 2), 7_000, **settings)).ask(),
        On(agent).recommend(),
        On(agent).save(new_path()),
        loaded,
        On(loaded).abandon(),
        On(loaded).tell(np.zeros((phase.users, len(phase.actions)))),
    ]


def reports_for(phase: Phase) -> list[bytes]:
    return [phase.report(np.zeros(len(phase.actions))) for _ in range(phase.users)]


def shuffler_with(phase: Phase, reports: list[bytes]) -> Shuffler:
    shuffler = Shuffler(phase, path=new_path(), earlier=[])
    for user, report in enumerate(reports):
        shuffler.add(report, user=f"{phase.number} {user}")
    return shuffler


def heard(phase: Phase) -> Any:
    reports = reports_for(phase)
    return shuffler_with(phase, reports).finish() if type(phase.privacy) is Shuffle else reports


def crowded(actions: int, users: int, privacy: Any) -> DPBE:
    """An agent whose open phase, the tenth, has these sizes."""
    alpha = np.log2(users) / 10
    agent = DPBE(uniform(actions, 2), 2**11, **NOISE, alpha=alpha, privacy=privacy, insecure_rng=1)
    for _ in range(9):
        agent.tell(heard(agent.ask()))
    agent.ask()
    return agent


def exchange(actions: int, users: int, privacy: Any) -> list[Call]:
    agent = crowded(actions, users, privacy)
    phase = agent.ask()
    calls = [
        On(phase).report(uniform(len(phase.actions))),
        On(phase).to_bytes(),
        On(Phase).from_bytes(phase.to_bytes()),
    ]
    if type(privacy) is Shuffle:
        reports = reports_for(phase)
        nearly_full = On(later(shuffler_with, phase, reports[1:]))
        calls += [
            kernels.Shuffler(phase, earlier=np.arange(users)),
            nearly_full.add(reports[0], user="last"),
        ]
        calls += [On(later(shuffler_with, phase, reports)).finish()]
    return [*calls, On(later(copy.deepcopy, agent)).tell(heard(phase))]


def exchanges(actions: int, users: int) -> list[Call]:
    return [call for privacy in (None, *MODELS[1:]) for call in exchange(actions, users, privacy)]


def telling(users: int, privacy: Any) -> list[Call]:
    agent = On(later(crowded, 7, users, privacy))
    return [agent.tell(uniform(users, 7), np.arange(users)), agent.abandon(np.arange(users))]


SWEEPS = [
    Sweep("rows", 700, LINEAR, LINEAR, lambda n: matrices(n, 13), "list strided pandas"),
    Sweep("columns", 700, LINEAR, LINEAR, lambda n: matrices(13, n)),
    Sweep("coordinates", 70, LINEAR, LINEAR, lambda n: matrices(30, 23, n)),
    Sweep("lengths", 3_000, LINEAR, LINEAR,
          lambda n: each(kernels, "SquaredExponential Matern", uniform(n)), "list"),
    Sweep("actions", 700, LINEAR, LINEAR,
          lambda n: kernels.information_gain(KERNELS[1], uniform(n, 2), 30), USUAL_FORMS),
    Sweep("horizon", 70, SQUARE, LINEAR,
          lambda n: kernels.information_gain(KERNELS[1], uniform(900, 2), n)),
    Sweep("kernel matrix", 70, CUBIC, SQUARE,
          lambda n: kernels.information_gain(KERNELS[1](x := uniform(n, 2), x), x, 13),
          "list transposed"),
    Sweep("actions", 3_000, LINEAR, LINEAR,
          lambda n: kernels.DPBE(uniform(n, 2), 7_000, **RULES[2]), f"{USUAL_FORMS} labelled"),
    Sweep("actions", 3_000, N_LOG_N, LINEAR, lambda n: agent_uses(n, RULES[0])),
    # Each action is compared with every other, up to 4,096 of them.
    Sweep("actions, pair rule", 130, SQUARE, LINEAR, lambda n: agent_uses(n, RULES[2])),
    Sweep("actions", 30, N_LOG_N, LINEAR, lambda n: exchanges(n, 30)),
    Sweep("users", 30, N_LOG_N, LINEAR, lambda n: exchanges(7, n)),
    Sweep("users", 70, N_LOG_N, LINEAR, lambda n: telling(n, None), "list pandas"),
    Sweep("users, central", 30, N_LOG_N, LINEAR, lambda n: telling(n, MODELS[0])),
    Sweep("actions", 70, SQUARE, LINEAR, lambda n: simulations(n, 300)),
    Sweep("horizon", 700, LINEAR, LINEAR, lambda n: simulations(23, n)),
    Sweep("runs", 3, LINEAR, LINEAR, lambda n: simulations(13, 70, n)),
    Sweep("coordinates", 7, LINEAR, LINEAR, lambda n: simulation(70, 300, 1, n, **RULES[2])),
    Sweep("actions, baselines", 30, SQUARE, SQUARE, lambda n: baselines(n, 130)),
    Sweep("horizon, baselines", 130, LINEAR, LINEAR, lambda n: baselines(23, n)),
]  # fmt: skip
