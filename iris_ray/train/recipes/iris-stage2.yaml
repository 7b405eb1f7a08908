# Iris §3.7, stage 2: crops as candidates, from Mind2Web. Give it stage 1's checkpoint with --model.
base: iris-stage1
epochs: 2
batch: 32
validate_every: 50
