"""Sends a request's later passes to the head that holds its state's keys and values."""

import random

from ray.serve.experimental.consistent_hash_router import ConsistentHashRouter
from ray.serve.request_router import PendingRequest, RunningReplica


class PinningRouter(ConsistentHashRouter):
    """A call whose session id names a replica goes there. Any other goes to the less busy of two, as Serve's own do.

    A hash of the session would ignore the load. The base class is here for its loop, which never hands the replica
    that it chose for one call to another.
    """

    async def choose_replicas(
        self, candidate_replicas: list[RunningReplica], pending_request: PendingRequest | None = None
    ) -> list[list[RunningReplica]]:
        named = None
        if pending_request:
            named, pending_request.routing_context.should_backoff = pending_request.metadata.session_id, True
        pinned = [each for each in candidate_replicas if each.replica_id.unique_id == named]
        return [rank for rank in (pinned, random.sample(candidate_replicas, min(2, len(candidate_replicas)))) if rank]
