# The Iris paper's stages. As there, mind2web-val is the cross-task split.
stages:
  stage1: {recipe: iris-stage1, train: [onejev.jsonl], val: [onejev-val.jsonl]}
  stage2: {recipe: iris-stage2, after: stage1, train: &mind2web [mind2web.jsonl], val: &val [mind2web-val.jsonl]}
  conditioned: {recipe: iris-stage2-conditioned, after: stage1, train: *mind2web, val: *val}
  abstention: {recipe: iris-abstention, after: conditioned, train: *mind2web, val: *val}
  joint: {recipe: iris-stage2-joint, train: *mind2web, val: *val}
  release:
    recipe: iris-release
    after: stage1
    train: [mind2web.jsonl, mbeir.jsonl, onejev.jsonl]
    val: [mind2web-val.jsonl, onejev-val.jsonl]
