"""The routes that Cohere's and Jina's clients call."""

from functools import partial

from fastapi import APIRouter, Depends, Request

from iris_ray.engine.messages import Workers
from iris_ray.engine.rerank import parse_rerank, rerank
from iris_ray.models.spec import ModelInfo
from iris_ray.protocol.rerank import RerankReply
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import openapi
from iris_ray.serve.admission import AdmissionControl, with_retries


def rerank_routes(
    info: ModelInfo, workers: Workers, settings: ServerSettings, admission: AdmissionControl
) -> APIRouter:
    routes = APIRouter(dependencies=[Depends(admission.authorise)])

    @routes.post("/v2/rerank", **openapi.RERANK)
    @routes.post("/v1/rerank", **openapi.RERANK)
    @admission.admitted("rerank")
    async def rerank_documents(http: Request) -> RerankReply:
        """Ranks texts and pictures by their relevance to a query. Both versions take the same request."""
        reranking, started = await admission.read_body(http, parse_rerank)
        rank = partial(rerank, reranking, info, settings=settings, started=started)
        reply = await with_retries(partial(admission.executor.run_coroutine, rank, workers))
        admission.metrics.count_candidates(reply.iris)
        return reply

    return routes
