# Iris §5.3, the retrained letter-slot baseline.
base: iris-stage2
model: Qwen/Qwen3.5-4B  # ours: the paper starts from OneJev-4B, whose prompt differs
follows: null
encoder: joint
