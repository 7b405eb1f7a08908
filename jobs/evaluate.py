"""`ray job submit -- python jobs/evaluate.py …` runs `iris-ray eval …` on the cluster that the job is on."""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["eval", *sys.argv[1:], "--address", "auto"]
main()
