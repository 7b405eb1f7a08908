# The default model's second stage: the reranker learns on the first stage's hardest negatives.
base: default-encoder
model: null
follows: default-encoder
encoder: cascade
shortlist: 6
lora: {learning_rate: 7.0e-4}
head: {learning_rate: 2.0e-3}
batch: 32
micro_batch: 16
validate_every: 500
