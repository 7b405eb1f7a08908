"""`ray job submit -- python jobs/data.py …` runs `iris-ray data …` on the cluster that the job is on."""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["data", *sys.argv[1:], "--address", "auto"]
main()
