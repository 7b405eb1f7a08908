stages:
  checkpoint:
    recipe: cascade
    train: [train.jsonl]
    val: [val.jsonl]
    set:
      model: random:qwen3.5-tiny
      shortlist: 2
      min_pixels: 1024
      max_pixels: 1024
      lora: {rank: 1, layers: 2, learning_rate: 0.01}
      head: {shape: {projection_dim: 8, num_heads: 2, ffn_ratio: 1}}
