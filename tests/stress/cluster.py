"""A Dask cluster of two worker processes that listens on loopback alone."""

import contextlib

import distributed


@contextlib.contextmanager
def local_client(directory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler serves HTTP even without a dashboard.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(directory),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client
