# The default model, from the records of scripts/default_records.sh. The last stage is iris-small.
stages:
  phrases: {recipe: default-encoder, train: [words-short.jsonl], val: [words-short-val.jsonl]}
