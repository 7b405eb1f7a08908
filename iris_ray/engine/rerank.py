"""Ranks documents by asking one choice among them. The library and the server both run this. Imports no torch."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from iris_ray.engine.decision import MODEL_ALIAS, DecisionRun
from iris_ray.engine.messages import Workers
from iris_ray.errors import Location, RequestError, at
from iris_ray.media.cache import PictureCache, picture_segment
from iris_ray.media.segments import Part, Segment, segment
from iris_ray.models.spec import ModelInfo
from iris_ray.protocol.assets import AssetReader
from iris_ray.protocol.content import ContentReader
from iris_ray.protocol.replies import ChoiceAnswer, Details
from iris_ray.protocol.requests import Question, Request, check_count, check_shape, validated
from iris_ray.protocol.rerank import RerankMeta, RerankReply, RerankRequest, RerankResult, RerankUsage
from iris_ray.protocol.settings import Settings

_QUESTION = "documents"
_INSTRUCTIONS = segment("Which document is relevant to this query?")
_IMAGE = "image"
_DEFAULT_FIELDS = ("text", _IMAGE)
# A gateway has no tokenizer.
_ROUGH_TOKEN = re.compile(r"[A-Za-z]{1,8}|[0-9]{1,3}|\S")


@dataclass(frozen=True)
class Reranking:
    sent: RerankRequest
    query: Segment
    documents: list[Segment]


def parse_rerank(
    body: Any, settings: Settings, parts: Mapping[str, bytes] | None = None, *, cache: PictureCache
) -> Reranking:
    """`parts` are a multipart body's files."""
    sent = _validate(body, settings)
    reader = _DocumentReader(sent, settings, AssetReader(parts, settings, cache))
    query = cache.with_files(reader.read(sent.query, _DEFAULT_FIELDS, ("query",)))
    if _is_blank(query):
        raise RequestError("give text or a picture to rank the documents by", ["query"])
    fields = [*dict.fromkeys(sent.rank_fields or _DEFAULT_FIELDS)]
    documents = [reader.read(each, fields, ("documents", index)) for index, each in enumerate(sent.documents)]
    if most := sent.max_tokens_per_doc:
        documents = [segment(*_truncated(each.parts, most)) for each in documents]
    return Reranking(sent, query, documents)


async def rerank(
    reranking: Reranking, info: ModelInfo, workers: Workers, settings: Settings, started: float
) -> RerankReply:
    """`started` is the `time.perf_counter()` at which the request arrived."""
    sent, documents = reranking.sent, reranking.documents
    # Equal documents are offered once, or they would split their probability.
    copies: dict[bytes, list[int]] = defaultdict(list)
    blanks: list[int] = []
    for index, each in enumerate(documents):
        (blanks if _is_blank(each) else copies[each.key]).append(index)
    ranked: list[tuple[int, float]] = []
    tokens, details = 0, Details(encoded=0, reused=0, timings_ms={}, warnings=_warnings(sent, info))
    if options := {str(first): documents[first] for first, *_ in copies.values()}:
        questions = {_QUESTION: Question("choice", _INSTRUCTIONS, options)}
        request = Request(None, reranking.query, questions, sent.effort or "high", None, details.warnings)
        try:  # Words alone may settle which is best, but not how the others rank.
            reply = await DecisionRun(request, info, workers, settings, words_first=False).run(started)
        except RequestError as error:
            raise error.at(*_field_at_fault(error.loc)) from None
        answer, tokens, details = reply.answers[_QUESTION], reply.usage.input_tokens, reply.iris
        assert isinstance(answer, ChoiceAnswer)
        for name, probability in answer.probabilities.items():
            score = relevance_score(probability, answer.null_probability)
            ranked += [(index, score) for index in copies[documents[int(name)].key]]
    results = [
        RerankResult(index=index, relevance_score=score, document=_echo(sent, index))
        for index, score in [*ranked, *((index, 0.0) for index in blanks)][: sent.top_n]
    ]
    usage, meta = RerankUsage(total_tokens=tokens), RerankMeta(warnings=details.warnings)
    return RerankReply(model=info.name, results=results, usage=usage, meta=meta, iris=details)


def relevance_score(probability: float, null_probability: float) -> float:
    """An option against "none" alone. Its share of the choice would fail a threshold whenever several fit."""
    overall = (1 - null_probability) * probability
    return overall / (overall + null_probability) if overall else 0.0


class _DocumentReader:
    def __init__(self, sent: RerankRequest, settings: Settings, uploads: AssetReader) -> None:
        self._uploads, self._assets, self._max_chars = uploads, uploads.read(sent.assets, None), settings.max_text_chars
        self._content = ContentReader(self._assets, settings)

    def read(self, document: Any, fields: Sequence[str], loc: Location) -> Segment:
        """An object reads as its picture, and a line for each of its other `fields`."""
        if not isinstance(document, Mapping):
            with at(*loc):
                return segment(*self._content.read(document))
        if not (present := [name for name in fields if name in document]):
            hint = "" if loc == ("query",) else "; rank_fields names the fields to read"
            raise RequestError(f"it has none of the fields {', '.join(repr(name[:80]) for name in fields)}{hint}", loc)
        picture = self._picture(document[_IMAGE], (*loc, _IMAGE)) if _IMAGE in present else ()
        with at(*loc):
            lines = filter(any, (self._content.read(document[name]) for name in present if name != _IMAGE))
            parts = [part for line in lines for part in ("\n", *line)][1:]
            if sum(len(part) for part in parts if isinstance(part, str)) > self._max_chars:
                cause = f"the text has more than {self._max_chars:,} characters (max_text_chars)"
                raise RequestError(cause, status=413)
            return segment(*self._content.checked(segment(*picture, *parts).parts))

    def _picture(self, value: Any, loc: Location) -> tuple[Part, ...]:
        if isinstance(value, str) and value:
            return (self._assets.get(value) or self._uploads.from_base64(value, loc),)
        with at(*loc):
            if given := picture_segment(value):
                return given.parts
        if value not in (None, ""):
            raise RequestError("give the picture as base64 or as a data URL", loc)
        return ()


def _validate(body: Any, settings: Settings) -> RerankRequest:
    documents = body.get("documents") if isinstance(body, dict) else None
    if isinstance(documents, (list, tuple)):
        check_count([documents], "documents", "max_options", "documents", settings)
        pictures = [each for each in documents if isinstance(each, Mapping) and _IMAGE in each]
        check_count([pictures], "pictures", "max_assets", "documents", settings)
    check_shape(body, settings)
    return validated(RerankRequest, body)


def _is_blank(content: Segment) -> bool:
    return not (content.pictures or content.text.strip())


def _truncated(parts: Sequence[Part], tokens: int) -> Iterator[Part]:
    """Keeps every picture."""
    for part in parts:
        if isinstance(part, str):
            ends = [found.end() for found in islice(_ROUGH_TOKEN.finditer(part), min(tokens, len(part)))]
            tokens -= len(ends)
            yield part if tokens else part[: max(ends, default=0)]
        else:
            yield part


def _warnings(sent: RerankRequest, info: ModelInfo) -> list[str]:
    unknown = (name for name, value in (sent.model_extra or {}).items() if value is not None)
    warnings = [f"Ignored the unknown field {name[:80]!r}." for name in islice(unknown, 8)]
    if sent.model and sent.model not in (MODEL_ALIAS, info.name):  # Frameworks send their vendor's name by default.
        warnings.append(f"{sent.model[:80]!r} is not served here, so {info.name} answered.")
    return warnings


def _field_at_fault(loc: Location) -> Location:
    match loc:
        case ("questions", _, "criteria", name):
            return "documents", int(name)
        case ("state", *_) | ("questions", _) | ("questions", _, "instructions"):
            return ("query",)
    return ("documents",) if loc else ()


def _echo(sent: RerankRequest, index: int) -> dict[str, Any] | None:
    if not sent.return_documents:
        return None
    return document if isinstance(document := sent.documents[index], dict) else {"text": document}
