# APUS §5, with the utility's gradient estimated from drawn actions.
base: dcrl
dcrl: {samples: 8}  # ours
