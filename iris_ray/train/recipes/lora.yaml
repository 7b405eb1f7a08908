# An adapter and the head's projections: on a decoder in every layer, on SigLIP in the top sixth of each tower,
# and on the default model in its reranker. Every setting is ours.
lora: {rank: 16, alpha: 32, learning_rate: 3.0e-4}
head: {learning_rate: 3.0e-4, blocks: false, whiten: true}
epochs: 2
batch: 32
micro_batch: 32
