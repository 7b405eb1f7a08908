# Iris §3.7, stage 2: crops as candidates, from Mind2Web.
base: iris-stage1
follows: iris-stage1
epochs: 2
batch: 32
validate_every: 50
