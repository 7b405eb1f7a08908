# Iris §3.7, stage 1: multimodal states, from OneJev-Data.
model: LIQIIIII/Jeva-4B
encoder: independent
epochs: 1
keep: last
# Jeva's adapter and head, which the paper continues. These shapes count only for a bare backbone.
lora:
  rank: 64
  alpha: 128
  dropout: 0.05
  learning_rate: 1.0e-4  # ours, after Jeva's fine-tuning example
head:
  shape: {normalize_state: false}
  learning_rate: 1.0e-4  # ours
batch: 32  # ours; the paper gives it for stage 2
micro_batch: 2  # ours
warm_up: 0.05  # ours
decay: cosine  # ours
gradient_checkpointing: true  # ours
validate_every: 500  # ours
