"""What the OpenAPI document needs beyond what FastAPI can see, as the body is read by hand."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from iris_ray.datasets.recorded_requests import Feedback
from iris_ray.protocol.pools import DeleteRequest, PoolChoice, UpdateRequest, UpsertRequest
from iris_ray.protocol.rerank import RerankRequest
from iris_ray.protocol.wire import Reads, SystemOneRequest


class ModelEntry(BaseModel):
    name: str
    description: str
    release_date: str
    reads: Reads


class ModelList(BaseModel):
    models: list[ModelEntry]


class FieldError(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class ErrorReply(BaseModel):
    detail: str | list[FieldError]


class MissingPicturesReply(BaseModel):
    detail: str
    missing: list[str]


_STATUS_DESCRIPTIONS = {
    400: "The body is not valid JSON, multipart or compressed data.",
    401: "The API key is missing or wrong.",
    403: "The server has no API key, and the request names a foreign host or comes from another site's page.",
    404: "There is no such pool, item, picture or recorded request.",
    408: "The body stopped arriving.",
    409: "Pictures came as digests, and the server lacks them. Send the request again with the files of `missing`.",
    413: "A limit is exceeded. The message names it.",
    415: "The Content-Encoding is neither zstd nor gzip.",
    422: "A field is wrong. `loc` is the path to it.",
    429: "Too many requests are running. See Retry-After.",
    503: "A replica is restarting or stopping, or the store has failed. See Retry-After.",
}


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {
        status: {
            "model": MissingPicturesReply if status == 409 else ErrorReply,
            "description": _STATUS_DESCRIPTIONS[status],
        }
        for status in statuses
    }


def _documented_body(model: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    schema = {"$ref": f"#/components/schemas/{model.__name__}"}
    picture = {"type": "string", "format": "binary", "description": "A picture that `assets` names."}
    parts = {
        "type": "object",
        "required": ["request"],
        "properties": {"request": schema},
        "additionalProperties": picture,
    }
    content = {"application/json": {"schema": schema, "example": example}, "multipart/form-data": {"schema": parts}}
    return {
        "responses": error_responses(*sorted(_STATUS_DESCRIPTIONS.keys() - {404})),
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


RERANK = _documented_body(RerankRequest, {"query": "Something to drink", "documents": ["coffee", "hammer"]})
SYSTEM_ONE = _documented_body(
    SystemOneRequest,
    {
        "state": "Something to drink",
        "questions": {"pick": {"type": "choice", "criteria": {"coffee": None, "hammer": None}}},
    },
)
UPSERT = _documented_body(UpsertRequest, {"items": {"sku-1": {"content": "coffee", "meta": {"aisle": "drinks"}}}})


def _json_body(model: type[BaseModel]) -> dict[str, Any]:
    content = {"application/json": {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}
    return {
        "responses": error_responses(*sorted(_STATUS_DESCRIPTIONS.keys() - {409})),
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


FEEDBACK, UPDATE, DELETE = _json_body(Feedback), _json_body(UpdateRequest), _json_body(DeleteRequest)
PICTURE: dict[int | str, dict[str, Any]] = {
    200: {"content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}


def add_request_schemas(api: FastAPI) -> None:
    for model in (Feedback, RerankRequest, SystemOneRequest, UpsertRequest, UpdateRequest, DeleteRequest, PoolChoice):
        schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
        api.openapi()["components"]["schemas"] |= {**schema.pop("$defs", {}), model.__name__: schema}
