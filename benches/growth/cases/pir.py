from typing import Any

import numpy as np

import fewbits
from fewbits.pir import Client, Manifest, Plan, Server
from growth.building import integers, read, zipf
from growth.sweep import LINEAR, N_LOG_N, USUAL_FORMS, Sweep
from stress.calls import Call, On, each, later, new_path

pir = On(fewbits.pir)
SCHEMES = {
    "mds": "unknown",
    "partition": "independent",
    "mix": "conditional",
    "shrink": "conditional",
}


def plan(count: int, held: int, scheme: str) -> Call:
    return pir.Plan(zipf(count), held, SCHEMES[scheme], scheme)


def planning(count: int, held: int) -> list[Call]:
    mix, shrink = plan(count, held, "mix"), plan(count, held, "shrink")
    made = mix.run()
    return [
        mix,
        *read(shrink, "expected_download downloads marginals"),
        shrink,
        On(made).bias(0, np.arange(1, held + 1)),
        *each(On(made), "draw_held to_bytes"),
        On(Plan).from_bytes(made.to_bytes()),
    ]


def messages(count: int, length: int) -> Any:
    return integers(256, count, length).astype(np.uint8)


def asked(client: Client, index: int) -> Client:
    client.query(index)
    return client


def retrieval(count: int, held: int, length: int, scheme: str) -> list[Call]:
    rows = messages(count, length)
    server, made = Server(rows), plan(count, held, scheme).run()
    holding = {int(index): rows[index].tobytes() for index in made.draw_held(insecure_rng=1)}
    wanted = min(set(range(held + 1)) - set(holding))
    client = pir.Client(made, holding, server.manifest(), one_shot=True, insecure_rng=1)
    query, waiting = client.run().query(wanted), On(later(asked, client, wanted))
    calls = [client, On(client).query(wanted), waiting.retry(), On(server).answer(query)]
    return [*calls, On(server).stream(query, 2**16), waiting.decode(server.answer(query))]


def retrievals(count: int, held: int, length: int, schemes: str = "mds partition") -> list[Call]:
    return [call for scheme in schemes.split() for call in retrieval(count, held, length, scheme)]


def catalogue(count: int, length: int) -> list[Call]:
    rows = messages(count, length)
    data = Server(rows).manifest()
    manifest = On(Manifest(data))
    calls = [On(pir.Server(rows)).manifest(), pir.Manifest(data), manifest.to_bytes()]
    return [*calls, manifest.length(1), manifest.matches(1, rows[1].tobytes())]


def spend(path: str, sets: int) -> str:
    rows, made = messages(700, 6), Plan(700, 13, "independent")
    manifest = Server(rows).manifest()
    for _ in range(sets):
        holding = {int(index): rows[index].tobytes() for index in made.draw_held()}
        Client(made, holding, manifest, path).query(min(set(range(14)) - set(holding)))
    return path


SWEEPS = [
    Sweep("messages", 3_000, N_LOG_N, LINEAR,
          lambda n: plan(n, 13, "partition"), f"{USUAL_FORMS} numbered"),
    Sweep("messages", 700, N_LOG_N, LINEAR, lambda n: planning(n, 13)),
    Sweep("held", 70, LINEAR, LINEAR, lambda n: planning(3_000, n)),
    Sweep("messages", 700, LINEAR, LINEAR,
          lambda n: pir.Server(messages(n, 46)), "list items strided transposed bytes"),
    Sweep("messages", 700, LINEAR, LINEAR, lambda n: catalogue(n, 46)),
    Sweep("length", 7_000, LINEAR, LINEAR, lambda n: catalogue(13, n)),
    Sweep("messages", 700, N_LOG_N, LINEAR, lambda n: retrievals(n, 13, 46, " ".join(SCHEMES))),
    Sweep("messages, a tenth held", 700, N_LOG_N, LINEAR, lambda n: retrievals(n, n // 10, 460)),
    Sweep("short messages, half held", 3_000, N_LOG_N, LINEAR,
          lambda n: retrieval(n, n // 2, 6, "mds")),
    Sweep("held", 130, LINEAR, LINEAR, lambda n: retrievals(3_000, n, 46)),
    Sweep("length", 3_000, LINEAR, LINEAR, lambda n: retrievals(70, 13, n)),
    # Each set is compared with all that were spent before.
    Sweep("spent sets", 7, LINEAR, LINEAR, lambda n: later(spend, spend(new_path(), n), 1)),
]  # fmt: skip
