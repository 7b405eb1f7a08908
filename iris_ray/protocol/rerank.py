"""The rerank API, as Cohere's and Jina's clients send and read it."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from iris_ray.protocol.replies import Details
from iris_ray.protocol.wire import Asset, Effort

Document = Annotated[
    Any, Field(description="A string, or an object with `text`, `image` (base64 or a data URL) or both.")
]


class RerankRequest(BaseModel):
    model_config = ConfigDict(extra="allow")

    model: str | None = Field(None, description="Any name. The served model answers.")
    query: Document
    documents: list[Document]
    top_n: int | None = Field(None, ge=1, description="How many results to give. Defaults to all.")
    rank_fields: list[str] | None = Field(
        None, max_length=64, description="The fields of an object to read, in order. Defaults to text and image."
    )
    return_documents: bool | None = Field(None, description="Whether each result repeats its document.")
    max_tokens_per_doc: int | None = Field(None, ge=1, description="Cuts each document to about this many tokens.")
    assets: dict[str, Asset] | None = Field(None, description="Placeholder to picture.")
    effort: Effort | None = Field(None, description="Defaults to high.")


class RerankResult(BaseModel):
    index: int = Field(description="The document's place in the request.")
    relevance_score: float = Field(
        description='The probability of this document against "none of these". Above 0.5, it is the likelier.'
    )
    document: dict[str, Any] | None = Field(default=None, exclude_if=lambda document: document is None)


class RerankUsage(BaseModel):
    total_tokens: int


class RerankMeta(BaseModel):
    warnings: list[str] = Field(description="Those of `iris`, where Cohere's clients look for them.")


class RerankReply(BaseModel):
    model: str
    results: list[RerankResult] = Field(description="Best first.")
    usage: RerankUsage
    meta: RerankMeta
    iris: Details
