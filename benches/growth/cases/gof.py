from typing import Any

import numpy as np

import fewbits
from fewbits.gof import Protocol, Tally
from growth.building import integers, uniform, zipf
from growth.forms import labels
from growth.sweep import (
    CONSTANT,
    CUBIC,
    LABELLED_FORMS,
    LINEAR,
    N_LOG_N,
    SQUARE,
    USUAL_FORMS,
    Sweep,
)
from stress.calls import Call, On, each

gof = On(fewbits.gof)
SEED = 5


def identity_test(categories: int, users: int, replicates: int = 9) -> Call:
    counts = np.random.default_rng(1).multinomial(users, zipf(categories))
    return gof.identity_test(counts, zipf(categories), replicates=replicates, rng=1)


def protocol(categories: Any, shared_bits: int | None = None) -> Call:
    return gof.Protocol(categories, epsilon=1.7, shared_bits=shared_bits)


def collection(made: Any, values: Any, ids: Any) -> list[Call]:
    encode = On(made).encode(values, ids, seed=SEED)
    return [encode, On(made).tally(encode.run(), ids, seed=SEED), On(made).group_of(ids, seed=SEED)]


def reporting(users: int) -> list[Call]:
    made, reports = protocol(70).run(), integers(2, users)
    pack = On(made).pack(reports, seed=SEED)
    return [
        *collection(made, integers(70, users), np.arange(users)),
        pack,
        On(made).unpack(pack.run(), seed=SEED),
    ]


def named_reporting(users: int) -> list[Call]:
    values = np.array(labels(70))[integers(70, users)]
    return collection(protocol(labels(70)).run(), values, np.array(labels(users)))


def tally(made: Protocol, users: int) -> Tally:
    return made.tally(integers(2, users), np.arange(users), seed=SEED)


def protocol_uses(categories: int, shared_bits: int | None) -> list[Call]:
    made, q = protocol(categories, shared_bits), zipf(categories)
    counted = tally(made.run(), 900)
    return [
        made,
        *collection(made, integers(categories, 900), np.arange(900)),
        *each(On(made), "draw_seed to_bytes"),
        On(made).channel(seed=SEED),
        On(made).users_needed(0.3),
        On(made).power(q, q, 9_000, trials=3, replicates=19, rng=1),
        gof.Tally(made, counted.counts, seed=SEED),
        On(counted).test(q, replicates=9, rng=1),
        On(counted).__add__(counted),
        On(counted).to_bytes(),
        On(Tally).from_bytes(counted.to_bytes()),
    ]


def labelled_uses(categories: int) -> list[Call]:
    made = protocol(labels(categories))
    stored = On(made).to_bytes()
    return [
        made,
        stored,
        On(Protocol).from_bytes(stored.run()),
        On(made).encode("item 3", 7, seed=SEED),
    ]


def labelled_test(categories: int) -> Call:
    counted = tally(protocol(labels(categories)).run(), 900)
    return On(counted).test(zipf(categories), replicates=9, rng=1)


def power(users: int, trials: int) -> Call:
    return On(protocol(70)).power(zipf(70), zipf(70), users, trials=trials, replicates=19, rng=1)


def compression_uses(categories: int, shared_bits: int) -> list[Call]:
    family = On(made := gof.DomainCompression(categories, shared_bits, 16))
    q = zipf(categories)
    p = q[::-1].copy()
    calls = [
        made,
        family.map(SEED),
        family.compress(p, SEED),
        family.distortion(p, q, seeds=13, rng=1),
    ]
    return [*calls, family.users_needed(p, q, rng=1)]


def hard_alternative(categories: int) -> Call:
    family = On(gof.DomainCompression(categories, 3, 8))
    return family.hard_alternative(np.full(categories, 1 / categories), 0.07, starts=1, rng=1)


def expander_uses(degree: int) -> list[Call]:
    graph = gof.Expander(7, degree)
    return [graph, On(graph).neighbours(SEED), On(graph).miss_bound(0.3)]


def channel(symbols: int, reports: int) -> Call:
    rows = uniform(symbols, reports)
    return gof.channel_trace(rows / rows.sum(1, keepdims=True))


SWEEPS = [
    Sweep("categories", 3_000, N_LOG_N, LINEAR, lambda n: identity_test(n, 900), LABELLED_FORMS),
    Sweep("categories and users", 700, N_LOG_N, LINEAR, lambda n: identity_test(n, 30 * n)),
    Sweep(
        "users",
        70_000,
        CONSTANT,
        CONSTANT,
        lambda n: [
            identity_test(70, n, 99),
            power(n, 13),
            On(tally(protocol(70).run(), n)).test(zipf(70), replicates=99, rng=1),
        ],
    ),
    Sweep(
        "replicates",
        130,
        LINEAR,
        LINEAR,
        lambda n: [
            identity_test(70, 900, n),
            On(tally(protocol(70).run(), 900)).test(zipf(70), replicates=n, rng=1),
        ],
    ),
    Sweep("trials", 30, LINEAR, LINEAR, lambda n: power(9_000, n)),
    Sweep("users", 7_000, LINEAR, LINEAR, reporting, USUAL_FORMS),
    Sweep("named users", 3_000, LINEAR, LINEAR, named_reporting, f"{USUAL_FORMS} labelled"),
    Sweep("categories", 3_000, N_LOG_N, LINEAR, lambda n: protocol_uses(n, None)),
    Sweep("categories, short seed", 1_300, N_LOG_N, LINEAR, lambda n: protocol_uses(n, 3)),
    Sweep("labels", 3_000, N_LOG_N, LINEAR, labelled_uses),
    Sweep("labels", 3_000, N_LOG_N, LINEAR, labelled_test, "list labelled dict"),
    Sweep("categories, sorted", 700, N_LOG_N, LINEAR, lambda n: compression_uses(n, 5), "list"),
    Sweep("categories, cubic", 130, N_LOG_N, LINEAR, lambda n: compression_uses(n, 60)),
    Sweep(
        "seeds",
        130,
        LINEAR,
        LINEAR,
        lambda n: On(gof.DomainCompression(70, 60, 16)).distortion(
            zipf(70)[::-1], zipf(70), seeds=n, rng=1
        ),
    ),
    Sweep("categories", 70, CUBIC, SQUARE, lambda n: On(gof.DomainCompression(n, 7, 16)).certify()),
    Sweep("categories", 700, N_LOG_N, LINEAR, hard_alternative),
    Sweep("categories", 3_000, N_LOG_N, LINEAR,
          lambda n: gof.random_alternative(zipf(n), 0.07, rng=1), LABELLED_FORMS),
    Sweep("degree", 6, LINEAR, LINEAR, expander_uses),
    Sweep("symbols", 700, LINEAR, LINEAR, lambda n: channel(n, 13), f"{USUAL_FORMS} transposed"),
    Sweep("reports", 700, LINEAR, LINEAR, lambda n: channel(14, n)),
]  # fmt: skip
