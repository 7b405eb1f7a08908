"""One decision, from a parsed request to its reply. The library and the server both run this. Imports no torch."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from iris_ray.engine.candidates import CandidateResolver, EncodeProgress
from iris_ray.engine.messages import PoolVectors, ScoreRequest, ScoreResult, ScoreTask, Workers
from iris_ray.engine.pools import open_pools
from iris_ray.engine.prediction import Prediction, confidence, needs_pictures, no_items_answer, readouts_for
from iris_ray.engine.questions import PreparedQuestion, choose_encoder, prepare_questions
from iris_ray.errors import MissingPicturesError, RequestError
from iris_ray.media.segments import Segment, digests_without_source
from iris_ray.memory.blocks import BlockRefs
from iris_ray.models.inputs import KVCacheUse, Readout, Residuals, StateInput, VectorType
from iris_ray.models.spec import ModelInfo, readout_name
from iris_ray.models.templates import template_of
from iris_ray.pools.snapshot import PoolSelection, count_distinct
from iris_ray.protocol.replies import Answer, ChoiceAnswer, Details, Reply, TextAnswer, Usage
from iris_ray.protocol.requests import Request
from iris_ray.protocol.settings import Settings
from iris_ray.protocol.wire import EncoderName, Exit

MODEL_ALIAS = "jev-latest"


class DecisionRun:
    def __init__(
        self,
        request: Request,
        info: ModelInfo,
        workers: Workers,
        settings: Settings,
        progress: EncodeProgress | None = None,
        words_first: bool = True,
    ) -> None:
        """Without `words_first`, every picture is read, so a prediction covers its question's own candidates."""
        self._words_first = words_first and info.spec.fuses_stages
        self._request, self._info, self._spec, self._workers = request, info, info.spec, workers
        self._resolver = CandidateResolver(request.fields, info, workers, settings, progress)
        self._settings = settings
        self._warnings = [*info.warnings, *request.warnings]
        self._timings: dict[str, float] = defaultdict(float)
        self.predictions: dict[str, Prediction] = {}
        """By question: the logits behind its answer."""
        self._answers: dict[str, Answer] = {}
        self._usage = Usage(input_tokens=0, output_tokens=0)
        self._read_as_vectors: set[bytes] = set()
        self._read_in_context: dict[bytes, Segment] = {}
        self._pool_reads: dict[str, list[PoolSelection]] = defaultdict(list)
        self._shortlisted: set[bytes] = set()
        """Of pools, whose vectors were read too."""
        self._stand_ins: set[bytes] = set()
        self._replica: str | None = None

    async def run(self, started: float) -> Reply:
        """`started` is the `time.perf_counter()` at which the request arrived."""
        request, spec = self._request, self._spec
        if request.model not in (None, MODEL_ALIAS, self._info.name):
            raise RequestError(
                f"{request.model!r} is not served here; use {self._info.name} or {MODEL_ALIAS}", ["model"]
            )
        self._timings["parse"] = 1000 * (time.perf_counter() - started)
        pools = None
        if any(question.pool for question in request.questions.values()):
            with self._timed("pools"):
                pools = await open_pools(request, self._info, self._workers, self._resolver)
        with self._timed("parse"):
            questions = prepare_questions(request, spec, self._warnings, pools)
            self._check_pools(questions)
            self._resolver.check_pictures([request.state, *(question.query for question in questions)])

        if request.effort != "high" and "low" not in spec.exits:
            self._warnings.append(f"This model has no low exit, so it answered at high effort, not {request.effort}.")
        try:
            if missing := digests_without_source([request.state, *(question.query for question in questions)]):
                raise MissingPicturesError(missing)
            left = await self._answer_by_part_numbers(questions) if pools else questions
            await self._answer(await self._answer_by_words(left) if self._words_first else left)
        except MissingPicturesError as error:
            raise MissingPicturesError([*error.digests, *await self._missing_pictures(questions)]) from None

        self._timings["total"] = 1000 * (time.perf_counter() - started)
        encoded, reused = self._count()
        return Reply(
            model=self._info.name,
            answers={question.name: self._answers[question.name] for question in questions},
            usage=self._usage,
            iris=Details(
                encoded=encoded, reused=reused, timings_ms=self._timings, warnings=[*dict.fromkeys(self._warnings)]
            ),
        )

    @property
    def _deepest_exit(self) -> Exit:
        return "low" if self._request.effort == "low" and "low" in self._spec.exits else "high"

    async def _missing_pictures(self, questions: list[PreparedQuestion]) -> list[bytes]:
        """Every candidate's picture that will be needed, so that the caller sends them all at once."""
        inline = [question for question in questions if question.keys]
        if self._info.image_space:
            digests = digests_without_source(each for question in inline for each in question.candidates)
            return [digests[place] for place in (await self._workers.look_up(self._info.image_space, digests)).missing]
        missing = []
        for question in inline:
            refs = await self._workers.look_up(
                self._info.vector_spaces[question.vector_type(self._spec), self._deepest_exit], question.keys
            )
            missing += digests_without_source(question.candidates[place] for place in refs.missing)
        return missing

    def _check_pools(self, questions: list[PreparedQuestion]) -> None:
        most = self._settings.max_options
        for question in questions if self._spec.variant == "set_attention" else ():
            if (count := len(question.candidates)) > most:
                cause = f"set attention reads at most {most:,} candidates (max_options), not {count:,}; use a filter"
                raise RequestError(cause, ["questions", question.name, "criteria", "$pool"])
        limit = self._settings.max_pool_conditioned
        for question in questions if self._encoder(self._deepest_exit) == "conditioned" else ():
            if question.pool and (count := len(question.candidates)) > limit:
                others = [each for each in self._spec.encoders if each in ("cascade", "independent")]
                raise RequestError(
                    f"conditioned reads at most {limit:,} pool candidates (max_pool_conditioned), not {count:,}; "
                    f"use {' or '.join([*others, 'a narrower filter'])}",
                    ["questions", question.name, "criteria", "$pool"],
                )

    async def _answer_by_part_numbers(self, questions: list[PreparedQuestion]) -> list[PreparedQuestion]:
        """Returns the questions that are left. "A case for AB-1234" is one, if the model finds AB-1234 no case."""
        with self._timed("pools"):
            found = {each.name: each.by_part_number(self._request.state) for each in questions if each.pool}
        await self._answer([each[0] for each in found.values() if each])
        left = []
        for question in questions:
            answer, narrowed = self._answers.get(question.name), found.get(question.name)
            if isinstance(answer, ChoiceAnswer) and narrowed and narrowed[1]:
                answer.null_probability, answer.abstained = float(not answer.choice), not answer.choice
            elif not isinstance(answer, ChoiceAnswer) or answer.abstained:
                self._answers.pop(question.name, None)
                left.append(question)
        return left

    async def _answer_by_words(self, questions: list[PreparedQuestion]) -> list[PreparedQuestion]:
        """A picture costs as much as a hundred labels, so words go first. Returns the questions that are left."""
        by_words = {question.name: each for question in questions if (each := question.without_pictures())}
        await self._answer(list(by_words.values()))
        left = []
        for question in questions:
            answer = self._answers.get(question.name)
            if not isinstance(answer, ChoiceAnswer) or needs_pictures(question, answer):
                left.append(question)
        # An option that is read again with its picture counts once.
        self._stand_ins = {key for each in left if each.name in by_words for key in by_words[each.name].keys}
        self._stand_ins.difference_update(*(question.keys for question in left))
        return left

    async def _answer(self, questions: list[PreparedQuestion]) -> None:
        empty = [question.name for question in questions if question.pool and not question.candidates]
        self._answers |= dict.fromkeys(empty, no_items_answer(self._deepest_exit))
        questions = [question for question in questions if question.name not in empty]
        self.predictions |= {question.name: Prediction(question) for question in questions}
        # A decoder's cascade that is named runs both stages at each exit, and would start again to escalate.
        runs_twice = self._request.encoder == "cascade" and not self._spec.fuses_stages
        cannot_save = self._request.effort == "auto" and (self._spec.calibration.auto_is_high or runs_twice)
        if self._request.effort == "high" or "low" not in self._spec.exits or cannot_save:
            await self._answer_at(questions, "high")
        else:
            await self._low_then_high(questions)

    async def _low_then_high(self, questions: list[PreparedQuestion]) -> None:
        decided = [question for question in questions if question.type != "text"]
        written = [question for question in questions if question.type == "text"]
        auto, low, high = self._request.effort == "auto", self._encoder("low"), self._encoder("high")
        by_residuals = auto and low == high != "cascade"
        # A second stage needs the state's keys and values from every layer, which residuals cannot give it.
        by_cache = auto and low != high and not self._spec.fuses_stages
        kv_cache: KVCacheUse | None = "keep_to_escalate" if by_cache else None
        residuals = await self._answer_at(decided, "low", keep_residuals=by_residuals, kv_cache=kv_cache)
        unsure = [question for question in decided if auto and self._is_unsure(self._answers[question.name])]
        low_pass = None
        if by_cache and unsure:
            low_pass = StateInput(self._state, [self._task(each, None, "low") for each in decided], "low", kv_cache)
        await self._answer_at(unsure, "high", residuals=residuals, low_pass=low_pass)
        await self._answer_at(written, "high")

    @property
    def _state(self) -> Segment:
        return template_of(self._spec).shared_state(self._request.state)

    def _is_unsure(self, answer: Answer) -> bool:
        return not isinstance(answer, TextAnswer) and confidence(answer) < self._spec.calibration.auto_threshold

    def _encoder(self, exit: Exit) -> EncoderName:
        return choose_encoder(self._spec, self._request.encoder, exit)

    def _readouts(self, question: PreparedQuestion, exit: Exit) -> tuple[Readout, ...]:
        return readouts_for(question, self._encoder(exit), self._spec)

    async def _answer_at(
        self,
        questions: list[PreparedQuestion],
        exit: Exit,
        keep_residuals: bool = False,
        residuals: Residuals | None = None,
        kv_cache: KVCacheUse | None = None,
        low_pass: StateInput | None = None,
    ) -> Residuals | None:
        if not questions:
            return None
        questions = await self._by_best_photos(questions, exit)
        request = ScoreRequest(self._state, [], exit, None, keep_residuals, residuals, low_pass)
        if not self._answers:  # At a later exit, the state has been read once already.
            bare = [self._task(question, None, exit) for question in questions]
            self._resolver.state_check = replace(request, questions=bare, check_only=True)
        readouts = [self._readouts(question, exit) for question in questions]
        fused = self._spec.fuses_stages
        vectors = await self._vectors(
            [q for q in questions if fused or self._readouts(q, exit)[0] == "independent"], exit
        )

        async def run_pass(chosen: Iterable[Readout | None], kv_cache: KVCacheUse | None) -> ScoreResult:
            tasks = [self._task(q, each, exit, vectors.get(q.name)) for q, each in zip(questions, chosen, strict=True)]
            return await self._score(replace(request, questions=tasks, kv_cache=kv_cache))

        if cascaded := [question for question, each in zip(questions, readouts, strict=True) if len(each) > 1]:
            # Every conditioned readout waits for the second pass, so that all the candidates run together.
            result = await run_pass((None if each[0] == "conditioned" else each[0] for each in readouts), "keep")
            for question in cascaded:
                self.predictions[question.name].shortlist(exit, self._spec.shortlist)
            await run_pass(("conditioned" if "conditioned" in each else None for each in readouts), "reuse")
        else:
            result = await run_pass((each[0] for each in readouts), kv_cache)

        for name in (question.name for question in questions):
            if name in result.texts:
                self._answers[name] = TextAnswer(text=result.texts[name], effort=exit)
            else:
                self._answers[name] = self.predictions[name].answer(self._spec, exit, self._request.encoder)
        return result.residuals

    async def _by_best_photos(self, questions: list[PreparedQuestion], exit: Exit) -> list[PreparedQuestion]:
        """Each question is then answered as if its pool's items had only the photos that fit it best."""
        if not (several := [each for each in questions if each.pool and each.pool[1].repeats_items]):
            return questions
        vectors = await self._vectors(several, exit)
        tasks = [self._task(each, "independent", exit, vectors[each.name]) for each in several]
        with self._timed(f"head_{exit}"):
            logits = (await self._workers.score(ScoreRequest(self._state, tasks, exit))).logits
        for question in several:
            assert question.pool
            best = question.pool[1].best_views(logits[question.name].logits_K)
            self.predictions[question.name].question = question.among(best)
        return [self.predictions[question.name].question for question in questions]

    def _task(
        self,
        question: PreparedQuestion,
        readout: Readout | None,
        exit: Exit,
        vectors: BlockRefs | PoolVectors | None = None,
    ) -> ScoreTask:
        task = partial(
            ScoreTask, question.name, question.type, question.query, readout, offers_pictures=question.offers_pictures
        )
        if readout is None:
            return task(counts_K=np.empty(0, np.intp))
        if readout == "independent":
            return task(counts_K=question.counts_K, vectors=vectors)
        prediction, candidates = self.predictions[question.name], question.candidates
        if places := prediction.places(readout, exit):
            candidates = [candidates[place] for place in places]
            self._shortlisted.update(each.key for each in candidates if question.pool)
        if not self._spec.fuses_stages:
            return task(list(candidates), counts_K=prediction.counts(readout, exit))
        assert vectors
        self._shortlisted.update(each.key for each in candidates if question.pool)
        vectors = vectors.select(places) if places else vectors
        return task(list(candidates), counts_K=prediction.counts(readout, exit), vectors=vectors)

    async def _vectors(self, questions: list[PreparedQuestion], exit: Exit) -> dict[str, BlockRefs | PoolVectors]:
        by_type: dict[VectorType, list[PreparedQuestion]] = defaultdict(list)
        found: dict[str, BlockRefs | PoolVectors] = {}
        for question in questions:
            if question.pool:
                assert question.asked.pool
                listed = max(question.asked.pool.offset + question.asked.pool.top_k, self._spec.shortlist)
                found[question.name] = PoolVectors(question.pool[0], exit, question.pool[1].chosen_K, listed)
                self._pool_reads[question.pool[0].name].append(question.pool[1])
            else:
                by_type[question.vector_type(self._spec)].append(question)
        for type, group in by_type.items():
            # A pass to full depth gives the low exit for free. A low pass goes on only if auto may need it.
            needs_depth = self._request.effort == "auto" and any(
                self._readouts(question, "high")[0] == "independent" for question in group
            )
            exits = sorted(self._spec.exits if exit == "high" or needs_depth else [exit], key=lambda e: e != exit)
            self._read_as_vectors.update(*(question.keys for question in group))
            with self._timed("candidates"):
                if len(group) == 1:
                    found[group[0].name] = await self._resolver.vectors(type, exits, group[0].candidates)
                    continue
                distinct = {each.key: each for question in group for each in question.candidates}
                place = {key: index for index, key in enumerate(sorted(distinct))}
                refs = await self._resolver.vectors(type, exits, [distinct[key] for key in place])
                found |= {question.name: refs.select([place[key] for key in question.keys]) for question in group}
        return found

    async def _score(self, request: ScoreRequest) -> ScoreResult:
        candidates = [each for task in request.questions for each in task.candidates]
        self._read_in_context |= {each.key: each for each in candidates}
        with self._timed("candidates"):
            images = None if self._spec.fuses_stages else await self._resolver.images(candidates)
        # The head finds their pictures' features in the memory, and needs none of their bytes.
        tasks = [replace(t, candidates=[each.without_sources() for each in t.candidates]) for t in request.questions]
        with self._timed(f"head_{request.exit}"):
            result = await self._workers.score(replace(request, questions=tasks, images=images, replica=self._replica))
        self._replica = result.replica if request.kv_cache in ("keep", "keep_to_escalate") else None
        self._resolver.state_check = None
        self._warnings += result.warnings
        self._usage.input_tokens += result.input_tokens
        self._usage.output_tokens += result.output_tokens
        for task in (task for task in tasks if task.name in result.logits):
            self.predictions[task.name].logits[readout_name(str(task.readout), request.exit)] = result.logits[task.name]
        return result

    def _count(self) -> tuple[int, int]:
        """A candidate that is read after the state is reused if it has pictures, and the tower saw none of them now."""
        encoded, as_vectors = set(self._resolver.encoded_vectors), self._read_as_vectors | self._shortlisted
        for key, candidate in self._read_in_context.items():
            digests = {picture.digest for picture in candidate.pictures}
            if digests & self._resolver.encoded_pictures or not (digests or key in as_vectors):
                encoded.add(key)
        total = len(self._read_as_vectors) + sum(key not in as_vectors for key in self._read_in_context)
        total += sum(map(count_distinct, self._pool_reads.values()))
        count = len(encoded - self._stand_ins)
        return count, max(0, total - len(self._stand_ins) - count)

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._timings[stage] += 1000 * (time.perf_counter() - start)
