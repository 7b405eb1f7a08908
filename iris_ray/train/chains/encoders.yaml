# The four encoders of the Iris paper on one decoder, which `iris-ray bench encoders` compares.
stages:
  # No choice outgrows the shortlist, so the independent and conditioned encoders learn from the very same options.
  cascade:
    recipe: cascade
    train: &train [train.jsonl]
    val: &val [val.jsonl]
    set:
      epoch_rows: 4800
      options_per_row: 6
      shortlist: 6
      low_exit: 0.8  # SmolVLM-256M has gathered what it read by layer 24 of 30, and not before.
      crop_margin: 2
      lora: {learning_rate: 5.0e-4}
      head: {learning_rate: 3.0e-4}
      decay: linear
      save_every: 25
  # A head starts as a similarity, and ranks at once. Without one, the layers themselves must learn to compare, which
  # they do soonest among few options, and after the stage before has taught them to read.
  verdict:
    recipe: cascade
    after: cascade
    train: *train
    val: *val
    set: &headless
      encoder: conditioned
      verdict: true
      low_exit: null
      epoch_rows: 2400
      options_per_row: [3, 3, 4]
      lora: {learning_rate: 6.0e-4}
      decay: linear
      save_every: 25
      seed: 1
  joint:
    recipe: cascade
    after: verdict
    train: *train
    val: *val
    set:
      <<: *headless
      encoder: joint
      verdict: false
      epoch_rows: 3600
      options_per_row: [3, 3, 5, 8, 12, 16]
      seed: 2
