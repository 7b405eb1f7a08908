"""Trains a stage, or a chain of stages, having checked all that can be checked before torch is imported."""

import json
import secrets
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from blake3 import blake3

from iris_ray.errors import IrisError
from iris_ray.memory.store import Store
from iris_ray.models.source import ModelSource, file_digest, find_model, is_free
from iris_ray.progress import ProgressReporter
from iris_ray.protocol.settings import Settings
from iris_ray.runtime.shared import check_shared
from iris_ray.runtime.workers import WorkerGroup, for_workers
from iris_ray.storage.files import URI_START, absolute, cause_of
from iris_ray.storage.uri import AnyPath, address_of, as_uri, directory_at, locate, named_path, shown
from iris_ray.storage.yaml_files import read_yaml
from iris_ray.train.checkpoints import CheckpointManager
from iris_ray.train.context import PreparedRun, WorkerContext
from iris_ray.train.preprocessing import Preprocessor
from iris_ray.train.recipe import Chain, Recipe, checked, find_yaml, load_recipe, trained_spec
from iris_ray.train.schedule import Schedule

CHAINS = Path(__file__).with_name("chains")
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class TrainingStage:
    recipe: Recipe
    train: Mapping[str, AnyPath]
    """By the name that the recipe's mixture knows each file by."""
    val: Sequence[AnyPath]
    out: AnyPath
    after: AnyPath | None = None
    """In a chain, the `out` of the stage that this one continues."""

    @property
    def files(self) -> list[AnyPath]:
        return [*self.train.values(), *self.val]

    @property
    def runs_folder(self) -> AnyPath:
        out = locate(self.out)
        return out.with_name(f"{out.name}.run")

    @property
    def is_finished(self) -> bool:
        return (self.out / "iris.json").exists()

    def settings(self, given: dict[str, Any]) -> Settings:
        """The model is the earlier stage's, or else the given one, the recipe's or the environment's."""
        if self.after:
            given = given | {"model": address_of(self.after)}
        if self.recipe.follows and "model" not in given:
            raise IrisError(f"this recipe continues {self.recipe.follows}; give that checkpoint with --model")
        return training_settings(({"model": self.recipe.model} if self.recipe.model else {}) | given)

    def check(self) -> None:
        if (wanted := self.recipe.mixture.keys()) and wanted != self.train.keys():
            raise IrisError(
                f"the recipe mixes {', '.join(wanted)}, and the training files are {', '.join(self.train)}; "
                "name each as NAME=FILE"
            )
        for file in self.files:
            if not file.is_file():
                raise IrisError(f"{file} is not a file")

    def provenance(self, start: ModelSource) -> dict[str, Any]:
        """What decides the result, for the manifest."""
        iris = start.checkpoint and start.checkpoint / "iris.json"
        return {
            "recipe": self.recipe.described(),
            "start": {"name": start.name, "digest": file_digest(iris) if iris and iris.exists() else None},
            "train": {name: {"file": file.name, "digest": file_digest(file)} for name, file in self.train.items()},
            "val": [{"file": file.name, "digest": file_digest(file)} for file in self.val],
        }


def name_files(given: Sequence[str], recipe: Recipe, folder: AnyPath) -> dict[str, AnyPath]:
    """Each is NAME=FILE, or a file that is known by its own name without suffixes."""
    named: dict[str, AnyPath] = {}
    for text in given:
        name, _, path = text.partition("=")
        if not path or URI_START.match(text) or (not as_uri(path) and (folder / text).exists()):
            name, path = named_path(text).name.partition(".")[0], text
            if len(given) == len(recipe.mixture) == 1:
                (name,) = recipe.mixture
        if name in named:
            raise IrisError(f"two training files are named {name}; tell them apart as NAME=FILE")
        named[name] = named_path(path, folder)
    return named


def training_settings(given: dict[str, Any]) -> Settings:
    """Training has no int8. It refuses one that is given, and passes over the environment's, which is for serving."""
    if given.get("precision") == "int8":
        raise IrisError("training runs in fp32 or bf16; give --precision int8 when you serve the checkpoint")
    settings = Settings.checked(**given)
    return Settings.checked(**given, precision="auto") if settings.precision == "int8" else settings


def train(
    stage: TrainingStage,
    settings: Settings,
    workers: WorkerGroup | None,
    max_bad_share: float,
    reporter: ProgressReporter,
) -> None:
    """Running it again after an interruption resumes. With `workers`, Ray must be connected."""
    stage.check()
    if not is_free(out := locate(stage.out)):
        raise IrisError(f"{out} exists and is not an empty folder; give another --out")
    start = find_model(settings.model)
    Store(store := absolute(settings.store or address_of(out.with_name("frozen-features"))))
    context = WorkerContext(stage.recipe, trained_spec(stage.recipe, start), for_workers(settings, store, workers))
    with _preprocessor(stage, context, workers, reporter) as data:
        try:
            _read_records(data, stage, workers, max_bad_share)
            data.compute(workers)
            data.check_skipped(max_bad_share)
        finally:
            _log_skipped(data, reporter)
        reporter.log(f"Prepared {data.is_good_N.sum():,} records; {data.computed:,} features were not in the store.")

        manifest = {"trained_by": f"iris-ray {version('iris-ray')}", **stage.provenance(start)}
        if workers and workers.size > (batch := stage.recipe.batch):
            reporter.log(
                f"A step has {batch} rows, so only {batch} workers train; --set batch={workers.size} uses all."
            )
            workers = workers.at_most(batch)
        # The optimiser's state is sharded by worker, so a run resumes only with as many.
        decisive = [manifest, data.digest, workers and workers.size, *["own_grid"] * context.spec.own_grid]
        run_id = blake3(json.dumps(decisive).encode()).hexdigest(4)
        checkpoints = CheckpointManager(stage.runs_folder / run_id)
        sources = {name: data.index([number]) for number, name in enumerate(stage.train)}
        validation_N = data.index(range(len(stage.train), len(stage.files))).numbers_N
        if not (steps := (schedule := Schedule(stage.recipe, sources, data.sizes)).steps):
            raise IrisError("the recipe's mixture leaves no rows to train on")
        reporter.log(f"Training for {steps:,} steps. TensorBoard logs go to {stage.runs_folder}")
        with _reporting_progress(checkpoints, steps, reporter):
            _launch(PreparedRun(context, data.examples, schedule, validation_N, checkpoints, out, manifest), workers)
    checkpoints.clear()


@contextmanager
def _preprocessor(
    stage: TrainingStage, context: WorkerContext, workers: WorkerGroup | None, reporter: ProgressReporter
) -> Iterator[Preprocessor]:
    shared = stage.runs_folder / f".records-{secrets.token_hex(4)}"
    try:
        if isinstance(shared, Path):
            shared.parent.mkdir(parents=True, exist_ok=True)
        directory_at(shared).write("examples", b"")
    except OSError as error:
        raise IrisError(f"{stage.runs_folder} cannot be made: {cause_of(error)}") from None
    try:
        if workers:
            check_shared(shared, *stage.files, *filter(None, [context.settings.store]))
        with tempfile.TemporaryDirectory() as scratch:
            yield Preprocessor(context, stage.files, shared, Path(scratch), reporter.progress)
    finally:
        with suppress(OSError):
            directory_at(shared.parent).remove_folder(shared.name)


def _read_records(data: Preprocessor, stage: TrainingStage, workers: WorkerGroup | None, max_bad_share: float) -> None:
    data.read(workers)
    data.check_skipped(max_bad_share)
    data.check_split(len(stage.train))


def _log_skipped(data: Preprocessor, reporter: ProgressReporter) -> None:
    for line in (line for skipped in data.skipped for line in skipped.lines):
        reporter.log(f"skipped {line}")


def _launch(run: PreparedRun, workers: WorkerGroup | None) -> None:
    if workers:
        from iris_ray.train.distributed import train_on_ray

        train_on_ray(run, workers)
    else:
        from iris_ray.train.session import LocalSession
        from iris_ray.train.strategy import SingleProcessStrategy
        from iris_ray.train.trainer import Trainer

        Trainer(run, SingleProcessStrategy(run.context.model), LocalSession(run)).train()


@contextmanager
def _reporting_progress(checkpoints: CheckpointManager, steps: int, reporter: ProgressReporter) -> Iterator[None]:
    """The workers may be on other nodes, so their progress comes through the run's folder."""
    saved = checkpoints.read("saved")
    checkpoints.write("now", saved.model_copy(update={"phase": ("Starting the workers", 0, None)}))
    if saved.step:
        reporter.log(f"Resuming from step {saved.step:,}.")
    stop, reported = threading.Event(), {each.step for each in saved.validations}

    def poll() -> None:
        stopping = False
        while not stopping:
            stopping = stop.wait(_POLL_SECONDS)
            try:
                now = checkpoints.read("now")
            except (OSError, IrisError):  # The store may answer the next time.
                continue
            reporter.progress(*now.phase or ("Training", now.step, steps))
            for each in (each for each in now.validations if each.step not in reported):
                reported.add(each.step)
                accuracy = "" if each.accuracy is None else f", accuracy {each.accuracy:.1%}"
                reporter.log(f"Step {each.step:,}: validation loss {each.loss:.3f}{accuracy}")

    (thread := threading.Thread(target=poll)).start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def load_chain(
    name: str, data: AnyPath, out: AnyPath, changes: list[str], until: str | None
) -> dict[str, TrainingStage]:
    """Checks every stage's recipe and files. With `until`, only that stage and those it follows."""
    path = find_yaml(name, CHAINS, "chain")
    entries = checked(Chain, read_yaml(path), f"the chain {name}").stages
    for index, (title, entry) in enumerate(entries.items()):
        if entry.after not in (None, *list(entries)[:index]):
            raise IrisError(f"the chain {name}: {title} comes after {entry.after}, which is not an earlier stage")
    if until and until not in entries:
        raise IrisError(f"the chain {name} has no stage {until}; it has {', '.join(entries)}")
    needed = [until] if until else list(entries)
    while until and (until := entries[until].after):
        needed.insert(0, until)
    stages = {}
    for title in needed:
        entry = entries[title]
        beside = path.parent / entry.recipe
        recipe = load_recipe(str(beside) if beside.is_file() else entry.recipe, changes, entry.set)
        files = name_files(entry.train, recipe, data), [named_path(val, data) for val in entry.val]
        stages[title] = TrainingStage(recipe, *files, out / title, out / entry.after if entry.after else None)
        stages[title].check()
    return stages


def run_chain(
    stages: dict[str, TrainingStage],
    given: dict[str, Any],
    workers: WorkerGroup | None,
    max_bad_share: float,
    reporter: ProgressReporter,
) -> None:
    """Skips the stages that are finished. `given` are settings, whose model starts the stages that follow no other."""
    starts = {title: stage.recipe.model for title, stage in stages.items() if not stage.after}
    if "model" in given and len({*starts.values()} - {None}) > 1:
        listed = ", ".join(f"{title} from {model}" for title, model in starts.items() if model)
        raise IrisError(f"--model cannot stand for all of: {listed}; run one branch at a time, with --until")

    # A mistake in a late stage is reported before the first one trains. That one reads its own records at once.
    checked_files: list[tuple[list[AnyPath], list[AnyPath]]] = []
    for stage, context in _unfinished(stages.values(), given):
        files = [*stage.train.values()], [*stage.val]
        if checked_files and files not in checked_files:
            with _preprocessor(stage, context, workers, reporter) as data:
                try:
                    _read_records(data, stage, workers, max_bad_share)
                except IrisError:
                    _log_skipped(data, reporter)
                    raise
        checked_files.append(files)

    for title, stage in stages.items():
        settings = stage.settings(given)
        if stage.is_finished:
            _check_unchanged(stage, find_model(settings.model))
            reporter.log(f"{title} is finished already.")
        else:
            reporter.log(f"Stage {title}, from {shown(settings.model)}")
            train(stage, settings, workers, max_bad_share, reporter)


def _unfinished(
    stages: Iterable[TrainingStage], given: dict[str, Any]
) -> Iterator[tuple[TrainingStage, WorkerContext]]:
    """Tries each one's recipe on the model that it will start from, which need not exist yet."""
    models: dict[AnyPath, ModelSource] = {}
    for stage in stages:
        if stage.is_finished:
            models[stage.out] = find_model(address_of(stage.out))
            continue
        settings = stage.settings(given)
        start = models[stage.after] if stage.after else find_model(settings.model)
        spec = trained_spec(stage.recipe, start)
        models[stage.out] = replace(start, spec=spec, checkpoint=Path(stage.out.name))
        yield stage, WorkerContext(stage.recipe, spec, settings.model_copy(update={"store": None}))


def _check_unchanged(stage: TrainingStage, start: ModelSource) -> None:
    wanted, found = stage.provenance(start), find_model(address_of(stage.out)).spec.manifest
    if "recipe" in found:  # An earlier release's lacks the newer keys.
        found = found | {"recipe": checked(Recipe, found["recipe"], f"{stage.out}'s recipe").described()}
    if changed := [key for key in wanted if wanted[key] != found.get(key)]:
        raise IrisError(f"{stage.out} was trained with another {changed[0]}; remove it, or give another --out")
