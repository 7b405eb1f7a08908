# APUS §5, with the exact expected utility. The reference is the checkpoint given with --model.
base: apus
follows: apus
dcrl: {brier: 0.5, reference: 0.1, utility: 0.5, samples: 0}  # the weights are ours
lora: {learning_rate: 2.0e-5}  # ours
epoch_rows: 6400  # ours
