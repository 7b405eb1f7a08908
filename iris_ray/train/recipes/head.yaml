# The projections and temperatures alone, on vectors that are computed once: minutes on a CPU.
# The low exit also learns from the high one. Every setting is ours.
low_exit: 0.5
distillation: 1.0
head: {learning_rate: 1.0e-3, blocks: false, whiten: true}
epochs: 10
batch: 32
micro_batch: 32
decay: linear
