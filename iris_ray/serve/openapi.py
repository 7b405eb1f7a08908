"""What the OpenAPI document needs beyond what FastAPI can see, as the body is read by hand."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from iris_ray.schema.wire import SystemOneRequest


class Model(BaseModel):
    name: str
    description: str
    release_date: str


class Models(BaseModel):
    models: list[Model]


class Problem(BaseModel):
    loc: list[str | int]
    msg: str
    type: str


class Refusal(BaseModel):
    detail: str | list[Problem]


_MEANINGS = {
    400: "The body is not valid JSON, multipart or compressed data.",
    401: "The API key is missing or wrong.",
    408: "The body stopped arriving.",
    413: "A limit is exceeded. The message names it.",
    415: "The Content-Encoding is neither zstd nor gzip.",
    422: "A field is wrong. `loc` is the path to it.",
    429: "Too many requests are running. See Retry-After.",
    503: "A replica is restarting. See Retry-After.",
}


def refusals(*statuses: int) -> dict[int | str, dict[str, Any]]:
    return {status: {"model": Refusal, "description": _MEANINGS[status]} for status in statuses}


_REQUEST = {"$ref": "#/components/schemas/SystemOneRequest"}
_EXAMPLE = {
    "state": "Something to drink",
    "questions": {"pick": {"type": "choice", "criteria": {"coffee": None, "hammer": None}}},
}
_MULTIPART = {
    "type": "object",
    "required": ["request"],
    "properties": {"request": _REQUEST},
    "additionalProperties": {"type": "string", "format": "binary", "description": "A picture that `assets` names."},
}
SYSTEM_ONE: dict[str, Any] = {
    "responses": refusals(*_MEANINGS),
    "openapi_extra": {
        "requestBody": {
            "required": True,
            "content": {
                "application/json": {"schema": _REQUEST, "example": _EXAMPLE},
                "multipart/form-data": {"schema": _MULTIPART},
            },
        }
    },
}


def add_request_schemas(api: FastAPI) -> None:
    request = SystemOneRequest.model_json_schema(ref_template="#/components/schemas/{model}")
    api.openapi()["components"]["schemas"] |= {**request.pop("$defs"), "SystemOneRequest": request}
