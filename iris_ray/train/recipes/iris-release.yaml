# Iris §5.8: the released independent model, from stage 1's checkpoint.
base: iris-stage1
mixture:
  mind2web: {repeat: 2}
  mbeir: {rows: 40000}
  onejev: {rows: 10000}
