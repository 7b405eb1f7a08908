"""The HTTP API over any `Workers`. Imports neither torch nor Ray."""

import asyncio
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Protocol

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from iris_ray.datasets.recorded_requests import FeedbackReply
from iris_ray.datasets.recording import RecordingStatus
from iris_ray.engine.decision import MODEL_ALIAS, DecisionRun
from iris_ray.engine.messages import Workers
from iris_ray.models.spec import ModelInfo
from iris_ray.models.templates import template_of
from iris_ray.protocol.replies import Reply
from iris_ray.protocol.requests import parse_request
from iris_ray.protocol.settings import ServerSettings
from iris_ray.serve import openapi
from iris_ray.serve.admission import RETRY_AFTER, AdmissionControl, UnavailableError, request_id, with_retries
from iris_ray.serve.docs import api_with_docs
from iris_ray.serve.inspector import inspector_routes
from iris_ray.serve.metrics import MetricsReport, as_text, recording_report
from iris_ray.serve.pools import pool_routes
from iris_ray.serve.recorder import OnRecording, Recorder, parse_feedback
from iris_ray.serve.rerank import rerank_routes
from iris_ray.serve.security import guard_origins

_RELEASE_DATE = "2026-12-25"


class StatusSource(Protocol):
    """What /health and /metrics ask of the rest of the application."""

    async def check_health(self) -> None:
        """Raises UnavailableError."""

    async def reports(self) -> list[MetricsReport]:
        """The whole application's metrics."""

    async def recording_status(self) -> RecordingStatus:
        """Waits for no disk. Raises UnavailableError."""


def make_api(
    info: ModelInfo,
    workers: Workers,
    settings: ServerSettings,
    admission: AdmissionControl,
    monitor: StatusSource,
    on_recording: OnRecording,
) -> FastAPI:
    summary = "Typed decisions over pictures"
    api = api_with_docs(
        title="Iris Ray", version=version("iris-ray"), summary=summary, responses=openapi.error_responses(403)
    )
    guard_origins(api, settings)
    authorised = [Depends(admission.authorise)]
    recorder = Recorder(settings, workers, on_recording, admission.executor, admission.metrics)

    @api.post("/v1/systemone", dependencies=authorised, **openapi.SYSTEM_ONE)
    @admission.admitted("systemone")
    async def system_one(http: Request) -> Reply:
        """Answers typed questions about a state."""
        request, started = await admission.read_body(http, partial(parse_request, crop_margin=info.spec.crop_margin))

        async def decide(workers: Workers) -> Reply:
            return await DecisionRun(request, info, workers, settings).run(started)

        reply = await with_retries(partial(admission.executor.run_coroutine, decide, workers))
        await recorder.add(request, reply)
        admission.metrics.count_answers(reply, request.effort == "auto" and "low" in info.spec.exits)
        return reply

    @api.post("/v1/feedback", dependencies=authorised, **openapi.FEEDBACK)
    @admission.admitted("feedback")
    async def feedback(http: Request) -> FeedbackReply:
        """Attaches the right answer to a recorded request, in place of any earlier one."""
        given, _ = await admission.read_body(http, parse_feedback)
        return await with_retries(lambda: recorder.add_feedback(given))

    @api.delete(
        "/v1/feedback/{recording}", dependencies=authorised, responses=openapi.error_responses(401, 404, 422, 429, 503)
    )
    @admission.admitted("feedback")
    async def withdraw_feedback(recording: str, question: str | None = None) -> FeedbackReply:
        """Takes back the right answer of a recorded request's question, if it has one."""
        return await with_retries(lambda: recorder.withdraw_feedback(recording, question))

    @api.get("/v1/models", dependencies=authorised, responses=openapi.error_responses(401))
    async def models(response: Response) -> openapi.ModelList:
        """The model that is served, and the alias that the official SDKs send by default."""
        response.headers.update(request_id())
        spec = info.spec
        about = f"Encoders: {', '.join(spec.encoders)}. Exits: {', '.join(spec.exits)}."
        named = {info.name: about, MODEL_ALIAS: f"An alias of {info.name}."}
        return openapi.ModelList(
            models=[
                openapi.ModelEntry(name=n, description=d, release_date=_RELEASE_DATE, reads=template_of(spec).reads)
                for n, d in named.items()
            ]
        )

    @api.get("/health", responses=openapi.error_responses(503))
    async def health() -> dict[str, str]:
        """200 once a request would be answered. A server that records also says whether it still can."""
        try:
            if admission.is_closing:
                raise UnavailableError("the server is stopping")
            await monitor.check_health()
            recording = {"recording": (await monitor.recording_status()).state} if settings.record else {}
        except UnavailableError as error:
            raise HTTPException(503, str(error), RETRY_AFTER) from None
        return {"status": "ok", **recording}

    @api.get("/metrics", dependencies=authorised, response_class=Response, responses=openapi.error_responses(401))
    async def metrics() -> Response:
        """For Prometheus."""
        reports = await monitor.reports()
        if settings.record:
            with suppress(UnavailableError):
                reports.append(recording_report(await monitor.recording_status(), settings.record_bytes))
        return Response(await asyncio.to_thread(as_text, reports), media_type=CONTENT_TYPE_LATEST)

    api.include_router(rerank_routes(info, workers, settings, admission))
    api.include_router(pool_routes(info, workers, settings, admission))
    api.include_router(inspector_routes(info, workers, settings, admission, recorder))
    openapi.add_request_schemas(api)
    return api
