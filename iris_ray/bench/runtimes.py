"""SigLIP in the runtimes that people export a model to for speed: ONNX Runtime and OpenVINO."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from iris_ray.bench.peers import Peer, TransformersSiglip, fastest, import_peer
from iris_ray.bench.workloads import unseen_pictures

Run = Callable[[np.ndarray], np.ndarray]
"""A tower, from a batch of its inputs to their vectors."""


class _Pooled(nn.Module):
    def __init__(self, tower: nn.Module) -> None:
        super().__init__()
        self.tower = tower

    def forward(self, inputs: Tensor) -> Tensor:
        return self.tower(inputs).pooler_output


def exported_peers(plain: TransformersSiglip) -> Iterator[Peer]:
    """Each runtime at its fastest in floating point, and ONNX Runtime with its own int8 too."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]  # It would report each import.
    onnxruntime, openvino = import_peer("onnxruntime"), import_peer("openvino")
    import_peer("onnx")
    onnxruntime.disable_telemetry_events()
    examples = plain.pixels(unseen_pictures(2)), plain.tokens(["a", "b"])
    with TemporaryDirectory() as folder:
        files = [Path(folder) / name for name in ("vision.onnx", "text.onnx")]
        for tower, example, file in zip(
            (plain.module.vision_model, plain.module.text_model), examples, files, strict=True
        ):
            _export(tower, example, file)
        for precision, forms in ("fp32", files), ("int8", [*map(_quantised, files)]):
            vision, text = (onnxruntime.InferenceSession(each, providers=["CPUExecutionProvider"]) for each in forms)
            yield fastest(
                _peer(
                    f"ONNX Runtime, {precision}, batches of {size}",
                    plain,
                    _batched(vision, size),
                    _batched(text, size),
                    precision == "int8",
                )
                for size in (1, *plain.batch_sizes)
            )
        core = openvino.Core()
        precisions = ["f32", *["bf16"] * ("BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"))]

        def compiled(tower: int, precision: str, hint: str) -> Run:
            (graph := core.read_model(files[tower])).reshape([1, *examples[tower].shape[1:]])
            hints = {"INFERENCE_PRECISION_HINT": precision, "PERFORMANCE_HINT": hint.upper()}
            return _queued(openvino.AsyncInferQueue(core.compile_model(graph, "CPU", hints)))

        texts = {precision: compiled(1, precision, "latency") for precision in precisions}
        yield fastest(
            _peer(f"OpenVINO, {precision}, for {hint}", plain, compiled(0, precision, hint), texts[precision])
            for precision in precisions
            for hint in ("latency", "throughput")
        )


def _export(tower: nn.Module, example: Tensor, file: Path) -> None:
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        names: dict[str, Any] = {"input_names": ["inputs"], "dynamic_axes": {"inputs": {0: "batch"}}}
        torch.onnx.export(_Pooled(tower).eval(), (example,), file, dynamo=False, **names)


def _quantised(file: Path) -> Path:
    """As its manual advises for transformers. 7-bit weights cannot overflow on a CPU without VNNI."""
    options = {"per_channel": True, "reduce_range": not torch.cpu.get_capabilities().get("avx512_vnni")}
    logging.disable(logging.WARNING)
    try:
        quantise = import_peer("onnxruntime.quantization").quantize_dynamic
        quantise(file, small := file.with_suffix(".int8.onnx"), op_types_to_quantize=["MatMul"], **options)
    finally:
        logging.disable(logging.NOTSET)
    return small


def _batched(session: Any, size: int) -> Run:
    return lambda inputs: np.concatenate(
        [session.run(None, {"inputs": inputs[start : start + size]})[0] for start in range(0, len(inputs), size)]
    )


def _queued(queue: Any) -> Run:
    vectors: dict[int, np.ndarray] = {}
    queue.set_callback(lambda request, place: vectors.update({place: request.get_output_tensor().data.copy()}))

    def run(inputs: np.ndarray) -> np.ndarray:
        for place, each in enumerate(inputs):
            queue.start_async({0: each[None]}, place)
        queue.wait_all()
        return np.concatenate([vectors[place] for place in range(len(inputs))])

    return run


def _peer(name: str, plain: TransformersSiglip, vision: Run, text: Run, is_int8: bool = False) -> Peer:
    def encode(prepare: Callable[[Any], Tensor], run: Run, inputs: Sequence[Any]) -> Tensor:
        return F.normalize(torch.from_numpy(run(prepare(inputs).numpy())), dim=-1)

    return Peer(name, partial(encode, plain.pixels, vision), partial(encode, plain.tokens, text), is_int8)
