"""The cluster that a batch command runs on."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from iris_ray.serve.cluster import existing_cluster, local_cluster

_OBJECT_STORE_BYTES = 2**30


@contextmanager
def batch_cluster(address: str | None, verbose: bool = False) -> Iterator[None]:
    """The cluster at `address`, or a new one on this machine. Import Ray only inside this block."""
    if not verbose:  # Ray's core logs an error about the arguments of Ray Data's own actors, when nothing is wrong.
        os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
    with existing_cluster(address, verbose) if address else local_cluster(_OBJECT_STORE_BYTES, verbose):
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.INFO if verbose else logging.ERROR)
        # Of a small input, it advises a setting that our users cannot reach.
        warnings.filterwarnings("ignore", "The minimum number of concurrent actors")
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = verbose
        context.execution_options.preserve_order = True
        yield
