# The default model's first stage: the sentence encoder learns what controls are called.
# The projections stay as they are, so that SigLIP keeps what it knows of all the pictures that these records lack.
model: iris-small-base
encoder: independent
lora: {rank: 32, alpha: 32, learning_rate: 1.0e-3}
head: {learning_rate: 3.0e-3, projections: false}
batch: 64
micro_batch: 32
decay: linear
validate_every: 1000
save_every: 25
keep: last
