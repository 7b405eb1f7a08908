# APUS §3.1, §3.2 and §4: two exits with self-distillation, and TYPE co-training.
base: apus-starter
follows: apus-starter
low_exit: 0.5  # ours; the report does not say where it is
low_weight: 0.5
distillation: 0.1
mixture:
  mind2web: {share: 0.3022}
  mind2web-type: {share: 0.0266}
  helpsteer3: {share: 0.2185}
  sgd: {share: 0.0862}
  goemotions: {share: 0.0840}
  boolq: {share: 0.1009}
  mnli: {share: 0.1681}
  counterfactual: {share: 0.0134}
epoch_rows: 25600  # ours: about one pass over Mind2Web
