# Iris §5.8: the released independent model, from stage 1's checkpoint.
base: iris-stage1
follows: iris-stage1
mixture:
  mind2web: {repeat: 2}
  mbeir: {rows: 40000}  # ours: drawn from one file, where the paper draws 4,000 from each of ten tasks
  onejev: {rows: 10000}
