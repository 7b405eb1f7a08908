"""`ray job submit -- python jobs/chain.py …` runs `iris-ray chain …` on the cluster that the job is on."""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["chain", *sys.argv[1:], "--address", "auto"]
main()
