from typing import Any

import numpy as np

import fewbits
from fewbits.probe_bandits import POLICIES, ProbeBandit
from growth.building import integers, uniform
from growth.forms import labels
from growth.sweep import CONSTANT, LABELLED_FORMS, LINEAR, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later

probes = On(fewbits.probe_bandits)


def instance(actions: int, count: int) -> tuple[Any, Any]:
    return np.linspace(0, 3, actions), np.linspace(0.7, 3, count)


def columns(actions: int, count: int, rows: int) -> tuple[Any, Any, Any]:
    pairs = integers(actions * count, rows)
    return pairs // count, pairs % count, uniform(rows)


def told(actions: int, count: int, rows: int, ids: bool = False) -> ProbeBandit:
    bandit = ProbeBandit(actions, count, rng=1)
    bandit.tell(*columns(actions, count, rows), id=np.arange(rows) if ids else None)
    return bandit


def play(bandit: ProbeBandit, rounds: int) -> None:
    for reward in uniform(rounds).tolist():
        bandit.tell(*bandit.ask(), reward, id=("round", bandit.rounds))


def decisions(bandit: ProbeBandit) -> list[Call]:
    return [*each(On(bandit), "ask ask_batch recommend summary"), On(bandit)(play, 30)]


def storage(bandit: ProbeBandit) -> list[Call]:
    return [On(bandit).to_json(), On(ProbeBandit).from_json(bandit.to_json())]


def members(actions: int, count: int) -> list[Call]:
    bandit = told(actions, count, 9 * actions * count)
    return [
        probes.ProbeBandit(labels(actions), labels(count)),
        *storage(bandit),
        *decisions(bandit),
    ]


def tell(rows: int) -> list[Call]:
    bandit, data = On(probes.ProbeBandit(7, 3)), columns(7, 3, rows)
    return [
        bandit.tell(*data),
        bandit.tell(*data, id="batch"),
        bandit.tell(*data, id=np.arange(rows)),
    ]


def tell_names(rows: int) -> Call:
    actions, probe, rewards = columns(7, 3, rows)
    return On(probes.ProbeBandit(labels(7), 3)).tell(np.array(labels(7))[actions], probe, rewards)


def simulations(actions: int, count: int, horizon: int, runs: int) -> list[Call]:
    problem = instance(actions, count)
    return [probes.simulate(*problem, horizon, runs, policy, rng=1) for policy in POLICIES]


def bands(runs: int) -> list[Call]:
    result = probes.simulate(*instance(3, 2), 30, runs, rng=1).run()
    return each(On(result), "confidence_band confidence_interval")


def by_labels(actions: int) -> list[Call]:
    problem = instance(actions, 3)
    return [probes.lower_bound(*problem), probes.simulate(*problem, 30, rng=1)]


SWEEPS = [
    Sweep("actions", 300, LINEAR, LINEAR, lambda n: members(n, 3)),
    Sweep("probes", 130, LINEAR, LINEAR, lambda n: members(7, n)),
    Sweep("history", 3_000, CONSTANT, CONSTANT, lambda n: decisions(told(7, 3, n, ids=True))),
    Sweep("history", 3_000, LINEAR, LINEAR, lambda n: storage(told(7, 3, n, ids=True))),
    Sweep("rounds", 300, LINEAR, LINEAR, lambda n: later(play, probes.ProbeBandit(7, 3), n)),
    Sweep("rows", 3_000, LINEAR, LINEAR, tell, USUAL_FORMS),
    Sweep("named rows", 7_000, LINEAR, LINEAR, tell_names, f"{USUAL_FORMS} labelled"),
    Sweep("actions", 3_000, LINEAR, LINEAR, by_labels, LABELLED_FORMS),
    Sweep("horizon", 3_000, LINEAR, CONSTANT, lambda n: simulations(7, 3, n, 2)),
    Sweep("runs", 7, LINEAR, LINEAR, lambda n: simulations(7, 3, 300, n)),
    Sweep("actions", 13, LINEAR, LINEAR, lambda n: simulations(n, 3, 3_000, 1)),
    Sweep("probes", 7, LINEAR, LINEAR, lambda n: simulations(3, n, 3_000, 1)),
    Sweep("times", 3_000, LINEAR, LINEAR,
          lambda n: probes.simulate(*instance(7, 3), 70_000, times=1 + 2 * np.arange(n), rng=1),
          USUAL_FORMS, "times"),
    Sweep("horizon", 7_000, LINEAR, LINEAR, lambda n: probes.trace(*instance(7, 3), n, rng=1)),
    Sweep("runs", 700, LINEAR, LINEAR, bands),
]  # fmt: skip
