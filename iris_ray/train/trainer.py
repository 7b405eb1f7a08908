"""The training loop on one worker: steps, validation, saving and resuming, and at the end the calibration."""

import io
import math
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any, TypeVar

import numpy as np
import torch
from tensorboardX import SummaryWriter

from iris_ray.engine.prediction import Prediction
from iris_ray.errors import IrisError, ModelError
from iris_ray.evaluation.calibration import fit_calibration, measure_fit
from iris_ray.models.inputs import is_in_image_space
from iris_ray.models.spec import Calibration
from iris_ray.pipelines.executor import batched, prefetched
from iris_ray.progress import Progress
from iris_ray.protocol.records import Record
from iris_ray.storage.uri import Uri, local_copy, shown, upload
from iris_ray.train import whitening
from iris_ray.train.checkpoints import DivergedError, ValidationResult
from iris_ray.train.context import PreparedRun
from iris_ray.train.examples import Example, with_drawn_options
from iris_ray.train.forward import ForwardPass
from iris_ray.train.model import TrainableModel
from iris_ray.train.objective import Objective
from iris_ray.train.session import Session
from iris_ray.train.strategy import Strategy

Result = TypeVar("Result")

_PROGRESS_SECONDS = 0.5
_STEPS_AHEAD = 2

_Share = list[list[Example]]
"""One worker's part of a step: for each row, its passes."""


class Trainer:
    def __init__(self, run: PreparedRun, strategy: Strategy, session: Session) -> None:
        self._run, self._strategy, self._session, self._checkpoints = run, strategy, session, run.checkpoints
        self._model, self._recipe = run.context.model, run.context.recipe
        self._forward = ForwardPass(self._model, run.context.encoder)
        self._objective = Objective(self._model, self._forward)
        held_out = run.examples.read(run.validation_N)
        self._validator = Validator(self._model, self._forward, strategy, held_out, self._show)
        self._schedule = run.schedule
        self._is_main = strategy.rank == 0
        self._state, self._shown_at = self._checkpoints.read("saved"), 0.0
        self._saved_step = self._state.step

    def train(self) -> None:
        state, steps = self._state, self._schedule.steps
        if self._is_main:
            self._checkpoints.prune(state)
        self._barrier()
        self._run.context.features.forget_reads()
        if self._recipe.head.whiten and self._model.new_heads:
            self._whiten()
        if state.step:
            with local_copy(self._checkpoints.optimiser_state(state)) as folder:
                self._strategy.load(folder)
            state.resumed_from.append(state.step)
        validate_every = self._recipe.validate_every or self._schedule.epoch_steps
        with self._logging() as self._writer, closing(prefetched(self._shares(), _STEPS_AHEAD)) as shares:
            for share in shares:
                self._show(None, state.step, steps)
                self._step(share)
                if state.step % validate_every == 0 or state.step == steps:
                    self._validate()
        self._finish()

    @contextmanager
    def _logging(self) -> Iterator[SummaryWriter]:
        with ExitStack() as stack:
            folder = self._checkpoints.folder
            self._logs = (
                folder if isinstance(folder, Path) else Path(stack.enter_context(tempfile.TemporaryDirectory()))
            )
            options = {"purge_step": self._state.step + 1, "flush_secs": 5, "write_to_disk": self._is_main}
            with SummaryWriter(str(self._logs), **options) as writer:
                yield writer
            self._upload_logs()

    def _upload_logs(self) -> None:
        if isinstance(folder := self._checkpoints.folder, Uri):
            upload(self._logs, folder)

    def _show(self, phase: str | None, done: int, total: int | None) -> None:
        if self._is_main and (not done or time.monotonic() - self._shown_at > _PROGRESS_SECONDS):
            self._checkpoints.write("now", self._state.model_copy(update={"phase": phase and (phase, done, total)}))
            self._shown_at = time.monotonic()

    def _barrier(self) -> None:
        self._strategy.gather(None)

    def _whiten(self) -> None:
        """From the first rows of the run, under the first weights, so that a resumed run finds the same matrices."""
        rows = (row for step in range(self._schedule.epoch_steps) for row in self._schedule.rows(step))
        records = (record for numbers in batched(rows, whitening.ROWS) for record in self._run.examples.read(numbers))
        examples = (Example.of(record, self._model.spec) for record in records)
        if decisions := list(islice((each for each in examples if each.question.type != "text"), whitening.ROWS)):
            whitening.whiten_new_heads(self._model, self._forward, self._strategy, decisions, self._show)

    def _shares(self) -> Iterator[_Share]:
        """All that a row draws is seeded by its place in the run, whichever worker has it."""
        spec, strategy, rows = self._model.spec, self._strategy, self._session.rows(self._saved_step)
        for step in range(self._saved_step, self._schedule.steps):
            share, most = [], self._schedule.options_per_row(step)
            for place, number in self._schedule.shares(step, strategy.size)[strategy.rank].items():
                if (row := next(rows, (None, None, b"")))[:2] != (step, number):
                    raise IrisError(f"a worker's shard has lost its place at step {step + 1}")
                seed = np.random.SeedSequence([self._recipe.seed, step, place])
                record = with_drawn_options(self._run.examples.record(row[2]), most, np.random.default_rng(seed))
                passes = Example.of(record, spec).passes(spec)
                share.append([replace(each, seed=int(seed.generate_state(1)[0])) for each in passes])
            self._fetch_features([passes[0] for passes in share])
            yield share

    def _fetch_features(self, examples: list[Example]) -> None:
        context, encoder = self._run.context, self._run.context.encoder
        tasks = [task for example in examples for task in context.tasks(example)]
        for space, for_images in (encoder.image_space, True), (encoder.space, False):
            context.features.prefetch(space, [task.key for task in tasks if is_in_image_space(task.kind) == for_images])

    def _step(self, share: _Share) -> None:
        state, model, strategy = self._state, self._model, self._strategy
        rows, loss = len(self._schedule.rows(state.step)), 0.0
        gradients = [torch.zeros_like(parameter) for parameter in model.parameters]
        model.train(True)
        for micro_batch in batched(iter(share), self._recipe.micro_batch):
            examples = [each for passes in micro_batch for each in passes]
            torch.manual_seed(examples[0].seed)
            batch_loss = self._objective(examples) / rows
            torch._foreach_add_(gradients, torch.autograd.grad(batch_loss, model.parameters, materialize_grads=True))
            loss += batch_loss.item()
        is_finite = bool(torch.stack(torch._foreach_norm(gradients)).isfinite().all())
        loss = sum(strategy.gather(loss if is_finite else math.nan))
        if not math.isfinite(loss):
            raise self._diverged()
        # Only now are these weights known to give a finite loss.
        if state.step % self._recipe.save_every == 0 and state.step not in (0, *state.resumed_from):
            self._save()
        strategy.step(gradients, rate := self._schedule.rate(state.step))
        state.step, state.rows, state.loss = state.step + 1, state.rows + rows, loss
        self._writer.add_scalar("train/loss", loss, state.step)
        self._writer.add_scalar("train/rate", rate, state.step)

    def _diverged(self) -> DivergedError:
        last = max(self._saved_step, self._state.kept.step if self._state.kept else 0)
        start = f"the one it started from, {shown(self._run.context.settings.model)}"
        return DivergedError(
            f"the loss or its gradient is not finite at step {self._state.step + 1}; try a lower learning rate. "
            f"The last good checkpoint is {self._checkpoints.checkpoint(last) if last else start}"
        )

    def _validate(self) -> None:
        state = self._state
        loss, accuracy = self._validator.measure()
        if not math.isfinite(loss):
            raise self._diverged()
        state.validations.append(result := ValidationResult(step=state.step, loss=loss, accuracy=accuracy))
        self._writer.add_scalar("validation/loss", loss, state.step)
        if accuracy is not None:
            self._writer.add_scalar("validation/accuracy", accuracy, state.step)
        if self._recipe.keep == "last" or result.beats(state.kept):
            state.kept = result
            if self._is_main:
                torch.save(self._model.weights(), weights := io.BytesIO())
                self._checkpoints.write_file(self._checkpoints.weights(state.step), weights.getvalue())
                self._write_checkpoint()
        self._session.report(state)

    def _save(self) -> None:
        if self._is_main:
            self._write_checkpoint()
            self._upload_logs()
        self._session.save(self._state, self._strategy.save)
        self._saved_step = self._state.step

    def _write_checkpoint(self) -> None:
        if not ((folder := self._checkpoints.checkpoint(self._state.step)) / "iris.json").exists():
            self._model.save(folder, Calibration(), self._manifest())

    def _finish(self) -> None:
        kept = self._state.kept
        assert kept
        self._show("Calibrating", 0, None)
        self._barrier()
        weights = io.BytesIO(self._checkpoints.weights(kept.step).read_bytes())
        with self._model.with_weights(torch.load(weights, "cpu", weights_only=True)):
            calibration, fit = self._validator.calibrate(as_measured=kept.step == self._state.step)
            if self._is_main:
                self._model.save(self._run.out, calibration, self._manifest() | {"calibration": fit})

    def _manifest(self) -> dict[str, Any]:
        run = self._state.model_dump(include={"step", "rows", "validations", "kept", "resumed_from"})
        precision = self._model.start.precision
        return {**self._run.manifest, "run": {**run, "workers": self._strategy.size, "precision": precision}}


class Validator:
    """Measures and calibrates the model on held-out records, which the workers share between them."""

    def __init__(
        self,
        model: TrainableModel,
        forward: ForwardPass,
        strategy: Strategy,
        records: Sequence[Record],
        progress: Progress,
    ) -> None:
        self._progress = progress
        self._model, self._forward, self._strategy, self._spec = model, forward, strategy, model.spec
        self._decisions = [record for record in records if record.question.type != "text"]
        self._texts = [record for record in records if record.question.type == "text"]
        self._predictions: list[Prediction] = []

    def measure(self) -> tuple[float, float | None]:
        """The loss and the accuracy at high effort, as the model would be served with no calibration."""
        losses = self._map_sharded(
            "Validating", self._texts, lambda batch: [loss.item() for loss in self._forward.text_losses(batch)]
        )
        if not self._decisions:
            return mean(losses), None
        if not all(predictions := self._map_sharded("Validating", self._decisions, self._try_predicting)):
            return float("nan"), None
        self._predictions = [each for each in predictions if each]
        fit = measure_fit(self._decisions, self._predictions, self._spec)["high"]
        return mean([*losses, *[fit["nll"] or 0.0] * len(self._decisions)]), fit["accuracy"]

    def calibrate(self, as_measured: bool) -> tuple[Calibration, dict[str, Any]]:
        """With some metrics before and after, on the records that were fitted.

        `as_measured` says that the weights are those of the last `measure`, whose logits then serve again.
        """
        if not self._decisions:
            return Calibration(), {}
        predictions = (as_measured and self._predictions) or self._predict(self._decisions)
        calibration = fit_calibration(
            self._decisions, predictions, self._predict, self._spec, self._model.backbone.depth
        )
        specs = {"before": self._spec, "after": self._spec.model_copy(update={"calibration": calibration})}
        return calibration, {when: measure_fit(self._decisions, predictions, spec) for when, spec in specs.items()}

    def _predict(self, records: Sequence[Record]) -> list[Prediction]:
        return self._map_sharded(
            "Calibrating", records, lambda batch: [each.detached() for each in self._forward.score(batch)]
        )

    def _try_predicting(self, examples: Sequence[Example]) -> Sequence[Prediction | None]:
        """A worker that raised alone would leave the others waiting for it."""
        try:
            return [each.detached() for each in self._forward.score(examples)]
        except ModelError:
            return [None] * len(examples)

    @torch.no_grad()
    def _map_sharded(
        self, phase: str, records: Sequence[Record], work: Callable[[list[Example]], Sequence[Result]]
    ) -> list[Result]:
        strategy, size = self._strategy, self._model.recipe.micro_batch
        self._model.train(False)
        starts, shard = range(0, len(records), size), {}
        for start in starts[strategy.rank :: strategy.size]:
            self._progress(phase, start, len(records))
            shard[start] = work([Example.of(record, self._spec) for record in records[start : start + size]])
        by_start = {start: results for each in strategy.gather(shard) for start, results in each.items()}
        return [result for start in starts for result in by_start[start]]
