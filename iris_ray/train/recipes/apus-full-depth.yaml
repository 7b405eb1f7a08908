# APUS §7.3: the control. The same start and data, with no low exit.
base: apus
low_exit: null
