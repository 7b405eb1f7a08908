"""Benchmarks against peers and floors."""

BENCHMARKS = {
    "all": "encoders:bench_all",
    "reuse": "reuse:bench_reuse",
    "cold": "encoders:bench_cold",
    "int8": "encoders:bench_int8",
    "server": "server:bench_server",
    "accuracy": "accuracy:bench_accuracy",
    "fork": "decoder.kernels:bench_fork",
    "effort": "decoder.requests:bench_effort",
    "cascade": "decoder.requests:bench_cascade",
    "patch-embed": "decoder.kernels:bench_patch_embed",
    "pipeline": "encoders:bench_pipeline",
    "gpu": "decoder.gpu:bench_gpu",
    "peer": "accuracy:bench_peer",
    "prepare": "training_data:bench_prepare",
    "pools": "pools:bench_pools",
    "throughput": "server:bench_throughput",
    "pool-build": "pools:bench_pool_build",
    "soak": "server:bench_soak",
    "cluster-reuse": "reuse:bench_cluster_reuse",
    "page": "browser:bench_page",
    "pages": "pages.run:bench_pages",
    "client": "server:bench_client",
    "miniwob": "browser:bench_miniwob",
}
"""Each benchmark's function, by module and name, so that listing them imports nothing. Its parameters are its flags."""
