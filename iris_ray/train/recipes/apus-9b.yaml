# APUS §3.3: the same curriculum and objective, from the bare 9B model with no starter.
base: apus
follows: null
model: Qwen/Qwen3.5-9B
