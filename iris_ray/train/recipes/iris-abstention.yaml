# Iris §5.4: every null step three times and half of the others, for one epoch, at a fifth of the rate.
base: iris-stage2-conditioned
follows: iris-stage2-conditioned
mixture:
  mind2web: {repeat: 0.5, null_repeat: 3}
epochs: 1
keep: last
lora: {learning_rate: 2.0e-5}
head: {learning_rate: 2.0e-5}
