"""The decoder's forward pass alone, beside transformers: `fork`, `patch-embed`, and tables of the `gpu` benchmark."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from iris_ray.bench.decoder import baselines
from iris_ray.bench.decoder.baselines import TransformersCacheFork, floor, image_processor, kernels_note, text_products
from iris_ray.bench.decoder.workloads import STATE_TOKENS, DecoderSetup, children, crop, text, tokens
from iris_ray.bench.measure import BenchReport, Headline, ResultTable, compare, milliseconds, race
from iris_ray.media.pictures import Patches
from iris_ray.models.backbone import ImageFeatures
from iris_ray.models.decoder import Decoder, KVPrefix, Node, Tokens
from iris_ray.models.decoder.kernels import DeltaRuleGates
from iris_ray.models.decoder.prefix_tree import PackedLayout
from iris_ray.models.decoder.qwen import embed_still_patches

_SHORT, _CROP = 12, 75
_SIDE = 448
_CALLS = 24


def bench_fork(model: str | None = None, *, layers: int | None = None, repeats: int | None = None) -> BenchReport:
    """The packed fork against transformers' cache fork and the matrix-product floor, and how it scales with K."""
    setup = DecoderSetup.choose(model, layers, repeats)
    decoder = setup.decoder()
    decoder.freeze()
    rng = np.random.default_rng(0)
    state = tokens(STATE_TOKENS, rng)
    prefix = decoder.run([Node(state, keep=True)], [decoder.depth]).prefixes[0]
    speed, agreed = _fork_table(setup, decoder, state, prefix, rng)
    whole, work = speed.rows[2], "A decoder's state and 64 candidates"
    headlines = [
        Headline(work, "transformers' cache fork", whole["library / packed"]),
        Headline(work, "bare matrix products", 1 / whole["packed / floor"], is_floor=True),
    ]
    tables = [speed, _growth_table(setup, decoder, state, prefix, rng)]
    return BenchReport("fork", setup.label, tables, agreed, headlines=headlines)


def _fork_table(
    setup: DecoderSetup, decoder: Decoder, state: Tokens, prefix: KVPrefix, rng: np.random.Generator
) -> tuple[ResultTable, bool]:
    library = TransformersCacheFork(decoder)
    cache = library.state(state)
    rivals: dict[str, Callable[[], object]] = {
        "packed": partial(decoder.run, [Node(state, keep=True)], [decoder.depth]),
        "library": partial(library.state, state),
        "floor": floor(text_products(decoder, len(state), 1)),
    }
    state_times = setup.race(rivals)
    rows, errors, batch_sizes = [_fork_row("the state", state_times)], [], []

    for count, length in [(64, _SHORT), (32, _CROP)] + [(16, _CROP)] * setup.on_gpu:
        candidates = [tokens(length, rng) for _ in range(count)]
        fork = partial(library.candidates, cache, state.span)
        # On a CPU the library is faster in small batches, whose copies of the state stay in the cache.
        sizes = sorted({16, count}) if setup.on_gpu else [2, 4, 8]
        trials = race({size: partial(fork, candidates[:size], size) for size in sizes}, 1, setup.warm_ups)
        batch_sizes.append(min(sizes, key=lambda size: trials[size] / size))
        rivals = {
            "packed": partial(_pooled, decoder, children(candidates, prefix)),
            "library": partial(fork, candidates, batch_sizes[-1]),
            "floor": floor(text_products(decoder, count * length, count)),
        }
        times = setup.race(rivals)
        rows.append(_fork_row(f"{count} candidates of {length} tokens", times))
        rows.append(_fork_row("the two together", {name: times[name] + state_times[name] for name in times}))
        ours, theirs = _pooled(decoder, children(candidates[:4], prefix)), fork(candidates[:4], 4)
        errors.append(float((ours - theirs).norm() / theirs.norm()))

    note = (
        f"The state has {len(state):,} tokens. The floor is the pass's weight products alone. {kernels_note()} "
        f"Its fastest batch sizes were {batch_sizes}. The two forks' vectors differ by {max(errors):.1e} of their norm."
    )
    return ResultTable("Against transformers' cache fork", rows, note), max(errors) < (
        1e-4 if decoder.dtype == torch.float32 else 0.1
    )


def _fork_row(work: str, times: dict[str, float]) -> dict[str, Any]:
    return {"work": work, **compare(times, "library / packed", "packed / floor", "library / floor")}


def _growth_table(
    setup: DecoderSetup, decoder: Decoder, state: Tokens, prefix: KVPrefix, rng: np.random.Generator
) -> ResultTable:
    candidates = [tokens(_SHORT, rng) for _ in range(320)]
    passes = (partial(_pooled, decoder, [Node(state), *children(candidates[:count], 0)]) for count in (32, 256))
    few, many = (baselines.peak_bytes(each, decoder.device) / 2**20 for each in passes)
    forks = {count: partial(_pooled, decoder, children(candidates[:count], prefix)) for count in (32, 320)}
    times = setup.race(forks)
    rows = [
        _growth_row("peak MiB above the model, with the state", 256, few, many),
        _growth_row("ms, candidates alone", 320, milliseconds(times[32]), milliseconds(times[320])),
    ]
    return ResultTable(f"Growth with the number of candidates, of {_SHORT} tokens each", rows)


def _growth_row(figure: str, count: int, few: float, many: float) -> dict[str, Any]:
    return {
        "figure": figure,
        "at K = 32": round(few, 1),
        "K": count,
        "at K": round(many, 1),
        "ratio": round(many / few, 2),
    }


def _pooled(decoder: Decoder, nodes: list[Node]) -> Tensor:
    return decoder.run(nodes, [decoder.depth]).pooled[decoder.depth]


@torch.no_grad()
def bench_patch_embed(
    model: str | None = None, *, layers: int | None = None, repeats: int | None = None
) -> BenchReport:
    """Qwen3.5's patch embedding: transformers' Conv3d against one matrix product, alone and in the whole tower."""
    setup = DecoderSetup.choose(model, layers, repeats)
    decoder = setup.decoder()
    embedding = decoder.module.model.visual.patch_embed
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE, 3), dtype=np.uint8))

    process = partial(image_processor(decoder), [image], return_tensors="pt")
    theirs, ours = process(), decoder.preprocess(image)
    convolve = partial(embedding, theirs["pixel_values"].to(decoder.device, decoder.dtype))
    multiply = partial(embed_still_patches, torch.from_numpy(ours.pixels).to(decoder.device), embedding.proj)
    stages: dict[str, tuple[Any, Any]] = {
        "resize and cut": (process, partial(decoder.preprocess, image)),
        "patch embedding": (convolve, multiply),
        "whole tower": (
            partial(TransformersCacheFork(decoder).encode_images, theirs["pixel_values"], theirs["image_grid_thw"]),
            partial(decoder.encode_images, [ours]),
        ),
    }
    rows = []
    for stage, (library, iris) in stages.items():
        times = race({"library": library, "Iris Ray": iris}, setup.repeats)
        rows.append({"stage": stage, **compare(times), "speed-up": round(times["library"] / times["Iris Ray"], 1)})

    expected = convolve().float()
    error = float((multiply().float() - expected).norm() / expected.norm())
    note = f"The two embeddings differ by {error:.1e} of their norm, in {decoder.dtype}."
    table = ResultTable(f"One picture of {_SIDE} × {_SIDE} px", rows, note)
    return BenchReport("patch-embed", setup.label, [table], passed=error < (1e-2 if setup.on_gpu else 1e-5))


def conditioned_crops(setup: DecoderSetup, decoder: Decoder) -> ResultTable:
    """From Pillow images to pooled vectors on the host."""
    rng = np.random.default_rng(0)
    state, images = text(STATE_TOKENS, rng), [crop(rng) for _ in range(16)]
    library, processor = TransformersCacheFork(decoder), image_processor(decoder)

    def ours() -> Tensor:
        candidates = _tokenize(decoder, decoder.encode_images([decoder.preprocess(image) for image in images]))
        return _pooled(decoder, [Node(decoder.tokenize([state])), *children(candidates, 0)]).cpu()

    def theirs() -> Tensor:
        inputs, root = processor(images, return_tensors="pt"), decoder.tokenize([state])
        candidates = _tokenize(decoder, library.encode_images(inputs["pixel_values"], inputs["image_grid_thw"]))
        return library.candidates(library.state(root), root.span, candidates, len(images)).cpu()

    times = race({"packed": ours, "library": theirs}, setup.repeats, 2)
    mean = np.mean([decoder.preprocess(image).tokens + 2 for image in images])
    note = f"A state of {STATE_TOKENS:,} tokens and crops of {mean:.0f}, resizing and tower included. {kernels_note()}"
    return ResultTable("16 cold crops, conditioned", [compare(times, "library / packed")], note)


def independent_crops(setup: DecoderSetup, decoder: Decoder) -> ResultTable:
    rate = baselines.matrix_rate(decoder.device, decoder.dtype)
    rng = np.random.default_rng(0)
    rows = []
    for count in (16, 64, 256) if setup.on_gpu else (4,):
        pictures = [decoder.preprocess(crop(rng)) for _ in range(count)]
        tokens = sum(picture.tokens for picture in pictures)
        work = baselines.operations(
            baselines.tower_products(decoder, tokens) + text_products(decoder, tokens + 2 * count, count)
        )
        time = race({"encode": partial(_encode_alone, decoder, pictures)}, setup.repeats, 2)["encode"]
        rows.append(
            {
                "crops": count,
                "ms": milliseconds(time),
                "crops a second": round(count / time),
                "TFLOP/s": round(work / time / 1e12, 2),
                "% of the matrix rate": round(100 * work / time / rate),
            }
        )
    note = (
        "From patches on the host to vectors on the host. Only weight products count as work. "
        f"Large square products run at {rate / 1e12:.3g} TFLOP/s."
    )
    return ResultTable("Cold crops, independent", rows, note)


def _tokenize(decoder: Decoder, pictures: list[ImageFeatures]) -> list[Tokens]:
    return [decoder.tokenize([features]) for features in pictures]


def _encode_alone(decoder: Decoder, pictures: list[Patches]) -> Tensor:
    return _pooled(decoder, children(_tokenize(decoder, decoder.encode_images(pictures)), None)).cpu()


@torch.no_grad()
def delta_rule_against_fla(setup: DecoderSetup, decoder: Decoder) -> ResultTable:
    rows = [_delta_rule_row(setup, decoder, length * STATE_TOKENS) for length in (1, 4, 16)]
    note = (
        f"One layer, as the mean of {_CALLS} calls in a row. "
        "flash-linear-attention is given its gates computed and its inputs split, which ours does for itself."
    )
    return ResultTable("The delta rule on one state", rows, note)


def _delta_rule_row(setup: DecoderSetup, decoder: Decoder, length: int) -> dict[str, Any]:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    mixer = decoder.module.get_decoder().layers[0].linear_attn
    heads = [mixer.num_k_heads, mixer.num_k_heads, mixer.num_v_heads]
    generator = torch.Generator(decoder.device).manual_seed(0)
    random = partial(torch.randn, generator=generator, device=decoder.device, dtype=decoder.dtype)
    qkv_THD = F.normalize(random(length, sum(heads), mixer.head_k_dim), dim=-1)
    gates = DeltaRuleGates(random(length, heads[2]), random(length, heads[2]), mixer.dt_bias, mixer.A_log)
    rule = decoder.kernels.delta_rule(PackedLayout([Node(Tokens.of([0] * length))], [0], {}, {0}), decoder.device)

    q, k, v = (each[None].contiguous() for each in qkv_THD.split(heads, dim=1))
    g = -gates.log_rate_H.float().exp() * F.softplus(gates.step_TH.float() + gates.bias_H)
    beta = gates.write_TH.sigmoid()
    ours = partial(rule, qkv_THD, gates, [])
    theirs = partial(chunk_gated_delta_rule, q, k, v, g=g[None], beta=beta[None], output_final_state=True)
    times = race({"ours": partial(_repeat, ours), "theirs": partial(_repeat, theirs)}, setup.repeats)
    expected = theirs()[0][0].float()
    return {
        "tokens": length,
        "Iris Ray µs": round(1e6 * times["ours"] / _CALLS),
        "flash-linear-attention µs": round(1e6 * times["theirs"] / _CALLS),
        "speed-up": round(times["theirs"] / times["ours"], 2),
        "difference": round(float((ours()[0] - expected).norm() / expected.norm()), 4),
    }


def _repeat(work: Callable[[], tuple[Tensor, Any]]) -> None:
    for _ in range(_CALLS):
        work()
