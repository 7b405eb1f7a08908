"""The training loop on one worker: steps, validation, saving and resuming, and at the end the calibration."""

import math
import time
from collections.abc import Callable, Sequence
from itertools import chain, islice
from statistics import mean
from typing import Any, TypeVar

import numpy as np
import torch
from tensorboardX import SummaryWriter

from iris_ray.engine.prediction import Prediction
from iris_ray.errors import ModelError
from iris_ray.evaluation.calibration import fit_calibration, measure_fit
from iris_ray.models.spec import Calibration
from iris_ray.progress import Progress
from iris_ray.protocol.records import Record
from iris_ray.train import whitening
from iris_ray.train.checkpoints import DivergedError, ValidationResult
from iris_ray.train.context import PreparedRun
from iris_ray.train.examples import Example, with_drawn_options
from iris_ray.train.forward import ForwardPass
from iris_ray.train.model import TrainableModel
from iris_ray.train.objective import Objective
from iris_ray.train.schedule import Schedule
from iris_ray.train.strategy import Strategy

Result = TypeVar("Result")

_PROGRESS_SECONDS = 0.5


class Trainer:
    def __init__(self, run: PreparedRun, strategy: Strategy) -> None:
        self._run, self._strategy, self._checkpoints = run, strategy, run.checkpoints
        self._model, self._recipe = run.context.model, run.context.recipe
        self._forward = ForwardPass(self._model, run.context.encoder)
        self._objective = Objective(self._model, self._forward)
        held_out = run.examples.read(run.validation_N)
        self._validator = Validator(self._model, self._forward, strategy, held_out, self._show)
        self._schedule = Schedule(self._recipe, run.sources)
        self._is_main = strategy.rank == 0
        self._state, self._shown_at = self._checkpoints.read("saved"), 0.0

    def train(self) -> None:
        state, steps = self._state, self._schedule.steps
        if self._is_main:
            self._checkpoints.prune(state)
        self._barrier()
        if self._recipe.head.whiten and self._model.new_heads:
            self._whiten()
        if state.step:
            self._strategy.load(self._checkpoints.optimiser_state(state.step))
            state.resumed_from.append(state.step)
        logs, validate_every = str(self._checkpoints.folder), self._recipe.validate_every or self._schedule.epoch_steps
        with SummaryWriter(logs, purge_step=state.step + 1, flush_secs=5, write_to_disk=self._is_main) as self._writer:
            while state.step < steps:
                if self._is_main:
                    self._checkpoints.write("now", state)
                self._step()
                if state.step % validate_every == 0 or state.step == steps:
                    self._validate()
        self._finish()

    def _show(self, phase: str, done: int, total: int | None) -> None:
        if self._is_main and (not done or time.monotonic() - self._shown_at > _PROGRESS_SECONDS):
            self._checkpoints.write("now", self._state.model_copy(update={"phase": (phase, done, total)}))
            self._shown_at = time.monotonic()

    def _barrier(self) -> None:
        self._strategy.gather(None)

    def _whiten(self) -> None:
        """From the first rows of the run, under the first weights, so that a resumed run finds the same matrices."""
        rows = (row for step in range(self._schedule.epoch_steps) for row in chain(*self._schedule.micro_batches(step)))
        examples = (Example.of(self._run.examples.read([row])[0], self._model.spec) for row in rows)
        if decisions := list(islice((each for each in examples if each.question.type != "text"), whitening.ROWS)):
            whitening.whiten_new_heads(self._model, self._forward, self._strategy, decisions, self._show)

    def _step(self) -> None:
        state, model, strategy = self._state, self._model, self._strategy
        batches = self._schedule.micro_batches(state.step)
        rows, loss = sum(map(len, batches)), 0.0
        gradients = [torch.zeros_like(parameter) for parameter in model.parameters]
        model.train(True)
        for index in range(strategy.rank, len(batches), strategy.size):
            # Seeded by its place in the run, so that dropout and sampling do not depend on which worker has it.
            seed = np.random.SeedSequence([self._recipe.seed, state.step, index])
            torch.manual_seed(int(seed.generate_state(1)[0]))
            rng, most = np.random.default_rng(seed), self._schedule.options_per_row(state.step)
            records = [with_drawn_options(each, most, rng) for each in self._run.examples.read(batches[index])]
            examples = [each for record in records for each in Example.of(record, model.spec).passes(model.spec)]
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
        saved = self._checkpoints.read("saved").step
        last = max(saved, self._state.kept.step if self._state.kept else 0)
        start = f"the one it started from, {self._run.context.settings.model}"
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
                torch.save(self._model.weights(), self._checkpoints.weights(state.step))
                self._write_checkpoint()
                self._checkpoints.prune(self._checkpoints.read("saved"), state)

    def _save(self) -> None:
        self._strategy.save(self._checkpoints.optimiser_state(self._state.step))
        self._barrier()
        if self._is_main:
            self._write_checkpoint()
            self._checkpoints.write("saved", self._state)
            self._checkpoints.prune(self._state)

    def _write_checkpoint(self) -> None:
        if not (folder := self._checkpoints.checkpoint(self._state.step)).exists():
            self._model.save(folder, Calibration(), self._manifest())

    def _finish(self) -> None:
        kept = self._state.kept
        assert kept
        self._show("Calibrating", 0, None)
        self._barrier()
        with self._model.with_weights(torch.load(self._checkpoints.weights(kept.step), "cpu", weights_only=True)):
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
