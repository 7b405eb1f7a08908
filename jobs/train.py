"""`ray job submit -- python jobs/train.py …` runs `iris-ray train …` on the cluster that the job is on."""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["train", *sys.argv[1:], "--address", "auto"]
main()
