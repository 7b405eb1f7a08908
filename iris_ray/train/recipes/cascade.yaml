# One adapter for both stages and both exits. The second stage learns on the first's hardest negatives.
# It needs a decoder. Every setting is ours.
model: HuggingFaceTB/SmolVLM-256M-Instruct
encoder: cascade
low_exit: 0.5
lora: {rank: 16, alpha: 32, learning_rate: 3.0e-4}
head: {learning_rate: 1.0e-3, blocks: false, whiten: true}
batch: 8
micro_batch: 4
