"""Tally partitions of private reports on a Dask cluster, merge the tallies, and test them."""

import logging
import tempfile

import numpy as np
from dask.distributed import Client, LocalCluster

from fewbits.gof import Protocol, Tally, random_alternative

SYMBOLS, PARTITIONS, PARTITION_USERS = 1024, 8, 500_000


def tally_partition(protocol: Protocol, seed: int, number: int, packed: bytes) -> Tally:
    """Runs on a worker, and returns 60 counts."""
    ids = number * PARTITION_USERS + np.arange(PARTITION_USERS)
    return protocol.tally(packed, ids, seed=seed)


def main() -> None:
    rng = np.random.default_rng(0)
    q = np.full(SYMBOLS, 1 / SYMBOLS)
    p = random_alternative(q, 0.2, rng=rng)
    protocol = Protocol(SYMBOLS, epsilon=1)
    seed = protocol.draw_seed(rng=rng)

    # The devices' part.
    ids = np.arange(PARTITIONS * PARTITION_USERS)
    values = np.repeat(np.arange(SYMBOLS), rng.multinomial(len(ids), p))
    reports = protocol.encode(values, ids, seed=seed)
    partitions = [protocol.pack(part, seed=seed) for part in np.split(reports, PARTITIONS)]

    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster) as client,
    ):
        tallies = [
            client.submit(tally_partition, protocol, seed, number, packed)
            for number, packed in enumerate(partitions)
        ]
        merged = client.submit(sum, tallies).result()

    if merged != protocol.tally(reports, ids, seed=seed):
        raise SystemExit("FAILED: the merged tally equals one made in one piece")
    print(f"merged {PARTITIONS} tallies of {merged.users:,} users in all")
    print(f"p-value: {merged.test(q, rng=rng).pvalue}")


if __name__ == "__main__":
    main()
