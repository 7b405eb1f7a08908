"""Read by every process of `make test`. They are hundreds, and the collector would take a fifth of each start."""

import atexit
import gc

gc.set_threshold(50_000)
atexit.register(gc.freeze)
