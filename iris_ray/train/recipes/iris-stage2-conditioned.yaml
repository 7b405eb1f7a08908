# Iris §5.4. The checkpoint that is kept is the best on the validation records, which the abstention stage continues.
base: iris-stage2
encoder: conditioned
keep: best
