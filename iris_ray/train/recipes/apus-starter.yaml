# APUS §3.3: a full-depth starter, on decisions and TYPE examples. The report gives the design and no numbers.
model: Qwen/Qwen3.5-4B
encoder: joint
mixture:  # ours
  mind2web: {repeat: 1}
  mind2web-type: {repeat: 1}
lora: {rank: 64, alpha: 128, dropout: 0.05, learning_rate: 1.0e-4}  # ours
epochs: 1  # ours
batch: 32  # ours
micro_batch: 2  # ours
gradient_checkpointing: true  # ours
validate_every: 200  # ours
