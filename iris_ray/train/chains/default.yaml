# The default model, from the records of scripts/default_records.sh. The last stage's checkpoint is iris-small.
stages:
  phrases: {recipe: default-encoder, train: [words-short.jsonl], val: [words-short-val.jsonl]}
  encoder:
    recipe: default-encoder
    after: phrases
    train: [written-short.jsonl, words-short.jsonl]
    val: [words-short-val.jsonl]
    set:
      mixture: {written-short: {repeat: 1}, words-short: {rows: 2500}}
      lora: {learning_rate: 7.0e-4}
      batch: 32
      micro_batch: 16
      seed: 1
  reranker:
    recipe: default-reranker
    after: encoder
    train: [written.jsonl, words.jsonl, pictures.jsonl]
    val: [written-val.jsonl]
    set:
      mixture: {written: {rows: 10000}, words: {repeat: 1}, pictures: {rows: 1200}}
  head:
    recipe: default-head
    after: reranker
    train: [written-tune.jsonl, words-tune.jsonl, pictures.jsonl, blind.jsonl, photos.jsonl]
    val: [written-val.jsonl, pictures-val.jsonl, photos-val.jsonl]
