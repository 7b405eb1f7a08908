# The default model, from the records of scripts/default_records.sh. The last stage's checkpoint is iris-small.
# The text models train in rounds. Each round's tasks were written for the mistakes that the one before leaves.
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
  reranker-2:
    recipe: default-reranker
    after: reranker
    train: [written.jsonl, third.jsonl, pictured.jsonl, words.jsonl, pictures.jsonl]
    val: [written-val.jsonl]
    set:
      mixture:
        written: {repeat: 1}
        third: {repeat: 1}
        pictured: {repeat: 1.5}
        words: {rows: 1500}
        pictures: {rows: 1200}
      seed: 1
  encoder-2:
    recipe: default-encoder
    after: reranker-2
    train: [second-short.jsonl, third-short.jsonl, words-short.jsonl]
    val: [words-short-val.jsonl]
    set:
      mixture: {second-short: {repeat: 1}, third-short: {repeat: 1}, words-short: {rows: 1000}}
      lora: {learning_rate: 6.0e-4}
      batch: 32
      micro_batch: 16
      seed: 2
  reranker-3:
    recipe: default-reranker
    after: encoder-2
    train: [supplied.jsonl, written.jsonl, third.jsonl, pictured.jsonl, words.jsonl]
    val: [written-val.jsonl]
    set:
      mixture:
        supplied: {repeat: 1}
        written: {repeat: 0.2, null_repeat: 0.5}
        third: {repeat: 0.3, null_repeat: 0.5}
        pictured: {repeat: 0.5}
        words: {rows: 500}
      lora: {learning_rate: 5.0e-4}
      seed: 2
  # A state that is a picture has a few weights of its own, which must move further than the others' rate would let them.
  photos:
    recipe: default-head
    after: reranker-3
    train: [photos.jsonl]
    val: [photos-val.jsonl]
    set: {head: {learning_rate: 2.0e-2}, epochs: 3}
  head:
    recipe: default-head
    after: photos
    train:
      [written-tune.jsonl, supplied-tune.jsonl, pictured-tune.jsonl, words-tune.jsonl, pictures.jsonl, photos.jsonl]
    val: [written-val.jsonl, pictured-val.jsonl, pictures-val.jsonl, photos-val.jsonl]
