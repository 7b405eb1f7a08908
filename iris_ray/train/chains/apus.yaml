# The APUS report's runs. The choice of validation files is ours.
stages:
  starter: {recipe: apus-starter, train: [mind2web.jsonl, mind2web-type.jsonl], val: [mind2web-val.jsonl]}
  two-exits:
    recipe: apus
    after: starter
    train: &curriculum
      - mind2web.jsonl
      - mind2web-type.jsonl
      - helpsteer3.jsonl
      - sgd.jsonl
      - goemotions.jsonl
      - boolq.jsonl
      - mnli.jsonl
      - counterfactual.jsonl
    val: &val [mind2web-val.jsonl, boolq-val.jsonl, sgd-val.jsonl]
  full-depth: {recipe: apus-full-depth, after: starter, train: *curriculum, val: *val}
  dcrl: {recipe: dcrl, after: two-exits, train: *curriculum, val: *val}
  dcrl-sampled: {recipe: dcrl-sampled, after: two-exits, train: *curriculum, val: *val}
  nine-billion: {recipe: apus-9b, train: *curriculum, val: *val}
